/* The fleet solver against a search of every plan for two small cards. */
#include "models/evaluate/card.h"
#include "models/evaluate/mig.h"
#include "solver/fleet/replan/replan.h"
#include "solver/solve.h"
#include "tests/fleet/random_fleet.h"
#include "tests/support/support.h"

#include <stdlib.h>

enum { JOBS = 3, CORUNNERS = 4 };

typedef struct {
    int job;
    gp_setting setting;
    gp_outcome outcome;
} corunner;

/* One way to fill a card. */
typedef struct {
    corunner corunners[CORUNNERS];
    int count;
    double idle_w, cost;
} filling;

typedef struct {
    gp_ctx *ctx;
    const gp_model *model;
    int type;
    corunner *choices;
    filling *fillings;
    int choice_count, filling_count;
} filler;

static bool is_legal(const filler *fill, const filling *card)
{
    gp_mig_instance instances[CORUNNERS];
    double memory = 0, power = card->idle_w,
           cap = fill->model->workload->types[fill->type].power_cap_w;
    int units = 0, procs = 0;
    for (int i = 0; i < card->count; i++) {
        instances[i] = (gp_mig_instance){card->corunners[i].setting.size.mig, -1};
        units += card->corunners[i].setting.size.units;
        procs += card->corunners[i].setting.procs;
        memory += card->corunners[i].outcome.memory_mib;
        power += card->corunners[i].outcome.alone.power_w;
    }
    int clients = fill->model->workload->types[fill->type].device->mps_clients;
    if ((cap && power > cap * (1 + 1e-9)) || (clients && procs > clients))
        return false;
    if (gp_model_rules(fill->model, fill->type)->placed)
        return gp_mig_fit(instances, card->count);
    return units <= fill->model->sizes[fill->type].budget &&
           memory <= gp_model_card_memory(fill->model, fill->type);
}

static void extend_filling(filler *fill, filling card, int from)
{
    card.count++;
    for (int i = from; card.count <= CORUNNERS && i < fill->choice_count; i++) {
        card.corunners[card.count - 1] = fill->choices[i];
        if (!is_legal(fill, &card))
            continue;
        filling *kept = GP_APPEND(fill->ctx, fill->fillings, fill->filling_count);
        if (!kept)
            abort();
        *kept = card;
        extend_filling(fill, card, i);
    }
}

static void fill_at(filler *fill, double mhz)
{
    const gp_gpu_type *type = &fill->model->workload->types[fill->type];
    fill->choice_count = 0;
    for (int job = 0; job < fill->model->workload->job_count; job++) {
        gp_setting *settings;
        int count;
        assert_ok(gp_model_settings(fill->ctx, fill->model, job, fill->type, &settings, &count));
        for (int i = 0; i < count; i++) {
            corunner choice = {.job = job, .setting = settings[i]};
            /* Of four SMs, other percentages give no more than the quarter below. */
            if (settings[i].size.percent % 25 == 0 &&
                gp_model_outcome(fill->model, job, fill->type, settings[i], mhz, 1,
                                 &choice.outcome) &&
                choice.outcome.within_limits)
                fill->choices[fill->choice_count++] = choice;
        }
    }
    extend_filling(fill, (filling){.idle_w = gp_idle_power(type->device, mhz), .cost = type->cost},
                   0);
}

/* The first is the card left unused. */
static filler every_filling(gp_ctx *ctx, const gp_model *model, int type)
{
    filler fill = {.ctx = ctx, .model = model, .type = type, .choices = GP_NEW(ctx, corunner, 64)};
    assert_ok(fill.choices && GP_APPEND(ctx, fill.fillings, fill.filling_count));
    fill_at(&fill, 1000);
    if (model->workload->objective == GP_ENERGY || model->workload->types[type].power_cap_w)
        fill_at(&fill, 600);
    return fill;
}

/* The job's share and power; false if the replicas do not serve it. */
static bool serve_job(const gp_model *model, int job, const filling *const *cards, double *share,
                      double *power)
{
    const gp_outcome *replicas[2 * CORUNNERS];
    int count = 0;
    for (int c = 0; c < 2; c++)
        for (int i = 0; i < cards[c]->count; i++)
            if (cards[c]->corunners[i].job == job)
                replicas[count++] = &cards[c]->corunners[i].outcome;
    double rest = model->workload->jobs[job].rate;
    if (!rest && count == 1) {
        *share = replicas[0]->share;
        *power += replicas[0]->alone.power_w;
        return true;
    }
    *share = rest / model->solo[job];
    while (count && rest > 0) {
        int frugal = 0;
        for (int i = 1; i < count; i++)
            if (replicas[i]->alone.power_w / replicas[i]->throughput <
                replicas[frugal]->alone.power_w / replicas[frugal]->throughput)
                frugal = i;
        double rate = fmin(rest, replicas[frugal]->throughput);
        *power += replicas[frugal]->alone.power_w * rate / replicas[frugal]->throughput;
        rest -= rate;
        replicas[frugal] = replicas[--count];
    }
    return *share > 0 && rest < 1e-9;
}

