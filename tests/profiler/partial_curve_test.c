#include "src/profiler/partial_curve.h"
#include "tests/support/support.h"

#include <stdlib.h>

enum { SMS = 132, BLOCKS = 1024, OCCUPANCY = 4 };

static gp_partial_curve sampled_from(double (*curve)(int sms, int parameter), int parameter,
                                     double noise)
{
    unsigned short random[3] = {3, 1, parameter};
    gp_partial_curve sampled = {.throughputs = GP_NEW(test_ctx, double, SMS), .batch = 1};
    assert_ok(gp_idset_parse(test_ctx, "1-132", &sampled.sizes));
    for (int i = 0; i < SMS; i++)
        sampled.throughputs[i] = NAN;
    for (int point = 0; point < 12; point++) {
        int next = gp_next_size(&sampled);
        ck_assert(isnan(sampled.throughputs[next]));
        sampled.throughputs[next] =
            curve(next + 1, parameter) * (1 + noise * (2 * erand48(random) - 1));
        gp_find_waves(&sampled, BLOCKS, OCCUPANCY);
    }
    return sampled;
}

static double saturating(int sms, int knee)
{
    return fmin(sms, knee);
}

static double stepped(int sms, int wave_blocks)
{
    return 1 / (0.3 + (wave_blocks ? ceil((double)wave_blocks / sms) : (double)BLOCKS / sms));
}

static double failing(int sms, int least)
{
    return sms < least ? 0 : sms;
}

TEST_LOOP(a_knee_is_found_to_within_a_few_sms, 10)
{
    int knee = 9 + 12 * _i;
    gp_partial_curve sampled = sampled_from(saturating, knee, 0);
    int nearest = SMS;
    for (int i = 0; i < SMS; i++)
        if (!isnan(sampled.throughputs[i]) && abs(i + 1 - knee) < nearest)
            nearest = abs(i + 1 - knee);
    ck_assert_int_le(nearest, 1 + knee / 30);
    ck_assert_int_eq(sampled.wave_blocks, 0);
}
END_TEST

TEST_LOOP(waves_are_told_from_noise, 3)
{
    static const int waves[] = {0, BLOCKS, BLOCKS / OCCUPANCY};
    ck_assert_int_eq(sampled_from(stepped, waves[_i], 0.005).wave_blocks, waves[_i]);
}
END_TEST

TEST(sizes_that_cannot_run_do_not_stall_the_search)
{
    ck_assert_int_eq(sampled_from(failing, 50, 0).wave_blocks, 0);
}
END_TEST
