/* `nvidia-smi mig -lgip` gives each profile's name and size, and -lgipp its placements. They are
 * joined by the profile's id. */
#include "models/core/number.h"
#include "src/format/import/capture.h"
#include "src/format/io/notes.h"

#include <string.h>
#include <strings.h>

enum { MOST_PROFILES = 256 };

typedef struct {
    const gp_file *file;
    gp_lines lines;
    gp_device_records *records;
    int first_own; /* earlier records are another reader's */
} listing;

static bool add_profile(gp_ctx *ctx, listing *reader, int gpu_index, gp_mig_profile profile)
{
    gp_device_records *all = reader->records;
    bool same_gpu = all->count > reader->first_own && all->items[all->count - 1].index == gpu_index;
    if (!same_gpu &&
        !gp_device_record_add(ctx, all, reader->file->path, reader->lines.number, gpu_index))
        return false;
    gp_device *facts = &all->items[all->count - 1].facts;
    if (facts->mig_profile_count == MOST_PROFILES)
        return gp_fail(ctx, GP_BAD_INPUT, "more than %d MIG profiles are listed", MOST_PROFILES);
    gp_mig_profile *slot = GP_APPEND(ctx, facts->mig_profiles, facts->mig_profile_count);
    if (slot)
        *slot = profile;
    return slot != NULL;
}

/*    GPU  Name          ID  Free/Total  GiB   P2P  SM  DEC  ENC
 * |   0   MIG 1g.10gb   19     7/7      9.75  No   16   1    0   |
 * Free counts only what fits beside today's instances, so the limit is Total. */
static bool read_profile(gp_ctx *ctx, listing *reader, const char *row)
{
    gp_mig_profile profile = {0};
    char name[32], memory[16];
    int gpu_index, decoders;
    double gib;
    int fields = sscanf(row, "%4d %*3s %31s %4d %*4d/%4d %15s %*[A-Za-z/] %4d %4d", &gpu_index,
                        name, &profile.id, &profile.max_instances, memory, &profile.sms, &decoders);
    if (fields != 7 || sscanf(name, "%2dg.", &profile.slices) != 1 || profile.slices < 1 ||
        profile.id < 0 || profile.sms < 1 || profile.max_instances < 1)
        return gp_fail(ctx, GP_BAD_INPUT, "this is not a whole row of nvidia-smi mig -lgip");
    if (!gp_read_quantity(ctx, memory, "", &gib) || !(profile.name = gp_format(ctx, "%s", name)))
        return false;
    profile.memory_mib = round(gib * 1024);
    return add_profile(ctx, reader, gpu_index, profile);
}

/* GPU  0 Profile ID 14 Placements: {0,2,4}:2, or "Placement :" where there is one. */
static bool read_placement(gp_ctx *ctx, listing *reader, const char *row)
{
    gp_mig_profile profile = {0};
    char starts[128];
    int gpu_index;
    int fields = sscanf(row, "GPU %4d Profile ID %4d Placement%*[s :]{%127[0-9, ]} : %2d",
                        &gpu_index, &profile.id, starts, &profile.slots);
    if (fields != 4 || profile.slots < 1)
        return gp_fail(ctx, GP_BAD_INPUT, "this is not a whole row of nvidia-smi mig -lgipp");
    return gp_idset_parse(ctx, starts, &profile.starts) &&
           add_profile(ctx, reader, gpu_index, profile);
}

static bool is_profile_row(const char *row)
{
    size_t digits = strspn(row, "0123456789");
    return digits && strncasecmp(row + digits + strspn(row + digits, " \t"), "MIG", 3) == 0;
}

/* A row that is damaged is an error, since skipping it would lose a profile in silence. */
static bool read_mig_listing(gp_ctx *ctx, const gp_file *file, gp_device_records *records)
{
    listing reader = {.file = file, .records = records, .first_own = records->count};
    if (!gp_lines_open(ctx, file, &reader.lines))
        return false;
    for (const char *row; (row = gp_lines_next(&reader.lines));) {
        bool read = true;
        row += strspn(row, "| \t");
        if (is_profile_row(row))
            read = read_profile(ctx, &reader, row);
        else if (strcasestr(row, "Profile ID") || strstr(row, "}:"))
            read = read_placement(ctx, &reader, row);
        if (!read)
            return gp_fail_in(ctx, file->path, reader.lines.number);
    }
    return true;
}

