/* A basic column that is not its group's key enters the working basis as its difference from that
 * key, so the inverse has only the size of the rows. */
#include "solver/lp/gub_simplex.h"

#include <math.h>

#define LEAST_PIVOT 1e-9
/* As a fraction of the penalty, which is the largest score. */
#define LEAST_GAIN 1e-10
#define PIVOTS_PER_VARIABLE 3

/* A variable is a column's number, or a negative one for a row's slack or its overuse. */
static int row_variable(int row, bool is_overuse)
{
    return -1 - 2 * row - is_overuse;
}

static int row_of(int variable)
{
    return (-1 - variable) / 2;
}

static bool is_overuse(int variable)
{
    return variable < 0 && (-1 - variable) % 2;
}

static int group_of(const gp_gub_programme *lp, int variable)
{
    return variable < 0 ? -1 : lp->columns[variable].group;
}

void gp_gub_reset(gp_gub_programme *lp, int row_count, double overuse_penalty)
{
    lp->row_count = row_count;
    lp->overuse_penalty = overuse_penalty;
    lp->column_count = lp->group_count = 0;
    lp->has_basis = false;
}

gp_gub_column *gp_gub_add(gp_gub_programme *lp, int group)
{
    if (group == lp->group_count)
        lp->keys[lp->group_count++] = lp->column_count;
    lp->columns[lp->column_count].group = group;
    return &lp->columns[lp->column_count++];
}

static void start_basis(gp_gub_programme *lp)
{
    for (int row = 0; row < lp->row_count; row++) {
        double use = 0;
        for (int group = 0; group < lp->group_count; group++)
            use += lp->columns[lp->keys[group]].use[row];
        for (int other = 0; other < lp->row_count; other++)
            lp->inverse[row][other] = 0;
        lp->inverse[row][row] = use > 0 ? -1 : 1;
        lp->basics[row] = row_variable(row, use > 0);
        lp->levels[row] = fabs(use);
    }
    lp->has_basis = true;
}

static void find_prices(gp_gub_programme *lp)
{
    for (int row = 0; row < lp->row_count; row++)
        lp->prices[row] = 0;
    for (int i = 0; i < lp->row_count; i++) {
        int variable = lp->basics[i];
        double score = is_overuse(variable) ? -lp->overuse_penalty : 0;
        if (variable >= 0)
            score =
                lp->columns[variable].score - lp->columns[lp->keys[group_of(lp, variable)]].score;
        for (int row = 0; row < lp->row_count && score != 0; row++)
            lp->prices[row] += score * lp->inverse[i][row];
    }
}

/* Dantzig's rule. False if no variable gains. */
static bool choose_entering(gp_gub_programme *lp, int *entering)
{
    double best = LEAST_GAIN * lp->overuse_penalty, least = best;
    int priced[GP_GUB_MOST_ROWS], priced_count = 0;
    for (int row = 0; row < lp->row_count; row++) {
        double price = lp->prices[row], gain = price < 0 ? -price : price - lp->overuse_penalty;
        if (fabs(price) > 1e-3 * least)
            priced[priced_count++] = row;
        if (gain > best) {
            best = gain;
            *entering = row_variable(row, price > 0);
        }
    }
    /* `x` holds each column's profit until the solution is read. */
    for (int i = 0; i < lp->column_count; i++) {
        double profit = lp->columns[i].score;
        for (int k = 0; k < priced_count; k++)
            profit -= lp->prices[priced[k]] * lp->columns[i].use[priced[k]];
        lp->x[i] = profit;
    }
    for (int i = 0; i < lp->column_count; i++) {
        double gain = lp->reduced_scores[i] = lp->x[i] - lp->x[lp->keys[lp->columns[i].group]];
        if (gain > best) {
            best = gain;
            *entering = i;
        }
    }
    lp->work += lp->column_count * (2 + 0.7 * priced_count) + 1.5 * lp->row_count * lp->row_count;
    return best > least;
}

/* How fast each basic variable falls as the entering one rises. */
static void find_rates(const gp_gub_programme *lp, int entering, double *rates)
{
    double use[GP_GUB_MOST_ROWS];
    for (int row = 0; row < lp->row_count; row++) {
        if (entering >= 0)
            use[row] = lp->columns[entering].use[row] -
                       lp->columns[lp->keys[group_of(lp, entering)]].use[row];
        else
            use[row] = row != row_of(entering) ? 0 : is_overuse(entering) ? -1 : 1;
    }
    for (int i = 0; i < lp->row_count; i++) {
        double rate = 0;
        for (int row = 0; row < lp->row_count; row++)
            rate += lp->inverse[i][row] * use[row];
        rates[i] = rate;
    }
}

