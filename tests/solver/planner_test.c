/* Properties of the one-card planner that hold at any size. */
#include "models/curve/variation.h"
#include "models/evaluate/evaluate.h"
#include "solver/analysis/variant.h"
#include "solver/gpu/milp/ilp.h"
#include "solver/gpu/planner.h"
#include "solver/solve.h"
#include "tests/solver/small_cases.h"
#include "tests/support/support.h"

#include <gsl/gsl_randist.h>

static const gp_solve_options usual = {.gap = GP_DEFAULT_GAP};

/* Synthetic jobs on a drawn die, each with this many times an equal part of it as its floor. */
static gp_workload *drawn_case(int seed, int sms, int jobs, gp_clocking clocking, double floors)
{
    gp_device plain = {.name = "plain", .uniform_sms = sms, .boost_mhz = 1500};
    assert_ok(gp_device_finish(test_ctx, &plain));
    gsl_rng *random = gp_random_new(test_ctx, seed);
    gp_gpu_type *type = GP_NEW(test_ctx, gp_gpu_type, 1);
    gp_workload *workload = GP_NEW(test_ctx, gp_workload, 1);
    *type = (gp_gpu_type){
        "die", 1, 1,
        .device = gp_vary(test_ctx, &plain, (gp_variation){0.08, 0.5, 0.5, seed, 0, clocking})};
    *workload = (gp_workload){
        .types = type, .type_count = 1, .jobs = GP_NEW(test_ctx, gp_job, jobs), .job_count = jobs};
    for (int j = 0; j < jobs; j++) {
        gp_job *job = &workload->jobs[j];
        *job = gp_blank_job(gp_format(test_ctx, "job%d", j));
        job->min_share = floors / jobs;
        job->profiles = GP_NEW(test_ctx, const gp_profile *, 1);
        job->profiles[0] =
            gp_synthetic_profile(test_ctx, random, (seed + j) % GP_CURVE_SHAPES, sms, 1500);
    }
    assert_ok(gp_workload_finish(test_ctx, workload));
    return workload;
}

static gp_plan plan_of(gp_workload *workload, const gp_solve_options *options)
{
    gp_plan plan;
    assert_ok(gp_solve_workload(test_ctx, workload, options, &plan));
    return plan;
}

TEST_LOOP(renumbering_sms_or_reordering_jobs_changes_no_value, 12)
{
    gp_workload *workload = drawn_case(_i, 40, 5, GP_CLOCK_PER_SM, 0.7);
    workload->objective = _i % 2 ? GP_FAIRNESS : GP_THROUGHPUT;
    gp_plan before = plan_of(workload, &usual);
    gsl_rng *random = gp_random_new(test_ctx, _i);
    gp_device *die = (gp_device *)workload->types->device;
    gsl_ran_shuffle(random, workload->jobs, workload->job_count, sizeof(gp_job));
    gsl_ran_shuffle(random, die->sms, die->sm_count, sizeof(gp_sm));
    for (int i = 0; i < die->sm_count; i++)
        die->sms[i].id = 3 * i + 1;
    assert_near(plan_of(workload, &usual).value, before.value, 1e-9);
}

TEST_LOOP(a_faster_sm_never_lowers_the_value, 12)
{
    int sms = _i % 2 ? 8 : 48;
    gp_workload *workload =
        drawn_case(_i, sms, 3, _i % 3 ? GP_CLOCK_PER_SM : GP_CLOCK_PER_GPC, 0.5);
    gp_device *die = (gp_device *)workload->types->device;
    const gp_model *first = gp_model_new(test_ctx, workload);
    gp_plan slower, faster;
    assert_ok(gp_solve(test_ctx, first, &usual, &slower));
    for (int sm = 0; sm < sms; sm += 3, slower = faster) {
        die->sms[sm].fmax_mhz *= 1.07;
        gp_model *model = gp_model_new(test_ctx, workload);
        model->solo = first->solo;
        assert_ok(gp_solve(test_ctx, model, &usual, &faster));
        ck_assert(faster.bound >= slower.value * (1 - 1e-9));
        ck_assert(faster.value >= slower.value * (1 - (sms == 8 ? 1e-9 : GP_DEFAULT_GAP)));
    }
}

