/* Best-first branch and bound over the aggregate relaxation. It branches on whatever the relaxed
 * solution seems to gain most from: too low a pressure on a resource (spatial branching), a job
 * with several sizes or counts of blocks, or two jobs that are both together and apart (Ryan and
 * Foster's rule). */
#include "solver/aggregate/master.h"
#include "solver/solve.h"

/* About a second's work, and a tenth of that for the heuristic solver. The search does up to
 * PATIENCE times as much while its gap is above the one that the caller needs. */
#define USUAL_WORK 1e8
#define QUICK_WORK 1e7
#define PATIENCE 12
/* What a solution is taken to gain from a mixture of two extremes, as a part of what they are
 * worth. They are guesses, which order the first branches until the pseudocosts correct them. */
#define GAIN_FROM_SIZES 0.02
#define GAIN_FROM_MIXTURE 0.1
/* A smaller gain, as a part of the bound, is not worth a branch. */
#define LEAST_GAIN 1e-4
/* Keeps one empty region from outweighing all other history. */
#define MOST_PSEUDOCOST 10

typedef enum { ON_PRESSURE, ON_SIZE, ON_MODE, ON_BLOCKS, ON_PAIR } branch_kind;

typedef struct {
    double gain;
    branch_kind kind;
    int subject; /* a resource or a job */
    double at;   /* the top of the lower range, the mode, or the other job */
} branching;

typedef struct {
    gp_search_region region;
    branching origin; /* its gain is 0 for the root */
    bool is_upper;
} open_node;

/* The sum of how far bounds fell, each over its branching's estimate. */
typedef struct {
    double sum;
    int count;
} pseudocost;

typedef struct {
    gp_aggregate aggregate;
    gp_aggregate_request request;
    pseudocost pseudocosts[ON_PAIR + 1][GP_MOST_GROUPED_JOBS][2];
    open_node *open;
    int open_count;
    int next_hint; /* the number of a node */
    double closed_bound;
} tree;

#define EACH_USED(entry, solution)                                                                 \
    for (const gp_master_entry *(entry) = (solution)->entries;                                     \
         (entry) < (solution)->entries + (solution)->count; (entry)++)                             \
        if ((entry)->weight)

/* The best branching so far, at one node. */
typedef struct {
    const tree *tree;
    double bound;
    branching how;
    double score;
} selection;

/* The product rule. With no history, a bound is taken to fall by the estimate. */
static void consider(selection *best, branching how)
{
    double score = how.gain * how.gain;
    for (int side = 0; side < 2; side++) {
        pseudocost seen =
            best->tree->pseudocosts[how.kind][how.subject % GP_MOST_GROUPED_JOBS][side];
        score *= (seen.sum + 1) / (seen.count + 1);
    }
    if (how.gain > LEAST_GAIN * fabs(best->bound) && score > best->score) {
        best->how = how;
        best->score = score;
    }
}

/* What the entry would lose if the summed pressure were `higher` and not `lower`. */
static double loss_between(const gp_aggregate *aggregate, const gp_master_entry *entry,
                           gp_pressure lower, gp_pressure higher)
{
    const gp_job_columns *job = &aggregate->jobs[entry->job];
    return entry->weight * entry->worth *
           (1 - gp_least_slowdown(job, &entry->column, lower) /
                    gp_least_slowdown(job, &entry->column, higher));
}

static void consider_pressures(const gp_aggregate *aggregate, const gp_search_region *region,
                               const gp_master_solution *solution, selection *best)
{
    for (int r = 0; r < GP_RESOURCE_COUNT; r++) {
        gp_pressure assumed = solution->pressure;
        assumed.on[r] = region->low.on[r];
        double gain = 0;
        EACH_USED (entry, solution)
            gain += entry->mix ? 0 : loss_between(aggregate, entry, assumed, solution->pressure);
        consider(best,
                 (branching){gain, ON_PRESSURE, r, (assumed.on[r] + solution->pressure.on[r]) / 2});
    }
}

