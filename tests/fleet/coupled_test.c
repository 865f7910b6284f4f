/* Fleets of unequal dies whose jobs contend: their families, bounds, plans and re-plans. */
#include "models/curve/variation.h"
#include "models/evaluate/family.h"
#include "solver/fleet/coupled/coupled.h"
#include "solver/fleet/pricing/job_pricing.h"
#include "solver/solve.h"
#include "src/format/load.h"
#include "tests/support/support.h"

static gsl_rng *generator;

static double between(double low, double high)
{
    return low + (high - low) * gsl_rng_uniform(generator);
}

static void write_profile(int job)
{
    static const int sizes[] = {1, 2, 4, 8, 16, 32, 64, 96, 132};
    double width = between(30, 300), gbs = between(3, 30), watts = between(2, 4.5);
    const char *table = "sms,throughput,dram_pct,power_w\n";
    for (int i = 0; i < GP_LENGTH(sizes); i++) {
        double work = pow(pow(sizes[i], -3) + pow(width, -3) + pow(3000 / gbs, -3), -1.0 / 3);
        table = gp_format(test_ctx, "%s%d,%g,%g,%g\n", table, sizes[i], 10 * work,
                          gbs * work / 33.5, watts * work);
    }
    write_text(gp_format(test_ctx, "j%d.csv", job), "%s", table);
}

/* Gives the workload's <gpu> elements. */
static const char *write_inputs(int seed, int jobs, int dies, const char *attributes)
{
    const char *gpus = "";
    assert_ok(generator = gp_random_new(test_ctx, seed));
    for (int die = 0; die < dies; die++) {
        shell_expect(0, "gpuplan vary h100-sxm --sigma 0.05 --seed %d -o die%d.xml",
                     100 * seed + die, die);
        /* A bare die, whose jobs contend by their own figures and have no margin for it. */
        shell_expect(0, "sed -i '/<contention/d; s/ dram-gbs=.3350.//' die%d.xml", die);
        gpus = gp_format(test_ctx, "%s<gpu device='die%d.xml' %s/>", gpus, die, attributes);
    }
    for (int job = 0; job < jobs; job++)
        write_profile(job);
    return gpus;
}

static const char *list_jobs(int count, const char *limits)
{
    const char *jobs = "";
    for (int job = 0; job < count; job++)
        jobs = gp_format(test_ctx, "%s<job name='j%d' profile='j%d.csv' weight='%d' %s/>", jobs,
                         job, job, 1 + job % 3, limits);
    return jobs;
}

static void write_workload(const char *objective, const char *gpus, const char *jobs)
{
    write_text("w.xml", "<workload version='1' objective='%s'>%s%s</workload>", objective, gpus,
               jobs);
}

static const gp_model *load_model(void)
{
    const gp_workload *workload = gp_workload_load(test_ctx, "w.xml");
    assert_ok(workload);
    const gp_model *model = gp_model_new(test_ctx, workload);
    assert_ok(model);
    return model;
}

TEST(a_die_that_shares_its_familys_curve_predicts_as_with_its_own)
{
    const char *gpus = write_inputs(0, 1, 3, "");
    write_workload("throughput", gp_format(test_ctx, "%s<gpu device='h100-pcie'/>", gpus),
                   list_jobs(1, ""));
    const gp_model *model = load_model();
    const gp_workload *workload = model->workload;
    for (int type = 0; type < 4; type++) {
        ck_assert_int_eq(model->family[type], type < 3 ? 0 : 3);
        const gp_curve *own =
            gp_curve_new(test_ctx, workload->jobs->profiles[type], workload->types[type].device);
        for (int draw = 0; draw < 50; draw++) {
            gp_query query = {GP_UNIT_SMS, floor(between(1, 110)), 1, 1, between(400, 2200)};
            gp_prediction shared, expected;
            assert_ok(gp_curve_at(gp_model_curve(model, 0, type), query, &shared) &&
                      gp_curve_at(own, query, &expected));
            assert_near(shared.throughput, expected.throughput, 1e-12);
            assert_near(shared.power_w, expected.power_w, 1e-12);
        }
    }
}
END_TEST

