/* The libraries, called from a program in Turkish: it has decimal commas, and I is not its capital
 * i. */
#include "tests/support/support.h"

#include <gpuplan/gpuplan.h>
#include <gpuplan/rt.h>
#include <locale.h>
#include <stdlib.h>

TEST(the_callers_locale_changes_no_plan_and_no_message)
{
    write_text("t.csv", "SMS;THROUGHPUT;MEMORY_MIB\n1;12,5;100,5\n40;300,25;100,5\n");
    write_text(
        "w.xml",
        "<workload version='1' mechanism='PIN' objective='FAIRNESS'><gpu device='t4'/>"
        "<job name='a' profile='t.csv' weight='1.5'/><job name='b' profile='t.csv'/></workload>");
    shell_expect(
        0, "gpuplan plan w.xml -o command.xml && grep -q 'partition.*memory-mib' command.xml &&"
           "sed 's/\"pin\"/\"PIN\" cost=\"-1.5\"/; s/ cost=\"1\"//' command.xml >bad.xml &&"
           "sed \"s/weight=/min-share=/\" w.xml >infeasible.xml");
    const char *cure = shell_expect(3, "gpuplan plan infeasible.xml");
    if (shell("localedef -i tr_TR -f ISO-8859-9 ./dotless").status != 0)
        skip_test("localedef cannot make a Turkish locale");
    setenv("LOCPATH", ".", 1);
    ck_assert(setlocale(LC_CTYPE, "dotless") && setlocale(LC_NUMERIC, "dotless"));

    gpuplan_plan *plan;
    ck_assert_msg(gpuplan_solve("w.xml", NULL, &plan) == GPUPLAN_OK &&
                      gpuplan_check(plan) == GPUPLAN_OK &&
                      gpuplan_write(plan, "library.xml") == GPUPLAN_OK,
                  "%s", gpuplan_error());
    gpuplan_free(plan);
    shell_expect(
        0, "cmp command.xml library.xml && gpuplan show command.xml -o usual.html &&"
           "LC_ALL=dotless gpuplan show command.xml -o other.html && cmp usual.html other.html");
    ck_assert_int_eq(gpuplan_solve("infeasible.xml", NULL, &plan), GPUPLAN_INFEASIBLE);
    assert_contains(cure, gpuplan_error());
#ifdef GP_HAVE_CUDA
    gpuplan_rt *rt;
    ck_assert_int_ne(gpuplan_rt_open("bad.xml", 0, 0, &rt), 0);
    assert_contains(gpuplan_rt_error(), "cost: -1.5 must be at least 0");
#endif
    ck_assert_str_eq(localeconv()->decimal_point, ",");
    setlocale(LC_ALL, "C");
}
