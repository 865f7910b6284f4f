#include "src/format/table/load_trace.h"

#include "src/format/traffic/traffic_file.h"

#include <math.h>

static bool read_load(gp_ctx *ctx, const gp_job *job, gp_load_trace *trace)
{
    GP_SCRATCH(scratch, ctx->error);
    const gp_traffic *traffic = gp_read_load(&scratch, job);
    if (!traffic)
        return false;
    int before = gp_traffic_start(traffic) > 0;
    *trace = (gp_load_trace){GP_NEW(ctx, gp_rate_step, before + traffic->count),
                             before + traffic->count};
    for (int i = 0; trace->steps && i < trace->count; i++)
        trace->steps[i] =
            i < before ? (gp_rate_step){0, job->rate, job->cv} : traffic->steps[i - before];
    return trace->steps != NULL;
}

bool gp_load_trace_read(gp_ctx *ctx, const char *path, double first_rate, gp_load_trace *trace)
{
    return read_load(ctx, &(gp_job){.name = "", .load = path, .rate = first_rate}, trace);
}

bool gp_load_trace_of(gp_ctx *ctx, const gp_job *job, gp_load_trace *trace)
{
    if (job->load)
        return read_load(ctx, job, trace);
    if (!job->traffic)
        return gp_load_trace_scale(ctx, (gp_load_trace){&(gp_rate_step){0, job->rate, job->cv}, 1},
                                   1, trace);
    const gp_traffic *traffic =
        gp_traffic_scaled(ctx, job->traffic, 1, -gp_traffic_start(job->traffic));
    if (traffic)
        *trace = (gp_load_trace){traffic->steps, traffic->count};
    return traffic != NULL;
}

bool gp_load_trace_steady(gp_ctx *ctx, double rate, gp_load_trace *trace)
{
    return gp_load_trace_of(ctx, &(gp_job){.rate = rate}, trace);
}

bool gp_load_trace_scale(gp_ctx *ctx, gp_load_trace trace, double factor, gp_load_trace *scaled)
{
    *scaled =
        (gp_load_trace){gp_copy(ctx, trace.steps, trace.count, sizeof *trace.steps), trace.count};
    for (int i = 0; scaled->steps && i < trace.count; i++) {
        scaled->steps[i].rate *= factor;
        scaled->steps[i].cv = gp_part_cv(trace.steps[i].cv, factor);
    }
    return scaled->steps != NULL;
}

/* Seconds of the step that lie between two times. */
static double overlap(gp_load_trace trace, int step, double from, double to)
{
    double end = step + 1 < trace.count ? trace.steps[step + 1].time_s : INFINITY;
    return fmax(0, fmin(end, to) - fmax(trace.steps[step].time_s, from));
}

double gp_load_trace_offered(gp_load_trace trace, double from, double to)
{
    double work = 0;
    for (int i = 0; i < trace.count; i++)
        work += trace.steps[i].rate * overlap(trace, i, from, to);
    return work;
}

double gp_load_trace_served(gp_load_trace trace, double seconds, double capacity)
{
    double waiting = 0;
    for (int i = 0; i < trace.count; i++)
        waiting =
            fmax(0, waiting + (trace.steps[i].rate - capacity) * overlap(trace, i, 0, seconds));
    return gp_load_trace_offered(trace, 0, seconds) - waiting;
}
