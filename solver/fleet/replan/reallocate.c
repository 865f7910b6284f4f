#include "solver/fleet/replan/reallocate.h"

#include "solver/fleet/infeasibility.h"
#include "solver/fleet/packing/derating.h"

#include <stdlib.h>
#include <string.h>

const char *const gp_loss_names[] = {"", "gpu", "type", NULL};

gp_suitability *gp_suitabilities(gp_ctx *ctx, const gp_model *model,
                                 const gp_solve_options *options)
{
    GP_SCRATCH(scratch, ctx->error);
    int types = model->workload->type_count;
    const gp_covering *covering = gp_nominal_covering(&scratch, model, false, options);
    gp_suitability *table =
        covering ? GP_NEW(ctx, gp_suitability, (size_t)covering->job_count * types) : NULL;
    for (int job = 0; table && job < covering->job_count; job++) {
        const gp_demand_row *wanted = &covering->jobs[job];
        gp_suitability *row = &table[(size_t)job * types];
        for (const gp_candidate *candidate = wanted->candidates;
             candidate < wanted->candidates + wanted->count; candidate++)
            row[covering->card_kinds[gp_candidate_card_kind(covering, candidate)].type].best_share =
                candidate->speed / (wanted->single ? 1 : model->solo[job]);
        for (int type = 0; type < types; type++)
            if (!row[type].best_share &&
                !(row[type].obstacle = gp_job_obstacle(ctx, covering, job, type)))
                return NULL;
    }
    return table;
}

typedef struct {
    const char *devices, *last_device;
    double throughput;
} whereabouts;

static whereabouts *locate_jobs(gp_ctx *ctx, const gp_workload *workload, const gp_plan *plan)
{
    whereabouts *jobs = GP_NEW(ctx, whereabouts, workload->job_count);
    for (int g = 0; jobs && g < plan->gpu_count; g++) {
        const gp_plan_gpu *gpu = &plan->gpus[g];
        for (int i = 0; gpu->device && i < gpu->partition_count; i++) {
            int job = gp_workload_job_index(workload, gpu->partitions[i].job);
            if (job < 0 || gpu->partitions[i].rank)
                continue;
            whereabouts *at = &jobs[job];
            if (!at->devices)
                at->devices = gpu->device;
            else if (strcmp(at->last_device, gpu->device) != 0 &&
                     !(at->devices = gp_format(ctx, "%s + %s", at->devices, gpu->device)))
                return NULL;
            at->last_device = gpu->device;
            at->throughput += gpu->partitions[i].throughput;
        }
    }
    return jobs;
}

bool gp_moves_between(gp_ctx *ctx, const gp_workload *workload, const gp_plan *before,
                      const gp_plan *after, gp_job_moves *moves)
{
    const whereabouts *from = locate_jobs(ctx, workload, before),
                      *to = locate_jobs(ctx, workload, after);
    *moves = (gp_job_moves){0};
    for (int job = 0; from && to && job < workload->job_count; job++) {
        if (!from[job].devices || !to[job].devices ||
            strcmp(from[job].devices, to[job].devices) == 0)
            continue;
        gp_job_move *move = GP_APPEND(ctx, moves->moves, moves->count);
        if (!move)
            return false;
        *move = (gp_job_move){job, from[job].devices, to[job].devices,
                              to[job].throughput / from[job].throughput};
    }
    return from && to;
}

/* Makes the cards from `first` up to `end` lost, or not lost. */
static bool set_lost(gp_ctx *ctx, int first, int end, bool are_lost, gp_idset *lost)
{
    gp_idset changed = {GP_NEW(ctx, int, lost->count + end - first), 0};
    if (!changed.ids)
        return false;
    for (int i = 0; i < lost->count; i++)
        if (lost->ids[i] < first || lost->ids[i] >= end)
            changed.ids[changed.count++] = lost->ids[i];
    for (int index = first; are_lost && index < end; index++)
        changed.ids[changed.count++] = index;
    qsort(changed.ids, (size_t)changed.count, sizeof(int), gp_compare_ints);
    *lost = changed;
    return true;
}

