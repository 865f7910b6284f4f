#include "src/executor/service.h"
#include "tests/support/support.h"

/* One process that takes `seconds` over a batch, played until `until`. */
static gp_service_progress serve(gp_load_trace trace, int most, double seconds, double until)
{
    gp_service *service = gp_service_new(test_ctx, trace, 1, GP_QUEUE_PER_PROCESS, 7);
    gp_batch batch = {.items = GP_NEW(test_ctx, gp_item, most)};
    gp_service_restart(service, 100);
    for (double now = 100;
         (now = fmax(now, gp_service_next(service, 0))) + seconds <= 100 + until;) {
        ck_assert(gp_service_take(service, 0, now, most, &batch));
        gp_service_finish(service, &batch, now += seconds);
    }
    return gp_service_read(service, 100 + until, &batch);
}

static gp_load_trace steady(double rate)
{
    gp_load_trace trace;
    assert_ok(gp_load_trace_steady(test_ctx, rate, &trace));
    return trace;
}

static gp_load_trace trace_of(const char *text, double first_rate)
{
    gp_load_trace trace;
    write_text("load.csv", "%s", text);
    assert_ok(gp_load_trace_read(test_ctx, "load.csv", first_rate, &trace));
    return trace;
}

/* Erlang's formula for M/D/1 at half load puts 99% of the waits under 3.34 service times. */
TEST(the_tail_is_that_of_poisson_arrivals)
{
    gp_service_progress reading = serve(steady(500), 1, 0.001, 200);
    assert_near(reading.throughput, 500, 0.01);
    assert_near(reading.capacity, 1000, 1e-6);
    assert_near(reading.p99_ms, 4.34, 0.04);
}
END_TEST

enum { PROCS = 3 };

/* The p99 of processes that each take 1 ms over a request, and are busy for half of the time.
 * With `linked`, the requests pass through a stage that takes no time. */
static double p99_of_several(gp_queueing queueing, bool linked)
{
    gp_item slots[256], item;
    gp_link link = {slots, GP_LENGTH(slots)};
    gp_service *source = gp_service_new(test_ctx, steady(500 * PROCS), 1, queueing, 3);
    gp_service *service = gp_service_new(test_ctx, steady(500 * PROCS), PROCS, queueing, 7);
    gp_batch batches[PROCS], passed = {&item};
    gp_service_link(source, (gp_links){.out = &link});
    gp_service_link(service, (gp_links){.in = linked ? &link : NULL});
    gp_service_restart(source, 0);
    gp_service_restart(service, 0);
    for (int p = 0; p < PROCS; p++)
        batches[p] = (gp_batch){.items = GP_NEW(test_ctx, gp_item, 1)};
    double now = 0;
    while (now < 100) {
        while (linked && gp_service_take(source, 0, now, 1, &passed))
            gp_service_finish(source, &passed, now);
        double next = linked ? gp_service_next(source, 0) : INFINITY;
        for (int p = 0; p < PROCS; p++) {
            gp_batch *batch = &batches[p];
            if (batch->count && batch->taken_at + 0.001 <= now)
                gp_service_finish(service, batch, now);
            bool busy = batch->count || gp_service_take(service, p, now, 1, batch);
            next = fmin(next, busy ? batch->taken_at + 0.001 : gp_service_next(service, p));
        }
        now = next;
    }
    gp_service_progress reading = gp_service_read(service, now, batches);
    assert_near(reading.throughput, 500 * PROCS, 0.02);
    return reading.p99_ms;
}

TEST_LOOP(each_process_has_a_queue_of_its_own_unless_they_share_one, 2)
{
    assert_near(p99_of_several(GP_QUEUE_PER_PROCESS, _i), 4.34, 0.04);
    ck_assert_double_lt(p99_of_several(GP_QUEUE_SHARED, _i), 2.5);
}
END_TEST

TEST(latency_counts_from_the_scheduled_arrival_so_overload_shows)
{
    gp_service_progress reading = serve(steady(2000), 1, 0.001, 10);
    assert_near(reading.latency_ms, 1, 1e-6);
    assert_near(reading.waiting, 10000, 0.05);
    assert_near(reading.p99_ms, 5000, 0.05);
}
END_TEST

TEST(an_idle_process_takes_all_that_waits)
{
    gp_service_progress reading = serve(steady(2000), 8, 0.001, 10);
    assert_near(reading.throughput, 2000, 0.03);
    ck_assert_double_lt(reading.p99_ms, 2.1);
}
END_TEST

TEST(an_absurd_rate_is_counted_and_not_played)
{
    assert_near(serve(steady(1e12), 1, 0.1, 1).waiting, 1e12, 1e-3);
}
END_TEST

TEST(a_trace_is_followed_and_what_is_not_served_waits)
{
    gp_load_trace trace = trace_of("Rate;time_s\n0;6\n3000;2\n", 100);
    assert_near(gp_load_trace_offered(trace, 0, 10), 200 + 12000, 1e-12);
    assert_near(gp_load_trace_served(trace, 10, 1000), 200 + 8000, 1e-12);
    gp_service_progress reading = serve(trace, 1, 0.001, 10);
    assert_near(reading.throughput, 820, 0.01);
    assert_near(reading.waiting, 4000, 0.1);
}
END_TEST

TEST_LOOP(a_bad_trace_is_refused_with_its_line, 5)
{
    static const char *const cases[][2] = {{"time_s,rate\n0,5\n1,-2\n", "load.csv:3"},
                                           {"time_s,rate\n0,5\n1,\n", "blank"},
                                           {"time_s,rate\n0,5\n0,6\n", "load.csv:3: line 2"},
                                           {"time_s,rate\n", "no rows"},
                                           {"time_s,colour\n0,5\n", "rate"}};
    gp_load_trace trace;
    write_text("load.csv", "%s", cases[_i][0]);
    assert_fails(gp_load_trace_read(test_ctx, "load.csv", 0, &trace), GP_BAD_INPUT, cases[_i][1]);
}
END_TEST
