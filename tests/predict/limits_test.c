/* A limit is held against figures, or refused. */
#include "tests/support/support.h"

static void write_workload(const char *attributes, const char *cap)
{
    write_text("w.xml",
               "<workload version='1' %s><gpu device='card.xml' %s/>"
               "<job name='a' profile='a.csv' min-share='0.4'/>"
               "<job name='b' profile='b.csv' min-share='0.4'/></workload>",
               attributes, cap);
    write_text("card.xml", "<device version='1' name='card' sms='8' boost-mhz='1000' "
                           "memory-mib='1000' idle-power-w='50'/>");
}

TEST(a_power_cap_needs_the_power_of_every_job)
{
    write_text("a.csv", "sms,throughput,power_w\n4,10,30\n8,20,60\n");
    write_text("b.csv", "sms,throughput\n4,10\n8,20\n");
    write_workload("", "power-cap-w='100'");
    assert_contains(shell_expect(2, "gpuplan plan w.xml"), "job \"b\": its profile has no power");
    write_workload("objective='energy'", "");
    assert_contains(shell_expect(2, "gpuplan plan w.xml"), "its energy is unknown");
}

TEST(a_stored_plan_whose_cap_had_no_figures_shows_but_fails_its_check)
{
    shell_expect(0, "printf 'sms,throughput\\n4,10\\n8,20\\n' | tee a.csv >b.csv");
    write_workload("", "");
    shell_expect(0, "gpuplan plan w.xml -o p.xml && sha256sum w.xml >old");
    write_workload("", "power-cap-w='100'");
    shell_expect(0, "sed -i s/$(cut -c-64 old)/$(sha256sum w.xml | cut -c-64)/ p.xml");
    shell_expect(0, "gpuplan show p.xml && gpuplan export p.xml --to csv");
    assert_contains(shell_expect(1, "gpuplan check p.xml"), "power-cap-w cannot be held");
    assert_contains(shell_expect(2, "gpuplan plan w.xml --from p.xml"), "no power figures");
}

TEST(the_idle_power_in_a_board_figure_counts_once)
{
    shell_expect(0, "printf 'sms,throughput,board_power_w\\n4,10,80\\n' | tee a.csv >b.csv");
    write_workload("", "power-cap-w='130'");
    shell_expect(0, "gpuplan plan w.xml");
    write_workload("", "power-cap-w='105'");
    shell_expect(3, "gpuplan plan w.xml");
}

static const char *const partly_blank[] = {"sms,throughput,memory_mib\n4,10,\n8,20,700\n",
                                           "sms,batch,throughput,memory_mib\n4,1,10,700\n4,8,40,\n",
                                           "sms,batch,throughput,power_w\n4,1,10,90\n4,8,40,\n"};

TEST_LOOP(a_blank_figure_does_not_lift_a_limit, GP_LENGTH(partly_blank))
{
    write_text("a.csv", "%s", partly_blank[_i]);
    write_text("b.csv", "%s", partly_blank[_i]);
    write_workload("", "");
    if (strstr(partly_blank[_i], "power")) {
        shell_expect(0, "gpuplan plan w.xml");
        write_workload("", "power-cap-w='150'");
    }
    shell_expect(3, "gpuplan plan w.xml");
}
