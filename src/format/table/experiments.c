#include "src/format/table/experiments.h"

#include "models/core/number.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Both are conventions: wider than the usual scatter of repeats on a GPU, and narrow enough that
 * the spread of what is merged gives plans a margin of about the error. */
#define AGREEMENT 1.15
#define NEAR_MEDIAN 0.25
/* A larger partition may gain more than its size, as a 3g instance has four times a 1g's memory
 * system; twice as much is beyond that. */
#define MOST_SUPERLINEAR 2

/* What ran, or on what: two values are two experiments, whatever the figures. */
static const char *const subjects[] = {"model",
                                       "model_name",
                                       "job",
                                       "device",
                                       "gpu_name",
                                       "gpu_type",
                                       "workload",
                                       "dataset",
                                       "phase",
                                       "precision",
                                       "dtype",
                                       "quantization",
                                       "seq_len",
                                       "sequence_length",
                                       "input_len",
                                       "output_len",
                                       "input_tokens",
                                       "output_tokens",
                                       "prompt_len",
                                       "context_len",
                                       "resolution",
                                       "image_size",
                                       "gpus",
                                       "num_gpus",
                                       "tensor_parallel",
                                       "tp",
                                       "tp_size",
                                       NULL};
/* These number the runs, as long as their cells hold digits: a "pass" may also be "forward". */
static const char *const counters[] = {
    "run*",     "rep",   "rep[-_ ]*", "reps",   "repe*",        "replicate*", "trial*", "round*",
    "attempt*", "iter*", "sample*",   "*seed",  "id",           "no",         "no.",    "#",
    "idx",      "index", "unnamed:*", "pass*",  "measurement*", "session*",   "try",    "take",
    "*job*id",  "pid",   "gpu",       "gpu*id", "gpu*index",    "",           NULL};
/* When and where a run was made, and what a logger writes beside it. */
static const char *const circumstances[] = {
    "*timestamp*", "time",          "ts",     "date*",    "*[-_ ]date", "*[-_ ]at",
    "start*time",  "*day",          "*host*", "*node*",   "*machine*",  "*uuid",
    "user",        "operator",      "note*",  "comment*", "remark*",    "temp",
    "*temp[-_ ]*", "*temperature*", "*util*", NULL};

static bool fits_one_of(const char *name, const char *const *patterns)
{
    while (*patterns && fnmatch(*patterns, name, FNM_CASEFOLD) != 0)
        patterns++;
    return *patterns;
}

int gp_model_column(const gp_table *table)
{
    static const char *const names[] = {"model", "job", "model_name", "job_name"};
    int column = -1;
    for (int i = 0; column < 0 && i < GP_LENGTH(names); i++)
        column = gp_table_column(table, names[i]);
    return column;
}

/* `rest` ends the message. */
static bool refuse_column(gp_ctx *ctx, const gp_table *table, int column, const char *dashes,
                          const char *rest)
{
    const char *name = table->header.cells[column];
    const char *values = gp_column_values(ctx, table, column);
    const char *advice = column == gp_model_column(table)
                             ? "model=\"NAME\""
                             : gp_format(ctx, "where=\"%.80s=VALUE\"", name);
    return values && advice && rest &&
           gp_fail(ctx, GP_BAD_INPUT,
                   "%s:%d: the rows are different experiments, told apart by the column "
                   "\"%.80s\" (%s); pick one with %s%s%s",
                   table->path, table->header.line, name, values, dashes, advice, rest);
}

/* A blank differs from nothing, and 128 is 128.0. */
static bool cells_differ(const gp_table *table, int column, int row, int other)
{
    const char *cell = gp_table_cell(table, row, column),
               *next = gp_table_cell(table, other, column);
    return *cell && *next && strcasecmp(cell, next) != 0 &&
           gp_table_figure(table, row, column) != gp_table_figure(table, other, column);
}

