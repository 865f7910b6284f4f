/* Why a workload has no plan: the fewest jobs that already have none, what they are short of, and
 * the smallest change to one limit that gives the whole workload a plan. */
#include "models/evaluate/excerpt.h"
#include "solver/gpu/planner.h"

#include <limits.h>
#include <string.h>

#define TRIAL_EFFORT (5 * GP_QUICK_EFFORT)
#define QUEUE_TRIAL_EFFORT (GP_FULL_EFFORT / 2)
/* A limit that has to move by more than this factor is as good as removed. */
#define LARGEST_CHANGE 1e12
#define NAMES_SHOWN 12

typedef enum { HAS_PLAN, HAS_NONE, UNDECIDED } verdict;

typedef struct {
    gp_ctx *ctx;
    const gp_model *model;
    gp_solve_options options;
    int *all, *conflict;
    int conflict_count;
    int units; /* of the last plan found, as are the memory and the clients */
    double memory_mib;
    int clients;
    bool failed;
} inquiry;

static verdict try_model(inquiry *ask, const gp_model *model)
{
    GP_SCRATCH(scratch, ask->ctx->error);
    if (model->workload->job_count > gp_most_jobs(model))
        return HAS_NONE;
    if (ask->failed || gp_search_must_end(&ask->options))
        return UNDECIDED;
    gp_planner *planner = gp_planner_new(&scratch, model, &ask->options);
    double bound, effort = model->limits_tails ? QUEUE_TRIAL_EFFORT : TRIAL_EFFORT;
    if (!planner || !gp_planner_pursue(planner, GP_EVERY_STEP, effort, effort, &bound)) {
        ask->failed = true;
        return UNDECIDED;
    }
    ask->units = gp_solution_units(&planner->search.best);
    ask->memory_mib = planner->search.best.memory_mib;
    ask->clients = planner->search.best.clients;
    return planner->search.found ? HAS_PLAN : bound == -INFINITY ? HAS_NONE : UNDECIDED;
}

static verdict try_jobs(inquiry *ask, const int *jobs, int count)
{
    GP_SCRATCH(scratch, ask->ctx->error);
    gp_excerpt *some =
        count ? gp_excerpt_new(&scratch, ask->model, GP_ONLY_TYPE, jobs, count) : NULL;
    ask->failed |= count && !some;
    return some ? try_model(ask, &some->model) : HAS_PLAN;
}

/* Drops blocks of jobs, of halving length, for as long as the rest still have no plan. */
static void narrow_conflict(inquiry *ask, int *rest)
{
    for (int block = (ask->conflict_count + 1) / 2;; block = (block + 1) / 2) {
        for (int end = ask->conflict_count; end > 0; end -= block) {
            int start = gp_max(end - block, 0), after = ask->conflict_count - end;
            memcpy(rest, ask->conflict, sizeof(int) * start);
            memcpy(rest + start, ask->conflict + end, sizeof(int) * after);
            if (try_jobs(ask, rest, start + after) == HAS_NONE)
                memcpy(ask->conflict, rest, sizeof(int) * (ask->conflict_count = start + after));
        }
        if (block == 1)
            return;
    }
}

static const char *names_of(inquiry *ask, const int *jobs, int count)
{
    const char *text = count == 1 ? "job" : "jobs";
    for (int i = 0; text && i < count && i < NAMES_SHOWN; i++)
        text = gp_format(ask->ctx, "%s%s\"%.100s\"", text,
                         i == 0           ? " "
                         : i == count - 1 ? " and "
                                          : ", ",
                         ask->model->workload->jobs[jobs[i]].name);
    return text && count > NAMES_SHOWN
               ? gp_format(ask->ctx, "%s and %d more", text, count - NAMES_SHOWN)
               : text;
}

/* A limit, and the way that loosens it. */
typedef struct {
    double *value;
    bool ceiling;
    const char *name, *job;
    double stated;
} limit;

static double loosened(limit loose, double factor)
{
    return loose.ceiling ? loose.stated * factor : loose.stated / factor;
}

/* To four digits, on the loose side. */
static double rounded(limit loose, double factor)
{
    double value = loosened(loose, factor), unit = pow(10, floor(log10(value)) - 3);
    return unit * (loose.ceiling ? ceil(value / unit - 1e-7) : floor(value / unit + 1e-7));
}