/* As an inventory gives them: one product, with its clocks limited differently. */
TEST(power_ratios_hold_where_a_card_runs_below_its_nominal_clock)
{
    write_text("die0.xml", "<device version='1' sms='1' boost-mhz='1800'/>");
    write_text("die1.xml", "<device version='1' sms='1' boost-mhz='1200'/>");
    write_text("j0.csv", "sms,throughput,power_w\n1,10,100\n");
    write_workload("throughput", "<gpu device='die0.xml'/><gpu device='die1.xml'/>",
                   list_jobs(1, ""));
    gp_workload *workload = gp_workload_load(test_ctx, "w.xml");
    assert_ok(workload);
    for (int type = 0; type < 2; type++) {
        gp_device *device = gp_copy(test_ctx, workload->types[type].device, 1, sizeof *device);
        device->nominal_mhz = 2000;
        workload->types[type].device = device;
    }
    const gp_model *model = gp_model_new(test_ctx, workload);
    assert_ok(model);
    ck_assert_int_eq(model->family[1], 0);
    double mhz = 900, ratio;
    gp_outcome outcomes[2];
    gp_least_power_ratios(model, 0, 1, &mhz, 1, &ratio);
    for (int type = 0; type < 2; type++)
        assert_ok(gp_model_outcome(model, 0, type, (gp_setting){model->sizes->sizes[0], 1, 1}, mhz,
                                   1, &outcomes[type]));
    assert_near(outcomes[0].alone.power_w / outcomes[1].alone.power_w, ratio, 1e-9);
}
END_TEST

/* Two jobs at random sizes and clocks on a real die, against the narrowest class that holds them.
 */
TEST(no_job_on_any_die_earns_more_than_its_price_says)
{
    enum { JOBS = 6, DIES = 4 };
    const char *gpus = write_inputs(1, JOBS, DIES, "power-cap-w='400'");
    write_workload("throughput", gpus, list_jobs(JOBS, "min-share='0.1'"));
    const gp_model *model = load_model();
    gp_inventory inventory;
    gp_pricer pricer;
    assert_ok(gp_inventory_make(test_ctx, model, &inventory) &&
              gp_pricer_make(test_ctx, &inventory, &pricer) &&
              gp_cache_predictions(test_ctx, 64, &pricer));
    const gp_family *family = inventory.families;
    ck_assert(inventory.family_count == 1 && family->continuous);
    pricer.goal.objective = GP_THROUGHPUT;
    int close = 0;
    for (int draw = 0; draw < 400; draw++) {
        int member = draw % DIES, type = family->types[member], job = draw % JOBS;
        gp_amounts prices = {{[GP_UNITS] = between(0.2, 2), [GP_WATTS] = between(0, 0.3)}};
        gp_card_class range = {0, 0, family->grid_count - 1, member, member};
        for (int r = 0; r < GP_RESOURCE_COUNT; r++)
            range.high.on[r] = INFINITY;
        gp_pricer_set_class(&pricer, &range);
        gp_pricer_set_prices(&pricer, &prices);
        gp_priced_job alone = gp_price_exactly(&pricer, job, (gp_table_place){0});

        int sms = family->tables[job].settings[alone.estimate.setting].size.sms;
        double mhz = gp_matching_clock(model, family->representative,
                                       gp_clock_of(&pricer, &alone.estimate, alone.end), type) *
                     between(0.97, 1.03);
        gp_corunner pair[] = {
            {job,
             {model->sizes[type].sizes[sms - 1], 1, 1},
             fmin(mhz, inventory.pools[type].mhz_sums[sms] / sms)},
            {(job + 1) % JOBS, {model->sizes[type].sizes[draw % 30], 1, 1}, 1700}};
        assert_ok(gp_card_outcomes(model, type, pair, 2));
        range.low = gp_pressure_plus(pair[0].demand.pressure, pair[1].demand.pressure);
        gp_pricer_set_class(&pricer, &range);
        gp_pricer_set_prices(&pricer, &prices);
        double earned = model->workload->jobs[job].weight * pair->outcome.share -
                        prices.of[GP_UNITS] * sms / 132 -
                        prices.of[GP_WATTS] * gp_corunner_power(pair) / GP_WATTS_PER_UNIT;
        double priced = gp_price_exactly(&pricer, job, (gp_table_place){0}).profit;
        if (pair->outcome.within_limits)
            ck_assert_double_le(earned, priced + 1e-9);
        close += earned > priced - 0.01;
    }
    ck_assert_int_gt(close, 200);
}
END_TEST

