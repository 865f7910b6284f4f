#include "models/core/number.h"
#include "models/core/placement.h"
#include "src/backend/open.h"
#include "src/format/catalogue.h"
#include "src/format/xml/documents.h"
#include "tests/support/support.h"

#include <stdlib.h>

enum { GPCS = 8, SMS = 128 };

typedef struct {
    bool interleaved; /* ids go round the GPCs, as on an H100; otherwise each has a run of them */
    double mhz[GPCS]; /* below 1980 */
} die;

static int gpc_of(die chip, int sm)
{
    return chip.interleaved ? sm / 2 % GPCS : sm / (SMS / GPCS);
}

static const gp_device *write_device(die chip)
{
    const char *sms = "";
    for (int sm = 0; sm < SMS; sm++)
        sms = gp_format(test_ctx, "%s<sm id='%d' fmax-mhz='%g' gpc='%d' tpc='%d'/>", sms, sm,
                        1980 - chip.mhz[gpc_of(chip, sm)], gpc_of(chip, sm), sm / 2);
    write_text("die.xml",
               "<device version='1' name='die' clocking='per-gpc' settable='global' "
               "dram-gbs='3350'><limits threads-per-sm='2048' blocks-per-sm='32' "
               "registers-per-sm='65536' shared-bytes-per-sm='233472'/>%s</device>",
               sms);
    const gp_device *device = gp_device_load(test_ctx, NULL, "die.xml", NULL);
    assert_ok(device);
    return device;
}

/* Between the GPCs from `first_gpc` on that hold the most and the fewest of the SMs. */
static int imbalance(die chip, gp_idset sms, int first_gpc)
{
    int held[GPCS] = {0}, most = 0, fewest = SMS;
    for (int i = 0; i < sms.count; i++)
        held[gpc_of(chip, sms.ids[i])]++;
    for (int gpc = first_gpc; gpc < GPCS; gpc++) {
        most = gp_max(most, held[gpc]);
        fewest = gp_min(fewest, held[gpc]);
    }
    return most - fewest;
}

static int split_tpcs(gp_idset sms)
{
    int split = 0;
    for (int i = 0; i < sms.count; i++)
        split += !gp_idset_has(sms, sms.ids[i] ^ 1);
    return split;
}

TEST_LOOP(a_profile_takes_a_tpc_from_each_gpc_in_turn, 2)
{
    die chip = {.interleaved = _i};
    const gp_device *device = write_device(chip);
    for (int count = 1; count <= SMS; count++) {
        gp_idset sms;
        assert_ok(gp_sm_range(test_ctx, device, 0, count, &sms));
        ck_assert_int_le(imbalance(chip, sms, 0), 2);
        ck_assert_int_eq(split_tpcs(sms), count % 2);
        ck_assert(!chip.interleaved || sms.ids[count - 1] == count - 1);
    }
}
END_TEST

static const gp_plan *plan_four_kernels(const char *workload, int cards)
{
    shell_expect(0, "for k in stream sgemm nbody chase; do gpuplan profile --backend sim --device "
                    "die.xml --kernel $k --quick -o $k.xml; done");
    write_text("w.xml",
               "<workload version='1' %s><gpu device='die.xml' count='%d'/>"
               "<job name='a' profile='stream.xml' min-share='0.3'/>"
               "<job name='b' profile='sgemm.xml' min-share='0.2'/>"
               "<job name='c' profile='nbody.xml' min-share='0.2'/>"
               "<job name='d' profile='chase.xml' min-share='0.1'/></workload>",
               workload, cards);
    shell_expect(0, "gpuplan plan w.xml -o p.xml && gpuplan check p.xml && "
                    "gpuplan run p.xml --backend sim --seconds 0.2");
    gp_file file;
    assert_ok(gp_file_read(test_ctx, "p.xml", &file));
    const gp_plan *plan = gp_plan_read(test_ctx, &file);
    assert_ok(plan);
    return plan;
}

TEST_LOOP(plans_spread_each_job_unless_clocks_really_differ, 12)
{
    static const die dies[] = {
        {true},
        {false},
        {true, {0, 15, 3, 0.002, 9, 6, 12, 1}},
        {true, {200, 15, 3, 0.002, 9, 6, 12, 1}},
    };
    die chip = dies[_i % 4];
    write_device(chip);
    int kind = _i / 4;
    const gp_plan *plan = plan_four_kernels(kind == 2 ? "share-sms='true'" : "", 1 + (kind == 1));
    for (const gp_plan_gpu *gpu = plan->gpus; gpu < plan->gpus + plan->gpu_count; gpu++)
        for (int i = 0; i < gpu->partition_count; i++) {
            gp_idset sms = gpu->partitions[i].sm_ids;
            bool one_is_slow = chip.mhz[0] > 0;
            ck_assert_int_le(imbalance(chip, sms, one_is_slow), 3);
            ck_assert_int_le(split_tpcs(sms), 1 + one_is_slow);
        }
}
END_TEST

