#include "tests/support/support.h"

/* The job's replicas as NUMBER@GPU, in the plan's order. */
static const char *replicas_of(json_t *plan, const char *job)
{
    const char *text = "";
    json_t *gpus = json_at(plan, "gpus");
    for (size_t g = 0; g < json_array_size(gpus); g++) {
        json_t *gpu = json_array_get(gpus, g), *partitions = json_at(gpu, "partitions");
        for (size_t i = 0; i < json_array_size(partitions); i++) {
            json_t *partition = json_array_get(partitions, i);
            if (strcmp(text_at(partition, "job"), job) == 0)
                assert_ok(text = gp_format(test_ctx, "%s%s%g@%g", text, *text ? " " : "",
                                           json_number_value(json_object_get(partition, "replica")),
                                           number_at(gpu, "index")));
        }
    }
    return text;
}

static json_t *plan_and_check(const char *options, const char *path)
{
    json_t *plan = shell_json("gpuplan plan w.xml %s -o %s --json", options, path);
    shell_expect(0, "gpuplan check %s", path);
    return plan;
}

TEST(kept_replicas_keep_their_numbers_and_started_ones_get_unused_ones)
{
    write_text("s.csv", "percent,throughput\n100,100\n");
    write_text("w.xml", "<workload version='1'><gpu device='l4' count='5'/>"
                        "<job name='s' profile='s.csv' rate='290'/></workload>");
    ck_assert_str_eq(replicas_of(plan_and_check("", "a.xml"), "s"), "0@0 1@1 2@2");
    json_t *plan = plan_and_check("--from a.xml --lost 0", "b.xml");
    ck_assert_str_eq(replicas_of(plan, "s"), "1@1 2@2 3@3");
    ck_assert_double_eq(number_at(plan, "changes.steps.0.replica"), 0);
    ck_assert_str_eq(replicas_of(plan_and_check("--from b.xml", "c.xml"), "s"), "1@1 2@2 3@3");
    ck_assert_str_eq(replicas_of(plan_and_check("--from c.xml --lost 2", "d.xml"), "s"),
                     "0@0 1@1 3@3");

    shell_expect(0, "gpuplan exec b.xml s --json --backend cpu");
    assert_contains(shell_expect(2, "gpuplan exec b.xml s --replica 0 --json"),
                    "it has 3, numbered 1, 2, 3");
    shell_expect(0, "sed -i 's/replica=\"3\"/replica=\"1\"/' b.xml");
    assert_contains(shell_expect(1, "gpuplan check b.xml"), "two replicas have the number 1");
}
END_TEST
