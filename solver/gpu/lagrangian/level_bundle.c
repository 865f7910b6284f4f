#include "solver/gpu/lagrangian/level_bundle.h"

#include <string.h>

/* Regularisation that keeps the cuts' system solvable when they have no common point; the step is
 * then huge. */
#define RIDGE 1e-11
/* Heuristic. A high price is 1, so a longer step is taken to mean that the level set is empty. */
#define LONGEST_STEP 30
/* Heuristic: after this many, the step is simply projected onto the domain. */
#define FEASIBILITY_CUTS_IN_A_STEP 4

bool gp_level_bundle_prepare(gp_ctx *ctx, gp_level_bundle *method)
{
    double *normals = GP_NEW(ctx, double, GP_MOST_CUTS * method->size);
    for (int p = 0; normals && p < GP_MOST_CUTS; p++)
        method->cuts[p].normal = normals + p * method->size;
    return normals && (method->trial = GP_NEW(ctx, double, method->size)) &&
           (method->outside = GP_NEW(ctx, double, method->size)) &&
           (method->pool_sums = GP_NEW(ctx, double, method->size)) &&
           (method->pool_weights = GP_NEW(ctx, double, method->size)) &&
           (method->pool_ends = GP_NEW(ctx, int, method->size));
}

static double inner(const gp_level_bundle *method, const double *a, const double *b)
{
    double sum = 0;
    for (int i = 0; i < method->size; i++)
        sum += method->metric[i] * a[i] * b[i];
    return sum;
}

static int free_place(gp_level_bundle *method)
{
    int stalest = 0;
    for (int p = 1; p < method->cut_count; p++)
        if (method->cuts[p].last_used < method->cuts[stalest].last_used)
            stalest = p;
    bool dropped = method->cut_count && !method->cuts[stalest].last_used;
    return dropped || method->cut_count == GP_MOST_CUTS ? stalest : method->cut_count++;
}

/* Completes a cut whose `normal` holds its direction of ascent, at any length. */
static void finish_cut(gp_level_bundle *method, int place, const double *point, double value)
{
    gp_bundle_cut *cut = &method->cuts[place];
    cut->height = value - inner(method, cut->normal, point);
    cut->length = fmax(sqrt(inner(method, cut->normal, cut->normal)), 1e-12);
    cut->weight = 0;
    cut->last_used = ++method->clock;
    for (int i = 0; i < method->size; i++)
        cut->normal[i] /= cut->length;
    for (int p = 0; p < method->cut_count; p++)
        method->cosines[p][place] = method->cosines[place][p] =
            inner(method, cut->normal, method->cuts[p].normal);
}

int gp_level_bundle_add_cut(gp_level_bundle *method, const double *point, double value,
                            const double *gradient)
{
    int place = free_place(method);
    method->cuts[place].feasibility = false;
    for (int i = 0; i < method->size; i++)
        method->cuts[place].normal[i] = gradient[i] / method->metric[i];
    finish_cut(method, place, point, value);
    return place;
}

/* Isotonic regression by pooling adjacent violators, then clipping at zero. */
void gp_level_bundle_project(gp_level_bundle *method, double *point)
{
    double *sums = method->pool_sums, *weights = method->pool_weights;
    int pools = 0;
    for (int i = 0; i < method->ordered; i++) {
        double sum = method->metric[i] * point[i], weight = method->metric[i];
        while (pools > 0 && sums[pools - 1] * weight < sum * weights[pools - 1]) {
            sum += sums[--pools];
            weight += weights[pools];
        }
        sums[pools] = sum;
        weights[pools] = weight;
        method->pool_ends[pools++] = i + 1;
    }
    for (int pool = 0, i = 0; pool < pools; pool++)
        for (; i < method->pool_ends[pool]; i++)
            point[i] = sums[pool] / weights[pool];
    for (int i = 0; i < method->size; i++)
        point[i] = point[i] > 0 ? point[i] : 0;
}

/* The cuts that a step lands on, with a Cholesky factor of their cosines. Cuts come and go one
 * at a time, so the rows before a change are kept, which a library's factorisation cannot do. */
typedef struct {
    int cuts[GP_MOST_CUTS];
    int count, factored;
    double factor[GP_MOST_CUTS][GP_MOST_CUTS]; /* the diagonal holds reciprocals */
} active_set;

/* Solves the first `count` rows of the factor, in place. */
static void substitute(const active_set *active, int count, double *values)
{
    for (int a = 0; a < count; a++) {
        double left = values[a];
        for (int b = 0; b < a; b++)
            left -= active->factor[a][b] * values[b];
        values[a] = left * active->factor[a][a];
    }
}

static bool extend_factor(const gp_level_bundle *method, active_set *active)
{
    for (; active->factored < active->count; active->factored++) {
        int last = active->factored;
        const double *cosines = method->cosines[active->cuts[last]];
        double *row = active->factor[last], left = cosines[active->cuts[last]] + RIDGE;
        for (int b = 0; b < last; b++)
            row[b] = cosines[active->cuts[b]];
        substitute(active, last, row);
        for (int b = 0; b < last; b++)
            left -= row[b] * row[b];
        if (!(left > 0))
            return false;
        row[last] = 1 / sqrt(left);
    }
    return true;
}

/* The distances to move along each active normal so as to land on all the active cuts. */
static bool meet_cuts(const gp_level_bundle *method, active_set *active, const double *excess,
                      double *moves)
{
    if (!extend_factor(method, active))
        return false;
    for (int a = 0; a < active->count; a++)
        moves[a] = excess[active->cuts[a]];
    substitute(active, active->count, moves);
    for (int a = active->count - 1; a >= 0; a--) {
        moves[a] *= active->factor[a][a];
        for (int b = 0; b < a; b++)
            moves[b] -= active->factor[a][b] * moves[a];
    }
    return true;
}

