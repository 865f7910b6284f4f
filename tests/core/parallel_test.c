#include "models/core/parallel.h"
#include "tests/support/support.h"

static bool note_cores(gp_ctx *ctx, int item, void *cores)
{
    (void)ctx;
    ((int *)cores)[item] = gp_core_count();
    return true;
}

static const struct {
    int threads, items, cores_each;
} divisions[] = {{1, 3, 1}, {3, 3, 1}, {2, 3, 1}, {7, 2, 3}, {5, 1, 5}};

TEST_LOOP(nested_work_keeps_within_the_threads_allowed, GP_LENGTH(divisions))
{
    int cores[3] = {0}, outside = gp_core_count();
    assert_ok(
        gp_in_parallel(test_ctx, divisions[_i].threads, divisions[_i].items, note_cores, cores));
    for (int item = 0; item < divisions[_i].items; item++)
        ck_assert_int_eq(cores[item], divisions[_i].cores_each);
    ck_assert_int_eq(gp_core_count(), outside);
}

TEST(work_on_one_thread_leaves_nothing_in_the_callers_context)
{
    int cores[3];
    const void *before = test_ctx->blocks;
    assert_ok(gp_in_parallel(test_ctx, 1, 3, note_cores, cores));
    ck_assert_ptr_eq(test_ctx->blocks, before);
}

static bool fail_once(gp_ctx *ctx, int item, void *shared)
{
    (void)shared;
    return item != 40 || gp_fail(ctx, GP_OUT_OF_TIME, "item %d", item);
}

TEST(the_failure_of_any_item_reaches_the_caller)
{
    assert_fails(gp_in_parallel(test_ctx, 4, 100, fail_once, NULL), GP_OUT_OF_TIME, "item 40");
}
