#include "models/contention/calibration.h"

#include "models/core/number.h"
#include "models/curve/least_squares.h"

#include <gsl/gsl_sort_double.h>
#include <gsl/gsl_statistics_double.h>
#include <limits.h>
#include <string.h>

enum { MOST_FOLDS = 10, REWEIGHTINGS = 3, EVERY_FOLD = -1 };

/* What the weights are until the data say otherwise: only full resources slow a job. */
static const gp_contention untrained = {
    .kind = GP_CONTENTION_CALIBRATED,
    .weights = {[GP_TERM_DRAM_LIMIT] = 1, [GP_TERM_DRAM_LATENCY] = 0.5, [GP_TERM_THROTTLE] = 0.3}};

/* The forms that the folds choose among. With few mixes one may win by chance, so the first stands
 * unless another is clearly better. */
static const double first_form_credit = 0.9;
static const double knees[] = {0.9, 1, 0.8, 0.7, 0.6}, stiffnesses[] = {0.1, 0.01, 0.0001};

/* Errors beyond this count in proportion, not squared, so that a stalled run cannot lead the fit.
 */
static const double outlier_error = 0.05;
/* A term that stays below this in the data is held near its earlier weight. */
static const double faint_term = 0.02;
/* A plan has several limits, and the planner is drawn to where the model is too hopeful, so each is
 * held this surely. Few errors do not show such a tail, so it is at least Laplace's. */
static const double sureness = 0.998, tail_per_error = 2.4;
/* For the same reason, a 90% interval spans a little more of the held-out errors. */
static const double interval_quantile = 0.92;
/* A calibration counts for at most this many slowdowns against new ones, so that it can follow a
 * card that changes. */
static const int most_remembered = 24;

/* One measured slowdown. */
typedef struct {
    gp_demand demand;
    gp_pressure others;
    double terms[GP_TERM_COUNT];
    double measured, predicted;
    int fold;
} observation;

typedef struct {
    observation *items;
    int count;
} observations;

static observation observe(const gp_device *device, const gp_corun *corun, int runner)
{
    observation seen = {.measured = corun->runners[runner].slowdown};
    for (int i = 0; i < corun->count; i++) {
        const gp_measured_corunner *each = &corun->runners[i];
        gp_demand demand = gp_demand_of(device, &each->alone, each->sms, each->busy);
        if (i == runner)
            seen.demand = demand;
        else
            seen.others = gp_pressure_plus(seen.others, demand.pressure);
    }
    return seen;
}

double gp_corun_slowdown(const gp_device *device, const gp_corun *corun, int runner)
{
    observation seen = observe(device, corun, runner);
    return gp_slowdown(device, &seen.demand, seen.others);
}

static bool observe_all(gp_ctx *ctx, const gp_device *device, gp_coruns coruns, bool by_mix,
                        observations *all)
{
    for (int c = 0; c < coruns.count; c++) {
        const gp_corun *corun = &coruns.items[c];
        for (int i = 0; i < corun->count && corun->count > 1; i++) {
            if (!(corun->runners[i].slowdown > 0))
                continue;
            observation *next = GP_APPEND(ctx, all->items, all->count);
            if (!next)
                return false;
            *next = observe(device, corun, i);
            next->fold = (by_mix ? corun->mix : c) % MOST_FOLDS;
        }
    }
    return all->count > 0 ||
           gp_fail(ctx, GP_BAD_INPUT, "no job was measured beside another on a shared card");
}

static void set_terms(const gp_contention *fit, observations all)
{
    for (observation *seen = all.items; seen < all.items + all.count; seen++)
        gp_contention_terms(fit, &seen->demand, seen->others, seen->terms);
}

