/* GPUs coming and going: a table of time_s, gpu (an index) and event (leave or join). */
#ifndef GP_FORMAT_TABLE_POOL_EVENTS_H
#define GP_FORMAT_TABLE_POOL_EVENTS_H

#include "solver/fleet/replan/reallocate.h"

/* Sorts the events by time. */
bool gp_pool_events_read(gp_ctx *ctx, const char *path, const gp_workload *workload,
                         gp_pool_event **events, int *count);

#endif
