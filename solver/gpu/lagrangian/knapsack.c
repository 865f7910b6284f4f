#include "solver/gpu/lagrangian/knapsack.h"

#include "models/core/number.h"

#include <string.h>

/* Rows are padded to a multiple of this, so that the compiler vectorises the inner loop. */
#define VECTOR_WIDTH 4

bool gp_knapsack_prepare(gp_ctx *ctx, gp_knapsack *knapsack)
{
    size_t width = gp_max(knapsack->budget - knapsack->groups, 0) + VECTOR_WIDTH;
    return (knapsack->forward = GP_NEW(ctx, double, width *(knapsack->groups + 1))) &&
           (knapsack->backward[0] = GP_NEW(ctx, double, width)) &&
           (knapsack->backward[1] = GP_NEW(ctx, double, width));
}

static int extra_units(const gp_knapsack *knapsack, int group, int item)
{
    return knapsack->units[item] - knapsack->units[knapsack->first[group]];
}

static void raise_row(double *restrict row, const double *restrict from, double profit, int count)
{
    for (int at = 0; at < count; at += VECTOR_WIDTH, row += VECTOR_WIDTH, from += VECTOR_WIDTH)
        for (int i = 0; i < VECTOR_WIDTH; i++)
            row[i] = from[i] + profit > row[i] ? from[i] + profit : row[i];
}

static void add_group(const gp_knapsack *knapsack, int group, const double *before, double *after)
{
    for (int spent = 0; spent < knapsack->width; spent++)
        after[spent] = -INFINITY;
    double best_smaller = -INFINITY;
    for (int item = knapsack->first[group]; item < knapsack->first[group + 1]; item++) {
        int extra = extra_units(knapsack, group, item);
        if (extra > knapsack->slack || knapsack->profits[item] <= best_smaller)
            continue;
        best_smaller = knapsack->profits[item];
        raise_row(after + extra, before, best_smaller, knapsack->slack + 1 - extra);
    }
}

static double *forward_row(const gp_knapsack *knapsack, int groups_done)
{
    return knapsack->forward + (size_t)groups_done * knapsack->width;
}

static bool find_slack(gp_knapsack *knapsack)
{
    int spare = knapsack->budget, usable = 0;
    for (int group = 0; group < knapsack->groups; group++) {
        if (knapsack->first[group] == knapsack->first[group + 1])
            return false;
        spare -= knapsack->units[knapsack->first[group]];
        usable += extra_units(knapsack, group, knapsack->first[group + 1] - 1);
    }
    knapsack->slack = gp_min(spare, usable);
    knapsack->width = knapsack->slack + VECTOR_WIDTH;
    return spare >= 0;
}

static int best_item(const gp_knapsack *knapsack, int group, int spent)
{
    const double *before = forward_row(knapsack, group);
    int best = knapsack->first[group];
    double most = -INFINITY;
    for (int item = best; item < knapsack->first[group + 1]; item++) {
        int left = spent - extra_units(knapsack, group, item);
        if (left >= 0 && before[left] + knapsack->profits[item] > most) {
            most = before[left] + knapsack->profits[item];
            best = item;
        }
    }
    return best;
}

double gp_knapsack_solve(gp_knapsack *knapsack, int *picks)
{
    if (!find_slack(knapsack))
        return -INFINITY;
    memset(knapsack->forward, 0, sizeof(double) * knapsack->width);
    for (int group = 0; group < knapsack->groups; group++)
        add_group(knapsack, group, forward_row(knapsack, group), forward_row(knapsack, group + 1));

    const double *last = forward_row(knapsack, knapsack->groups);
    int spent = knapsack->slack;
    while (spent > 0 && last[spent - 1] == last[spent])
        spent--;
    for (int group = knapsack->groups - 1; group >= 0; group--) {
        picks[group] = best_item(knapsack, group, spent);
        spent -= extra_units(knapsack, group, picks[group]);
    }
    return last[knapsack->slack];
}

static double best_split(const double *before, const double *after, int units)
{
    double best = -INFINITY;
    for (int spent = 0; spent <= units; spent++) {
        double profit = before[spent] + after[units - spent];
        best = profit > best ? profit : best;
    }
    return best;
}

void gp_knapsack_marginals(gp_knapsack *knapsack, double *best_with)
{
    double *after = knapsack->backward[0], *next = knapsack->backward[1];
    memset(after, 0, sizeof(double) * knapsack->width);
    for (int group = knapsack->groups - 1; group >= 0; group--) {
        for (int item = knapsack->first[group]; item < knapsack->first[group + 1]; item++) {
            int left = knapsack->slack - extra_units(knapsack, group, item);
            best_with[item] =
                knapsack->profits[item] + best_split(forward_row(knapsack, group), after, left);
        }
        add_group(knapsack, group, after, next);
        double *done = after;
        after = next;
        next = done;
    }
}