static json_t *plan_and_check(const char *options, const char *output)
{
    json_t *plan = shell_json("gpuplan plan w.xml %s -o %s --json", options, output);
    shell_expect(0, "gpuplan check %s", output);
    return plan;
}

static double gap_of(json_t *plan)
{
    return fabs(number_at(plan, "bound") / number_at(plan, "value") - 1);
}

static const struct {
    const char *objective, *cap, *limits;
} kinds[] = {{"throughput", "", "min-share='0.1'"},
             {"throughput", "power-cap-w='400'", "min-share='0.1'"},
             {"fairness", "", ""},
             {"energy", "", "min-share='0.2'"}};

TEST_LOOP(forty_jobs_on_ten_dies_come_near_their_bound, GP_LENGTH(kinds))
{
    const char *gpus = write_inputs(_i, 40, 10, kinds[_i].cap);
    write_workload(kinds[_i].objective, gpus, list_jobs(40, kinds[_i].limits));
    ck_assert_double_lt(gap_of(plan_and_check("--solver heuristic", "plan.xml")), 0.05);
}
END_TEST

/* Every job's floor is this fraction of its share in the plan, after its margin. */
static const char *jobs_with_floors(json_t *plan, double fraction)
{
    const char *jobs = "";
    json_t *gpu, *partition;
    size_t g, p;
    json_array_foreach (json_at(plan, "gpus"), g, gpu)
        json_array_foreach (json_at(gpu, "partitions"), p, partition)
            jobs = gp_format(test_ctx, "%s<job name='%s' profile='%s.csv' min-share='%.9g'/>", jobs,
                             text_at(partition, "job"), text_at(partition, "job"),
                             fraction * number_at(partition, "share") *
                                 (1 - json_number_value(json_object_get(partition, "margin"))));
    return jobs;
}

TEST_LOOP(floors_just_below_a_known_plans_are_met, 3)
{
    const char *gpus = write_inputs(_i, 14, 3, _i ? "" : "power-cap-w='420'");
    write_text("w.xml", "<workload version='1' margin='0'>%s%s</workload>", gpus,
               list_jobs(14, "min-share='0.05'"));
    json_t *known = plan_and_check("--solver heuristic", "known.xml");
    write_text("w.xml", "<workload version='1' margin='0'>%s%s</workload>", gpus,
               jobs_with_floors(known, 0.97));
    ck_assert_double_lt(gap_of(plan_and_check("", "plan.xml")), 0.05);
}
END_TEST

TEST(a_deployed_plan_that_holds_is_kept_where_no_search_would_find_it)
{
    const char *gpus = write_inputs(5, 14, 3, "power-cap-w='420'");
    write_workload("throughput", gpus, list_jobs(14, "min-share='0.05'"));
    json_t *known = plan_and_check("", "known.xml");
    write_workload("throughput", gpus, jobs_with_floors(known, 1));
    assert_contains(
        shell_expect(0, "gpuplan plan w.xml --solver heuristic --from known.xml --within 0"),
        "14 kept, 0 started, 0 stopped");
}
END_TEST

TEST(a_new_job_disturbs_few_others_on_unequal_dies)
{
    const char *gpus = write_inputs(8, 17, 4, "");
    write_workload("throughput", gpus, list_jobs(16, "min-share='0.1'"));
    plan_and_check("--solver heuristic", "before.xml");
    write_workload("throughput", gpus, list_jobs(17, "min-share='0.1'"));
    json_t *plan = shell_json("gpuplan plan w.xml --from before.xml -o after.xml --json");
    ck_assert_int_ge(number_at(plan, "changes.kept"), 15);
    shell_expect(0, "gpuplan check after.xml");
}
END_TEST

TEST(a_lost_die_is_not_used_and_the_bound_still_covers_it)
{
    const char *gpus = write_inputs(7, 16, 4, "");
    write_workload("throughput", gpus, list_jobs(16, "min-share='0.05'"));
    json_t *whole = plan_and_check("--solver heuristic", "whole.xml");
    json_t *less = plan_and_check("--solver heuristic --lost 1", "less.xml");
    for (int i = 0; i < 3; i++)
        ck_assert_double_eq(number_at(less, gp_format(test_ctx, "gpus.%d.index", i)), i + (i > 0));
    ck_assert_double_ge(number_at(less, "bound"), number_at(whole, "value"));
}
END_TEST

