/* The state that the simulator's back end and its sessions share. */
#ifndef GP_SIM_SESSION_H
#define GP_SIM_SESSION_H

#include "src/backend/sim/chip.h"

/* Services return to the same few states again and again, so speeds are kept in a direct-mapped
 * cache of this many. */
#define GP_SIM_STATES 1024

typedef struct {
    gp_backend backend;
    double now;
    double *mhz, *top_mhz; /* of each SM */
    unsigned clock_changes;
    /* Power is reported as the mean since it was last read. */
    double joules; /* above idle */
    double last_read;
} gp_sim;

typedef struct {
    gp_launch_spec spec;
    gp_share share;
    uint64_t share_hash;
    int occupancy;
    double item_seconds; /* of a kernel that simulates itself; otherwise 0 */
    double pass_items;
    double pass_done; /* from 0 to 1 */
    double items;     /* of finished passes */
    double counted;   /* items as its counter of finished blocks last showed them */
    int block_slots;  /* that it was given, on all its SMs */
    int unfilled_slots;
    double stalled; /* seconds for which its SMs have had no room for it */
    double credit;  /* items of unused quota */
    gp_u64 blocks;
    int launches;
    double finished_at;
    bool *used;                    /* for each SM */
    double seconds[GP_SIM_STATES]; /* of a pass, in each cached state */
} gp_sim_job;

typedef struct {
    gp_session session;
    gp_sim *sim;
    gp_sharing sharing;
    gp_sim_chip chip;
    gp_sim_job *jobs;
    int job_count;
    double hang_seconds;
    bool running;
    unsigned starts;
    uint64_t timed_layout; /* for which item_seconds hold */
    uint64_t states[GP_SIM_STATES];
    double watts[GP_SIM_STATES];
} gp_sim_session;

gp_session *gp_sim_open_session(gp_ctx *ctx, gp_backend *backend, const gp_session_spec *spec);

/* Call it when the job has a new share, which is part of the cache's key. */
void gp_sim_note_share(gp_sim_session *self, int job);
bool gp_sim_wait(gp_ctx *ctx, gp_session *session, double until);
/* Lets every pass under way end. */
void gp_sim_drain(gp_sim_session *self);

#endif