static int most_violated(const gp_level_bundle *method, const active_set *active,
                         const double *excess, const double *moves)
{
    double most = 1e-10, left[GP_MOST_CUTS];
    memcpy(left, excess, sizeof left);
    for (const int *q = active->cuts; q < active->cuts + active->count; q++) {
        most += 2 * RIDGE * moves[*q];
        for (int p = 0; p < GP_MOST_CUTS; p++)
            left[p] -= method->cosines[*q][p] * moves[*q];
    }
    int worst = -1;
    for (int p = 0; p < method->cut_count; p++) {
        if (moves[p] == 0 && left[p] > most) {
            most = left[p];
            worst = p;
        }
    }
    return worst;
}

/* Goes towards `wanted` until a move reaches zero, and lets that cut go. True if none did. */
static bool advance(active_set *active, const double *wanted, double *moves)
{
    int *cuts = active->cuts, blocker = -1;
    double along = 1;
    for (int a = 0; a < active->count; a++) {
        double now = moves[cuts[a]];
        if (wanted[a] <= 0 && now <= along * (now - wanted[a])) {
            along = now > 0 ? now / (now - wanted[a]) : 0;
            blocker = a;
        }
    }
    for (int a = 0; a < active->count; a++)
        moves[cuts[a]] += along * (wanted[a] - moves[cuts[a]]);
    if (blocker < 0)
        return true;
    moves[cuts[blocker]] = 0;
    cuts[blocker] = cuts[--active->count];
    active->factored = blocker;
    return false;
}

/* The projection onto the cuts, as non-negative moves along their normals, by Lawson and Hanson's
 * active-set method. Gives its squared length. */
static double project(const gp_level_bundle *method, const double *excess, double *moves)
{
    active_set active;
    double wanted[GP_MOST_CUTS], squared = 0;
    active.count = active.factored = 0;
    memset(moves, 0, sizeof(double) * GP_MOST_CUTS);
    for (int round = 0; round < 2 * GP_MOST_CUTS && active.count < method->cut_count; round++) {
        int entering = most_violated(method, &active, excess, moves);
        if (entering < 0 || squared > LONGEST_STEP * LONGEST_STEP)
            break;
        active.cuts[active.count++] = entering;
        while (active.count > 0 && meet_cuts(method, &active, excess, wanted) &&
               !advance(&active, wanted, moves))
            continue;
        squared = 0;
        for (int a = 0; a < active.count; a++)
            squared += moves[active.cuts[a]] * excess[active.cuts[a]];
    }
    return squared;
}

static bool step_below_cuts(gp_level_bundle *method, const double *point, double *level)
{
    double excess[GP_MOST_CUTS] = {0}, moves[GP_MOST_CUTS], weights = 0, length = 0;
    for (int p = 0; p < method->cut_count; p++) {
        const gp_bundle_cut *cut = &method->cuts[p];
        excess[p] = isinf(cut->height)
                        ? cut->height
                        : inner(method, cut->normal, point) +
                              (cut->height - (cut->feasibility ? 0 : *level)) / cut->length;
    }
    double squared = project(method, excess, moves), *trial = method->trial;
    memcpy(trial, point, sizeof(double) * method->size);
    for (int p = 0; p < method->cut_count; p++) {
        gp_bundle_cut *cut = &method->cuts[p];
        cut->weight = cut->feasibility ? 0 : moves[p] / cut->length;
        weights += cut->weight;
        if (moves[p] == 0)
            continue;
        cut->last_used = method->clock;
        for (int i = 0; i < method->size; i++)
            trial[i] -= moves[p] * cut->normal[i];
    }
    if (squared <= LONGEST_STEP * LONGEST_STEP)
        return true;
    /* The weighted mean of the cuts is all but flat, and lies under the function. */
    for (int i = 0; i < method->size; i++)
        length += method->metric[i] * (trial[i] - point[i]) * (trial[i] - point[i]);
    if (weights > 0)
        *level += fmax(squared - sqrt(length) * LONGEST_STEP, 0) / weights;
    return false;
}

/* Projects the trial point onto the domain. If that moves it by over a tenth of the step, adds a
 * feasibility cut and gives true. */
static bool add_feasibility_cut(gp_level_bundle *method, const double *point)
{
    double *outside = method->outside, stepped = 0;
    memcpy(outside, method->trial, sizeof(double) * method->size);
    gp_level_bundle_project(method, method->trial);
    for (int i = 0; i < method->size; i++) {
        stepped += method->metric[i] * (outside[i] - point[i]) * (outside[i] - point[i]);
        outside[i] -= method->trial[i];
    }
    if (inner(method, outside, outside) <= 0.01 * stepped)
        return false;
    int place = free_place(method);
    method->cuts[place].feasibility = true;
    memcpy(method->cuts[place].normal, outside, sizeof(double) * method->size);
    finish_cut(method, place, method->trial, 0);
    return true;
}

bool gp_level_bundle_step(gp_level_bundle *method, double *point, double *level)
{
    for (int added = 0; added < FEASIBILITY_CUTS_IN_A_STEP; added++) {
        if (!step_below_cuts(method, point, level))
            return false;
        if (!add_feasibility_cut(method, point))
            break;
    }
    memcpy(point, method->trial, sizeof(double) * method->size);
    return true;
}