/* Fits every fold but one. `stiffness` is the pull of the `earlier` weights against the data's. */
static void fit_weights(observations all, int left_out, const double *earlier, double stiffness,
                        double *weights)
{
    memcpy(weights, earlier, GP_TERM_COUNT * sizeof *weights);
    for (int round = 0; round <= REWEIGHTINGS; round++) {
        gp_least_squares problem = {.count = GP_TERM_COUNT};
        double total = 0;
        for (const observation *seen = all.items; seen < all.items + all.count; seen++) {
            if (seen->fold == left_out)
                continue;
            double error =
                round ? fabs(gp_weigh_terms(weights, seen->terms) / seen->measured - 1) : 0;
            double trust = outlier_error / fmax(error, outlier_error);
            trust /= seen->measured * seen->measured;
            double terms[GP_TERM_COUNT];
            memcpy(terms, seen->terms, sizeof terms);
            terms[gp_hidden_term(weights, terms)] = 0;
            gp_least_squares_add(&problem, terms, seen->measured - 1, trust);
            total += trust;
        }
        for (gp_term term = 0; term < GP_TERM_COUNT; term++)
            gp_least_squares_pull(
                &problem, term, earlier[term],
                stiffness * (problem.products[term][term] + total * faint_term * faint_term));
        gp_least_squares_solve(&problem, weights);
    }
}

static int count_folds(observations all)
{
    unsigned used = 0;
    for (int i = 0; i < all.count; i++)
        used |= 1U << all.items[i].fold;
    return __builtin_popcount(used);
}

/* Predicts each fold from the others, and gives the mean error. */
static double cross_validate(observations all, double stiffness)
{
    double error = 0;
    for (int fold = 0; fold < MOST_FOLDS; fold++) {
        double weights[GP_TERM_COUNT];
        bool fitted = false;
        for (observation *seen = all.items; seen < all.items + all.count; seen++) {
            if (seen->fold != fold)
                continue;
            if (!fitted)
                fit_weights(all, fold, untrained.weights, stiffness, weights);
            fitted = true;
            seen->predicted = gp_weigh_terms(weights, seen->terms);
            error += fabs(seen->predicted / seen->measured - 1);
        }
    }
    return error / all.count;
}

/* The measured throughput's shortfall from the predicted, over gp_error_scale. */
static double scaled_shortfall(const observation *seen)
{
    return (1 - seen->predicted / seen->measured) / gp_error_scale(fmax(seen->predicted, 1.001));
}

static bool set_errors(gp_ctx *ctx, observations all, gp_contention *fit)
{
    size_t count = (size_t)all.count;
    double *shortfalls = GP_NEW(ctx, double, 2 * count);
    if (!shortfalls)
        return false;
    double *sizes = shortfalls + count;
    for (size_t i = 0; i < count; i++) {
        shortfalls[i] = scaled_shortfall(&all.items[i]);
        sizes[i] = fabs(shortfalls[i]);
    }
    gsl_sort(shortfalls, 1, count);
    gsl_sort(sizes, 1, count);
    fit->error = gsl_stats_quantile_from_sorted_data(sizes, 1, count, interval_quantile);
    fit->optimism = fmax(gsl_stats_quantile_from_sorted_data(shortfalls, 1, count, sureness),
                         fit->error * tail_per_error);
    /* A few dozen observations cannot show a miss that comes once in 500, so the default's tail
     * fades only as they grow past that number. */
    double unseen = 1 / (1 + (1 - sureness) * (double)count);
    fit->optimism = fmax(fit->optimism, unseen * gp_contention_of(&(gp_device){0})->optimism);
    return true;
}

static void set_typical_use(const gp_device *device, gp_coruns coruns, gp_contention *fit)
{
    double dram_use = 0, dram_activity = 0, cache_use = 0, cache_activity = 0;
    for (const gp_corun *corun = coruns.items; corun < coruns.items + coruns.count; corun++) {
        for (const gp_measured_corunner *each = corun->runners;
             each < corun->runners + corun->count; each++) {
            double activity = gp_demand_of(device, &each->alone, each->sms, 1).use.on[GP_LAUNCH];
            dram_use += fmax(each->alone.dram_pct / 100, 0);
            dram_activity += isnan(each->alone.dram_pct) ? 0 : activity;
            cache_use += fmax(each->alone.l2_pct / 100, 0);
            cache_activity += isnan(each->alone.l2_pct) ? 0 : activity;
        }
    }
    fit->typical_dram = dram_activity > 0 ? fmin(dram_use / dram_activity, 10) : 0;
    fit->typical_cache = cache_activity > 0 ? fmin(cache_use / cache_activity, 10) : 0;
}