static bool cures(inquiry *ask, const gp_model *model, const limit *limits, int count,
                  double factor)
{
    for (int i = 0; i < count; i++)
        *limits[i].value = rounded(limits[i], factor);
    bool cured = try_model(ask, model) == HAS_PLAN;
    for (int i = 0; i < count; i++)
        *limits[i].value = limits[i].stated;
    return cured;
}

/* The least factor below `most` by which loosening the limits gives a plan, or 0. */
static double least_factor(inquiry *ask, const gp_model *model, const limit *limits, int count,
                           double most)
{
    double least = 1;
    if (!count || !cures(ask, model, limits, count, most))
        return 0;
    while (most > least * (1 + 5e-5)) {
        double middle = sqrt(least * most);
        *(cures(ask, model, limits, count, middle) ? &most : &least) = middle;
    }
    return most;
}

static int list_limits(gp_excerpt *copy, const int *jobs, int count, limit *limits)
{
    int listed = 0;
    for (int i = 0; i < count; i++) {
        gp_job *job = &copy->workload.jobs[jobs[i]];
        /* The two jobs of an <llm> take their limits from its attributes. */
        const char *phase_limit = jobs[i] == GP_PREFILL ? "ttft-ms" : "tbt-ms";
        bool is_phase = copy->workload.llm.profile;
        const limit own[] = {
            {&job->min_share, false, "min-share", job->name, job->rate ? 0 : job->min_share},
            /* Lowering a rate would break a floor on the share that it gives. */
            {&job->rate, false, "rate", job->name, job->min_share ? 0 : job->rate},
            {&job->max_service_ms, true, is_phase ? phase_limit : "max-service-ms", job->name,
             job->max_service_ms},
            {&job->p99_ms, true, is_phase ? phase_limit : "p99-ms", job->name, job->p99_ms},
        };
        for (int k = 0; k < GP_LENGTH(own); k++)
            if (own[k].stated)
                limits[listed++] = own[k];
    }
    if (copy->type.power_cap_w)
        limits[listed++] =
            (limit){&copy->type.power_cap_w, true, "power-cap-w", NULL, copy->type.power_cap_w};
    return listed;
}

static const char *cure_by_removal(inquiry *ask)
{
    int jobs = ask->model->workload->job_count, kept = 0, removed = 0;
    int *keep = GP_NEW(ask->ctx, int, jobs), *remove = GP_NEW(ask->ctx, int, jobs);
    if (!keep || !remove)
        return NULL;
    for (int job = 0; job < jobs; job++) {
        keep[kept] = job;
        if (try_jobs(ask, keep, kept + 1) == HAS_PLAN)
            kept++;
        else
            remove[removed++] = job;
    }
    if (gp_search_must_end(&ask->options))
        return "Time ran out before a cure was found";
    const char *names = names_of(ask, remove, removed);
    return names
               ? gp_format(ask->ctx,
                           "No change to the jobs' limits cures it: move %s to another GPU", names)
               : NULL;
}

static const char *find_cure(inquiry *ask)
{
    int jobs = ask->model->workload->job_count;
    gp_excerpt *copy = gp_excerpt_new(ask->ctx, ask->model, GP_ONLY_TYPE, ask->all, jobs);
    limit *limits = GP_NEW(ask->ctx, limit, 4 * jobs + 1), *best = NULL;
    if (!copy || !limits)
        return NULL;
    int count = list_limits(copy, ask->conflict, ask->conflict_count, limits);
    double least = LARGEST_CHANGE;
    for (limit *one = limits; one < limits + count; one++) {
        double factor = least_factor(ask, &copy->model, one, 1, least / (1 + 1e-4));
        if (factor) {
            least = factor;
            best = one;
        }
    }
    if (best)
        return gp_format(
            ask->ctx, "The smallest change that cures it: %s %s%s%.100s%s from %.9g to %.9g",
            best->ceiling ? "raise" : "lower", best->name, best->job ? " of \"" : "",
            best->job ? best->job : "", best->job ? "\"" : "", best->stated, rounded(*best, least));
    least =
        least_factor(ask, &copy->model, limits, list_limits(copy, ask->all, jobs, limits), least);
    if (!least)
        return cure_by_removal(ask);
    return gp_format(ask->ctx,
                     "No change to one limit cures it. The smallest change to all: lower every "
                     "min-share and rate, and raise every ceiling, by a factor of %.4g",
                     rounded((limit){.ceiling = true, .stated = 1.001}, least));
}

