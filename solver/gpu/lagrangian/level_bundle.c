#include "solver/gpu/lagrangian/level_bundle.h"

#include <string.h>

/* Keeps the planes' system solvable when they have no common point; the step is then huge. */
#define RIDGE 1e-11
#define LONGEST_STEP 30
#define WALLS_IN_A_STEP 4

bool gp_level_bundle_prepare(gp_ctx *ctx, gp_level_bundle *descent)
{
    double *normals = GP_NEW(ctx, double, GP_PLANES * descent->size);
    for (int p = 0; normals && p < GP_PLANES; p++)
        descent->planes[p].normal = normals + p * descent->size;
    return normals && (descent->trial = GP_NEW(ctx, double, descent->size)) &&
           (descent->outside = GP_NEW(ctx, double, descent->size)) &&
           (descent->pool_sums = GP_NEW(ctx, double, descent->size)) &&
           (descent->pool_weights = GP_NEW(ctx, double, descent->size)) &&
           (descent->pool_ends = GP_NEW(ctx, int, descent->size));
}

static double inner(const gp_level_bundle *descent, const double *a, const double *b)
{
    double sum = 0;
    for (int i = 0; i < descent->size; i++)
        sum += descent->metric[i] * a[i] * b[i];
    return sum;
}

static int free_place(gp_level_bundle *descent)
{
    int stalest = 0;
    for (int p = 1; p < descent->plane_count; p++)
        if (descent->planes[p].last_used < descent->planes[stalest].last_used)
            stalest = p;
    bool dropped = descent->plane_count && !descent->planes[stalest].last_used;
    return dropped || descent->plane_count == GP_PLANES ? stalest : descent->plane_count++;
}

/* The plane's normal holds its direction of rise, at any length. */
static void settle_plane(gp_level_bundle *descent, int place, const double *point, double value)
{
    gp_plane *plane = &descent->planes[place];
    plane->height = value - inner(descent, plane->normal, point);
    plane->length = fmax(sqrt(inner(descent, plane->normal, plane->normal)), 1e-12);
    plane->weight = 0;
    plane->last_used = ++descent->clock;
    for (int i = 0; i < descent->size; i++)
        plane->normal[i] /= plane->length;
    for (int p = 0; p < descent->plane_count; p++)
        descent->cosines[p][place] = descent->cosines[place][p] =
            inner(descent, plane->normal, descent->planes[p].normal);
}

int gp_level_bundle_add_plane(gp_level_bundle *descent, const double *point, double value,
                              const double *gradient)
{
    int place = free_place(descent);
    descent->planes[place].wall = false;
    for (int i = 0; i < descent->size; i++)
        descent->planes[place].normal[i] = gradient[i] / descent->metric[i];
    settle_plane(descent, place, point, value);
    return place;
}

/* Pools neighbours that are out of order into their weighted mean. */
void gp_level_bundle_confine(gp_level_bundle *descent, double *point)
{
    double *sums = descent->pool_sums, *weights = descent->pool_weights;
    int pools = 0;
    for (int i = 0; i < descent->ordered; i++) {
        double sum = descent->metric[i] * point[i], weight = descent->metric[i];
        while (pools > 0 && sums[pools - 1] * weight < sum * weights[pools - 1]) {
            sum += sums[--pools];
            weight += weights[pools];
        }
        sums[pools] = sum;
        weights[pools] = weight;
        descent->pool_ends[pools++] = i + 1;
    }
    for (int pool = 0, i = 0; pool < pools; pool++)
        for (; i < descent->pool_ends[pool]; i++)
            point[i] = sums[pool] / weights[pool];
    for (int i = 0; i < descent->size; i++)
        point[i] = point[i] > 0 ? point[i] : 0;
}

/* The planes that a step lands on, with a Cholesky factor of their cosines. Planes come and go one
 * at a time, so the rows before a change are kept, which a library's factorisation cannot do. */
