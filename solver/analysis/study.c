/* Runs the study: for each die and mix of jobs, the baselines and the planner at both clockings. */
#include "solver/analysis/study.h"

#include "models/evaluate/baseline.h"
#include "models/evaluate/evaluate.h"
#include "solver/solve.h"

#include <stdlib.h>

/* Keeps the mixes' random streams apart from the dies'. */
#define MIX_SEEDS (1 << 30)

const char *const gp_policy_names[] = {"time-slicing-global",
                                       "time-slicing-best-global",
                                       "time-slicing-own",
                                       "even-global",
                                       "even-own",
                                       "curve-global",
                                       "curve-own",
                                       "sensitivity",
                                       "optimum",
                                       NULL};

/* One mix on one die, modelled at the die's own clocks and at one clock for all. */
typedef struct {
    gp_ctx *ctx;
    const gp_solve_options *options;
    bool thorough;
    gp_model *own, *global;
    double values[GP_POLICIES];
    double gap;
} trial;

static gp_model *model_of(gp_ctx *ctx, const gp_device *die, gp_job *jobs, int count)
{
    gp_workload *workload = GP_NEW(ctx, gp_workload, 1);
    gp_gpu_type *type = GP_NEW(ctx, gp_gpu_type, 1);
    if (!workload || !type)
        return NULL;
    *type = (gp_gpu_type){die->name, .count = 1, .cost = 1, .device = die};
    *workload = (gp_workload){.objective = GP_THROUGHPUT,
                              .mechanism = GP_PIN,
                              .types = type,
                              .type_count = 1,
                              .jobs = jobs,
                              .job_count = count};
    return gp_workload_finish(ctx, workload) ? gp_model_new(ctx, workload) : NULL;
}

static bool try_baselines(trial *run, const gp_model *model, gp_policy turns, gp_policy even)
{
    int jobs = model->workload->job_count;
    gp_baseline split;
    for (int job = 0; job < jobs; job++)
        run->values[turns] +=
            gp_model_whole_card(model, job, 0, model->mean_mhz[0], NULL) / model->solo[job] / jobs;
    if (!gp_even_split(run->ctx, model, &split))
        return false;
    run->values[even] = split.exists ? split.value : NAN;
    return true;
}

static int by_descending(const void *a, const void *b, void *keys)
{
    int left = *(const int *)a, right = *(const int *)b;
    double first = ((const double *)keys)[left], second = ((const double *)keys)[right];
    return first != second ? GP_ORDER(second, first) : GP_ORDER(left, right);
}

/* The positions of the keys from the largest down; in their own order if there are no keys. */
static int *ranking(gp_ctx *ctx, double *keys, int count)
{
    int *order = GP_NEW(ctx, int, count);
    for (int i = 0; order && i < count; i++)
        order[i] = i;
    if (order && keys)
        qsort_r(order, count, sizeof *order, by_descending, keys);
    return order;
}

/* Keeps the plan's counts, and assigns the SMs afresh to be run at their own clocks. */
static bool assign_sms(trial *run, gp_plan plan, double *job_keys, double *sm_keys,
                       gp_policy policy)
{
    const gp_device *die = run->own->workload->types->device;
    const int *jobs = ranking(run->ctx, job_keys, plan.gpus->partition_count);
    int *sms = ranking(run->ctx, sm_keys, die->sm_count);
    if (!jobs || !sms)
        return false;
    for (int i = 0; i < die->sm_count; i++)
        sms[i] = die->sms[sms[i]].id;
    for (int i = 0; i < plan.gpus->partition_count; i++) {
        gp_partition *partition = &plan.gpus->partitions[jobs[i]];
        if (!gp_idset_make(run->ctx, sms, partition->sms, &partition->sm_ids))
            return false;
        sms += partition->sms;
    }
    bool evaluated = gp_evaluate_plan(run->ctx, run->own, &plan);
    run->values[policy] = plan.value;
    return evaluated;
}