/* Sets the knee, and gives the stiffness. */
static double choose_form(observations all, gp_contention *fit)
{
    double least = INFINITY, stiffness = stiffnesses[0];
    for (int k = 0; k < GP_LENGTH(knees); k++) {
        set_terms(&(gp_contention){.dram_knee = knees[k]}, all);
        for (int s = 0; s < GP_LENGTH(stiffnesses); s++) {
            double error = cross_validate(all, stiffnesses[s]) * (k || s ? 1 : first_form_credit);
            if (error < least) {
                least = error;
                fit->dram_knee = knees[k];
                stiffness = stiffnesses[s];
            }
        }
    }
    return stiffness;
}

bool gp_calibrate(gp_ctx *ctx, gp_device *device, gp_coruns coruns, gp_fit_report *report)
{
    GP_SCRATCH(scratch, ctx->error);
    gp_device fitted = *device;
    gp_contention *fit = &fitted.contention;
    *fit = untrained;
    const gp_contention *fallback = gp_contention_of(&(gp_device){0});
    fit->dram_knee = fallback->dram_knee;
    fit->error = fallback->error;
    fit->optimism = fallback->optimism;
    set_typical_use(&fitted, coruns, fit);

    *report = (gp_fit_report){.held_out = NAN};
    for (int c = 1; c < coruns.count; c++)
        report->by_mix |= coruns.items[c].mix != coruns.items[0].mix;
    observations all = {0};
    if (!observe_all(&scratch, &fitted, coruns, report->by_mix, &all))
        return false;
    report->folds = count_folds(all);
    double stiffness = report->folds > 1 ? choose_form(all, fit) : stiffnesses[0];
    set_terms(fit, all);
    if (report->folds > 1) {
        report->held_out = cross_validate(all, stiffness);
        if (!set_errors(&scratch, all, fit))
            return false;
    }
    fit_weights(all, EVERY_FOLD, untrained.weights, stiffness, fit->weights);
    fit->observations = all.count;
    for (int i = 0; i < all.count; i++)
        report->ignored += fabs(1 / all.items[i].measured - 1) / all.count;
    device->contention = *fit;
    return true;
}

/* The root of a weighted mean of squares. */
static double pooled(double earlier, double weight, double fresh)
{
    return sqrt((weight * earlier * earlier + fresh * fresh) / (weight + 1));
}

bool gp_contention_learn(gp_ctx *ctx, gp_device *device, gp_coruns coruns)
{
    GP_SCRATCH(scratch, ctx->error);
    const gp_contention earlier = *gp_contention_of(device);
    gp_device fitted = *device;
    gp_contention *fit = &fitted.contention;
    *fit = earlier;
    fit->kind = GP_CONTENTION_CALIBRATED;
    observations all = {0};
    if (!observe_all(&scratch, &fitted, coruns, false, &all))
        return false;
    set_terms(fit, all);
    double remembered = (gp_min(earlier.observations, most_remembered) + 1.0) / all.count;
    fit_weights(all, EVERY_FOLD, earlier.weights, remembered / 4, fit->weights);

    /* The errors of the earlier weights on these co-runs are held-out ones. */
    double squares = 0;
    for (observation *seen = all.items; seen < all.items + all.count; seen++) {
        seen->predicted = gp_weigh_terms(earlier.weights, seen->terms);
        squares += pow(fmin(fabs(scaled_shortfall(seen)), 0.5), 2) / all.count;
    }
    double weight = remembered + (double)most_remembered / all.count;
    fit->error = pooled(earlier.error, weight, GP_DEVIATIONS_90 * sqrt(squares));
    fit->optimism =
        pooled(earlier.optimism, weight, tail_per_error * GP_DEVIATIONS_90 * sqrt(squares));
    fit->observations = gp_min(earlier.observations, INT_MAX - all.count) + all.count;
    device->contention = *fit;
    return true;
}