/* NAN if the two cards are no plan. */
static double value_of(const gp_model *model, const filling *const *cards)
{
    const gp_workload *workload = model->workload;
    double power = cards[0]->idle_w + cards[1]->idle_w, sum = 0, least = INFINITY;
    for (int job = 0; job < workload->job_count; job++) {
        double share;
        if (!serve_job(model, job, cards, &share, &power))
            return NAN;
        sum += workload->jobs[job].weight * share;
        least = fmin(least, share / workload->jobs[job].weight);
    }
    double values[] = {[GP_THROUGHPUT] = sum,
                       [GP_FAIRNESS] = least,
                       [GP_COST] = cards[0]->cost + cards[1]->cost,
                       [GP_ENERGY] = power};
    return values[workload->objective];
}

static double best_value(gp_ctx *ctx, const gp_model *model)
{
    filler first = every_filling(ctx, model, 0),
           second = every_filling(ctx, model, model->workload->type_count - 1);
    double best = NAN;
    for (int a = 0; a < first.filling_count; a++) {
        for (int b = 0; b < second.filling_count; b++) {
            double value =
                value_of(model, (const filling *[]){&first.fillings[a], &second.fillings[b]});
            best = gp_objective_minimises(model->workload->objective) ? fmin(best, value)
                                                                      : fmax(best, value);
        }
    }
    return best;
}

/* GPUPLAN_FLEET_CASES runs more. */
static int case_count(int usual)
{
    const char *text = getenv("GPUPLAN_FLEET_CASES");
    return text ? (int)strtol(text, NULL, 10) : usual;
}

TEST_LOOP(every_objective_reaches_the_optimum_or_proves_there_is_none, 2)
{
    int planned = 0, refused = 0;
    for (int seed = 0; seed < case_count(160); seed++) {
        GP_SCRATCH(scratch, test_ctx->error);
        const gp_model *model =
            random_fleet(&scratch, seed, (fleet_shape){2, JOBS, .few_clients = _i}, 1);
        ck_assert_ptr_nonnull(model);
        double best = best_value(&scratch, model);
        gp_plan plan;
        if (!gp_solve(&scratch, model, &(gp_solve_options){.gap = 1e-6}, &plan)) {
            ck_assert_msg(isnan(best) && scratch.error->status == GP_INFEASIBLE, "seed %d: %s",
                          seed, scratch.error->message);
            refused++;
            continue;
        }
        ck_assert_msg(fabs(plan.value - best) <= 2e-6 * best && plan.status == GP_OPTIMAL,
                      "seed %d: %.9g with bound %.9g, and the best is %.9g", seed, plan.value,
                      plan.bound, best);
        planned++;
    }
    ck_assert_int_gt(planned, 2 * refused);
    ck_assert_int_gt(refused, 5);
}
END_TEST

/* gp_solve and gp_replan put each plan through the checker, and its bound against its value. */
TEST_LOOP(coupled_fleets_are_planned_and_replanned, 2)
{
    const gp_solve_options options = {.gap = 0.02};
    const fleet_shape shape = {6, 5, true, .few_clients = _i};
    int planned = 0, undecided = 0, cases = case_count(_i ? 30 : 60);
    for (int seed = 0; seed < cases; seed++) {
        GP_SCRATCH(scratch, test_ctx->error);
        gp_plan plan;
        gp_replanned next;
        bool solved =
            gp_solve(&scratch, random_fleet(&scratch, seed, shape, 1), &options, &plan) &&
            gp_replan(&scratch, random_fleet(&scratch, seed, shape, 1.3),
                      &(gp_replan_request){.from = &plan, .within = 0.1}, &options, &next);
        gp_status status = scratch.error->status;
        ck_assert_msg(solved || status == GP_INFEASIBLE || status == GP_OUT_OF_TIME, "seed %d: %s",
                      seed, scratch.error->message);
        if (solved)
            ck_assert_msg((gp_objective_minimises(plan.objective) ? 1 : -1) *
                                  (next.plan.value / next.best_value - 1) <=
                              0.100001,
                          "seed %d", seed);
        planned += solved;
        undecided += !solved && status == GP_OUT_OF_TIME;
    }
    ck_assert_int_gt(planned, cases / 2);
    ck_assert_int_le(undecided, cases / 30);
}
END_TEST
