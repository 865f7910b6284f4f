/* What the host and one job's workers share. A worker is a resident block that runs the kernel's
 * own blocks one after another. Every member is one 64-bit word, so that the host can read or write
 * any of them while workers run. */
#ifndef GP_KERNELS_QUEUE_H
#define GP_KERNELS_QUEUE_H

#include "kernels/device.h"

#define GP_SM_ID_LIMIT 1024
#define GP_MOST_SLOTS 32    /* workers of one job on one SM */
#define GP_LAUNCH_STREAMS 2 /* launches of one job that may be alive at once */
#define GP_IDLE_UNIT 65536
#define GP_QUOTA_TICKS_PER_NS 1024 /* a whole GPU may finish more than a block a nanosecond */
#define GP_ENDLESS (~(gp_u64)0)

/* A job's entry for one SM in the ownership table. */
typedef struct {
    gp_u64 slots; /* 0 where the job does not own the SM */
    gp_u64 idle;  /* time to idle for each GP_IDLE_UNIT of time at work */
} gp_sm_rule;

/* Written only by the host, at any time. */
typedef struct {
    gp_u64 gate_open;
    gp_u64 finish;      /* end with the pass that is under way */
    gp_u64 quota_ticks; /* the time that the quota charges for a block; 0 for no quota */
    gp_u64 carry_ns;    /* of unused quota, which the job may catch up on */
    gp_u64 workers;     /* the sum of the rules' slots */
    gp_sm_rule rules[GP_SM_ID_LIMIT];
} gp_control_block;

/* A round is one grid. A pass is `steps` rounds. */
typedef struct {
    gp_u64 first_block, blocks;
    gp_u64 steps, rounds;
    /* For each block, how much more often it has run than the one before; may be NULL. */
    uint32_t *run_differences;
} gp_pass;

GP_DEVICE bool gp_all_claimed(const gp_pass *pass, gp_u64 cursor)
{
    return pass->rounds != GP_ENDLESS && cursor >= pass->rounds * pass->blocks;
}

typedef enum { GP_STAY, GP_RETIRE, GP_ABANDON } gp_leave;

/* One launch of workers. */
typedef struct {
    struct gp_queue *queue;
    gp_u64 grid;
    gp_u64 vacancies;   /* the slots that it is meant to fill */
    gp_u64 patience_ns; /* for which blocks with no slot hold their place */
    gp_u64 may_queue;   /* whether blocks can be left pending */
    gp_u64 leave;       /* a gp_leave, from the host */

    gp_u64 began_ns;
    gp_u64 arrived, admitted, surplus_gone;
    gp_u64 to_drain, drained; /* blocks found pending on a full GPU, and claims to make room */
    gp_u64 padding[4];
} gp_admission;

/* Alone in its cache line. */
typedef struct {
    gp_u64 value;
    gp_u64 padding[15];
} gp_counter;

/* Set up by the host while the job has no workers. */
typedef struct {
    gp_counter cursor;    /* blocks claimed, through all rounds */
    gp_counter done;      /* blocks finished, counted as each ticket ends */
    gp_counter published; /* blocks finished, with their results visible to other SMs */
    gp_counter due_ns;    /* when the quota allows the next ticket */
    gp_admission admissions[GP_LAUNCH_STREAMS];
    gp_u64 round;  /* the one that may run */
    gp_u64 closed; /* the last round has ended */
    gp_pass pass;
} gp_queue_state;

typedef struct gp_queue {
    gp_queue_state state;
    gp_u64 taken[GP_SM_ID_LIMIT]; /* a bit for each slot */
    gp_u64 ran[GP_SM_ID_LIMIT];   /* blocks finished on each SM */
    gp_control_block control;
} gp_queue;

#endif
