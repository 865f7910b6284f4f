/* A program and all that it starts. Each runs under a keeper process that adopts its orphans and
 * ends them when the program ends, or when gpuplan does, so that nothing is left on the GPU. */
#ifndef GP_EXECUTOR_PROCESS_H
#define GP_EXECUTOR_PROCESS_H

#include "src/backend/host.h"

typedef struct {
    pid_t keeper; /* 0 when nothing runs; also the id of the program's session */
    int output;   /* what it prints; reading fails once it has ended */
    double started, ended;
    int status;      /* as a shell reports it: 128 + N for signal N */
    double peak_mib; /* of host memory, in its largest process */
} gp_process;

/* Starts a program with no input. Its output is a terminal, so that it is not held in a buffer, or
 * a pipe where there is no /dev/pts. */
bool gp_process_start(gp_ctx *ctx, char *const *argv, const gp_confinement *confinement,
                      gp_process *process);
/* Asks it to end: SIGTERM now, and SIGKILL after a grace of two seconds. */
void gp_process_dismiss(const gp_process *process);
/* Waits until it has ended, and fills in the figures. */
void gp_process_reap(gp_process *process);

/* Runs a program on gpuplan's own streams and terminal, and passes signals on to it. */
bool gp_process_foreground(gp_ctx *ctx, char *const *argv, const gp_confinement *confinement,
                           int *status);

#endif