static bool try_policies(trial *run)
{
    int jobs = run->own->workload->job_count;
    double *clock_shares = GP_NEW(run->ctx, double, jobs);
    gp_baseline best_turns;
    gp_plan by_curve, optimum;
    gp_card card;
    gp_solve_options search = *run->options;
    if (run->own->contended[0] && !run->thorough)
        search.solver = GP_SOLVER_HEURISTIC;
    if (!clock_shares || !try_baselines(run, run->global, GP_TURNS_GLOBAL, GP_EVEN_GLOBAL) ||
        !try_baselines(run, run->own, GP_TURNS_OWN, GP_EVEN_OWN) ||
        !gp_time_slicing(run->ctx, run->global, run->global->mean_mhz[0], &best_turns) ||
        !gp_solve(run->ctx, run->global, &search, &by_curve) ||
        !gp_solve(run->ctx, run->own, &search, &optimum) ||
        !gp_card_of(run->ctx, run->global, by_curve.gpus, &card))
        return false;
    run->values[GP_BEST_TURNS_GLOBAL] = best_turns.value;
    run->values[GP_CURVE_GLOBAL] = by_curve.value;
    for (int job = 0; job < jobs; job++)
        clock_shares[job] = card.corunners[job].outcome.alone.clock_share;
    if (!assign_sms(run, by_curve, NULL, NULL, GP_CURVE_OWN) ||
        !assign_sms(run, by_curve, clock_shares, run->own->top_mhz[0], GP_SENSITIVITY))
        return false;
    /* Those two are plans for the same die, which a search that ends early can miss. */
    optimum.value =
        fmax(optimum.value, fmax(run->values[GP_CURVE_OWN], run->values[GP_SENSITIVITY]));
    run->values[GP_OPTIMUM] = optimum.value;
    run->gap = gp_plan_proven_gap(&optimum);
    return true;
}

static bool run_trial(trial *run, const gp_device *die, gp_job *jobs, int count)
{
    gp_device *one_clock = gp_copy(run->ctx, die, 1, sizeof *die);
    if (!one_clock)
        return false;
    one_clock->clocking = GP_CLOCK_GLOBAL;
    if (!(run->own = model_of(run->ctx, die, jobs, count)) ||
        !(run->global = model_of(run->ctx, one_clock, jobs, count)))
        return false;
    /* Shares of the same whole, so that the policies can be compared. */
    run->global->solo = run->own->solo;
    return try_policies(run);
}

typedef struct {
    gp_job *jobs;
    const char *members;
} job_mix;

static const gp_profile *draw_profile(gp_ctx *ctx, const gp_study *study, int sms, gsl_rng *random,
                                      int *undrawn, int position)
{
    double mhz = gp_device_mean_mhz(study->device);
    if (!study->profile_count)
        return gp_synthetic_profile(ctx, random, gsl_rng_uniform_int(random, GP_CURVE_SHAPES), sms,
                                    mhz);
    /* No profile comes twice until all have come once. */
    int left = study->profile_count - position % study->profile_count;
    int place = (int)gsl_rng_uniform_int(random, left), drawn = undrawn[place];
    undrawn[place] = undrawn[left - 1];
    undrawn[left - 1] = drawn;
    gp_profile *profile = gp_copy(ctx, study->profiles[drawn], 1, sizeof *profile);
    if (profile && !profile->mhz)
        profile->mhz = mhz;
    return profile;
}

/* A mix depends on its number alone, so every die and sigma meets the same jobs. */
static bool draw_mix(gp_ctx *ctx, gp_ctx *results, const gp_study *study, gp_study_setting setting,
                     int number, job_mix *mix)
{
    int count = setting.jobs;
    gsl_rng *random = gp_random_new(ctx, MIX_SEEDS + number);
    const gp_profile **profiles = GP_NEW(ctx, const gp_profile *, count);
    int *undrawn = ranking(ctx, NULL, study->profile_count);
    const char *members = "";
    if (!random || !profiles || !undrawn || !(mix->jobs = GP_NEW(ctx, gp_job, count)))
        return false;
    for (int job = 0; job < count; job++) {
        if (!(profiles[job] = draw_profile(ctx, study, setting.sms, random, undrawn, job)))
            return false;
        mix->jobs[job] = gp_blank_job(gp_format(ctx, "%s #%d", profiles[job]->name, job + 1));
        mix->jobs[job].profiles = &profiles[job];
        members = gp_format(ctx, "%s%s%s", members, job ? "+" : "", profiles[job]->name);
        if (!members || !mix->jobs[job].name)
            return false;
    }
    return (mix->members = gp_format(results, "%s", members));
}

