#include "tests/support/support.h"

/* A plan whose workload names a device, two profiles, a load trace, a source and a graph. */
static void write_project(void)
{
    shell_expect(0, "mkdir plans && echo source >k.cu && echo 'digraph{a}' >g.dot");
    write_text("die.xml", "<device version='1' name='die' sms='8' boost-mhz='1000'/>");
    write_text("a.csv", "sms,throughput\n1,10\n8,60\n");
    write_text("b.xml",
               "<profile version='1' name='b' source='k.cu' launch='k&lt;&lt;&lt;1,1>>>()'>"
               "<point sms='1' throughput='5'/><point sms='8' throughput='30'/></profile>");
    write_text("load.csv", "time_s,rate\n0,1\n");
    write_text("w.xml", "<workload version='1'><gpu device='die.xml'/>"
                        "<job name='a' profile='a.csv' rate='5' load='load.csv' graph='g.dot'/>"
                        "<job name='b' profile='b.xml'/></workload>");
    write_text("run.xml", "<run version='1' plan='plan.xml' device='die'/>");
    shell_expect(0, "gpuplan plan w.xml -o plan.xml");
}

static const char *const writers[] = {"export plan.xml --to csv -o",
                                      "show plan.xml -o",
                                      "show run.xml -o",
                                      "show w.xml -o",
                                      "explain plan.xml -o",
                                      "plan w.xml -o",
                                      "plan w.xml --write-lp",
                                      "plan --device t4 a.csv --from plan.xml --write-lp",
                                      "plan --device t4 a.csv --from plan.xml --save-workload",
                                      "reallocate w.xml -o",
                                      "sweep w.xml --job b --csv",
                                      "run plan.xml --backend sim -o",
                                      "run plan.xml --backend sim --calibrate",
                                      "run plan.xml --backend sim --metrics"};

TEST_LOOP(no_output_replaces_a_file_that_a_plan_or_workload_leads_to, GP_LENGTH(writers))
{
    static const char *const inputs[] = {"w.xml",    "die.xml", "a.csv", "b.xml",
                                         "load.csv", "k.cu",    "g.dot"};
    static const char *const links[] = {"ln -sf", "ln -f"};
    write_project();
    for (int i = 0; i < GP_LENGTH(inputs); i++) {
        const char *before = read_text(inputs[i]);
        shell_expect(2, "gpuplan %s plans/../%s", writers[_i], inputs[i]);
        assert_contains(shell_expect(2, "%s %s link.html && gpuplan %s link.html",
                                     links[(i + _i) % 2], inputs[i], writers[_i]),
                        "is an input");
        ck_assert_str_eq(read_text(inputs[i]), before);
    }
}
END_TEST

TEST(nothing_is_updated_in_place_but_an_earlier_output)
{
    write_project();
    write_text("serve.sh", "true\n");
    static const char *const commands[] = {"plan w.xml --from plan.xml -o plan.xml",
                                           "vary die.xml -o die.xml",
                                           "calibrate --backend sim --device die.xml -o die.xml",
                                           "probe --backend sim --device die.xml -o die.xml",
                                           "profile --backend cpu -o serve.sh -- sh serve.sh"};
    for (int i = 0; i < GP_LENGTH(commands); i++)
        assert_contains(shell_expect(2, "gpuplan %s", commands[i]), "is an input");
    shell_expect(0,
                 "for i in 1 2; do gpuplan plan w.xml -o plan.xml && "
                 "gpuplan export plan.xml --to csv -o out.csv && gpuplan batch w.xml -o plans && "
                 "gpuplan profile --backend cpu --sms 1 --seconds 0.001 -o p.xml -- true || exit; "
                 "done");
}
END_TEST

TEST(a_plans_inputs_are_kept_even_when_its_workload_is_broken_or_gone)
{
    write_project();
    shell_expect(2, "echo '<broken' >w.xml && gpuplan export plan.xml --to csv -o a.csv");
    shell_expect(2, "rm w.xml && gpuplan export plan.xml --to csv -o k.cu");
    shell_expect(0, "touch out.csv && gpuplan export plan.xml --to csv -o out.csv");
}
END_TEST

static const char *const batch_links[] = {"ln -s ../c.csv", "ln c.csv", "ln -s ../other.xml",
                                          "ln -s other.plan.xml"};

TEST_LOOP(a_batch_writes_nothing_if_a_plan_would_replace_any_workloads_file, GP_LENGTH(batch_links))
{
    write_project();
    write_text("c.csv", "sms,throughput\n1,1\n");
    write_text("other.xml", "<workload version='1'><gpu device='t4'/>"
                            "<job name='c' profile='c.csv'/></workload>");
    shell_expect(0, "cat c.csv other.xml >before && %s plans/w.plan.xml", batch_links[_i]);
    shell_expect(2, "gpuplan batch w.xml other.xml -o plans");
    shell_expect(2, "gpuplan batch other.xml w.xml -o plans");
    shell_expect(0, "cat c.csv other.xml | cmp - before && [ ! -e plans/other.plan.xml ]");
}
END_TEST

TEST(planning_profiles_writes_only_what_was_asked_for)
{
    write_text("a.csv", "sms,throughput\n1,10\n8,60\n");
    shell_expect(0, "for w in 1 2 3; do gpuplan plan --device t4 a.csv --weight $w || exit; done");
    ck_assert_str_eq(shell_expect(0, "ls -A -I .stdout -I .stderr"), "a.csv\n");
    shell_expect(0, "gpuplan plan --device t4 a.csv -o plan.xml");
    ck_assert_str_eq(shell_expect(0, "ls -A -I .stdout -I .stderr"), "a.csv\nplan.xml\n");
    ck_assert_ptr_null(strstr(shell_expect(2, "gpuplan plan --device t4 absent.csv"), "workload:"));
}
END_TEST

TEST(a_plan_that_holds_its_workload_serves_every_command_from_any_folder)
{
    shell_expect(0, "mkdir -p project/plans elsewhere");
    write_text("project/die.xml", "<device version='1' name='die' sms='4' boost-mhz='1000'/>");
    shell_expect(0, "cd project && gpuplan profile --backend sim --device die.xml --kernel chase "
                    "-o k.xml && gpuplan plan --device die.xml a=k.xml b=k.xml --min-share b=0.4 "
                    "-o plans/plan.xml && cd .. && mv project moved");
    shell_expect(0, "cd elsewhere && p=../moved/plans/plan.xml && gpuplan check $p && "
                    "gpuplan run $p --backend sim --seconds 0.1 && gpuplan export $p --to csv && "
                    "gpuplan explain $p");
    json_t *shown = shell_json("gpuplan show moved/plans/plan.xml --json");
    assert_near(number_at(shown, "inputs.0.workload.jobs.1.min_share"), 0.4, 1e-9);
    assert_contains(shell_expect(1, "cd moved && sed 's/\"0.4\"/\"0.99\"/' plans/plan.xml "
                                    ">plans/edited.xml && gpuplan check plans/edited.xml"),
                    "below its min-share");
    assert_contains(shell_expect(1, "cd moved && echo >>die.xml && gpuplan check plans/plan.xml"),
                    "has changed");
    shell_expect(2, "gpuplan export moved/plans/plan.xml --to csv -o moved/die.xml");
}
END_TEST