/* A job with a large size and a small one counts most of the pressure as its own while large. */
static void consider_size(const gp_aggregate *aggregate, const gp_search_region *region,
                          const gp_master_solution *solution, int job, selection *best)
{
    gp_pressure mean = {0};
    double mean_sms = 0, gain = 0;
    int least = GP_MAX_SMS, most = 0;
    EACH_USED (entry, solution) {
        if (entry->job != job)
            continue;
        int sms = entry->column.point->setting.size.sms;
        least = gp_min(least, sms);
        most = gp_max(most, sms);
        mean_sms += entry->weight * sms;
        for (int r = 0; r < GP_RESOURCE_COUNT; r++)
            mean.on[r] += entry->weight * entry->column.amounts[GP_AMOUNT_PRESSURE + r];
    }
    if (least >= most)
        return;
    EACH_USED (entry, solution) {
        if (entry->job != job)
            continue;
        gp_pressure fair = gp_pressure_minus(solution->pressure, mean);
        for (int r = 0; r < GP_RESOURCE_COUNT; r++)
            fair.on[r] += entry->column.amounts[GP_AMOUNT_PRESSURE + r];
        if (region->contends)
            gain += loss_between(aggregate, entry, solution->pressure, fair);
        gain += GAIN_FROM_SIZES * entry->weight * entry->worth * (most - least) / most;
    }
    consider(best, (branching){gain, ON_SIZE, job, fmin(fmax(floor(mean_sms), least), most - 1)});
}

static void consider_mixes(const gp_aggregate *aggregate, const gp_master_solution *solution,
                           int job, selection *best)
{
    const gp_workload *workload = aggregate->model->workload;
    double in_mode[GP_COLUMN_MODES] = {0};
    double worth = 0, sms = 0, with[GP_MOST_GROUPED_JOBS] = {0},
           by_blocks[GP_MOST_RESIDENT + 1] = {0};
    EACH_USED (entry, solution) {
        const gp_mix_member *member = gp_mix_member_of(entry->mix, job);
        worth += entry->job == job ? entry->weight * entry->worth : 0;
        for (int mode = 0; mode < GP_COLUMN_MODES && entry->job == job; mode++)
            in_mode[mode] += entry->weight * entry->column.is[mode];
        if (!member)
            continue;
        sms += entry->weight;
        by_blocks[member->blocks] += entry->weight;
        for (int i = 0; i < entry->mix->count; i++)
            with[entry->mix->members[i].job] += entry->weight;
    }
    for (int mode = 0; mode < GP_COLUMN_MODES; mode++) {
        double minority = fmin(in_mode[mode], 1 - in_mode[mode]);
        consider(best, (branching){GAIN_FROM_MIXTURE * worth * minority, ON_MODE, job, mode});
    }
    if (!sms)
        return;
    for (int other = 0; other < workload->job_count; other++)
        if (!workload->jobs[other].rate) {
            double minority = fmin(with[other], sms - with[other]) / sms;
            consider(best, (branching){GAIN_FROM_MIXTURE * worth * minority, ON_PAIR, job, other});
        }
    double below = 0;
    for (int blocks = 1; blocks < GP_MOST_RESIDENT; blocks++) {
        below += by_blocks[blocks];
        double minority = fmin(below, sms - below) / sms;
        consider(best, (branching){GAIN_FROM_MIXTURE * worth * minority, ON_BLOCKS, job, blocks});
    }
}

static branching choose_branching(const tree *self, const gp_search_region *region,
                                  const gp_master_solution *solution)
{
    const gp_aggregate *aggregate = &self->aggregate;
    const gp_workload *workload = aggregate->model->workload;
    selection best = {self, region->bound};
    if (region->contends)
        consider_pressures(aggregate, region, solution, &best);
    for (int job = 0; job < workload->job_count; job++) {
        if (workload->jobs[job].rate)
            continue;
        consider_size(aggregate, region, solution, job, &best);
        if (aggregate->jobs[job].may_share)
            consider_mixes(aggregate, solution, job, &best);
    }
    return best.how;
}

