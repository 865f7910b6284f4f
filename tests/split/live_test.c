#include "kernels/suite/suite.h"
#include "src/executor/split/live.h"
#include "tests/support/support.h"

#include <stdlib.h>

typedef struct {
    double launch, rate;
    int wave;
} model_device;

/* Plays the policy against devices whose chunks take up to `noise` more or less than they should.
 */
static double play(const model_device *devices, int count, int blocks, double noise, int *chunks)
{
    unsigned short random[3] = {3, count, 5};
    gp_split_worker workers[4] = {{0}};
    gp_chunking job = {workers, count, blocks, blocks};
    double ends[4] = {0}, makespan = 0;
    for (int i = 0; i < count; i++)
        workers[i] = (gp_split_worker){.sms = devices[i].wave, .wave = devices[i].wave};
    for (;;) {
        int next = 0;
        for (int i = 1; i < count; i++)
            next = ends[i] < ends[next] ? i : next;
        double now = ends[next];
        gp_split_worker *worker = &workers[next];
        if (now == INFINITY)
            break;
        if (worker->running)
            gp_split_worker_finish(worker, makespan = now);
        job.left -= worker->running =
            job.left ? fmin(gp_adaptive_chunk(&job, next, now, NULL), job.left) : 0;
        worker->began = now;
        worker->retired = !worker->running;
        *chunks += !worker->retired;
        double length = devices[next].launch + worker->running / devices[next].rate;
        ends[next] =
            worker->retired ? INFINITY : now + length * (1 + noise * (2 * erand48(random) - 1));
    }
    ck_assert_int_eq(job.left, 0);
    return makespan;
}

TEST_LOOP(devices_that_are_slow_on_small_chunks_get_their_share, 12)
{
    static const model_device devices[] = {
        {1e-3, 1e6, 200}, {1e-5, 4e4, 8}, {2e-3, 3e5, 80}, {0, 500, 1}};
    int count = 2 + _i % 3, blocks = 1000000 * (1 + _i / 3), chunks = 0;
    double rate = 0, noise = _i % 2 * 0.03;
    for (int i = 0; i < count; i++)
        rate += devices[i].rate;
    ck_assert_double_le(play(devices, count, blocks, noise, &chunks),
                        blocks / rate * (1.02 + noise));
    ck_assert_int_le(chunks, 10 * count);
}
END_TEST

static const gp_live_split *open_split(const gp_kernel *kernel, int size, const char **texts,
                                       int count)
{
    gp_split_targets targets;
    assert_ok(kernel && gp_split_targets_open(test_ctx, (gp_texts){texts, count}, &targets));
    const gp_live_split *live = gp_live_split_open(test_ctx, targets, kernel, size);
    assert_ok(live);
    return live;
}

TEST(simulated_devices_end_together_and_repeat)
{
    const char *texts[] = {"sim:h100-sxm", "sim:t4", "sim:t4", "sim:l4@0-9", "sim:l4@10-57"};
    const gp_live_split *live = open_split(gp_suite_find(test_ctx, "sgemm"), 16384, texts, 5);
    ck_assert_int_eq(live->group_count, 4);
    const gp_split *first = gp_live_split_run(test_ctx, live, 0, gp_adaptive_chunk, NULL);
    const gp_split *again = gp_live_split_run(test_ctx, live, 0, gp_adaptive_chunk, NULL);
    assert_ok(first && again);
    for (int i = 0; i < first->device_count; i++) {
        assert_near(first->devices[i].end, first->makespan, 0.03);
        ck_assert_double_eq(first->devices[i].load, again->devices[i].load);
    }
}
END_TEST

TEST(real_and_simulated_devices_share_a_job)
{
    const gp_live_split *live =
        open_split(gp_suite_find(test_ctx, "sgemm"), 512, (const char *[]){"sim:t4@0", "cpu"}, 2);
    const gp_split *split = gp_live_split_run(test_ctx, live, 0, gp_adaptive_chunk, NULL);
    assert_ok(split);
    ck_assert_str_eq(split->backend, "sim+cpu");
    ck_assert_double_eq(split->devices[0].load + split->devices[1].load, 16);
    ck_assert_double_gt(split->devices[0].load * split->devices[1].load, 0);
}
END_TEST

TEST(the_joined_output_is_checked)
{
    gp_backend *cpu = gp_cpu_open(test_ctx);
    gp_split_targets targets;
    assert_ok(cpu && gp_split_targets_of(test_ctx, cpu, &targets));
    const gp_live_split *live =
        gp_live_split_open(test_ctx, targets, gp_suite_find(test_ctx, "sgemm"), 384);
    gp_split *part = live ? gp_live_split_run(test_ctx, live, 8, gp_adaptive_chunk, NULL) : NULL;
    assert_ok(part);
    assert_fails(gp_live_split_check(test_ctx, live, part), GP_CHECK_FAILED, "wrong output");
    gp_split *whole = gp_live_split_run(test_ctx, live, 0, gp_adaptive_chunk, NULL);
    assert_ok(whole && gp_live_split_check(test_ctx, live, whole));
    ck_assert(whole->result_checked);
}
END_TEST
