/* Whole programs that run side by side, and are measured in shared windows.
 *
 * A command with no pattern is started again and again, and each run does one batch. One with a
 * pattern reports its own throughput: once a run if it repeats, and otherwise for as long as it is
 * left to go on. */
#ifndef GP_EXECUTOR_COMMANDS_H
#define GP_EXECUTOR_COMMANDS_H

#include "src/backend/host.h"
#include "src/executor/service.h"

#include <signal.h>

typedef struct {
    const char *name;
    gp_program program;
    gp_confinement confinement;
    int batch, procs;
    gp_load_trace load; /* only without a pattern; with no steps, it always has work */
    gp_queueing queue;
    gp_links links;
    unsigned seed;
    double shortest_run; /* seconds; one that ends sooner has not done its work */
    bool may_repeat;     /* if it ends after all, set program.repeats and go on */
    double peak_mib;     /* found: of one process, or 0 */
} gp_command_job;

typedef struct {
    double timeout; /* a process that gives no figure for this many seconds has hung */
    const volatile sig_atomic_t *interrupt; /* may be NULL */
} gp_patience;

typedef struct gp_commands gp_commands;

/* It keeps and updates `jobs`. Every process is ended when `ctx` closes. */
gp_commands *gp_commands_open(gp_ctx *ctx, gp_host *host, gp_command_job *jobs, int count,
                              gp_patience patience);
/* Runs for up to `seconds`, or until something happens. A process that fails, hangs or
 * ends before its time is an error that names its job. */
bool gp_commands_advance(gp_ctx *ctx, gp_commands *commands, double seconds);
/* Whether every process has given a figure in this window. The first window is the warm-up. */
bool gp_commands_has_figures(const gp_commands *commands);
/* Opens a window that counts only what begins from now on. Load traces play from this moment. */
void gp_commands_rewind(gp_commands *commands);
/* Whether every process has given a figure in this window and shown progress since `at`, or has
 * hung. */
bool gp_commands_can_close(const gp_commands *commands, double at);
/* For how long one of the job's processes has been silent, if it has hung; otherwise 0. */
double gp_commands_hung_seconds(const gp_commands *commands, int job);
/* The card's mean power since the rewind; NAN if it cannot be read. */
double gp_commands_power_w(const gp_commands *commands);
/* Ends the window and opens the next. There is a reading for each job. After a rewind, a stall
 * counts as time in which no work was done. */
void gp_commands_read(gp_commands *commands, gp_service_progress *readings);

#endif
