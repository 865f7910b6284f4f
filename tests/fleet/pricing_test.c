/* Exact pricing, against every configuration of a small card. */
#include "models/curve/variation.h"
#include "solver/fleet/pricing/exact_pricing.h"
#include "src/format/load.h"
#include "tests/support/support.h"

enum { SMS = 9, JOBS = 4, MOST_PARTITIONS = 4 };
#define CLEARANCE 0.002

static gsl_rng *generator;

static double between(double low, double high)
{
    return low + (high - low) * gsl_rng_uniform(generator);
}

static const struct {
    const char *objective, *cap;
    int services;
} kinds[] = {{"throughput", "", 0}, {"throughput", "power-cap-w='75'", 0},
             {"energy", "", 0},     {"fairness", "", 0},
             {"cost", "", JOBS},    {"throughput", "", 2}};

static void write_inputs(int kind)
{
    const char *jobs = "";
    write_text("card.xml",
               "<device version='1' sms='%d' boost-mhz='1500' min-mhz='900' step-mhz='120' "
               "settable='global' dram-gbs='100' idle-power-w='10' tdp-w='100'/>",
               SMS);
    for (int job = 0; job < JOBS; job++) {
        const char *table = "sms,throughput,dram_pct,power_w\n";
        double width = between(3, 12), dram = between(1, 16), watts = between(6, 12);
        for (int sms = 1; sms <= SMS; sms += 2) {
            double work = pow(pow(sms, -3) + pow(width, -3) + pow(90 / dram, -3), -1.0 / 3);
            table = gp_format(test_ctx, "%s%d,%g,%g,%g\n", table, sms, 10 * work, dram * work,
                              watts * work);
        }
        write_text(gp_format(test_ctx, "j%d.csv", job), "%s", table);
        const char *limit = job < kinds[kind].services
                                ? gp_format(test_ctx, "rate='%g'", between(15, 60))
                                : gp_format(test_ctx, "min-share='%g'", between(0.02, 0.4));
        jobs =
            gp_format(test_ctx, "%s<job name='j%d' profile='j%d.csv' %s/>", jobs, job, job, limit);
    }
    write_text(
        "w.xml",
        "<workload version='1' objective='%s'><gpu device='card.xml' count='3' %s/>%s</workload>",
        kinds[kind].objective, kinds[kind].cap, jobs);
}

typedef struct {
    gp_column_pool pool;
    gp_evaluator evaluator;
    gp_fragment fragments[MOST_PARTITIONS];
    gp_configuration card;
    double highest; /* profit */
} enumeration;

/* Each replica takes a part of its rate, and then as much as it can hold. */
static void judge(enumeration *self)
{
    gp_configuration *card = &self->card;
    const gp_job *jobs = self->pool.inventory->model->workload->jobs;
    for (int round = 0; round < 4; round++) {
        double taken[JOBS] = {0};
        for (gp_fragment *at = card->fragments; at < card->fragments + card->count; at++) {
            double rate = jobs[at->job].rate;
            at->rate =
                fmin(round ? at->rate * at->headroom * 0.9999 : rate / 8, rate - taken[at->job]);
            if (rate && !(at->rate > 0))
                return;
            taken[at->job] += at->rate = rate ? at->rate : 0;
        }
        gp_configuration_evaluate(&self->evaluator, card);
        if (card->holds)
            self->highest = fmax(self->highest, gp_card_profit(&self->pool, card));
        if (!jobs[card->fragments->job].rate)
            return;
    }
}

static void extend(enumeration *self, int first_job, int units)
{
    const gp_inventory *inventory = self->pool.inventory;
    if (self->card.count)
        judge(self);
    for (int job = first_job; job < JOBS && self->card.count < MOST_PARTITIONS; job++) {
        const gp_job_table *table = gp_table_on(inventory, 0, job);
        for (int i = 0; i < table->count && table->settings[i].size.units <= units; i++) {
            self->fragments[self->card.count++] = (gp_fragment){job, i};
            extend(self, job + !inventory->model->workload->jobs[job].rate,
                   units - table->settings[i].size.units);
            self->card.count--;
        }
    }
}

static double highest_profit(enumeration *self)
{
    self->highest = -INFINITY;
    self->card = (gp_configuration){.fragments = self->fragments};
    for (; self->card.clock < self->pool.inventory->pools->clock_count; self->card.clock++)
        extend(self, 0, SMS);
    return self->highest;
}

static double sum_of(const double *payments)
{
    double sum = 0;
    for (int job = 0; job < JOBS; job++)
        sum += payments[job];
    return sum;
}

/* Odd seeds ask for a cutoff that is false, and even ones for one that is just true. */
TEST_LOOP(no_configuration_earns_more_than_is_proven, 40 * GP_LENGTH(kinds))
{
    int kind = _i / 40;
    assert_ok(generator = gp_random_new(test_ctx, _i));
    write_inputs(kind);
    const gp_workload *workload = gp_workload_load(test_ctx, "w.xml");
    const gp_model *model = workload ? gp_model_new(test_ctx, workload) : NULL;
    gp_inventory inventory;
    assert_ok(model && gp_inventory_make(test_ctx, model, &inventory));
    gp_fleet_goal goal = {workload->objective};
    if (goal.objective == GP_FAIRNESS)
        goal = (gp_fleet_goal){.level = between(0.1, 0.4)};
    double scale = goal.objective == GP_ENERGY ? 60 : 1;

    enumeration all;
    gp_column_search search;
    const gp_solve_options options = {0};
    assert_ok(gp_columns_make(test_ctx, &inventory, goal, &all.pool) &&
              gp_evaluator_make(test_ctx, &inventory, MOST_PARTITIONS, &all.evaluator) &&
              gp_column_search_make(test_ctx, &all.pool, scale, 0, &search));
    all.evaluator.goal = goal;
    for (int job = 0; job < JOBS; job++)
        all.pool.duals[job] = scale * between(-0.8, goal.objective == GP_THROUGHPUT ? 0.3 : -0.2);
    double highest = highest_profit(&all), paid = sum_of(all.pool.duals);
    double cutoff = highest + scale * (_i % 2 ? (_i % 8 == 1 ? -0.05 : -0.001) : 3 * CLEARANCE);

    gp_exact_pricer *pricer = gp_exact_pricer_new(test_ctx, &search, scale, &options);
    gp_pricing_result result;
    assert_ok(pricer &&
              gp_price_cards_exactly(
                  test_ctx, pricer,
                  (gp_pricing_request){cutoff, CLEARANCE * scale, 3, 1e10, INFINITY}, &result));
    ck_assert_double_le(highest_profit(&all), result.proof.card_earnings[0]);
    double added =
        sum_of(result.proof.payments) - paid + 3 * (result.proof.card_earnings[0] - cutoff);
    ck_assert_double_eq_tol(result.dual_rise, added, 1e-4 * scale);
    /* Services are relaxed, so only other jobs are priced exactly. */
    if (_i % 2 == 0 && !kinds[kind].services)
        ck_assert_double_le(result.dual_rise, CLEARANCE * scale);
}
END_TEST
