#include "solver/split/divisible.h"
#include "tests/support/support.h"

#include <stdlib.h>

static const gp_solve_options exactly = {.gap = 1e-6};

static void check_answer(const gp_split *split)
{
    double total = 0, last = 0;
    for (int i = 0; i < split->device_count; i++) {
        const gp_split_device *d = &split->devices[i];
        if (!d->load)
            continue;
        assert_near(d->sent, d->start + d->startup + d->load / d->transfer_rate, 1e-9);
        assert_near(d->end, d->sent + d->load / d->compute_rate, 1e-9);
        ck_assert(!d->deadline || gp_at_most(d->end, d->deadline));
        ck_assert(!d->max_load || gp_at_most(d->load, d->max_load));
        for (const gp_split_device *e = split->devices; split->links && e < d; e++)
            ck_assert(!e->load || e->sent <= d->start || d->sent <= e->start);
        total += d->load;
        last = fmax(last, d->end);
    }
    assert_near(total, split->load, 1e-9);
    ck_assert_double_eq(last, split->makespan);
}

TEST(a_device_that_starts_too_late_is_left_out)
{
    gp_split_device devices[] = {{"gpu", 12, 6, .startup = 1},
                                 {"cpu", 2, 2, .deadline = 2},
                                 {"far", 100, 100, .startup = 4}};
    gp_split split = {.load = 10, .devices = devices, .device_count = 3};
    assert_ok(gp_split_solve(test_ctx, &split, &exactly));
    check_answer(&split);
    assert_near(split.makespan, 3, 1e-12);
    assert_near(devices[0].load, 8, 1e-12);
    ck_assert_double_eq(devices[2].load, 0);
}
END_TEST

/* In a given order with no limits, all that take part end together. */
static double together(const gp_split *split, const int *order, int count)
{
    double low = 0, high = 1e6;
    for (int step = 0; step < 100; step++) {
        double end = (low + high) / 2, sent = 0, total = 0;
        for (int i = 0; i < count; i++) {
            const gp_split_device *d = &split->devices[order[i]];
            double load = (end - sent - d->startup) / (1 / d->transfer_rate + 1 / d->compute_rate);
            total += fmax(load, 0);
            sent += load > 0 ? d->startup + load / d->transfer_rate : 0;
        }
        *(total >= split->load ? &high : &low) = end;
    }
    return high;
}

static double best_order(const gp_split *split, int *order, int count, unsigned used)
{
    double best = count ? together(split, order, count) : INFINITY;
    for (int i = 0; i < split->device_count; i++) {
        order[count] = i;
        if (!(used >> i & 1))
            best = fmin(best, best_order(split, order, count + 1, used | 1U << i));
    }
    return best;
}

TEST_LOOP(a_shared_link_takes_the_best_order, 30)
{
    unsigned short random[3] = {1, _i, 2};
    gp_split_device devices[5];
    double unit = pow(1000, _i % 4);
    gp_split split = {10 * unit, GP_SHARED_LINK, devices, .device_count = 2 + _i % 4};
    for (int i = 0; i < split.device_count; i++)
        devices[i] =
            (gp_split_device){"d", unit * pow(10, erand48(random)), unit * pow(30, erand48(random)),
                              .startup = erand48(random) / 2};
    assert_ok(gp_split_solve(test_ctx, &split, &exactly));
    check_answer(&split);
    ck_assert_int_eq(split.status, GP_SPLIT_OPTIMAL);
    assert_near(split.makespan, best_order(&split, (int[6]){0}, 0, 0), 1e-5);

    double unlimited = split.makespan;
    devices[0].deadline = 0.6 * unlimited;
    devices[split.device_count > 2 ? 1 : 0].max_load = unit;
    assert_ok(gp_split_solve(test_ctx, &split, &exactly));
    check_answer(&split);
    ck_assert_double_ge(split.makespan, unlimited * (1 - 1e-5));
}
END_TEST

TEST(many_devices_are_bounded_by_their_link)
{
    gp_split_device devices[20];
    for (int i = 0; i < GP_LENGTH(devices); i++)
        devices[i] = (gp_split_device){.compute_rate = 5 + i, .transfer_rate = 100 - i};
    gp_split split = {
        .load = 1000, .links = GP_SHARED_LINK, .devices = devices, .device_count = 20};
    assert_ok(gp_split_solve(test_ctx, &split, &(gp_solve_options){.gap = GP_DEFAULT_GAP}));
    assert_near(split.lower_bound, split.makespan, 1e-6);
}
END_TEST

TEST_LOOP(many_devices_are_chosen_as_glpk_would_choose_them, 8)
{
    gp_split_device devices[16];
    unsigned short seed[3] = {_i};
    for (int i = 0; i < GP_LENGTH(devices); i++)
        devices[i] = (gp_split_device){.compute_rate = 1 + 80 * erand48(seed),
                                       .transfer_rate = 100 + 300 * erand48(seed),
                                       .startup = 0.1 * erand48(seed)};
    gp_split split = {.load = 100, .links = GP_SHARED_LINK, .devices = devices, .device_count = 16};
    assert_ok(gp_split_solve(test_ctx, &split, &exactly));
    check_answer(&split);
    double makespan = split.makespan;
    devices->max_load = split.load; /* which cannot bind, but leaves the choice to GLPK */
    assert_ok(gp_split_solve(test_ctx, &split, &exactly));
    assert_near(makespan, split.makespan, 1e-4);
}
END_TEST

TEST(an_impossible_load_says_what_would_fit)
{
    gp_split_device devices[] = {{"a", 2, 2, .deadline = 4}, {"b", 2, 2, .deadline = 4}};
    gp_split split = {.load = 10, .devices = devices, .device_count = 2};
    assert_fails(gp_split_solve(test_ctx, &split, &exactly), GP_INFEASIBLE,
                 "a load of 8, not 10; lower the load, or move every deadline 1 s later");
    split.links = GP_SHARED_LINK;
    for (split.load = 10; split.load > 6; split.load -= 3)
        assert_fails(gp_split_solve(test_ctx, &split, &exactly), GP_INFEASIBLE, "a load of 6 fits");
    split.load = 6;
    assert_ok(gp_split_solve(test_ctx, &split, &exactly));
    check_answer(&split);
}
END_TEST