bool gp_require_one_value(gp_ctx *ctx, const gp_table *table, int column, const char *dashes)
{
    for (int row = 1, first = 0; column >= 0 && row < table->row_count; row++) {
        if (!*gp_table_cell(table, first, column))
            first = row;
        if (cells_differ(table, column, first, row))
            return refuse_column(ctx, table, column, dashes, "");
    }
    return true;
}

/* A count of cards that was read is a part of the setting. */
static bool is_read_as_gpus(const gp_table *table, const gp_point *points, int column)
{
    for (int row = 0; row < table->row_count; row++)
        if (*gp_table_cell(table, row, column) &&
            gp_table_figure(table, row, column) != gp_max(points[row].gpus, 1))
            return false;
    return true;
}

static bool check_one_subject(gp_ctx *ctx, const gp_table *table, const gp_point *points,
                              const char *dashes)
{
    for (int column = 0; column < table->header.count; column++)
        for (const char *const *name = subjects; *name && !table->headings[column].quantity; name++)
            if (gp_same_column_name(table->header.cells[column], *name) &&
                !is_read_as_gpus(table, points, column) &&
                !gp_require_one_value(ctx, table, column, dashes))
                return false;
    return true;
}

typedef enum { UNEXAMINED, NO_LABEL, LABEL, RECURRING_WORDS } label_kind;

typedef struct {
    gp_ctx *ctx;
    const gp_table *table;
    const gp_point *points;
    const char *dashes;
    int *rows; /* those that ran, by setting */
    int count;
    label_kind *kinds;  /* for each column */
    const char **cells; /* work space */
    double *values;     /* work space */
} survey;

static int compare_rows(const void *a, const void *b, void *points)
{
    int left = *(const int *)a, right = *(const int *)b;
    const gp_point *all = points;
    int order = gp_compare_settings(&all[left], &all[right]);
    return order ? order : GP_ORDER(left, right);
}

static int compare_cells(const void *a, const void *b)
{
    return strcasecmp(*(const char *const *)a, *(const char *const *)b);
}

static bool open_survey(survey *all)
{
    const gp_table *table = all->table;
    all->rows = GP_NEW(all->ctx, int, table->row_count);
    all->kinds = GP_NEW(all->ctx, label_kind, table->header.count);
    all->cells = GP_NEW(all->ctx, const char *, table->row_count);
    all->values = GP_NEW(all->ctx, double, table->row_count);
    if (!all->rows || !all->kinds || !all->cells || !all->values)
        return false;
    for (int row = 0; row < table->row_count; row++)
        if (all->points[row].throughput > 0)
            all->rows[all->count++] = row;
    qsort_r(all->rows, (size_t)all->count, sizeof *all->rows, compare_rows, (void *)all->points);
    return check_one_subject(all->ctx, table, all->points, all->dashes);
}

/* The end of the rows that share the setting of rows[first]. */
static int setting_end(const survey *all, int first)
{
    int end = first + 1;
    while (end < all->count &&
           !gp_compare_settings(&all->points[all->rows[first]], &all->points[all->rows[end]]))
        end++;
    return end;
}

/* Here a blank is a value too, as where only some rows were quantised. */
static bool varies(const survey *all, int column, int first, int end)
{
    bool blank = !*gp_table_cell(all->table, all->rows[first], column);
    for (int i = first + 1; i < end; i++)
        if (blank != !*gp_table_cell(all->table, all->rows[i], column) ||
            cells_differ(all->table, column, all->rows[first], all->rows[i]))
            return true;
    return false;
}

/* A result, or the size once more, does not say what was run. */
static bool may_label(const gp_heading *heading)
{
    switch (heading->use == GP_COLUMN_UNREAD ? heading->quantity : GP_QUANTITY_COUNT) {
    case GP_NO_QUANTITY:
    case GP_QUANTITY_BATCH:
    case GP_QUANTITY_PROCS:
    case GP_QUANTITY_CLOCK:
    case GP_QUANTITY_RATE:
    case GP_QUANTITY_CONCURRENCY:
        return true;
    case GP_QUANTITY_POWER: /* its limit */
        return heading->doubtful;
    default:
        return false;
    }
}

