/* First come, first served, with EASY backfilling (Lifka, 1995), on servers that are all alike. A
 * job may pass the first in the queue only if, by the time limits, that does not delay it. */
#ifndef GP_QUEUE_BACKFILL_H
#define GP_QUEUE_BACKFILL_H

#include "models/core/context.h"

typedef struct {
    double submit_s, duration_s, limit_s;
    int servers;
} gp_queued_job;

typedef struct {
    const gp_queued_job *jobs; /* by submit time; none needs more than `servers` */
    int count, servers;
    double cutoff_s; /* the replay ends once the total wait is above this */
    double *waits;   /* receives each job's, unless NULL */
} gp_backfill_request;

typedef struct {
    double total_wait_s;
    int most_busy; /* servers at one time */
} gp_backfill_result;

bool gp_backfill_replay(gp_ctx *ctx, const gp_backfill_request *request,
                        gp_backfill_result *result);

#endif
