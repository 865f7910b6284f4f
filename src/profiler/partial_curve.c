/* Adaptive sampling of a scaling curve. Work that divides evenly takes a time that is straight
 * against the load on each SM. Where the measured points bend away from that there is a knee, and
 * the next point goes there. */
#include "src/profiler/partial_curve.h"

#include "models/core/number.h"

/* The uncertainty about a gap whose neighbours show no bend, for each doubling of size across it. A
 * heuristic, twice a point's tolerance, which bench/accuracy/quick_profile scores. */
#define BASE_UNCERTAINTY 0.02
/* Steps are believed when they leave no more than this part of a smooth curve's misfit. It is below
 * 1 so that noise alone does not make steps. */
#define CONVINCING_MISFIT 0.8

/* The nearest measured position past `from` in a direction, or -1. */
static int neighbour(const gp_partial_curve *curve, int from, int direction)
{
    for (int i = from + direction; i >= 0 && i < curve->sizes.count; i += direction)
        if (!isnan(curve->throughputs[i]))
            return i;
    return -1;
}

static double load_at(const gp_partial_curve *curve, int i)
{
    double size = curve->sizes.ids[i];
    return curve->wave_blocks ? ceil((double)curve->wave_blocks * curve->batch / size) : 1 / size;
}

/* The time at `i` on the straight line through two measured points. */
static double time_through(const gp_partial_curve *curve, int a, int b, int i)
{
    double from = 1 / curve->throughputs[a], to = 1 / curve->throughputs[b];
    double run = load_at(curve, b) - load_at(curve, a);
    return run == 0 ? (from + to) / 2
                    : from + (to - from) * (load_at(curve, i) - load_at(curve, a)) / run;
}

/* How far the points lie from the lines through their neighbours. The root keeps a knee from
 * drowning the steps. */
static double misfit(const gp_partial_curve *curve)
{
    double sum = 0;
    for (int i = 0; i < curve->sizes.count; i++) {
        if (isnan(curve->throughputs[i]))
            continue;
        int before = neighbour(curve, i, -1), after = neighbour(curve, i, 1);
        if (before >= 0 && after >= 0)
            sum += sqrt(fabs(time_through(curve, before, after, i) * curve->throughputs[i] - 1));
    }
    return sum;
}

void gp_find_waves(gp_partial_curve *curve, int blocks, int blocks_per_sm)
{
    curve->wave_blocks = 0;
    if (blocks <= 0 || blocks_per_sm <= 0)
        return;
    const int candidates[] = {blocks, (blocks + blocks_per_sm - 1) / blocks_per_sm};
    double least = CONVINCING_MISFIT * misfit(curve);
    for (int c = 0; c < GP_LENGTH(candidates); c++) {
        gp_partial_curve stepped = *curve;
        stepped.wave_blocks = candidates[c];
        double left = misfit(&stepped);
        if (left < least) {
            least = left;
            curve->wave_blocks = candidates[c];
        }
    }
}

/* By how much the lines that reach into a gap from either side disagree with the one across it. */
static double uncertainty_at(const gp_partial_curve *curve, int left, int right, int i)
{
    const int *sizes = curve->sizes.ids;
    int before = neighbour(curve, left, -1), after = neighbour(curve, right, 1);
    double across = time_through(curve, left, right, i), bend = INFINITY;
    if (before >= 0)
        bend = fabs(time_through(curve, before, left, i) / across - 1);
    if (after >= 0)
        bend = fmin(bend, fabs(time_through(curve, right, after, i) / across - 1));
    double octaves =
        fmin(log2((double)sizes[i] / sizes[left]), log2((double)sizes[right] / sizes[i]));
    bool settled =
        load_at(curve, i) == load_at(curve, left) || load_at(curve, i) == load_at(curve, right);
    if (settled)
        return 0;
    return (isfinite(bend) ? bend : 0) + BASE_UNCERTAINTY * octaves;
}

int gp_next_size(const gp_partial_curve *curve)
{
    const int *sizes = curve->sizes.ids;
    int last = curve->sizes.count - 1, best = 0;
    if (isnan(curve->throughputs[last]) || isnan(curve->throughputs[0]))
        return isnan(curve->throughputs[last]) ? last : 0;
    double most = -1;
    for (int left = 0, right; (right = neighbour(curve, left, 1)) >= 0; left = right)
        for (int i = left + 1; i < right; i++) {
            /* A point settles the sizes around it, so it is worth more in the middle of a gap. */
            double distance = gp_min(sizes[i] - sizes[left], sizes[right] - sizes[i]);
            double score = (uncertainty_at(curve, left, right, i) + GP_PRECISION) * distance;
            if (score > most) {
                most = score;
                best = i;
            }
        }
    return best;
}