TEST(a_search_without_a_lost_die_that_runs_out_of_time_keeps_its_plan)
{
    const char *gpus = write_inputs(7, 40, 10, "");
    write_workload("throughput", gpus, list_jobs(40, ""));
    json_t *plan = plan_and_check("--lost 1 --gap 0 --time-limit 2", "plan.xml");
    ck_assert_double_gt(number_at(plan, "bound"), number_at(plan, "value"));
}
END_TEST

static const char *const cluster_limits[] = {"min-replicas='3'",
                                             "min-replicas='2' spread='node'",
                                             "survive='gpu'",
                                             "survive='node' p99-ms='400'",
                                             "equal-replicas='true' min-replicas='2'",
                                             "equal-replicas='true' survive='gpu'",
                                             ""};

/* Services that contend, of three tenants and with one limit each. */
static void write_cluster(int seed, const char *objective, double traffic)
{
    const char *jobs = "";
    write_inputs(seed, 12, 0, "");
    for (int job = 0; job < 12; job++)
        jobs =
            gp_format(test_ctx, "%s<job name='j%d' profile='j%d.csv' rate='%g' tenant='t%d' %s/>",
                      jobs, job, job, traffic * between(200, 700), job % 3,
                      cluster_limits[(job + seed) % GP_LENGTH(cluster_limits)]);
    write_workload(objective, "<gpu device='h100-sxm' count='48' per-node='2'/>", jobs);
}

/* With no help from the linear model. Each plan is judged by the checker. */
TEST_LOOP(annealing_keeps_a_clusters_limits, 7)
{
    const gp_solve_options options = {.solver = GP_SOLVER_HEURISTIC, .gap = GP_DEFAULT_GAP};
    write_cluster(_i, _i % 2 ? "energy" : "cost", 1.5);
    const gp_model *model = load_model();
    gp_plan plan = {.objective = model->workload->objective, .bound = NAN};
    gp_inventory inventory;
    bool refuted;
    assert_ok(gp_inventory_make(test_ctx, model, &inventory));
    assert_ok(gp_search_coupled(test_ctx, &inventory, (gp_idset){0}, &options, &plan, &refuted));
    ck_assert(plan.gpus && !refuted);
    ck_assert_double_le(plan.bound, plan.value);
    assert_ok(gp_finish_plan(test_ctx, model, &options, &plan));
}
END_TEST

/* One card would serve all, but each tenant needs its own, and they come in nodes of two. */
TEST(the_bound_on_a_contended_cluster_counts_tenants_and_nodes)
{
    const char *jobs = "";
    write_inputs(0, 6, 0, "");
    for (int job = 0; job < 6; job++)
        jobs = gp_format(test_ctx, "%s<job name='j%d' profile='j%d.csv' rate='50' tenant='t%d'/>",
                         jobs, job, job, job % 3);
    write_workload("cost", "<gpu device='h100-sxm' count='8' per-node='2'/>", jobs);
    json_t *plan = plan_and_check("", "plan.xml");
    ck_assert_double_eq(number_at(plan, "value"), 4);
    ck_assert_double_eq(number_at(plan, "bound"), 4);
}
END_TEST

TEST(a_contended_cluster_is_revised_with_most_replicas_kept)
{
    write_cluster(3, "cost", 1);
    plan_and_check("--solver heuristic", "before.xml");
    write_cluster(3, "cost", 1.03);
    json_t *after = plan_and_check("--solver heuristic --from before.xml", "after.xml");
    ck_assert_double_gt(number_at(after, "changes.kept"), 2 * number_at(after, "changes.stopped"));
}
END_TEST