static bool open_copy(tree *self, open_node node)
{
    gp_ctx *ctx = self->aggregate.ctx;
    int jobs = self->aggregate.model->workload->job_count;
    node.region.jobs = gp_copy(ctx, node.region.jobs, jobs, sizeof *node.region.jobs);
    open_node *place = node.region.jobs ? GP_APPEND(ctx, self->open, self->open_count) : NULL;
    if (place)
        *place = node;
    return place != NULL;
}

static bool branch(tree *self, gp_search_region parent, branching how)
{
    if (!open_copy(self, (open_node){parent, how, false}) ||
        !open_copy(self, (open_node){parent, how, true}))
        return false;
    gp_search_region *lower = &self->open[self->open_count - 2].region;
    gp_search_region *upper = &self->open[self->open_count - 1].region;
    int subject = how.subject, at = (int)how.at;
    switch (how.kind) {
    case ON_PRESSURE:
        lower->high.on[subject] = upper->low.on[subject] = how.at;
        break;
    case ON_SIZE:
        lower->jobs[subject].most_sms = at;
        upper->jobs[subject].least_sms = at + 1;
        break;
    case ON_MODE:
        lower->jobs[subject].excluded[at][true] = upper->jobs[subject].excluded[at][false] = true;
        break;
    case ON_BLOCKS:
        lower->jobs[subject].most_blocks = at;
        upper->jobs[subject].least_blocks = at + 1;
        break;
    case ON_PAIR:
        lower->jobs[subject].apart |= (uint64_t)1 << at;
        upper->jobs[subject].together |= (uint64_t)1 << at;
        upper->jobs[at].together |= (uint64_t)1 << subject;
        break;
    }
    return true;
}

/* Each job gets its heaviest column, and the mix in which it does the most work. */
static bool offer_hints(gp_ctx *ctx, tree *self, const gp_master_solution *solution)
{
    int jobs = self->aggregate.model->workload->job_count;
    gp_hint *hints = GP_NEW(ctx, gp_hint, jobs);
    if (!hints)
        return false;
    for (int job = 0; job < jobs; job++) {
        gp_hint *made = &hints[job];
        double most_weight = 0, most_work = 0;
        EACH_USED (entry, solution) {
            const gp_mix_member *member = gp_mix_member_of(entry->mix, job);
            if (member && entry->weight * member->speed > most_work) {
                most_work = entry->weight * member->speed;
                made->mix = entry->mix;
                made->mix_part = entry->weight;
            }
            if (entry->job != job || entry->weight <= most_weight)
                continue;
            most_weight = entry->weight;
            made->setting = entry->column.point->setting;
            made->has_quota = entry->column.is[GP_UNDER_QUOTA];
            for (int kind = 0; kind < GP_LATENCY_KINDS; kind++)
                made->latency_ms[kind] = entry->column.amounts[GP_AMOUNT_LATENCY + kind];
        }
        if (!most_weight)
            return true;
    }
    return self->request.try_hints(self->request.caller, hints, &self->request.score);
}

/* A bound at or below this is close enough to the best plan. */
static double cutoff(const tree *self, double gap)
{
    double score = self->request.score;
    return isinf(score) ? score : score + gap * fabs(score);
}

static bool explore(tree *self, open_node node)
{
    gp_search_region region = node.region;
    gp_aggregate *aggregate = &self->aggregate;
    GP_SCRATCH(scratch, aggregate->ctx->error);
    gp_master_solution solution, rounded;
    if (!gp_solve_master(&scratch, aggregate, &region, self->request.score, &solution))
        return false;
    if (node.origin.gain) {
        pseudocost *seen =
            &self->pseudocosts[node.origin.kind][node.origin.subject % GP_MOST_GROUPED_JOBS]
                              [node.is_upper];
        double fall = node.region.bound - fmax(region.bound, self->request.score);
        seen->sum += fmin(fall / node.origin.gain, MOST_PSEUDOCOST);
        seen->count++;
    }
    /* Making a plan costs far more than a node, so it is tried ever less often. */
    if (solution.count && aggregate->node >= self->next_hint) {
        self->next_hint = aggregate->node + 1 + aggregate->node / 3;
        rounded = solution;
        if ((aggregate->model->workload->pipeline_count &&
             !gp_round_stages(&scratch, aggregate, &region, &solution, &rounded)) ||
            !offer_hints(&scratch, self, &rounded))
            return false;
    }
    branching how = choose_branching(self, &region, &solution);
    if (how.gain)
        return branch(self, region, how);
    self->closed_bound = fmax(self->closed_bound, region.bound);
    return true;
}

