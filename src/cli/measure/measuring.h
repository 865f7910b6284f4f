/* What the commands that measure have in common. */
#ifndef GP_CLI_MEASURE_MEASURING_H
#define GP_CLI_MEASURE_MEASURING_H

#include "src/cli/command.h"
#include "src/profiler/sweep.h"

#define GP_TIMEOUT_OPTION(type, member)                                                            \
    GP_FIELD(type, member, "timeout", REAL,                                                        \
             .help = "Seconds after which a job that shows no progress has hung",                  \
             .positive = true, .absent = 300, .placeholder = "S")

/* Makes the sweep report on standard error, with a running count if that is a terminal. */
void gp_show_sweep(gp_sweep *sweep);

/* For a measurement that failed. If a signal was the cause, the process ends by that signal, as it
 * would have done had it had no children to stop. */
bool gp_pass_on_interrupt(const volatile sig_atomic_t *interrupt);

#endif