/* Services under MPS. If it is mixed, one more job runs only under MIG, and j0 may use that too. */
static void write_pool(bool is_mixed, double traffic)
{
    const char *jobs = "";
    write_inputs(5, 24, 0, "");
    write_text("slices.csv", "slices,throughput\n1,100\n2,200\n4,400\n");
    const char *sliced = is_mixed ? "<profile device='a30' path='slices.csv'/>" : "";
    for (int job = 0; job < 24; job++)
        jobs = gp_format(test_ctx,
                         "%s<job name='j%d' rate='%g' min-replicas='%d'>"
                         "<profile device='h100-sxm' path='j%d.csv'/>%s</job>",
                         jobs, job, traffic * between(300, 900), job % 4 ? 1 : 2, job,
                         job ? "" : sliced);
    if (is_mixed)
        jobs = gp_format(test_ctx, "%s<job name='m' rate='90'>%s</job>", jobs, sliced);
    write_workload("cost",
                   gp_format(test_ctx, "%s<gpu device='h100-sxm' count='24' mechanism='mps'/>",
                             is_mixed ? "<gpu device='a30' cost='0.25'/>" : ""),
                   jobs);
}

TEST(a_mig_card_in_the_pool_does_not_cost_the_others_their_full_model)
{
    write_pool(false, 1);
    double alone = number_at(plan_and_check("--solver heuristic", "alone.xml"), "value");
    write_pool(true, 1);
    double mixed = number_at(plan_and_check("--solver heuristic", "mixed.xml"), "value");
    ck_assert_double_le(mixed, alone + 0.25);
    write_pool(true, 1.1);
    json_t *after = plan_and_check("--solver heuristic --from mixed.xml", "after.xml");
    ck_assert_double_gt(number_at(after, "changes.kept"), 2 * number_at(after, "changes.stopped"));
}
END_TEST

TEST(the_bound_on_a_tiny_cost_is_not_negative)
{
    write_text("a.csv", "sms,throughput\n4,50\n50,400\n108,500\n");
    write_workload("cost", "<gpu device='a100-sxm-80gb' count='4' cost='1e-9'/>",
                   "<job name='a' profile='a.csv' rate='200'/>"
                   "<job name='b' profile='a.csv' rate='200'/>");
    ck_assert_double_ge(number_at(plan_and_check("", "plan.xml"), "bound"), 0);
}
END_TEST

/* One SM at 500 MHz and one at 1,500 draw 56 W, and both at 1,000 MHz draw 67 W. */
TEST_LOOP(sms_at_unlike_clocks_may_draw_less_than_at_their_mean, 2)
{
    write_text("die.xml",
               "<device version='1' clocking='per-sm' settable='per-sm' idle-power-w='1'>"
               "<sm id='0' fmax-mhz='1500'/><sm id='1' fmax-mhz='1500'/>"
               "<step mhz='500' volts='0.6'/><step mhz='1000' volts='1'/>"
               "<step mhz='1500' volts='1'/></device>");
    for (int job = 0; job < 2; job++)
        write_text(gp_format(test_ctx, "j%d.csv", job), "sms,throughput,power_w\n2,30,100\n");
    write_workload(
        "energy",
        gp_format(test_ctx, "<gpu device='die.xml' count='2' %s/>", _i ? "power-cap-w='60'" : ""),
        list_jobs(2, "min-share='0.666'"));
    assert_near(number_at(plan_and_check("", "plan.xml"), "value"), 114, 1e-6);
}
END_TEST

/* Only the second type's profile has a spread, and so a margin on power. */
TEST(each_type_of_card_keeps_its_own_margin_on_power)
{
    write_text("exact.csv", "sms,throughput,power_w\n4,4,4\n40,40,40\n");
    write_text("noisy.csv", "sms,throughput,power_w,spread\n2,10,10,0.02\n132,660,660,0.02\n");
    write_workload("throughput", "<gpu device='t4'/><gpu device='h100-sxm' power-cap-w='300'/>",
                   "<job name='a'><profile path='exact.csv' device='t4'/></job>"
                   "<job name='b'><profile path='noisy.csv' device='h100-sxm'/></job>"
                   "<job name='c'><profile path='noisy.csv' device='h100-sxm'/></job>");
    plan_and_check("--gap 0", "plan.xml");
}
END_TEST

/* Each would fit in a third of a card alone. */
TEST(many_jobs_that_fit_only_without_contention_are_told_how_many_cards_they_need)
{
    const char *jobs = "";
    write_text("stream.csv", "sms,throughput,dram_pct\n6,40,40\n12,80,80\n40,95,95\n");
    for (int job = 0; job < 20; job++)
        jobs = gp_format(test_ctx, "%s<job name='j%d' profile='stream.csv' min-share='0.7'/>", jobs,
                         job);
    write_workload("throughput", "<gpu device='t4' count='8'/>", jobs);
    assert_contains(shell_expect(3, "gpuplan plan w.xml"),
                    "need 20 GPUs of type t4, and there are 8");
}
END_TEST