const gp_device_importer gp_mig_listing_importer = {
    .marks = (const char *const[]){"Free/Total", "Profile ID", NULL},
    .not_with = (const char *const[]){"Compute instance profiles", NULL},
    .read = read_mig_listing};

int gp_mig_plain_length(const char *name)
{
    return (int)strcspn(name, "+-");
}

/* Whether `name` is `plain` with a suffix. Such a variant computes as the plain profile does. */
static bool is_variant_of(const char *name, const char *plain)
{
    size_t length = name ? (size_t)gp_mig_plain_length(name) : 0;
    return length && name[length] && plain && strlen(plain) == length &&
           strncasecmp(plain, name, length) == 0;
}

static bool is_listed_variant(const gp_device *listed, const char *name)
{
    for (int i = 0; i < listed->mig_profile_count; i++)
        if (is_variant_of(name, listed->mig_profiles[i].name))
            return true;
    return false;
}

static bool collect_suffixes(gp_ctx *ctx, const gp_device *listed, gp_mig_profile *plain)
{
    for (int i = 0; i < listed->mig_profile_count; i++) {
        const char *name = listed->mig_profiles[i].name, *before = plain->suffixes;
        if (is_variant_of(name, plain->name) &&
            !(plain->suffixes = gp_format(ctx, "%s%s%s", before ? before : "", before ? " " : "",
                                          name + strlen(plain->name))))
            return false;
    }
    return true;
}

/* Names change with a board's memory, while a profile's shape stays. */
static const gp_mig_profile *same_shape(const gp_device *base, const gp_mig_profile *profile)
{
    for (int i = 0; base && i < base->mig_profile_count; i++)
        if (base->mig_profiles[i].slices == profile->slices &&
            base->mig_profiles[i].max_instances == profile->max_instances)
            return &base->mig_profiles[i];
    return NULL;
}

/* From -lgipp alone: the base's profiles, with the listed placements. */
static bool place_known_profiles(gp_ctx *ctx, gp_device *listed, const gp_device *base)
{
    gp_mig_profile *profiles =
        base ? gp_copy(ctx, base->mig_profiles, (size_t)base->mig_profile_count, sizeof *profiles)
             : NULL;
    if (base && !profiles)
        return false;
    int count = 0;
    for (int i = 0; base && i < base->mig_profile_count; i++) {
        for (int j = 0; j < listed->mig_profile_count; j++) {
            if (listed->mig_profiles[j].id == base->mig_profiles[i].id) {
                profiles[count] = base->mig_profiles[i];
                profiles[count].starts = listed->mig_profiles[j].starts;
                profiles[count++].slots = listed->mig_profiles[j].slots;
            }
        }
    }
    listed->mig_profiles = profiles;
    listed->mig_profile_count = count;
    return count || gp_fail(ctx, GP_BAD_INPUT,
                            "the placements' profiles have no names or sizes; add the output of "
                            "nvidia-smi mig -lgip");
}

bool gp_complete_mig_profiles(gp_ctx *ctx, gp_device *listed, const gp_device *base,
                              gp_texts *notes)
{
    gp_mig_profile *kept = GP_NEW(ctx, gp_mig_profile, listed->mig_profile_count);
    int count = 0;
    bool borrowed = false;
    if (!kept)
        return false;
    for (int i = 0; i < listed->mig_profile_count; i++) {
        gp_mig_profile profile = listed->mig_profiles[i];
        if (!profile.name || is_listed_variant(listed, profile.name))
            continue;
        if (!collect_suffixes(ctx, listed, &profile))
            return false;
        const gp_mig_profile *known = profile.slots ? &profile : same_shape(base, &profile);
        if (!known)
            return gp_fail(ctx, GP_BAD_INPUT,
                           "nothing says where a %s may be placed; add the output of nvidia-smi "
                           "mig -lgipp",
                           profile.name);
        borrowed |= known != &profile;
        profile.slots = known->slots;
        profile.starts = known->starts;
        kept[count++] = profile;
    }
    if (!count)
        return place_known_profiles(ctx, listed, base);
    listed->mig_profiles = kept;
    listed->mig_profile_count = count;
    return !borrowed || gp_note(ctx, notes,
                                "MIG placements are those of %s; the output of nvidia-smi mig "
                                "-lgipp would replace them",
                                base->name);
}
