/* Reading a curve at batches and process counts that were not measured. */

#include "models/curve/curve_data.h"

#include <stdlib.h>

/* Half a 90% interval: inside a gap for each unit of gp_step_width, and outside the measured range
 * for each unit of the log of the distance. */
static const double gap_doubt = 0.06, outside_doubt = 0.3;

/* The nearest answers at or below the wanted value, and above it. */
typedef struct {
    int values[2]; /* 0 where there is none */
    gp_prediction figures[2];
} bracket;

static void narrow_bracket(bracket *around, int wanted, int value, const gp_prediction *figures)
{
    int side = value > wanted, held = around->values[side];
    if (held && (side ? value > held : value < held))
        return;
    around->values[side] = value;
    around->figures[side] = *figures;
}

/* A batch's time is linear between measured batches, as in the queueing model. Above the measured
 * range, throughput is flat; below it, a batch takes the smallest one's time. */
static bool interpolate(const bracket *around, int wanted, gp_prediction *figures)
{
    int low = around->values[0], high = around->values[1];
    const gp_prediction *below = &around->figures[0], *above = &around->figures[1];
    if (low == wanted) {
        *figures = *below;
        return below->throughput > 0;
    }
    if ((low && below->throughput <= 0) || (high && above->throughput <= 0) || (!low && !high))
        return false;
    double doubt;
    if (low && high) {
        double part = (double)(wanted - low) / (high - low);
        *figures = gp_blend(below, above, part);
        figures->throughput =
            wanted / ((1 - part) * low / below->throughput + part * high / above->throughput);
        if (!isnan(above->memory_mib - below->memory_mib))
            figures->memory_mib = (1 - part) * below->memory_mib + part * above->memory_mib;
        doubt = gap_doubt * gp_step_width(low, wanted, high);
    } else {
        double ratio = (double)wanted / (low ? low : high);
        *figures = low ? *below : *above;
        if (low)
            figures->latency_ms *= ratio;
        else
            figures->throughput *= ratio;
        figures->memory_mib = NAN;
        figures->measured = false;
        figures->extrapolated = true;
        doubt = outside_doubt * fabs(log(ratio));
    }
    figures->uncertainty = hypot(figures->uncertainty, doubt);
    return true;
}

/* A line that does not reach the size has no say; one that cannot run there has. */
static bool line_answer(const gp_curve *curve, const gp_line *line, gp_query query,
                        gp_prediction *figures)
{
    figures->throughput = NAN;
    if (gp_line_at(curve, line, query, figures))
        return true;
    bool reached = !isnan(figures->throughput);
    figures->throughput = 0;
    return reached;
}

static bool at_procs(const gp_curve *curve, gp_query query, int procs, gp_prediction *figures)
{
    bracket batches = {0};
    bool too_small = false;
    for (int l = 0; l < curve->line_count; l++) {
        if (curve->variants[l].procs != procs)
            continue;
        if (line_answer(curve, &curve->lines[l], query, figures))
            narrow_bracket(&batches, query.batch, curve->variants[l].batch, figures);
        else
            too_small |= curve->variants[l].batch == query.batch;
    }
    /* Below a batch's own smallest size, only batches on both sides of it can speak for it. */
    if (too_small && !(batches.values[0] && batches.values[1]))
        return false;
    if (!interpolate(&batches, query.batch, figures))
        figures->throughput = 0;
    return batches.values[0] || batches.values[1];
}

static bool explain_unit(gp_ctx *ctx, const gp_curve *curve, gp_query query)
{
    const char *own = gp_unit_names[curve->unit], *asked = gp_unit_names[query.unit];
    if (curve->unit == GP_UNIT_SLICES)
        return gp_fail(ctx, GP_BAD_INPUT,
                       "the profile is over slices, which also divide memory bandwidth, so it "
                       "cannot be read in %s",
                       asked);
    if (!curve->device)
        return gp_fail(ctx, GP_BAD_INPUT, "the profile is over %s; reading it in %s needs a device",
                       own, asked);
    return gp_fail(ctx, GP_BAD_INPUT, "%s=%g is no SMs on %s", asked, query.size,
                   curve->device->name);
}

bool gp_curve_estimate(gp_ctx *ctx, const gp_curve *curve, gp_query query,
                       gp_prediction *prediction)
{
    const gp_line *first = curve->lines;
    if (query.unit != curve->unit &&
        (first->knots[first->knot_count - 1].sms == 0 || gp_query_sms(curve, query) == 0))
        return explain_unit(ctx, curve, query);
    if (curve->device && gp_query_sms(curve, query) > curve->device->sm_count)
        return gp_fail(ctx, GP_BAD_INPUT, "%s has %d SMs", curve->device->name,
                       curve->device->sm_count);
    if (query.mhz > 0 && curve->mhz == 0)
        return gp_fail(ctx, GP_BAD_INPUT,
                       "the profile does not say at what clock it was measured; give it an mhz, "
                       "or name a device");
    if (gp_curve_at(curve, query, prediction))
        return true;

    int nearest[2] = {0};
    for (int l = 0; l < curve->line_count; l++) {
        int procs = curve->variants[l].procs, *side = &nearest[procs > query.procs];
        if (!*side || abs(procs - query.procs) < abs(*side - query.procs))
            *side = procs;
    }
    bracket procs = {0};
    for (int side = 0; side < 2; side++)
        if (nearest[side] && (side == 0 || nearest[0] != query.procs) &&
            at_procs(curve, query, nearest[side], prediction))
            narrow_bracket(&procs, query.procs, nearest[side], prediction);
    if (interpolate(&procs, query.procs, prediction))
        return true;
    return gp_fail(ctx, GP_BAD_INPUT, "%s=%g at batch %d is %s", gp_unit_names[query.unit],
                   query.size, query.batch,
                   procs.values[0] || procs.values[1]
                       ? "at or next to a setting that the profile says cannot run"
                       : "below the smallest size that was measured");
}
