/* Curves from tables that are written in a test. */
#ifndef GP_TESTS_PREDICT_CURVES_H
#define GP_TESTS_PREDICT_CURVES_H

#include "models/curve/curve.h"
#include "src/format/catalogue.h"
#include "src/format/load.h"
#include "tests/support/support.h"

static inline const gp_device *catalogue_device(const char *name)
{
    const gp_device *device = gp_device_load(test_ctx, NULL, name, NULL);
    assert_ok(device);
    return device;
}

static inline gp_profile *profile_of(const char *table)
{
    write_text("profile.csv", "%s", table);
    gp_profile *profile = gp_profile_load(test_ctx, &(gp_profile_source){.path = "profile.csv"});
    assert_ok(profile);
    return profile;
}

/* `device` is a catalogue name, or NULL. */
static inline const gp_curve *curve_of(const char *table, const char *device)
{
    const gp_curve *curve =
        gp_curve_new(test_ctx, profile_of(table), device ? catalogue_device(device) : NULL);
    assert_ok(curve);
    return curve;
}

static inline gp_query on_sms(int sms, double mhz)
{
    return (gp_query){GP_UNIT_SMS, sms, 1, 1, .mhz = mhz};
}

static inline gp_prediction predicted(const gp_curve *curve, gp_query query)
{
    gp_prediction prediction;
    ck_assert_msg(gp_curve_at(curve, query, &prediction), "no answer at %g", query.size);
    return prediction;
}

static inline bool answers(const gp_curve *curve, gp_query query)
{
    gp_prediction prediction;
    return gp_curve_at(curve, query, &prediction);
}

/* Appends to a table that is being written. */
#define add_row(table, ...)                                                                        \
    ((table) = gp_format(test_ctx, "%s%s", table, gp_format(test_ctx, __VA_ARGS__)))

#endif