static bool run_die(gp_ctx *ctx, const gp_solve_options *options, gp_study *study, gp_study_row row,
                    const job_mix *mix)
{
    GP_SCRATCH(scratch, ctx->error);
    gp_variation variation = study->variation;
    variation.sigma = row.setting.sigma;
    variation.seed = row.seed;
    variation.sms = row.setting.sms;
    const gp_device *die = gp_vary(&scratch, study->device, variation);
    trial run = {.ctx = &scratch, .options = options, .thorough = study->thorough};
    if (!die || !run_trial(&run, die, mix->jobs, row.setting.jobs))
        return gp_fail_within(ctx, "mix %d (%.200s) on %d SMs", row.mix, mix->members,
                              row.setting.sms);
    study->widest_gap = fmax(study->widest_gap, run.gap);
    for (row.policy = 0; row.policy < GP_POLICIES; row.policy++) {
        row.value = run.values[row.policy];
        row.gain = row.value / run.values[GP_TURNS_GLOBAL] - 1;
        study->rows[study->row_count++] = row;
    }
    return true;
}

static void summarise(gp_study *study, const gp_study_row *rows, int trials)
{
    for (gp_policy policy = 0; policy < GP_POLICIES; policy++) {
        gp_study_summary summary = {rows->setting, policy, 0, NAN, NAN};
        for (int i = 0; i < trials; i++) {
            double gain = rows[i * GP_POLICIES + policy].gain;
            summary.gain += gain / trials;
            summary.least_gain = fmin(summary.least_gain, gain);
            summary.most_gain = fmax(summary.most_gain, gain);
        }
        study->summaries[study->summary_count++] = summary;
    }
}

static bool run_setting(gp_ctx *ctx, const gp_solve_options *options, gp_study *study,
                        gp_study_setting setting)
{
    const gp_study_row *first = study->rows + study->row_count;
    if (setting.jobs > setting.sms)
        return gp_fail(ctx, GP_BAD_INPUT, "%d jobs cannot share %d SMs", setting.jobs, setting.sms);
    for (int number = 0; number < study->mixes; number++) {
        GP_SCRATCH(scratch, ctx->error);
        job_mix mix;
        if (!draw_mix(&scratch, ctx, study, setting, number, &mix))
            return false;
        for (int die = 0; die < study->dies; die++) {
            gp_study_row row = {setting, study->variation.seed + die, number,
                                .members = mix.members};
            if (!run_die(ctx, options, study, row, &mix))
                return false;
        }
    }
    summarise(study, first, study->mixes * study->dies);
    return true;
}

bool gp_study_run(gp_ctx *ctx, const gp_solve_options *options, gp_study *study)
{
    double settings = (double)study->size_count * study->mix_size_count * study->sigma_count;
    double rows = settings * study->dies * study->mixes * GP_POLICIES;
    if (rows > GP_MAX_STUDY_ROWS)
        return gp_fail(ctx, GP_BAD_INPUT, "that is %.0f rows, and a study has at most %d", rows,
                       GP_MAX_STUDY_ROWS);
    if (!(study->rows = GP_NEW(ctx, gp_study_row, rows)) ||
        !(study->summaries = GP_NEW(ctx, gp_study_summary, settings * GP_POLICIES)))
        return false;
    study->origin = GP_ORIGIN_SIMULATED;
    for (int i = 0; i < (int)settings; i++) {
        int panel = i / study->sigma_count;
        gp_study_setting setting = {
            study->device->name, study->sizes[panel / study->mix_size_count],
            study->mix_sizes[panel % study->mix_size_count], study->sigmas[i % study->sigma_count]};
        if (!run_setting(ctx, options, study, setting))
            return false;
    }
    return true;
}