static label_kind examine(const survey *all, int column)
{
    const char *name = all->table->header.cells[column];
    if (!may_label(&all->table->headings[column]) || !varies(all, column, 0, all->count) ||
        fits_one_of(name, circumstances))
        return NO_LABEL;
    bool words = false, numbered = true;
    int distinct = 1;
    for (int i = 0; i < all->count; i++) {
        const char *cell = all->cells[i] = gp_table_cell(all->table, all->rows[i], column);
        words |= isalpha((unsigned char)*cell) != 0;
        numbered &= !*cell || strpbrk(cell, "0123456789");
    }
    if (numbered && fits_one_of(name, counters))
        return NO_LABEL;
    qsort(all->cells, (size_t)all->count, sizeof *all->cells, compare_cells);
    for (int i = 1; i < all->count; i++)
        distinct += compare_cells(&all->cells[i - 1], &all->cells[i]) != 0;
    bool recurs = 2 * distinct <= all->count;
    /* A load is chosen, and so is a label even where each is used once. */
    gp_quantity quantity = all->table->headings[column].quantity;
    bool is_load = quantity == GP_QUANTITY_RATE || quantity == GP_QUANTITY_CONCURRENCY;
    return words && recurs ? RECURRING_WORDS : words || recurs || is_load ? LABEL : NO_LABEL;
}

static label_kind kind_of(const survey *all, int column)
{
    if (all->kinds[column] == UNEXAMINED)
        all->kinds[column] = examine(all, column);
    return all->kinds[column];
}

static const char *repeats_advice(const survey *all, int column, const char *others)
{
    return others ? gp_format(all->ctx, "%s. If they are repeats, say %scolumns=\"run=%.80s\"",
                              others, all->dashes, all->table->header.cells[column])
                  : NULL;
}

/* Fails if labels differ among these rows, and names them all. */
static bool require_same_labels(const survey *all, int first, int end)
{
    const gp_table *table = all->table;
    const char *others = "";
    int culprit = -1;
    for (int column = 0; others && column < table->header.count; column++) {
        if (!may_label(&table->headings[column]) || !varies(all, column, first, end) ||
            kind_of(all, column) == NO_LABEL)
            continue;
        if (culprit < 0)
            culprit = column;
        else
            others = gp_format(all->ctx, "%.500s%s\"%.80s\"", others,
                               *others ? ", " : ", and likewise by ", table->header.cells[column]);
    }
    return culprit < 0 || refuse_column(all->ctx, table, culprit, all->dashes,
                                        repeats_advice(all, culprit, others));
}

typedef struct {
    double lowest, highest;
    bool clustered; /* most lie near the median */
} scatter;

static scatter scatter_of(const survey *all, int first, int end, bool of_latency)
{
    int count = 0, near = 0;
    for (int i = first; i < end; i++) {
        const gp_point *point = &all->points[all->rows[i]];
        double value = of_latency ? point->latency_ms : point->throughput;
        if (!isnan(value))
            all->values[count++] = value;
    }
    if (!count)
        return (scatter){.clustered = true};
    double median = gp_median(all->values, count);
    for (int i = 0; i < count; i++)
        near += fabs(all->values[i] / median - 1) <= NEAR_MEDIAN;
    return (scatter){all->values[0], all->values[count - 1], 2 * near > count};
}

