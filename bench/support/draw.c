#include "bench/support/draw.h"

#include "models/core/number.h"
#include "src/format/load.h"

#include <stdlib.h>
#include <unistd.h>

#define FAVOURED_WEIGHT 10
/* Against what the service does alone on the whole card. */
#define SERVICE_LOAD 0.15
#define TIGHT_P99_TIMES 5
#define LOOSE_P99_TIMES 10
#define SERVICE_WEIGHT 1e-3

static bool draw_job(gp_ctx *ctx, const mix_source *from, int first_kernel, unsigned short *random,
                     int index, gp_job *job)
{
    int choices = from->kernel_count - first_kernel, drawn = (int)(erand48(random) * choices);
    const char *kernel = NULL;
    gp_profile_source source = {0};
    for (int i = 0; i < choices; i++) {
        kernel = from->kernels[first_kernel + (drawn + i) % choices];
        source.path = gp_format(ctx, "%s/profiles/%s/%s.xml", from->folder,
                                gp_mechanism_names[from->mechanism], kernel);
        if (!source.path || access(source.path, F_OK) == 0)
            break;
    }
    *job = gp_blank_job(gp_format(ctx, "%s-%d", kernel, index));
    return source.path && job->name && (job->profiles = GP_NEW(ctx, const gp_profile *, 1)) &&
           (*job->profiles = gp_profile_load(ctx, &source));
}

static void set_floors(gp_workload *workload, unsigned short *random)
{
    workload->jobs->weight = FAVOURED_WEIGHT;
    for (int job = 1; job < workload->job_count; job++)
        workload->jobs[job].min_share = (0.3 + 0.6 * erand48(random)) / workload->job_count;
}

static void make_service(gp_job *job, double solo, double p99_times)
{
    job->weight = SERVICE_WEIGHT;
    job->rate = SERVICE_LOAD * solo;
    job->p99_ms = p99_times * 1000 / solo;
}

gp_model *draw_mix(gp_ctx *ctx, const mix_source *from, experiment kind, int number)
{
    unsigned long long state = (3ull * number + kind) * 0x9e3779b97f4a7c15u;
    unsigned short random[3] = {state >> 16, state >> 32, state >> 48};
    int wanted = kind == PREDICTIONS ? 2 + number % (MOST_JOBS - 1) : kind == THROUGHPUT ? 4 : 2;
    int count = gp_min(wanted, from->device->sm_count);
    gp_workload *workload = GP_NEW(ctx, gp_workload, 1);
    gp_gpu_type *type = GP_NEW(ctx, gp_gpu_type, 1);
    gp_job *jobs = GP_NEW(ctx, gp_job, count);
    if (!workload || !type || !jobs)
        return NULL;
    *type = (gp_gpu_type){
        .reference = from->device->name, .count = 1, .cost = 1, .device = from->device};
    *workload = (gp_workload){.objective = GP_THROUGHPUT,
                              .mechanism = from->mechanism,
                              .margin = -1,
                              .types = type,
                              .type_count = 1,
                              .jobs = jobs,
                              .job_count = count};
    for (int job = 0; job < count; job++) {
        int first_kernel = kind == PREDICTIONS && job == 0 ? from->kernel_count / 2 : 0;
        if (!draw_job(ctx, from, first_kernel, random, job, &jobs[job]))
            return NULL;
    }
    const gp_model *unlimited =
        gp_workload_finish(ctx, workload) ? gp_model_new(ctx, workload) : NULL;
    if (!unlimited)
        return NULL;
    if (kind == PREDICTIONS)
        set_floors(workload, random);
    if (kind == SERVICE)
        make_service(jobs, *unlimited->solo, number % 2 ? LOOSE_P99_TIMES : TIGHT_P99_TIMES);
    return gp_model_new(ctx, workload);
}
