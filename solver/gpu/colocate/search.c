/* Variable neighbourhood descent over groupings. It moves one job to another group, and tunes the
 * sizes, blocks and quotas before it judges the move. It ends on a count of its work, so it is
 * repeatable. */
#include "solver/gpu/colocate/grouping.h"

#include <string.h>

/* In jobs evaluated, which take about half a microsecond each. These and the next two are
 * heuristic. */
enum { FIRST_EFFORT = 1500000, EFFORT_FOR_A_HINT = 100000 };
/* Up to this many jobs, there is time to tune all groups after every move. With more, only the
 * job's new group is tuned, and only if the move by itself keeps this part of the score. */
#define FEW_JOBS 5
#define PROMISING 0.9

enum { ALL_GROUPS = -1 };

typedef struct {
    const gp_model *model;
    const gp_solve_options *options;
    int jobs, sms;
    long effort_left;
} search;

static bool is_spent(const search *self)
{
    return self->effort_left <= 0 || gp_search_must_end(self->options);
}

static void evaluate(search *self, gp_grouping *grouping)
{
    self->effort_left -= self->jobs;
    gp_evaluate_grouping(self->model, grouping);
}

static bool try(search *self, gp_grouping *trial, gp_grouping *best)
{
    evaluate(self, trial);
    if (!gp_is_better_grouping(trial, best))
        return false;
    *best = *trial;
    return true;
}

/* One block fewer, or one more at the expense of as many of another job's as that takes. */
static bool move_blocks(search *self, gp_grouping *best, int job)
{
    bool improved = false;
    for (int other = 0; other < self->jobs; other++) {
        if (best->members[other].group != best->members[job].group)
            continue;
        gp_grouping trial = *best;
        trial.members[job].blocks += other == job ? -1 : 1;
        if (!trial.members[job].blocks)
            continue;
        improved |= try(self, &trial, best);
        while (other != job && isinf(trial.violation) && --trial.members[other].blocks > 0)
            improved |= try(self, &trial, best);
    }
    return improved;
}

static bool tune_job(search *self, gp_grouping *best, int job)
{
    bool improved = false;
    int count;
    const gp_variant *variants = gp_curve_variants(gp_model_curve(self->model, job, 0), &count);
    for (int variant = 0; variant < count; variant++) {
        gp_grouping trial = *best;
        trial.members[job].variant = variant;
        if (variant != best->members[job].variant)
            improved |= try(self, &trial, best);
    }
    if (gp_goal_quota(self->model, job, variants[best->members[job].variant].batch)) {
        gp_grouping trial = *best;
        trial.members[job].has_quota = !trial.members[job].has_quota;
        improved |= try(self, &trial, best);
    }
    if (gp_group_size(self->model, best, best->members[job].group) > 1)
        improved |= move_blocks(self, best, job);
    return improved;
}

static bool move_sms(search *self, gp_grouping *best, int from, int to)
{
    bool improved = false;
    if (from == to || (to < self->jobs && !gp_group_size(self->model, best, to)))
        return false;
    for (int step = 1; step <= best->sms[from] - (from < self->jobs); step *= 2) {
        gp_grouping trial = *best;
        trial.sms[from] -= step;
        trial.sms[to] += step;
        improved |= try(self, &trial, best);
    }
    return improved;
}

/* Tunes one group, or all, until nothing improves. */
static void tune(search *self, gp_grouping *best, int group)
{
    for (bool improved = true; improved && !is_spent(self);) {
        improved = false;
        for (int job = 0; job < self->jobs; job++)
            if (group == ALL_GROUPS || best->members[job].group == group)
                improved |= tune_job(self, best, job);
        for (int from = 0; from <= self->jobs; from++)
            for (int to = 0; to <= self->jobs; to++)
                if (group == ALL_GROUPS || from == group || to == group)
                    improved |= move_sms(self, best, from, to);
    }
}

/* The job takes its part of its old group's SMs with it. */
static gp_grouping moved(const search *self, const gp_grouping *from, int job, int group)
{
    gp_grouping trial = *from;
    int old = trial.members[job].group;
    int taken = trial.sms[old] / gp_group_size(self->model, from, old);
    trial.sms[old] -= taken;
    trial.sms[group] += taken;
    trial.members[job].group = group;
    return trial;
}

/* For a trial in which jobs have moved between the two groups. */
static bool try_regrouped(search *self, gp_grouping trial, int old, int group, gp_grouping *best)
{
    gp_set_fair_blocks(self->model, &trial, old);
    gp_set_fair_blocks(self->model, &trial, group);
    evaluate(self, &trial);
    bool few = self->jobs <= FEW_JOBS;
    if (isinf(trial.violation) ||
        (!few && !best->violation && trial.score < PROMISING * best->score))
        return false;
    tune(self, &trial, few ? ALL_GROUPS : group);
    return try(self, &trial, best);
}