static const char *unit_name(const gp_model *model)
{
    return gp_model_rules(model, GP_ONLY_TYPE)->unit == GP_UNIT_PERCENT ? "percent" : "SMs";
}

/* NULL with no failure if each job's least size would fit. */
static const char *size_shortfall(inquiry *ask)
{
    int budget = ask->model->sizes[GP_ONLY_TYPE].budget, total = 0;
    const char *terms = "";
    bool services = false;
    for (int i = 0; terms && i < ask->conflict_count; i++) {
        if (try_jobs(ask, &ask->conflict[i], 1) != HAS_PLAN)
            return NULL;
        total += ask->units;
        services |= ask->model->workload->jobs[ask->conflict[i]].rate > 0;
        if (i <= NAMES_SHOWN)
            terms = i == NAMES_SHOWN
                        ? gp_format(ask->ctx, "%s + ...", terms)
                        : gp_format(ask->ctx, "%s%s%d", terms, i ? " + " : "", ask->units);
    }
    const char *text =
        !terms || total <= budget
            ? terms
            : gp_format(ask->ctx, "they need %d %s (%s) and it has %d, which is %d short%s", total,
                        unit_name(ask->model), terms, budget, total - budget,
                        services ? "; more replicas do not make it up" : "");
    ask->failed |= !text;
    return total > budget ? text : NULL;
}

static const char *memory_shortfall(inquiry *ask, gp_excerpt *copy)
{
    gp_device device = *copy->type.device;
    double usable = gp_model_card_memory(&copy->model, GP_ONLY_TYPE), extra = 0;
    limit memory = {&device.memory_mib, true, .stated = device.memory_mib};
    copy->type.device = &device;
    double factor =
        least_factor(ask, &copy->model, &memory, isfinite(usable) ? 1 : 0, LARGEST_CHANGE);
    if (factor) {
        device.memory_mib = rounded(memory, factor);
        try_model(ask, &copy->model);
        extra = ask->memory_mib - usable;
    }
    copy->type.device = ask->model->workload->types[GP_ONLY_TYPE].device;
    const char *text = extra > 0
                           ? gp_format(ask->ctx,
                                       "that takes %.9g MiB of memory, contexts included, and "
                                       "%.9g MiB is usable, which is %.9g MiB short",
                                       ask->memory_mib, usable, extra)
                           : NULL;
    ask->failed |= extra > 0 && !text;
    return text;
}

/* Whether the jobs have a plan on a card with other MPS limits. */
static bool cured_by_device(inquiry *ask, gp_excerpt *copy, const gp_device *device)
{
    gp_excerpt trial = *copy;
    gp_sizes sizes;
    trial.type.device = device;
    trial.workload.types = &trial.type;
    trial.model.workload = &trial.workload;
    trial.model.sizes = &sizes;
    ask->failed |= !gp_legal_sizes(ask->ctx, device, trial.type.mechanism, &sizes);
    return !ask->failed && try_model(ask, &trial.model) == HAS_PLAN;
}

/* NULL with no failure if the limits of MPS are not the cause. */
static const char *mps_obstacle(inquiry *ask, gp_excerpt *copy)
{
    const gp_device *stated = copy->type.device;
    if (gp_model_rules(&copy->model, GP_ONLY_TYPE)->unit != GP_UNIT_PERCENT)
        return NULL;
    gp_device device = *stated;
    device.mps_clients = INT_MAX;
    const char *text;
    if (cured_by_device(ask, copy, &device) && ask->clients > gp_mps_clients(stated, NULL)) {
        text =
            gp_format(ask->ctx, "that takes %d MPS clients, one for each process, and it allows %d",
                      ask->clients, gp_mps_clients(stated, NULL));
    } else {
        device.mps_min_sms = 1;
        if (gp_mps_min_sms(stated) == 1 || !cured_by_device(ask, copy, &device))
            return NULL;
        text = gp_format(ask->ctx, "each process is an MPS client, and needs at least %d SMs",
                         gp_mps_min_sms(stated));
    }
    ask->failed |= !text;
    return text;
}

