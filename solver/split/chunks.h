/* Dividing a job while it runs. Whenever a device is idle, a policy says how many blocks it takes
 * next. No device waits for another. */
#ifndef GP_SOLVER_SPLIT_CHUNKS_H
#define GP_SOLVER_SPLIT_CHUNKS_H

#include <stdbool.h>

typedef struct {
    int blocks;
    double seconds;
} gp_chunk;

typedef struct {
    int sms;
    int wave; /* the blocks that it runs at once */
    bool retired;
    int running;
    double began;                    /* the chunk that is running */
    gp_chunk last, largest, smaller; /* finished; `smaller` was the largest before */
    int blocks, chunks;              /* finished */
    double end;
} gp_split_worker;

typedef struct {
    gp_split_worker *workers;
    int worker_count;
    int total, left; /* blocks, and those that no device has taken */
} gp_chunking;

/* 0 retires the device. `settings` is the policy's own. */
typedef int gp_chunk_policy(const gp_chunking *job, int worker, double now, const void *settings);

/* After CAP (Wang et al.): chunks grow until each device's speed settles, and then shrink so that
 * all end together. It takes no settings. */
gp_chunk_policy gp_adaptive_chunk;

void gp_split_worker_finish(gp_split_worker *worker, double now);

#endif
