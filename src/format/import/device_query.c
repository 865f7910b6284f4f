/* The CUDA samples' deviceQuery: SMs, limits and clocks, but no PCI id and nothing on MIG. */
#include "src/format/import/capture.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
    MEMORY,
    CLOCK,
    MEMORY_CLOCK,
    BUS_WIDTH,
    L2,
    SHARED_PER_BLOCK,
    SHARED_PER_SM,
    THREADS_PER_SM,
    THREADS_PER_BLOCK,
    FIGURE_COUNT
};

static const struct {
    const char *label, *unit;
    int figure;
} labels[] = {{"Total amount of global memory", "MBytes", MEMORY},
              {"GPU Max Clock rate", "MHz", CLOCK},
              {"GPU Clock rate", "MHz", CLOCK}, /* before CUDA 7 */
              {"Memory Clock rate", "MHz", MEMORY_CLOCK},
              {"Memory Bus Width", "bit", BUS_WIDTH},
              {"L2 Cache Size", "bytes", L2},
              {"Total amount of shared memory per block", "bytes", SHARED_PER_BLOCK},
              {"Total shared memory per multiprocessor", "bytes", SHARED_PER_SM},
              {"Maximum number of threads per multiprocessor", "", THREADS_PER_SM},
              {"Maximum number of threads per block", "", THREADS_PER_BLOCK}};

/* The lines that follow one `Device N: "NAME"`. */
typedef struct {
    gp_device_record *record;
    double figures[FIGURE_COUNT];
} section;

/* The text after "LABEL:", or NULL if the line has another label. */
static const char *value_of(const char *line, const char *label)
{
    size_t length = strlen(label);
    if (strncasecmp(line, label, length) != 0 || line[length] != ':')
        return NULL;
    return line + length + 1 + strspn(line + length + 1, " \t");
}

/* "(058) Multiprocessors, (128) CUDA Cores/MP: ...", whose padding is not octal. */
static bool read_sm_count(gp_ctx *ctx, const char *line, gp_device *facts)
{
    char *end;
    long count = strtol(line + 1, &end, 10);
    if (count < 1 || count > GP_MAX_SMS || *end != ')')
        return gp_fail(ctx, GP_BAD_INPUT, "the count of multiprocessors must be from 1 to %d",
                       GP_MAX_SMS);
    facts->uniform_sms = (int)count;
    return true;
}

static bool read_line(gp_ctx *ctx, const char *line, section *device)
{
    gp_device *facts = &device->record->facts;
    if (*line == '(' && strcasestr(line, "Multiprocessors"))
        return read_sm_count(ctx, line, facts);
    const char *value = value_of(line, "CUDA Capability Major/Minor version number");
    if (value && *value)
        facts->capability = value;
    for (int i = 0; i < GP_LENGTH(labels); i++) {
        value = value_of(line, labels[i].label);
        /* Integrated GPUs print 0 for what they lack. */
        if (value && strncmp(value, "0 ", 2) != 0 && strncmp(value, "0-", 2) != 0)
            return gp_read_quantity(ctx, value, labels[i].unit, &device->figures[labels[i].figure]);
    }
    return true;
}

static bool close_section(gp_ctx *ctx, const section *device)
{
    if (!device->record)
        return true;
    gp_device *facts = &device->record->facts;
    const double *figures = device->figures;
    const char *missing = !facts->uniform_sms ? "Multiprocessors"
                          : !figures[CLOCK]   ? "GPU Max Clock rate"
                          : !figures[MEMORY]  ? "Total amount of global memory"
                                              : NULL;
    if (missing)
        return gp_fail(ctx, GP_BAD_INPUT,
                       "%s:%d: this device has no \"%s\" line; is the file cut short?",
                       device->record->path, device->record->line, missing);
    facts->memory_mib = figures[MEMORY];
    facts->boost_mhz = figures[CLOCK];
    /* Memory moves data on both edges of its clock. */
    facts->dram_gbs = round(2 * figures[MEMORY_CLOCK] * figures[BUS_WIDTH] / 8 / 1000);
    facts->l2_kib = figures[L2] / 1024;
    facts->limits = (gp_sm_limits){.threads_per_sm = (int)figures[THREADS_PER_SM],
                                   .shared_bytes_per_sm = (int)figures[SHARED_PER_SM],
                                   .threads_per_block = (int)figures[THREADS_PER_BLOCK],
                                   .shared_bytes_per_block = (int)figures[SHARED_PER_BLOCK]};
    return true;
}

/* The name in `Device N: "NAME"`, or NULL for any other line. */
static const char *heading_name(char *line, int *index)
{
    static const char word[] = "Device ";
    if (strncasecmp(line, word, strlen(word)) != 0 || !isdigit((unsigned char)line[strlen(word)]))
        return NULL;
    char *end;
    *index = (int)strtol(line + strlen(word), &end, 10);
    char *name = *end == ':' ? strchr(end, '"') : NULL;
    if (!name)
        return NULL;
    name++;
    name[strcspn(name, "\"")] = '\0';
    return name;
}

static bool read_device_query(gp_ctx *ctx, const gp_file *file, gp_device_records *records)
{
    gp_lines lines;
    section device = {0};
    if (!gp_lines_open(ctx, file, &lines))
        return false;
    for (char *line; (line = gp_lines_next(&lines));) {
        int index;
        const char *name = heading_name(line, &index);
        if (name) {
            if (!close_section(ctx, &device))
                return false;
            device = (section){
                .record = gp_device_record_add(ctx, records, file->path, lines.number, index)};
            if (!device.record)
                return gp_fail_in(ctx, file->path, lines.number);
            device.record->facts.product = *name ? name : NULL;
        } else if (device.record && !read_line(ctx, line, &device)) {
            return gp_fail_in(ctx, file->path, lines.number);
        }
    }
    return close_section(ctx, &device);
}

const gp_device_importer gp_device_query_importer = {
    .marks = (const char *const[]){"CUDA Capability", NULL}, .read = read_device_query};