static const char *find_reason(inquiry *ask)
{
    gp_excerpt *copy =
        gp_excerpt_new(ask->ctx, ask->model, GP_ONLY_TYPE, ask->conflict, ask->conflict_count);
    if (!copy)
        return NULL;
    const char *reason = ask->conflict_count > 1 ? size_shortfall(ask) : NULL;
    const char *mps = mps_obstacle(ask, copy);
    if (mps)
        return reason ? gp_format(ask->ctx, "%s; %s", reason, mps) : mps;
    if (reason || (reason = memory_shortfall(ask, copy)))
        return reason;
    double cap_w = copy->type.power_cap_w;
    copy->type.power_cap_w = 0;
    if (cap_w && try_model(ask, &copy->model) == HAS_PLAN)
        return gp_format(ask->ctx, "that takes more than the power cap of %.9g W", cap_w);
    if (ask->conflict_count == 1)
        return "no size is enough";
    bool uncontended = false;
    copy->model.contended = &uncontended;
    if (ask->model->contended[GP_ONLY_TYPE] && try_model(ask, &copy->model) == HAS_PLAN)
        return "they would slow each other past their limits";
    return "the SMs that they need are too many or too slow";
}

int gp_most_jobs(const gp_model *model)
{
    const gp_sizes *sizes = &model->sizes[GP_ONLY_TYPE];
    if (gp_model_rules(model, GP_ONLY_TYPE)->unit != GP_UNIT_PERCENT)
        return sizes->budget;
    return gp_min(sizes->budget / sizes->sizes->units,
                  gp_mps_clients(model->workload->types[GP_ONLY_TYPE].device, NULL));
}

/* Why the card holds no more jobs than gp_most_jobs. */
static const char *job_count_limit(gp_ctx *ctx, const gp_model *model)
{
    const gp_device *device = model->workload->types[GP_ONLY_TYPE].device;
    const gp_sizes *sizes = &model->sizes[GP_ONLY_TYPE];
    int most = gp_most_jobs(model), min_sms = gp_mps_min_sms(device);
    if (most == sizes->budget)
        return gp_format(ctx, "%d %s, and each job needs at least one", most, unit_name(model));
    if (!gp_mps_has_percentages(device))
        return "its MPS has no percentages, which need Volta or later";
    if (most == gp_mps_clients(device, NULL))
        return gp_format(ctx, "it takes at most %d MPS clients", most);
    return gp_format(ctx, "an MPS client needs at least %d SM%s, or %d percent, so it holds %d",
                     min_sms, min_sms == 1 ? "" : "s", sizes->sizes->units, most);
}

bool gp_explain_conflict(gp_ctx *ctx, const gp_model *model, const gp_solve_options *options)
{
    GP_SCRATCH(scratch, ctx->error);
    const char *device = model->workload->types[GP_ONLY_TYPE].device->name;
    int jobs = model->workload->job_count, most = gp_most_jobs(model);
    inquiry ask = {&scratch, model, *options, .conflict_count = jobs};
    ask.options.solver = GP_SOLVER_HEURISTIC;
    int *rest = GP_NEW(&scratch, int, jobs);
    if (!rest || !(ask.all = GP_NEW(&scratch, int, jobs)) ||
        !(ask.conflict = GP_NEW(&scratch, int, jobs)))
        return false;
    for (int job = 0; job < jobs; job++)
        ask.all[job] = ask.conflict[job] = job;
    if (jobs <= most)
        narrow_conflict(&ask, rest);
    const char *names = names_of(&ask, ask.conflict, ask.conflict_count);
    if (names && jobs > most) {
        const char *cause = job_count_limit(&scratch, model);
        return cause && gp_fail(ctx, GP_INFEASIBLE,
                                "%s cannot share %s: there are %d jobs and %s. Move at least %d of "
                                "them to another GPU",
                                names, device, jobs, cause, jobs - most);
    }
    const char *reason = names ? find_reason(&ask) : NULL, *cure = reason ? find_cure(&ask) : NULL;
    return cure && !ask.failed &&
           gp_fail(ctx, GP_INFEASIBLE, "%s cannot %s on %s: %s. %s", names,
                   ask.conflict_count == 1 ? "meet its limits" : "meet their limits together",
                   device, reason, cure);
}
