#include "models/evaluate/mig.h"

#include <stdint.h>

typedef uint32_t slot_set;
_Static_assert(8 * sizeof(slot_set) == GP_MAX_MIG_SLOTS, "a bit for each slot");

/* Empty if the instance cannot start there. */
static slot_set covered(const gp_mig_profile *profile, int start)
{
    if (profile->slots < 1 || start + profile->slots > GP_MAX_MIG_SLOTS ||
        !gp_idset_has(profile->starts, start))
        return 0;
    return ~(slot_set)0 >> (GP_MAX_MIG_SLOTS - profile->slots) << start;
}

/* The first profile that has more instances than it allows, or NULL. */
static const gp_mig_profile *overused(const gp_mig_instance *instances, int count)
{
    for (int i = 0; i < count; i++) {
        const gp_mig_profile *profile = instances[i].profile;
        int uses = 0;
        for (int k = 0; k < count; k++)
            uses += instances[k].profile == profile;
        if (uses > profile->starts.count ||
            (profile->max_instances && uses > profile->max_instances))
            return profile;
    }
    return NULL;
}

/* Places the widest instance left, in every way. Equal instances take ascending starts. */
static bool place_rest(gp_mig_instance *instances, int count, slot_set used,
                       const gp_mig_instance *previous)
{
    gp_mig_instance *next = NULL;
    for (int i = 0; i < count; i++)
        if (instances[i].start < 0 && (!next || instances[i].profile->slots > next->profile->slots))
            next = &instances[i];
    if (!next)
        return true;
    int after = previous && previous->profile == next->profile ? previous->start : -1;
    for (int i = 0; i < next->profile->starts.count; i++) {
        next->start = next->profile->starts.ids[i];
        slot_set slots = covered(next->profile, next->start);
        if (next->start > after && slots && !(slots & used) &&
            place_rest(instances, count, used | slots, next))
            return true;
    }
    next->start = -1;
    return false;
}

bool gp_mig_fit(gp_mig_instance *instances, int count)
{
    if (count > GP_MAX_MIG_SLOTS || overused(instances, count))
        return false;
    slot_set used = 0;
    for (int i = 0; i < count; i++) {
        if (instances[i].start < 0)
            continue;
        slot_set slots = covered(instances[i].profile, instances[i].start);
        if (!slots || (slots & used))
            return false;
        used |= slots;
    }
    return place_rest(instances, count, used, NULL);
}

static bool check_fixed(gp_ctx *ctx, const gp_mig_instance *instances, int count)
{
    for (const gp_mig_instance *one = instances; one < instances + count; one++) {
        if (one->start < 0)
            continue;
        slot_set slots = covered(one->profile, one->start);
        if (!slots) {
            const char *starts = gp_idset_text(ctx, one->profile->starts);
            return starts && gp_fail(ctx, GP_INFEASIBLE, "%s cannot start at slot %d, only at %s",
                                     one->profile->name, one->start, starts);
        }
        for (const gp_mig_instance *other = instances; other < one; other++)
            if (other->start >= 0 && (slots & covered(other->profile, other->start)))
                return gp_fail(ctx, GP_INFEASIBLE, "%s at slot %d overlaps %s at slot %d",
                               one->profile->name, one->start, other->profile->name, other->start);
    }
    return true;
}

/* Whether all would fit if `spare` more of the fixed instances, from `from` on, were left out. On
 * success `gone` marks them. */
static bool fits_without(const gp_mig_instance *instances, int count, int from, int spare,
                         bool *gone)
{
    if (spare == 0) {
        gp_mig_instance rest[GP_MAX_MIG_SLOTS];
        int kept = 0;
        for (int i = 0; i < count; i++)
            if (!gone[i])
                rest[kept++] = instances[i];
        return gp_mig_fit(rest, kept);
    }
    for (int i = from; i < count; i++) {
        gone[i] = instances[i].start >= 0;
        if (gone[i] && fits_without(instances, count, i + 1, spare - 1, gone))
            return true;
        gone[i] = false;
    }
    return false;
}

static const char *list_instances(gp_ctx *ctx, const gp_mig_instance *instances, int count,
                                  const bool *chosen)
{
    const char *text = "";
    for (int i = 0; i < count && text; i++) {
        if (!chosen[i])
            continue;
        text = gp_format(ctx, "%s%s%s", text, *text ? ", " : "", instances[i].profile->name);
        if (text && instances[i].start >= 0)
            text = gp_format(ctx, "%s at slot %d", text, instances[i].start);
    }
    return text;
}

bool gp_mig_place(gp_ctx *ctx, gp_mig_instance *instances, int count)
{
    if (gp_mig_fit(instances, count))
        return true;
    if (count > GP_MAX_MIG_SLOTS)
        return gp_fail(ctx, GP_INFEASIBLE, "%d MIG instances cannot fit on one GPU", count);
    GP_SCRATCH(scratch, ctx->error);
    if (!check_fixed(&scratch, instances, count))
        return false;
    const gp_mig_profile *profile = overused(instances, count);
    if (profile)
        return gp_fail(ctx, GP_INFEASIBLE, "one GPU holds at most %d of %s",
                       profile->max_instances ? profile->max_instances : profile->starts.count,
                       profile->name);

    bool loose[GP_MAX_MIG_SLOTS] = {0}, gone[GP_MAX_MIG_SLOTS] = {0};
    for (int i = 0; i < count; i++)
        loose[i] = instances[i].start < 0;
    const char *wanted = list_instances(&scratch, instances, count, loose);
    if (!wanted)
        return false;
    for (int spare = 1; spare < count; spare++)
        if (fits_without(instances, count, 0, spare, gone)) {
            const char *blockers = list_instances(&scratch, instances, count, gone);
            return blockers &&
                   gp_fail(ctx, GP_INFEASIBLE, "no place for %s: blocked by %s", wanted, blockers);
        }
    return gp_fail(ctx, GP_INFEASIBLE, "no placement on one GPU holds %s", wanted);
}