TEST(a_job_that_runs_on_none_of_many_dies_is_named)
{
    const char *gpus = "";
    write_inputs(9, 20, 1, "");
    for (int die = 0; die < 60; die++)
        gpus = gp_format(test_ctx, "%s<gpu device='die0.xml'/>", gpus);
    write_workload("throughput", gpus,
                   gp_format(test_ctx, "%s<job name='odd' profile='j0.csv' max-service-ms='1e-5'/>",
                             list_jobs(20, "")));
    assert_contains(shell_expect(3, "gpuplan plan w.xml"), "job \"odd\" has no setting that meets");
}
END_TEST

/* A large card holds twelve jobs and is the cheaper for each, but a small one holds the rest. */
TEST(the_last_few_jobs_get_a_cheaper_type_of_card)
{
    const char *jobs = "";
    /* It is measured at the size that meets the floor, so no margin is kept for the curve. */
    write_text("linear.csv", "sms,throughput,dram_pct\n1,1,0.01\n11,11,0.11\n132,132,1.32\n");
    for (int job = 0; job < 14; job++)
        jobs = gp_format(test_ctx, "%s<job name='j%d' profile='linear.csv' min-share='0.072'/>",
                         jobs, job);
    write_workload(
        "cost", "<gpu device='h100-sxm' count='3' cost='3'/><gpu device='t4' count='6' cost='1'/>",
        jobs);
    shell_expect(0, "sed -i \"s/<workload /&margin='0' /\" w.xml");
    assert_near(number_at(plan_and_check("", "plan.xml"), "value"), 4, 1e-9);
}
END_TEST

TEST(a_workload_may_list_hundreds_of_dies)
{
    const char *gpus = "";
    write_inputs(8, 2, 1, "");
    for (int die = 0; die < 300; die++)
        gpus = gp_format(test_ctx, "%s<gpu device='die0.xml'/>", gpus);
    write_workload("throughput", gpus, list_jobs(2, ""));
    assert_near(number_at(plan_and_check("", "plan.xml"), "value"), 3, 0.03);
}
END_TEST

/* The fewest cards that hold the jobs need clocks whose voltage costs more than another card's
 * idling.
 */
TEST(energy_takes_more_cards_at_lower_clocks_where_that_draws_less)
{
    assert_ok(generator = gp_random_new(test_ctx, 1));
    for (int job = 0; job < 40; job++)
        write_profile(job);
    const char *jobs = list_jobs(40, "min-share='0.12'");
    write_workload("cost", "<gpu device='h100-sxm' count='12'/>", jobs);
    int fewest = (int)number_at(plan_and_check("--solver heuristic", "plan.xml"), "value");
    write_workload("energy", "<gpu device='h100-sxm' count='12'/>", jobs);
    json_t *plan = plan_and_check("", "plan.xml");
    ck_assert_int_gt((int)json_array_size(json_object_get(plan, "gpus")), fewest);
    ck_assert_double_lt(gap_of(plan), 0.04);
}
END_TEST

/* The frugal card may take nearly all the traffic, with the other as a standby. */
TEST(the_bound_on_energy_allows_a_surviving_service_uneven_traffic)
{
    write_text("p.csv", "device,percent,throughput,power_w\n"
                        "h100-sxm,100,2000,600\nl4,100,1500,40\n");
    write_text("w.xml", "<workload version='1' objective='energy' mechanism='mps'>"
                        "<gpu device='h100-sxm'/><gpu device='l4'/>"
                        "<job name='a' profile='p.csv' rate='900' survive='gpu'/></workload>");
    json_t *plan = plan_and_check("", "plan.xml");
    const gp_model *model = load_model();
    double idle_w = model->workload->types[0].device->idle_power_w +
                    model->workload->types[1].device->idle_power_w;
    ck_assert_double_le(number_at(plan, "bound"), idle_w + 600 * 10 / 2000.0 + 40 * 890 / 1500.0);
}
END_TEST