/* GLPK shares the estimates with the tree, but neither its prices nor its search. */
TEST_LOOP(the_solvers_keep_within_each_others_bounds, 10)
{
    gp_workload *workload = drawn_case(_i, 20, 4, _i % 2 ? GP_CLOCK_PER_SM : GP_CLOCK_PER_GPC, 0.8);
    gp_plan plans[3];
    for (gp_solver_kind solver = GP_SOLVER_AUTO; solver <= GP_SOLVER_HEURISTIC; solver++)
        plans[solver] = plan_of(workload, &(gp_solve_options){solver, .gap = GP_DEFAULT_GAP});
    for (int i = 0; i < 9; i++)
        ck_assert(plans[i / 3].value <= plans[i % 3].bound * (1 + 1e-8));
    ck_assert(plans[GP_SOLVER_AUTO].status == GP_OPTIMAL &&
              plans[GP_SOLVER_ILP].status == GP_OPTIMAL);
    ck_assert(plans[GP_SOLVER_HEURISTIC].value >= 0.98 * plans[GP_SOLVER_AUTO].value);
}

/* `--solver ilp` falls back on the tree, which would hide a fault in the programme. */
TEST(glpk_by_itself_equals_exhaustive_search)
{
    for (int seed = 0; seed < 1000; seed++) {
        GP_SCRATCH(ctx, test_ctx->error);
        gp_workload *workload = small_case(&ctx, seed, seed % 2 ? WITH_RATES : 0);
        workload->objective = GP_THROUGHPUT;
        const gp_model *model = gp_model_new(&ctx, workload);
        gp_solve_options options = {.solver = GP_SOLVER_ILP};
        gp_planner *planner = gp_planner_new(&ctx, model, &options);
        double bound;
        gp_planner_set_goal(planner, (gp_goal){GP_AIM_THROUGHPUT, 0});
        planner->search.work_limit = INFINITY;
        ck_assert(gp_planner_use_step(planner, 0) &&
                  gp_ilp_search(&planner->subproblem, &planner->search, GP_ENVELOPE, &bound));
        exhaustive_answer best = exhaustive_search(model);
        ck_assert_msg(planner->search.found == best.feasible &&
                          (best.feasible ? fabs(planner->search.score - best.value) < 1e-7 &&
                                               fabs(bound - best.value) < 1e-6
                                         : bound == -INFINITY),
                      "seed %d: %.9g with bound %.9g, against %.9g", seed, planner->search.score,
                      bound, best.value);
    }
}

TEST_LOOP(floors_that_all_but_fill_the_die_are_still_proven, 6)
{
    gp_workload *workload = drawn_case(_i, 30, 10, _i % 2 ? GP_CLOCK_PER_SM : GP_CLOCK_PER_GPC, 0);
    workload->objective = GP_FAIRNESS;
    double level = plan_of(workload, &(gp_solve_options){GP_SOLVER_HEURISTIC, .gap = 0.01}).value;
    workload->objective = GP_THROUGHPUT;
    for (int j = 0; j < workload->job_count; j++)
        workload->jobs[j].min_share = 0.99 * level;
    ck_assert_int_eq(plan_of(workload, &usual).status, GP_OPTIMAL);
}

TEST_LOOP(a_search_that_is_stopped_at_once_still_has_a_valid_bound, 4)
{
    static const volatile sig_atomic_t stop = 1;
    gp_workload *workload = drawn_case(_i, 60, 6, GP_CLOCK_PER_SM, 0);
    workload->objective = _i % 2 ? GP_FAIRNESS : GP_THROUGHPUT;
    gp_plan stopped = plan_of(workload, &(gp_solve_options){_i / 2, GP_DEFAULT_GAP, .stop = &stop});
    ck_assert(stopped.bound >= plan_of(workload, &usual).value);
}

TEST(each_suggested_cure_works_and_a_smaller_one_does_not)
{
    int cured = 0;
    for (int seed = 0; seed < 150; seed++) {
        GP_SCRATCH(ctx, test_ctx->error);
        gp_workload *workload = small_case(&ctx, seed, WITH_CLOCKS);
        gp_plan plan;
        static const char advice[] = "lower min-share of \"job";
        if (gp_solve_workload(&ctx, workload, &usual, &plan) || !strstr(ctx.error->message, advice))
            continue;
        const char *cure = strstr(ctx.error->message, advice) + strlen(advice);
        double *floor = &workload->jobs[*cure - '0'].min_share;
        ck_assert(gp_parse_real(strstr(cure, " to ") + strlen(" to "), floor));
        assert_ok(gp_solve_workload(&ctx, workload, &usual, &plan));
        *floor *= 1.002;
        assert_fails(gp_solve_workload(&ctx, workload, &usual, &plan), GP_INFEASIBLE,
                     "cannot meet");
        cured++;
    }
    ck_assert_int_gt(cured, 5);
}
