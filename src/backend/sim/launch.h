/* One simulated launch: its blocks are drawn from a queue by the SMs of its job. */
#ifndef GP_SIM_LAUNCH_H
#define GP_SIM_LAUNCH_H

/* A job's block slots on one SM. Resident blocks take turns in the SM's busiest pipeline, and
 * overlap the rest of their time. */
typedef struct {
    int slots;               /* blocks that are resident at once */
    double pipeline_seconds; /* for which a block holds that pipeline */
    double latency; /* seconds that a block takes with the SM to itself; no less than the above */
    int blocks;     /* how many it drew; set by gp_sim_launch */
} gp_sim_placement;

/* Seconds in which every slot of the placement ends one block. */
double gp_sim_wave_seconds(const gp_sim_placement *placement);

/* The time at which the last block ends. There must be a placement. */
double gp_sim_launch(gp_sim_placement *placements, int placement_count, int blocks);

#endif