typedef struct {
    int planes[GP_PLANES];
    int count, factored;
    double factor[GP_PLANES][GP_PLANES]; /* the diagonal holds reciprocals */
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

static bool extend_factor(const gp_level_bundle *descent, active_set *active)
{
    for (; active->factored < active->count; active->factored++) {
        int last = active->factored;
        const double *cosines = descent->cosines[active->planes[last]];
        double *row = active->factor[last], left = cosines[active->planes[last]] + RIDGE;
        for (int b = 0; b < last; b++)
            row[b] = cosines[active->planes[b]];
        substitute(active, last, row);
        for (int b = 0; b < last; b++)
            left -= row[b] * row[b];
        if (!(left > 0))
            return false;
        row[last] = 1 / sqrt(left);
    }
    return true;
}

/* The distances to move along each active normal so as to land on all the active planes. */
static bool meet_planes(const gp_level_bundle *descent, active_set *active, const double *excess,
                        double *moves)
{
    if (!extend_factor(descent, active))
        return false;
    for (int a = 0; a < active->count; a++)
        moves[a] = excess[active->planes[a]];
    substitute(active, active->count, moves);
    for (int a = active->count - 1; a >= 0; a--) {
        moves[a] *= active->factor[a][a];
        for (int b = 0; b < a; b++)
            moves[b] -= active->factor[a][b] * moves[a];
    }
    return true;
}

static int most_exceeded(const gp_level_bundle *descent, const active_set *active,
                         const double *excess, const double *moves)
{
    double most = 1e-10, left[GP_PLANES];
    memcpy(left, excess, sizeof left);
    for (const int *q = active->planes; q < active->planes + active->count; q++) {
        most += 2 * RIDGE * moves[*q];
        for (int p = 0; p < GP_PLANES; p++)
            left[p] -= descent->cosines[*q][p] * moves[*q];
    }
    int worst = -1;
    for (int p = 0; p < descent->plane_count; p++) {
        if (moves[p] == 0 && left[p] > most) {
            most = left[p];
            worst = p;
        }
    }
    return worst;
}

/* Goes towards `wanted` until a move reaches zero, and lets that plane go. True if none did. */
static bool advance(active_set *active, const double *wanted, double *moves)
{
    int *planes = active->planes, blocker = -1;
    double along = 1;
    for (int a = 0; a < active->count; a++) {
        double now = moves[planes[a]];
        if (wanted[a] <= 0 && now <= along * (now - wanted[a])) {
            along = now > 0 ? now / (now - wanted[a]) : 0;
            blocker = a;
        }
    }
    for (int a = 0; a < active->count; a++)
        moves[planes[a]] += along * (wanted[a] - moves[planes[a]]);
    if (blocker < 0)
        return true;
    moves[planes[blocker]] = 0;
    planes[blocker] = planes[--active->count];
    active->factored = blocker;
    return false;
}

/* The shortest way to below every plane, as non-negative moves along their normals, by Lawson and
 * Hanson's active-set method. Gives its squared length. */
static double project(const gp_level_bundle *descent, const double *excess, double *moves)
{
    active_set active;
    double wanted[GP_PLANES], squared = 0;
    active.count = active.factored = 0;
    memset(moves, 0, sizeof(double) * GP_PLANES);
    for (int round = 0; round < 2 * GP_PLANES && active.count < descent->plane_count; round++) {
        int entering = most_exceeded(descent, &active, excess, moves);
        if (entering < 0 || squared > LONGEST_STEP * LONGEST_STEP)
            break;
        active.planes[active.count++] = entering;
        while (active.count > 0 && meet_planes(descent, &active, excess, wanted) &&
               !advance(&active, wanted, moves))
            continue;
        squared = 0;
        for (int a = 0; a < active.count; a++)
            squared += moves[active.planes[a]] * excess[active.planes[a]];
    }
    return squared;
}

static bool step_below_planes(gp_level_bundle *descent, const double *point, double *level)
{
    double excess[GP_PLANES] = {0}, moves[GP_PLANES], weights = 0, length = 0;
    for (int p = 0; p < descent->plane_count; p++) {
        const gp_plane *plane = &descent->planes[p];
        excess[p] = isinf(plane->height)
                        ? plane->height
                        : inner(descent, plane->normal, point) +
                              (plane->height - (plane->wall ? 0 : *level)) / plane->length;
    }
    double squared = project(descent, excess, moves), *trial = descent->trial;
    memcpy(trial, point, sizeof(double) * descent->size);
    for (int p = 0; p < descent->plane_count; p++) {
        gp_plane *plane = &descent->planes[p];
        weights += plane->weight = plane->wall ? 0 : moves[p] / plane->length;
        if (moves[p] == 0)
            continue;
        plane->last_used = descent->clock;
        for (int i = 0; i < descent->size; i++)
            trial[i] -= moves[p] * plane->normal[i];
    }
    if (squared <= LONGEST_STEP * LONGEST_STEP)
        return true;
    /* The weighted mean of the planes is all but flat, and lies under the function. */
    for (int i = 0; i < descent->size; i++)
        length += descent->metric[i] * (trial[i] - point[i]) * (trial[i] - point[i]);
    if (weights > 0)
        *level += fmax(squared - sqrt(length) * LONGEST_STEP, 0) / weights;
    return false;
}

/* Confines the trial point. If that undoes much of the step, adds the wall that it went through. */
static bool hit_wall(gp_level_bundle *descent, const double *point)
{
    double *outside = descent->outside, stepped = 0;
    memcpy(outside, descent->trial, sizeof(double) * descent->size);
    gp_level_bundle_confine(descent, descent->trial);
    for (int i = 0; i < descent->size; i++) {
        stepped += descent->metric[i] * (outside[i] - point[i]) * (outside[i] - point[i]);
        outside[i] -= descent->trial[i];
    }
    if (inner(descent, outside, outside) <= 0.01 * stepped)
        return false;
    int place = free_place(descent);
    descent->planes[place].wall = true;
    memcpy(descent->planes[place].normal, outside, sizeof(double) * descent->size);
    settle_plane(descent, place, descent->trial, 0);
    return true;
}

bool gp_level_bundle_step(gp_level_bundle *descent, double *point, double *level)
{
    for (int walls = 0; walls < WALLS_IN_A_STEP; walls++) {
        if (!step_below_planes(descent, point, level))
            return false;
        if (!hit_wall(descent, point))
            break;
    }
    memcpy(point, descent->trial, sizeof(double) * descent->size);
    return true;
}