/* Having no plan is an answer too. */
static bool answer(gp_ctx *ctx, const gp_model *model, const gp_replan_request *request,
                   const gp_solve_options *options, gp_reallocation item, gp_reallocations *list)
{
    if (!item.event || !item.tag)
        return false;
    if (gp_replan(ctx, model, request, options, &item.answer)) {
        if (!gp_moves_between(ctx, model->workload, request->from, &item.answer.plan, &item.moves))
            return false;
    } else {
        item.status = ctx->error->status;
        if ((item.status != GP_INFEASIBLE && item.status != GP_OUT_OF_TIME) ||
            !(item.failure = gp_format(ctx, "%s", ctx->error->message)))
            return false;
        item.answer = (gp_replanned){0};
        gp_clear_error(ctx);
    }
    gp_reallocation *slot = GP_APPEND(ctx, list->items, list->count);
    if (slot)
        *slot = item;
    return slot;
}

bool gp_survive_losses(gp_ctx *ctx, const gp_model *model, const gp_replan_request *base,
                       gp_loss_kind loss, bool every_card, const gp_solve_options *options,
                       gp_reallocations *list)
{
    const gp_workload *workload = model->workload;
    for (int g = 0, previous = -1; g < base->from->gpu_count; g++) {
        int first = base->from->gpus[g].index, count = 1, type = gp_card_type(workload, first);
        if (type == previous && !(loss == GP_LOSS_OF_GPU && every_card))
            continue;
        previous = type;
        const char *device = workload->types[type].device->name;
        gp_reallocation item = {0};
        if (loss == GP_LOSS_OF_GPU) {
            item.event = gp_format(ctx, "GPU %d (%s) is lost", first, device);
            item.tag = gp_format(ctx, "without-gpu-%d", first);
        } else {
            item.event = gp_format(ctx, "every %s is lost", device);
            item.tag = gp_format(ctx, "without-type-%d", type);
            first = gp_first_card(workload, type);
            count = workload->types[type].count;
        }
        gp_replan_request request = *base;
        if (!set_lost(ctx, first, first + count, true, &request.lost) ||
            !answer(ctx, model, &request, options, item, list))
            return false;
    }
    return true;
}

/* What still runs when no plan serves the pool. */
static gp_plan *survivors(gp_ctx *ctx, const gp_workload *workload,
                          const gp_replan_request *request)
{
    gp_deployed_plan running;
    if (!gp_deployed_plan_of(ctx, workload, request->from, request->lost, &running))
        return NULL;
    gp_plan plan = {.gpus = running.gpus, .gpu_count = running.gpu_count};
    return gp_copy(ctx, &plan, 1, sizeof plan);
}

bool gp_follow_pool(gp_ctx *ctx, const gp_model *model, const gp_replan_request *base,
                    const gp_pool_event *events, int count, const gp_solve_options *options,
                    gp_reallocations *list)
{
    gp_replan_request request = *base;
    for (int next = 0, step = 1; next < count; step++) {
        double time_s = events[next].time_s;
        const char *text = gp_format(ctx, "at %.9g s", time_s);
        for (int first = next; text && next < count && events[next].time_s == time_s; next++) {
            gp_pool_event event = events[next];
            text = gp_format(ctx, "%.200s%s GPU %d %s", text, next > first ? " and" : "",
                             event.index, event.leaves ? "leaves" : "joins");
            if (!set_lost(ctx, event.index, event.index + 1, event.leaves, &request.lost))
                return false;
        }
        gp_reallocation item = {.event = text, .tag = gp_format(ctx, "event-%d", step)};
        if (!answer(ctx, model, &request, options, item, list))
            return false;
        const gp_reallocation *last = &list->items[list->count - 1];
        request.from = last->failure ? survivors(ctx, model->workload, &request)
                                     : gp_copy(ctx, &last->answer.plan, 1, sizeof(gp_plan));
        if (!request.from)
            return false;
    }
    return true;
}
