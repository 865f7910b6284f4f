/* Tables that give their sizes as MIG profiles' names. */
#include "src/format/import/dialect.h"
#include "src/format/io/notes.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MOST_SLICES = 32 };

typedef struct {
    int slices;
    long gb; /* 0 if the name lacks it */
} instance;

/* Kubernetes writes nvidia.com/mig-1g.10gb. A compute instance, as in 1c.3g.20gb, is not one. */
static instance parse_name(const char *name)
{
    const char *prefix = strcasestr(name, "mig");
    if (prefix)
        name = prefix + 3 + strspn(prefix + 3, " -_");
    char *end;
    long slices = strtol(name, &end, 10);
    if (slices < 1 || slices > MOST_SLICES || tolower((unsigned char)*end) != 'g')
        return (instance){0};
    if (!end[1])
        return (instance){(int)slices};
    long gb = strchr("._-", end[1]) ? strtol(end + 2, &end, 10) : 0;
    return gb > 0 && strncasecmp(end, "gb", 2) == 0 ? (instance){(int)slices, gb} : (instance){0};
}

int gp_mig_name_slices(const char *name)
{
    return parse_name(name).slices;
}

static bool require_smallest(gp_ctx *ctx, const gp_reading *reading, int row, instance measured)
{
    const gp_device *device = gp_requested_device(reading->request);
    for (int i = 0; device && i < device->mig_profile_count; i++) {
        const char *name = device->mig_profiles[i].name;
        instance own = parse_name(name);
        if (own.slices == measured.slices && own.gb && own.gb < measured.gb)
            return gp_fail(ctx, GP_BAD_INPUT,
                           "a plan would take these figures for %s's smaller %s; measure that "
                           "too, or leave this row out",
                           device->name, name) ||
                   gp_table_blame(ctx, &reading->table, row, reading->mig_names);
    }
    return true;
}

bool gp_keep_smallest_instances(gp_ctx *ctx, gp_reading *reading)
{
    gp_table *table = &reading->table;
    long least_gb[MOST_SLICES + 1] = {0};
    const char *dropped = NULL;
    int kept = 0;
    for (int row = 0; row < table->row_count; row++) {
        instance measured = parse_name(gp_table_cell(table, row, reading->mig_names));
        if (!least_gb[measured.slices] || measured.gb < least_gb[measured.slices])
            least_gb[measured.slices] = measured.gb;
    }
    for (int row = 0; row < table->row_count; row++) {
        const char *name = gp_table_cell(table, row, reading->mig_names);
        instance measured = parse_name(name);
        if (measured.gb > least_gb[measured.slices])
            dropped = name;
        else if (require_smallest(ctx, reading, row, measured))
            table->rows[kept++] = table->rows[row];
        else
            return false;
    }
    table->row_count = kept;
    return !dropped || gp_note(ctx, reading->request->notes,
                               "%s: left out %.80s and any like it, since the smallest instance "
                               "with so many slices stands for them all",
                               table->path, dropped);
}
