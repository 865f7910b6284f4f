#include "models/evaluate/mig.h"
#include "solver/fleet/model/layouts.h"
#include "src/format/catalogue.h"
#include "tests/support/support.h"

static const char *const devices[] = {"a100-sxm-40gb", "a100-sxm-80gb", "a30", "h100-sxm",
                                      "h100-pcie",     "h200-sxm",      "b200"};

static const gp_device *load_device(const char *name)
{
    const gp_device *device = gp_device_load(test_ctx, NULL, name, &(gp_input){0});
    assert_ok(device);
    return device;
}

/* Tries every start of every instance, in the order given. */
static bool fits_somehow(const gp_mig_instance *instances, int count, unsigned used)
{
    if (!count)
        return true;
    const gp_mig_profile *profile = instances->profile;
    for (int i = 0; i < profile->starts.count; i++) {
        unsigned slots = ((1u << profile->slots) - 1) << profile->starts.ids[i];
        if (!(slots & used) && fits_somehow(instances + 1, count - 1, used | slots))
            return true;
    }
    return false;
}

static void assert_legal(const gp_mig_instance *instances, int count)
{
    unsigned used = 0;
    for (int i = 0; i < count; i++) {
        ck_assert(gp_idset_has(instances[i].profile->starts, instances[i].start));
        unsigned slots = ((1u << instances[i].profile->slots) - 1) << instances[i].start;
        ck_assert(!(slots & used));
        used |= slots;
    }
}

/* Compares every multiset that extends this one, and counts those that fit. */
static int compare_multisets(const gp_device *device, gp_mig_instance *chosen, int count, int from)
{
    gp_mig_instance placed[GP_MAX_INSTANCES];
    memcpy(placed, chosen, sizeof placed);
    bool fits = fits_somehow(chosen, count, 0);
    ck_assert_int_eq(gp_mig_fit(placed, count), fits);
    if (fits)
        assert_legal(placed, count);
    int fitting = fits;
    for (int p = from; p < device->mig_profile_count && count <= gp_device_mig_slots(device); p++) {
        chosen[count] = (gp_mig_instance){&device->mig_profiles[p], -1};
        fitting += compare_multisets(device, chosen, count + 1, p);
    }
    return fitting;
}

TEST_LOOP(placement_equals_brute_force_on_every_multiset, GP_LENGTH(devices))
{
    const gp_device *device = load_device(devices[_i]);
    gp_mig_instance chosen[GP_MAX_INSTANCES] = {0};
    gp_sizes sizes;
    gp_layouts layouts;
    assert_ok(gp_legal_sizes(test_ctx, device, GP_MIG, &sizes));
    assert_ok(gp_layouts_list(test_ctx, &sizes, true, &layouts));
    ck_assert_int_ge(layouts.count, 10);
    ck_assert_int_eq(compare_multisets(device, chosen, 0, 0), layouts.count);
}
END_TEST

TEST(free_slices_in_the_wrong_places_name_their_blocker)
{
    const gp_device *device = load_device("a100-sxm-40gb");
    const gp_mig_profile *one = gp_device_mig_profile(device, "1g.5gb");
    gp_mig_instance instances[] = {
        {one, 0}, {one, 1}, {one, 5}, {gp_device_mig_profile(device, "3g.20gb"), -1}};
    assert_fails(gp_mig_place(test_ctx, instances, 4), GP_INFEASIBLE,
                 "no place for 3g.20gb: blocked by 1g.5gb at slot 5");
    instances[3].profile = gp_device_mig_profile(device, "2g.10gb");
    assert_ok(gp_mig_place(test_ctx, instances, 4));
    ck_assert_int_eq(instances[2].start, 5);
    ck_assert_int_eq(instances[3].start, 2);
}
END_TEST

TEST(an_illegal_layout_is_refused_with_its_cause)
{
    const gp_device *device = load_device("a100-sxm-40gb");
    const gp_mig_profile *three = gp_device_mig_profile(device, "3g.20gb"),
                         *four = gp_device_mig_profile(device, "4g.20gb");
    assert_fails(gp_mig_place(test_ctx, (gp_mig_instance[]){{three, 2}}, 1), GP_INFEASIBLE,
                 "cannot start at slot 2, only at 0,4");
    assert_fails(gp_mig_place(test_ctx, (gp_mig_instance[]){{three, 0}, {four, 0}}, 2),
                 GP_INFEASIBLE, "overlaps 3g.20gb");
    assert_fails(gp_mig_place(test_ctx, (gp_mig_instance[]){{four, -1}, {four, -1}}, 2),
                 GP_INFEASIBLE, "at most 1 of 4g.20gb");
    assert_fails(
        gp_mig_place(test_ctx, (gp_mig_instance[]){{four, -1}, {three, -1}, {three, -1}}, 3),
        GP_INFEASIBLE, "no placement");
}
END_TEST