static bool list_all_columns(gp_aggregate *aggregate)
{
    const gp_model *model = aggregate->model;
    const gp_workload *workload = model->workload;
    gp_job_columns *jobs = aggregate->jobs =
        GP_NEW(aggregate->ctx, gp_job_columns, workload->job_count);
    double *busy_fractions = GP_NEW(aggregate->ctx, double, workload->job_count);
    if (!jobs || !busy_fractions)
        return false;
    for (const gp_pipeline *each = workload->pipelines;
         each < workload->pipelines + workload->pipeline_count; each++)
        for (int i = 0; i < each->stage_count; i++)
            jobs[gp_workload_job_index(workload, each->stages[i].job)].pipeline = each;
    for (int job = 0; job < workload->job_count; job++) {
        jobs[job].model = model;
        jobs[job].job = job;
        if (!gp_list_columns(aggregate->ctx, &jobs[job]))
            return false;
        busy_fractions[job] = jobs[job].least_busy_fraction;
    }
    return workload->pipeline_count ||
           (gp_list_sm_mixes(aggregate->ctx, model, busy_fractions, &aggregate->mixes,
                             &aggregate->mix_count) &&
            (aggregate->mix_last_used = GP_NEW(aggregate->ctx, int, aggregate->mix_count)));
}

static bool open_root(tree *self)
{
    const gp_model *model = self->aggregate.model;
    /* With several cards or instances there is no one sum of pressures, so they are left out. */
    gp_search_region root = {
        .jobs = GP_NEW(self->aggregate.ctx, gp_job_region, model->workload->job_count),
        .contends = gp_is_one_card(model) && model->contended[0],
        .bound = INFINITY};
    for (int r = 0; r < GP_RESOURCE_COUNT; r++)
        root.high.on[r] = INFINITY;
    for (int job = 0; root.jobs && job < model->workload->job_count; job++)
        root.jobs[job] = (gp_job_region){.most_sms = GP_MAX_SMS, .most_blocks = GP_MOST_RESIDENT};
    return root.jobs && open_copy(self, (open_node){root});
}

static open_node *highest_open(const tree *self)
{
    open_node *best = NULL;
    for (int i = 0; i < self->open_count; i++)
        if (!best || self->open[i].region.bound > best->region.bound)
            best = &self->open[i];
    return best;
}

bool gp_aggregate_bound(gp_ctx *ctx, const gp_model *model, const gp_solve_options *options,
                        gp_aggregate_request request, double *bound)
{
    GP_SCRATCH(scratch, ctx->error);
    tree self = {{&scratch, model, options}, request, .closed_bound = -INFINITY};
    if (!list_all_columns(&self.aggregate) || !open_root(&self))
        return false;
    double gap = request.until ? options->gap : fmax(options->gap, request.useful_gap);
    double usual_work = request.until ? INFINITY : USUAL_WORK;
    if (options->solver == GP_SOLVER_HEURISTIC)
        usual_work = QUICK_WORK;
    for (;;) {
        open_node *next = highest_open(&self);
        *bound = fmax(fmax(self.closed_bound, self.request.score),
                      next ? next->region.bound : -INFINITY);
        double most_work = usual_work * (*bound > cutoff(&self, request.needed_gap) ? PATIENCE : 1);
        bool out_of_time =
            gp_search_must_end(options) || (request.until && gp_now() > request.until);
        bool spent = self.aggregate.work > most_work || (self.aggregate.node && out_of_time);
        if (!next || spent || next->region.bound <= fmax(cutoff(&self, gap), self.closed_bound))
            return true;
        open_node taken = *next;
        *next = self.open[--self.open_count];
        if (!explore(&self, taken))
            return false;
    }
}