static bool regroup_job(search *self, gp_grouping *best, int job)
{
    const gp_grouping start = *best;
    int old = start.members[job].group;
    bool improved = false, may_split_off = gp_group_size(self->model, &start, old) > 1;
    for (int group = 0; group < self->jobs && !is_spent(self); group++) {
        bool empty = gp_group_size(self->model, &start, group) == 0;
        if (group != old && (!empty || may_split_off))
            improved |= try_regrouped(self, moved(self, &start, job, group), old, group, best);
        may_split_off &= !empty;
    }
    for (int other = job + 1; other < self->jobs && !improved && !is_spent(self); other++) {
        gp_grouping trial = start;
        int group = trial.members[job].group = start.members[other].group;
        trial.members[other].group = old;
        if (group != old &&
            gp_group_size(self->model, &start, group) + gp_group_size(self->model, &start, old) > 2)
            improved = try_regrouped(self, trial, old, group, best);
    }
    return improved;
}

static void descend(search *self, gp_grouping *best)
{
    evaluate(self, best);
    for (bool improved = true; improved && !is_spent(self);) {
        improved = false;
        tune(self, best, ALL_GROUPS);
        for (int job = 0; job < self->jobs; job++)
            improved |= regroup_job(self, best, job);
    }
}

static int variant_with(const gp_model *model, int job, int batch)
{
    int count;
    const gp_variant *variants = gp_curve_variants(gp_model_curve(model, job, 0), &count);
    for (int v = 0; v < count; v++)
        if (variants[v].batch == batch)
            return v;
    return 0;
}

/* Each job by itself, on the spatial plan's sizes or else on equal ones. */
static gp_grouping apart(const search *self, const gp_plan *spatial)
{
    const gp_workload *workload = self->model->workload;
    gp_grouping start = {0};
    for (int job = 0; job < self->jobs; job++) {
        start.members[job] = (gp_group_member){
            .group = job, .variant = variant_with(self->model, job, workload->jobs[job].batch)};
        start.sms[job] = spatial ? 0 : (self->sms + job) / self->jobs;
    }
    start.sms[self->jobs] = spatial ? self->sms : 0;
    for (int i = 0; spatial && i < spatial->gpus->partition_count; i++) {
        const gp_partition *partition = &spatial->gpus->partitions[i];
        int job = gp_workload_job_index(workload, partition->job);
        start.members[job].variant = variant_with(self->model, job, partition->batch);
        start.sms[job] += partition->sms;
        start.sms[self->jobs] -= partition->sms;
    }
    return start;
}

gp_grouping gp_search_groupings(const gp_model *model, const gp_solve_options *options,
                                const gp_plan *spatial)
{
    search self = {model, options, model->workload->job_count,
                   model->workload->types->device->sm_count, FIRST_EFFORT};
    gp_grouping best = apart(&self, spatial), together = best;
    descend(&self, &best);
    if (self.jobs > GP_MOST_SHARERS)
        return best;
    memset(together.sms, 0, sizeof together.sms);
    together.sms[0] = self.sms;
    for (int job = 0; job < self.jobs; job++)
        together.members[job].group = 0;
    gp_set_fair_blocks(model, &together, 0);
    descend(&self, &together);
    return gp_is_better_grouping(&together, &best) ? together : best;
}

gp_grouping gp_search_from_hints(const gp_model *model, const gp_solve_options *options,
                                 const gp_hint *hints)
{
    search self = {model, options, model->workload->job_count,
                   model->workload->types->device->sm_count, EFFORT_FOR_A_HINT};
    gp_grouping start = {0};
    double wanted[GP_MOST_GROUPED_JOBS] = {0}, total = 0;
    int groups = 0;
    for (int job = 0; job < self.jobs; job++) {
        const gp_hint *given = &hints[job];
        int group = 0;
        while (group < job && (!given->mix || hints[group].mix != given->mix))
            group++;
        start.members[job] = (gp_group_member){
            group, variant_with(model, job, given->setting.batch), .has_quota = given->has_quota};
        if (given->mix)
            start.members[job].blocks = gp_mix_member_of(given->mix, job)->blocks;
        if (group < job)
            continue;
        wanted[group] = given->mix ? given->mix_part * self.sms : given->setting.size.sms;
        total += wanted[group];
        groups++;
    }
    if (groups > self.sms)
        return (gp_grouping){.violation = INFINITY};
    start.sms[self.jobs] = self.sms;
    for (int group = 0; group < self.jobs; group++) {
        start.sms[group] =
            wanted[group] ? 1 + (int)(wanted[group] / total * (self.sms - groups)) : 0;
        start.sms[self.jobs] -= start.sms[group];
    }
    descend(&self, &start);
    return start;
}
