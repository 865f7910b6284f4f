#include "models/curve/variation.h"
#include "solver/lp/gub_simplex.h"
#include "solver/lp/milp.h"
#include "tests/support/support.h"

#define PENALTY 50

static double glpk_value(const gp_gub_programme *lp)
{
    gp_milp *milp = gp_milp_new(test_ctx, GP_MAXIMISE);
    for (int row = 0; row < lp->row_count; row++)
        gp_milp_add(milp, gp_milp_row(milp, -INFINITY, 0),
                    gp_milp_column(milp, GP_CONTINUOUS, 0, INFINITY, -PENALTY), -1);
    for (int group = 0; group < lp->group_count; group++)
        gp_milp_row(milp, 1, 1);
    for (const gp_gub_column *at = lp->columns; at < lp->columns + lp->column_count; at++) {
        int column = gp_milp_column(milp, GP_CONTINUOUS, 0, INFINITY, at->score);
        gp_milp_add(milp, lp->row_count + at->group, column, 1);
        for (int row = 0; row < lp->row_count; row++)
            gp_milp_add(milp, row, column, at->use[row]);
    }
    gp_milp_result result;
    assert_ok(gp_milp_solve_lp(milp, &(gp_solve_options){0}, &result));
    return result.value;
}

/* The sum of each group's highest profit at the programme's prices. */
static double lagrangian(const gp_gub_programme *lp)
{
    double sum = 0;
    for (int group = 0; group < lp->group_count; group++) {
        double best = -INFINITY;
        for (const gp_gub_column *at = lp->columns; at < lp->columns + lp->column_count; at++) {
            double profit = at->score;
            for (int row = 0; row < lp->row_count; row++)
                profit -= lp->prices[row] * at->use[row];
            best = at->group == group ? fmax(best, profit) : best;
        }
        sum += best;
    }
    return sum;
}

/* Whole numbers make many ties. Group 0 supplies the rows, at times too little. */
static void add_random_column(gsl_rng *random, gp_gub_programme *lp, int group, bool is_empty)
{
    gp_gub_column *column = gp_gub_add(lp, group);
    column->score = is_empty ? 0 : (double)gsl_rng_uniform_int(random, 9) - 2;
    for (int row = 0; row < lp->row_count; row++) {
        double amount = (double)gsl_rng_uniform_int(random, group ? 5 : 14) - 1;
        column->use[row] = is_empty ? 0 : group ? amount : -amount;
    }
}

TEST_LOOP(it_agrees_with_glpk_as_columns_and_groups_are_added, 200)
{
    gsl_rng *random = gp_random_new(test_ctx, _i);
    gp_gub_programme *lp = GP_NEW(test_ctx, gp_gub_programme, 1);
    assert_ok(random && lp);
    gp_gub_reset(lp, 1 + _i % 9, PENALTY);
    for (int group = 0; group < 1 + _i % 4; group++)
        add_random_column(random, lp, group, false);
    for (int round = 0; round < 4; round++) {
        add_random_column(random, lp, lp->group_count, true);
        for (int i = 0; i < 10; i++)
            add_random_column(random, lp,
                              (int)gsl_rng_uniform_int(random, (unsigned long)lp->group_count),
                              false);
        gp_gub_solve(lp);
        ck_assert_double_eq_tol(lp->value, glpk_value(lp), 1e-6);
        ck_assert_double_eq_tol(lagrangian(lp), lp->value, 1e-6);
    }
}
END_TEST