/* What first falls to 0: the variable at a position of the basis, or else a group's key. */
typedef struct {
    double step;
    int position; /* for a key, that of another variable of its group, or -1 */
    bool is_key;
    double key_level, key_rate;
} ratio_test;

static void test_key(const gp_gub_programme *lp, int group, int entering, const double *rates,
                     ratio_test *best)
{
    ratio_test key = {0, -1, true, 1, group == group_of(lp, entering)};
    for (int i = 0; i < lp->row_count; i++) {
        if (group_of(lp, lp->basics[i]) != group)
            continue;
        key.position = i;
        key.key_level -= lp->levels[i];
        key.key_rate -= rates[i];
    }
    key.step = key.key_rate > LEAST_PIVOT ? fmax(key.key_level, 0) / key.key_rate : INFINITY;
    if (key.step < best->step)
        *best = key;
}

static ratio_test choose_leaving(const gp_gub_programme *lp, int entering, const double *rates)
{
    ratio_test best = {INFINITY};
    if (entering >= 0)
        test_key(lp, group_of(lp, entering), entering, rates, &best);
    for (int i = 0; i < lp->row_count; i++) {
        if (rates[i] > LEAST_PIVOT && lp->levels[i] < best.step * rates[i])
            best = (ratio_test){fmax(lp->levels[i], 0) / rates[i], i};
        if (lp->basics[i] >= 0)
            test_key(lp, group_of(lp, lp->basics[i]), entering, rates, &best);
    }
    return best;
}

/* The variable at the position becomes its group's key, and the key takes its place. */
static void swap_with_key(gp_gub_programme *lp, const ratio_test *key, double *rates)
{
    int position = key->position, variable = lp->basics[position], group = group_of(lp, variable);
    double *changed = lp->inverse[position];
    for (int i = 0; i < lp->row_count; i++)
        if (i != position && group_of(lp, lp->basics[i]) == group)
            for (int row = 0; row < lp->row_count; row++)
                changed[row] += lp->inverse[i][row];
    for (int row = 0; row < lp->row_count; row++)
        changed[row] = -changed[row];
    lp->basics[position] = lp->keys[group];
    lp->keys[group] = variable;
    lp->levels[position] = key->key_level;
    rates[position] = key->key_rate;
}

static void pivot(gp_gub_programme *lp, int position, int entering, const double *rates)
{
    double *pivot_row = lp->inverse[position], factor = 1 / rates[position];
    for (int row = 0; row < lp->row_count; row++)
        pivot_row[row] *= factor;
    for (int i = 0; i < lp->row_count; i++)
        if (i != position && rates[i] != 0)
            for (int row = 0; row < lp->row_count; row++)
                lp->inverse[i][row] -= rates[i] * pivot_row[row];
    lp->basics[position] = entering;
}

/* False if rounding has left no variable to leave. */
static bool enter(gp_gub_programme *lp, int entering)
{
    double rates[GP_GUB_MOST_ROWS] = {0};
    find_rates(lp, entering, rates);
    ratio_test leaving = choose_leaving(lp, entering, rates);
    if (isinf(leaving.step))
        return false;
    if (leaving.is_key && leaving.position >= 0)
        swap_with_key(lp, &leaving, rates);
    for (int i = 0; i < lp->row_count; i++)
        lp->levels[i] -= leaving.step * rates[i];
    if (leaving.position < 0) {
        lp->keys[group_of(lp, entering)] = entering;
        return true;
    }
    pivot(lp, leaving.position, entering, rates);
    lp->levels[leaving.position] = leaving.step;
    return true;
}

static void read_solution(gp_gub_programme *lp)
{
    lp->value = 0;
    for (int i = 0; i < lp->column_count; i++)
        lp->x[i] = i == lp->keys[lp->columns[i].group];
    for (int i = 0; i < lp->row_count; i++) {
        int variable = lp->basics[i];
        lp->prices[i] = lp->prices[i] > 0 ? lp->prices[i] : 0;
        lp->value -= is_overuse(variable) ? lp->overuse_penalty * lp->levels[i] : 0;
        if (variable >= 0) {
            lp->x[variable] = lp->levels[i];
            lp->x[lp->keys[group_of(lp, variable)]] -= lp->levels[i];
        }
    }
    for (int i = 0; i < lp->column_count; i++)
        lp->value += lp->x[i] * lp->columns[i].score;
}

void gp_gub_solve(gp_gub_programme *lp)
{
    if (!lp->has_basis)
        start_basis(lp);
    for (int left = PIVOTS_PER_VARIABLE * (lp->row_count + lp->column_count);; left--) {
        int entering = 0;
        find_prices(lp);
        if (!choose_entering(lp, &entering) || !left || !enter(lp, entering))
            break;
    }
    read_solution(lp);
}
