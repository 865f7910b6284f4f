#include "solver/lp/milp.h"
#include "tests/support/support.h"

#include <pthread.h>

static const gp_solve_options exact = {0};

/* The best whole choice is the last two items, for 220; fractions reach 240. */
static gp_milp *knapsack(gp_ctx *ctx)
{
    gp_milp *milp = gp_milp_new(ctx, GP_MAXIMISE);
    int weight = gp_milp_row(milp, -INFINITY, 50);
    gp_milp_add(milp, weight, gp_milp_binary(milp, 60), 10);
    gp_milp_add(milp, weight, gp_milp_binary(milp, 100), 20);
    gp_milp_add(milp, weight, gp_milp_binary(milp, 120), 20);
    gp_milp_add(milp, weight, 2, 10);
    return milp;
}

TEST(a_relaxation_has_duals_and_takes_new_columns)
{
    gp_milp *milp = knapsack(test_ctx);
    gp_milp_result result;
    assert_ok(gp_milp_solve_lp(milp, &exact, &result));
    assert_near(result.value, 240, 1e-9);
    assert_near(result.duals[0], 4, 1e-9);
    gp_milp_add(milp, 0, gp_milp_column(milp, GP_CONTINUOUS, 0, INFINITY, 7), 1);
    assert_ok(gp_milp_solve_lp(milp, &exact, &result));
    assert_near(result.value, 350, 1e-9);
}

TEST(integers_are_proven_and_a_new_row_can_make_them_infeasible)
{
    gp_milp *milp = knapsack(test_ctx);
    gp_milp_result result;
    assert_ok(gp_milp_solve(milp, &exact, NULL, &result));
    ck_assert_int_eq(result.outcome, GP_MILP_OPTIMAL);
    ck_assert(result.value == 220 && result.bound == 220 && result.columns[0] == 0);
    gp_milp_add(milp, gp_milp_row(milp, 1, 1), 0, 2);
    assert_ok(gp_milp_solve(milp, &exact, &(gp_milp_search){.start = result.columns}, &result));
    ck_assert_int_eq(result.outcome, GP_MILP_INFEASIBLE);
}

TEST(a_stopped_search_keeps_only_a_feasible_start)
{
    static const volatile sig_atomic_t stop = 1;
    gp_solve_options options = {.stop = &stop};
    gp_milp *milp = knapsack(test_ctx);
    gp_milp_result result;
    gp_milp_search search = {.start = (double[]){1, 1, 0}};
    assert_ok(gp_milp_solve(milp, &options, &search, &result));
    ck_assert(result.outcome == GP_MILP_FEASIBLE && result.value == 160 && result.bound >= 220);
    search.start = (double[]){1, 1, 1};
    assert_ok(gp_milp_solve(milp, &options, &search, &result));
    ck_assert_int_eq(result.outcome, GP_MILP_UNDECIDED);
}

TEST(a_fatal_error_is_returned_and_spares_other_models)
{
    need_proc();
    gp_milp *sound = knapsack(test_ctx), *broken = knapsack(test_ctx);
    gp_milp_result result;
    assert_ok(gp_milp_solve(sound, &exact, NULL, &result));
    gp_milp_name_row(broken, 0, "control\001character");
    assert_fails(gp_milp_lp_text(broken), GP_SYSTEM_FAILED, "invalid character");
    assert_ok(gp_milp_solve(sound, &exact, NULL, &result));
    ck_assert(result.value == 220);
}

TEST(the_export_carries_names)
{
    need_proc();
    gp_milp *milp = knapsack(test_ctx);
    gp_milp_name_column(milp, 2, "item_%d", 2);
    const char *text = gp_milp_lp_text(milp);
    assert_ok(text);
    assert_contains(text, "30 item_2");
}

static void *solve_many(void *total)
{
    for (int i = 0; i < 50; i++) {
        gp_error error = {0};
        GP_SCRATCH(ctx, &error);
        gp_milp_result result;
        if (gp_milp_solve(knapsack(&ctx), &exact, NULL, &result))
            *(double *)total += result.value;
    }
    return NULL;
}

TEST(threads_solve_side_by_side)
{
    pthread_t other;
    double totals[2] = {0};
    ck_assert_int_eq(pthread_create(&other, NULL, solve_many, &totals[0]), 0);
    solve_many(&totals[1]);
    pthread_join(other, NULL);
    ck_assert(totals[0] == 50 * 220 && totals[1] == 50 * 220);
}