/* Names a column that differs among the rows, since it may be a label after all. */
static bool refuse_scatter(const survey *all, int first, int end, const char *figure, scatter found)
{
    const gp_table *table = all->table;
    int culprit = -1;
    for (int column = table->header.count - 1; column >= 0; column--) {
        const gp_heading *heading = &table->headings[column];
        if (heading->use == GP_COLUMN_READ || !varies(all, column, first, end))
            continue;
        if (heading->counts_repeats)
            return true;
        culprit = may_label(heading) ? column : culprit;
    }
    const char *advice =
        culprit < 0
            ? ". Keep the rows of one experiment, or add a column that tells them apart"
            : repeats_advice(all, culprit,
                             gp_format(all->ctx, "; pick from the column \"%.80s\" with %swhere=",
                                       table->header.cells[culprit], all->dashes));
    return advice && gp_fail(all->ctx, GP_BAD_INPUT,
                             "%s:%d: this row's setting recurs at line %d, and its %s goes from %g "
                             "to %g, too far for repeats%s",
                             table->path, table->rows[all->rows[first]].line,
                             table->rows[all->rows[first + 1]].line, figure, found.lowest,
                             found.highest, advice);
}

static bool check_repeats(const survey *all, int first, int end)
{
    scatter speed = scatter_of(all, first, end, false), time = scatter_of(all, first, end, true);
    if (gp_at_most(speed.highest, AGREEMENT * speed.lowest) &&
        gp_at_most(time.highest, AGREEMENT * time.lowest))
        return true;
    return require_same_labels(all, first, end) &&
           (time.clustered || refuse_scatter(all, first, end, "latency_ms", time)) &&
           (speed.clustered || refuse_scatter(all, first, end, "throughput", speed));
}

/* Whether the speed falls, or leaps, from one size to the next. */
static bool curve_breaks(const gp_point *smaller, const gp_point *larger)
{
    double gain = larger->throughput / smaller->throughput;
    for (int unit = 0; smaller->mhz == larger->mhz && unit < GP_UNIT_COUNT; unit++)
        if (smaller->size[unit] && larger->size[unit])
            return gain * AGREEMENT < 1 ||
                   gain * smaller->size[unit] > MOST_SUPERLINEAR * larger->size[unit];
    return false;
}

/* Where a word changes along a curve, only a shared setting could show that it makes no difference.
 * Any other label is suspected only where the curve breaks, since it may just follow the size. */
static bool check_unshared_label(const survey *all, int column)
{
    bool word_changes = false, breaks = false;
    for (int i = 1; i < all->count; i++) {
        int row = all->rows[i - 1], next = all->rows[i];
        const gp_point *a = &all->points[row], *b = &all->points[next];
        if (a->gpus != b->gpus || a->batch != b->batch || a->procs != b->procs ||
            !cells_differ(all->table, column, row, next))
            continue;
        if (!gp_compare_settings(a, b))
            return true;
        word_changes |= isalpha((unsigned char)*gp_table_cell(all->table, next, column)) != 0;
        breaks |= curve_breaks(a, b);
    }
    bool differs = breaks ? kind_of(all, column) != NO_LABEL
                          : word_changes && kind_of(all, column) == RECURRING_WORDS;
    return !differs ||
           refuse_column(all->ctx, all->table, column, all->dashes,
                         gp_format(all->ctx,
                                   ". If they are one curve, say %scolumns=\"ignore=%.80s\"",
                                   all->dashes, all->table->header.cells[column]));
}

static bool check_settings(survey *all, bool check(const survey *all, int first, int end))
{
    if (!open_survey(all))
        return false;
    for (int first = 0, end; first < all->count; first = end) {
        end = setting_end(all, first);
        if (end - first > 1 && !check(all, first, end))
            return false;
    }
    return true;
}

bool gp_check_one_experiment(gp_ctx *ctx, const gp_table *table, const gp_point *points,
                             const char *dashes)
{
    survey all = {ctx, table, points, dashes};
    if (!check_settings(&all, check_repeats))
        return false;
    for (int column = 0; column < table->header.count; column++)
        if (may_label(&table->headings[column]) && !check_unshared_label(&all, column))
            return false;
    return true;
}

bool gp_check_one_sweep(gp_ctx *ctx, const gp_table *table, const gp_point *points,
                        const char *dashes)
{
    return check_settings(&(survey){ctx, table, points, dashes}, require_same_labels);
}