TEST_LOOP(check_names_the_rule_when_a_plan_told_close_clocks_apart, 2)
{
    write_device((die){true, {0, 10 * _i}});
    plan_four_kernels("", 1);
    const char *findings = shell_expect(1, "sed -i 's/ mhz=\"[0-9.]*\"/ mhz=\"1970\"/; s/ "
                                           "rules=\"[0-9]*\"//' p.xml && gpuplan check p.xml");
    ck_assert_int_eq(strstr(findings, "clocks within 1% count as equal") != NULL, _i);
}
END_TEST

TEST(only_close_clocks_are_merged)
{
    gp_device device = *write_device((die){true, {0, 10, 0, 10, 100, 110, 200, 300}});
    double *mhz = gp_device_top_clocks(test_ctx, &device);
    gp_merge_close_clocks(&device, mhz);
    static const double merged[GPCS] = {1975, 1975, 1975, 1975, 1875, 1875, 1780, 1680};
    for (int sm = 0; sm < SMS; sm++)
        assert_near(mhz[sm], merged[device.sms[sm].gpc], 1e-12);

    device.settable = GP_CLOCK_PER_GPC;
    mhz = gp_device_top_clocks(test_ctx, &device);
    gp_merge_close_clocks(&device, mhz);
    ck_assert_double_eq(mhz[2], 1970);
}
END_TEST

static double summed_mhz(const double *mhz, gp_idset sms)
{
    double sum = 0;
    for (int i = 0; i < sms.count; i++)
        sum += mhz[sms.ids[i]];
    return sum;
}

TEST(spreading_keeps_sizes_clocks_and_fixed_partitions)
{
    enum { JOBS = 5 };
    const gp_device *device = write_device((die){false, {0, 0, 0, 100, 100, 0, 300, 0}});
    const double *top_mhz = gp_device_top_clocks(test_ctx, device);
    unsigned short random[3] = {1, 2, 3};
    for (int trial = 0; trial < 100; trial++) {
        int ids[JOBS + 1][SMS], lowered[] = {0, 1, 2, 3}, owners[SMS] = {0};
        gp_partition before[JOBS + 1] = {0}, after[JOBS];
        for (int sm = 0; sm < SMS; sm++) {
            int job = (int)(erand48(random) * (JOBS + trial % 2));
            before[job].sm_ids.ids = ids[job];
            ids[job][before[job].sm_ids.count++] = sm;
        }
        gp_clock_setting clock = {.sm_ids = {lowered, 4}, .mhz = 1000};
        gp_plan_gpu gpu = {.partitions = memcpy(after, before, sizeof after),
                           .partition_count = JOBS,
                           .clocks = &clock,
                           .clock_count = 1};
        assert_ok(gp_spread_partitions(test_ctx, device, top_mhz, (bool[JOBS]){true}, &gpu));
        double *mhz = gp_device_top_clocks(test_ctx, device);
        gp_apply_clocks(device, &gpu, mhz);
        ck_assert_ptr_eq(after[0].sm_ids.ids, ids[0]);
        for (int job = 0; job < JOBS; job++) {
            ck_assert_int_eq(after[job].sm_ids.count, before[job].sm_ids.count);
            ck_assert_double_eq(summed_mhz(mhz, after[job].sm_ids),
                                summed_mhz(mhz, before[job].sm_ids));
            for (int i = 0; i < after[job].sm_ids.count; i++)
                ck_assert_int_eq(owners[after[job].sm_ids.ids[i]]++, 0);
        }
    }
}
END_TEST

TEST_LOOP(odd_sizes_share_a_tpc_only_on_a_full_card, 2)
{
    const gp_device *device = write_device((die){true});
    gp_partition partitions[3] = {0};
    gp_plan_gpu gpu = {.partitions = partitions, .partition_count = 3};
    const char *const ranges[] = {"0-2", "3-6", _i ? "7-127" : "7-9"};
    for (int i = 0; i < 3; i++)
        assert_ok(gp_idset_parse(test_ctx, ranges[i], &partitions[i].sm_ids));
    assert_ok(
        gp_spread_partitions(test_ctx, device, gp_device_top_clocks(test_ctx, device), NULL, &gpu));
    ck_assert_str_eq(gp_idset_text(test_ctx, partitions[1].sm_ids), "4-7");
    ck_assert_str_eq(gp_idset_text(test_ctx, partitions[2].sm_ids), _i ? "3,8-127" : "8-10");
}
END_TEST
