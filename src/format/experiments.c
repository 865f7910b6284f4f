#include "src/format/experiments.h"

#include "models/core/number.h"
#include "src/format/documents.h"

#include <fnmatch.h>
#include <gsl/gsl_cdf.h>
#include <gsl/gsl_statistics_double.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Rows of one setting that differ by more than this are not mere repeats. */
#define PLAIN_DIFFERENCE 1.1
/* Latencies scatter more. Under a rising load they are all that differs. */
#define PLAIN_LATENCY_DIFFERENCE 1.5
/* Where labels recur, this many such settings are enough, however many others agree. */
enum { FEW_SETTINGS = 3 };

/* A smaller difference counts if it is so steady that noise would give it this seldom. */
#define STEADY_DIFFERENCE 1.03
#define CHANCE 0.002

/* What ran, or on what: two values are two experiments, whatever the figures. */
static const char *const subjects[] = {"model",
                                       "job",
                                       "device",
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
                                       "prompt_len",
                                       "context_len",
                                       "resolution",
                                       "image_size",
                                       "gpus",
                                       "num_gpus",
                                       "tensor_parallel",
                                       NULL};
static const char *const repeat_labels[] = {
    "",      "run",      "rep",     "repeat",    "repetition",  "replicate",
    "trial", "round",    "attempt", "iteration", "iter",        "sample",
    "seed",  "id",       "index",   "time",      "timestamp",   "date",
    "note",  "notes",    "comment", "pass",      "measurement", "session",
    "try",   "take",     "runs",    "reps",      "repeats",     "trials",
    "ts",    "datetime", "remark",  "remarks",   "comments",    NULL};
/* What a logger writes beside each repeat. */
static const char *const records[] = {"*timestamp*",   "*seed",         "*[-_ ]at", "*[-_ ]date",
                                      "start*time",    "unnamed:*",     "temp",     "temp[-_ ]*",
                                      "*temperature*", "gpu[-_ ]util*", NULL};
/* Repeats differ a little, and steadily, from one of these to the next. */
static const char *const circumstances[] = {"*host*",   "*node*", "*machine*", "*server*",
                                            "*[-_ ]id", "*uuid",  "*day*",     "*file*",
                                            "*log",     "user",   "operator",  NULL};
static const char *const counter_endings[] = {"",       "id",  "no",    "no.", "nr", "num",
                                              "number", "idx", "index", "#",   NULL};

typedef struct {
    const gp_point *point;
    const char *label; /* its cell in the column on trial */
} labelled;

static bool fits_one_of(const char *name, const char *const *patterns)
{
    while (*patterns && fnmatch(*patterns, name, FNM_CASEFOLD) != 0)
        patterns++;
    return *patterns;
}

bool gp_names_repeats(const char *name)
{
    for (const char *const *label = repeat_labels; *label; label++) {
        for (const char *const *ending = counter_endings; *ending; ending++) {
            char counter[32];
            snprintf(counter, sizeof counter, "%s%s", *label, *ending);
            if (gp_same_column_name(name, counter))
                return true;
        }
    }
    return fits_one_of(name, records);
}

static bool is_point_column(const char *name)
{
    const gp_field *field = gp_point_fields;
    while (field->name && !gp_same_column_name(name, field->name))
        field++;
    return field->name;
}

static int compare_labels(const void *a, const void *b)
{
    return strcasecmp(((const labelled *)a)->label, ((const labelled *)b)->label);
}

static int compare_rows(const void *a, const void *b)
{
    int order = gp_compare_settings(((const labelled *)a)->point, ((const labelled *)b)->point);
    return order ? order : compare_labels(a, b);
}

static int count_labels(labelled *rows, int count)
{
    qsort(rows, (size_t)count, sizeof *rows, compare_labels);
    int labels = count > 0;
    for (int i = 1; i < count; i++)
        labels += compare_labels(&rows[i - 1], &rows[i]) != 0;
    return labels;
}

/* A fraction or a date that hardly ever recurs was recorded, not chosen. */
static bool looks_measured(const gp_table *table, int column, int labels)
{
    for (int row = 0; 2 * labels > table->row_count && row < table->row_count; row++) {
        double value = gp_table_figure(table, row, column);
        if (value > floor(value) || fnmatch("[12][0-9][0-9][0-9]-[01][0-9]-[0-3][0-9]*",
                                            gp_table_cell(table, row, column), 0) == 0)
            return true;
    }
    return false;
}

/* How throughput goes with the label, over the settings at which the label varies. */
typedef struct {
    int mixed, differing;
    double *log_ratios; /* of the last label's throughput to the first's, one for each that ran */
    int ratio_count;
} contrast;

/* The rows are sorted by setting, then label. */
static void compare_within_settings(const labelled *rows, int count, double *values,
                                    contrast *found)
{
    int labels = 0, gathered = 0;
    double first = 0, lowest = 0, highest = 0;
    for (int i = 0; i < count; i++) {
        values[gathered++] = rows[i].point->throughput;
        if (i + 1 < count && compare_rows(&rows[i], &rows[i + 1]) == 0)
            continue;
        double median = gp_median(values, gathered);
        gathered = 0;
        if (!labels++)
            first = lowest = highest = median;
        lowest = fmin(lowest, median);
        highest = fmax(highest, median);
        if (i + 1 < count && gp_compare_settings(rows[i].point, rows[i + 1].point) == 0)
            continue;
        found->mixed += labels > 1;
        found->differing += highest > PLAIN_DIFFERENCE * lowest;
        if (labels > 1 && lowest > 0)
            found->log_ratios[found->ratio_count++] = log(median / first);
        labels = 0;
    }
}

/* A paired t-test. */
static bool differs_steadily(const contrast *found)
{
    int count = found->ratio_count;
    if (count < FEW_SETTINGS)
        return false;
    double mean = fabs(gsl_stats_mean(found->log_ratios, 1, count));
    double error = gsl_stats_sd(found->log_ratios, 1, count) / sqrt(count);
    return mean > log(STEADY_DIFFERENCE) &&
           mean > error * gsl_cdf_tdist_Qinv(CHANCE / 2, count - 1);
}

static bool on_one_line(const gp_point *a, const gp_point *b)
{
    return a->batch == b->batch && a->procs == b->procs && a->mhz == b->mhz;
}

/* Experiments at alternate sizes share no setting, but their curve leaps at each change of label.
 */
static bool zigzags(const labelled *rows, int count)
{
    int between = 0, leaps = 0;
    for (int i = 1, end; i + 1 < count; i = end) {
        for (end = i + 1; end < count && compare_labels(&rows[i], &rows[end]) == 0;)
            end++;
        if (end == count || compare_labels(&rows[i - 1], &rows[end]) != 0 ||
            !on_one_line(rows[i - 1].point, rows[end].point))
            continue;
        double before = rows[i - 1].point->throughput, after = rows[end].point->throughput;
        double first = rows[i].point->throughput, last = rows[end - 1].point->throughput;
        if (!before || !after || !first || !last)
            continue;
        between++;
        leaps += last > PLAIN_DIFFERENCE * fmax(before, after) ||
                 PLAIN_DIFFERENCE * first < fmin(before, after);
    }
    return leaps > 1 && 2 * leaps >= between;
}

/* The rows are sorted by setting, then label. */
static bool latencies_differ(const labelled *rows, int count)
{
    int changes = 0, leaps = 0;
    for (int i = 1; i < count; i++) {
        const gp_point *a = rows[i - 1].point, *b = rows[i].point;
        if (gp_compare_settings(a, b) != 0 || compare_labels(&rows[i - 1], &rows[i]) == 0)
            continue;
        changes++;
        leaps += fabs(log(a->latency_ms / b->latency_ms)) > log(PLAIN_LATENCY_DIFFERENCE);
    }
    return leaps > 1 && 2 * leaps > changes;
}

/* `work` has room for twice the rows. */
static bool labels_explain_figures(const char *name, labelled *rows, int count, bool recur,
                                   double *work)
{
    contrast found = {.log_ratios = work + count};
    qsort(rows, (size_t)count, sizeof *rows, compare_rows);
    compare_within_settings(rows, count, work, &found);
    if (found.differing && 2 * found.differing >= found.mixed)
        return true;
    return recur && (found.differing >= FEW_SETTINGS ||
                     (!fits_one_of(name, circumstances) &&
                      (differs_steadily(&found) || latencies_differ(rows, count))) ||
                     (!found.mixed && zigzags(rows, count)));
}

const char *gp_column_values(gp_ctx *ctx, const gp_table *table, int column)
{
    enum { MOST_SHOWN = 12 };
    const char *shown[MOST_SHOWN], *text = "";
    int count = 0;
    for (int row = 0; text && row < table->row_count; row++) {
        const char *cell = gp_table_cell(table, row, column);
        int earlier = 0;
        while (earlier < count && strcasecmp(shown[earlier], cell) != 0)
            earlier++;
        if (earlier < count)
            continue;
        if (count == MOST_SHOWN)
            return gp_format(ctx, "%s and more", text);
        text = gp_format(ctx, "%s%s%.60s", text, count ? ", " : "", cell);
        shown[count++] = cell;
    }
    return text;
}

static bool refuse_column(gp_ctx *ctx, const gp_table *table, int column, const char *dashes)
{
    const char *name = table->header.cells[column];
    const char *values = gp_column_values(ctx, table, column);
    const char *advice = gp_same_column_name(name, "model") || gp_same_column_name(name, "job")
                             ? "model=\"NAME\""
                             : gp_format(ctx, "where=\"%s=VALUE\"", name);
    return values && advice &&
           gp_fail(ctx, GP_BAD_INPUT,
                   "%s:%d: the rows are different experiments, told apart by the column "
                   "\"%s\" (%s); pick one with %s%s",
                   table->path, table->header.line, name, values, dashes, advice);
}

bool gp_require_one_value(gp_ctx *ctx, const gp_table *table, const char *name, const char *dashes)
{
    int column = gp_table_column(table, name);
    for (int row = 0, first = -1; column >= 0 && row < table->row_count; row++) {
        const char *cell = gp_table_cell(table, row, column);
        if (!*cell)
            continue;
        first = first < 0 ? row : first;
        if (strcasecmp(cell, gp_table_cell(table, first, column)) != 0 &&
            gp_table_figure(table, row, column) != gp_table_figure(table, first, column))
            return refuse_column(ctx, table, column, dashes);
    }
    return true;
}

bool gp_check_one_subject(gp_ctx *ctx, const gp_table *table, const char *dashes)
{
    for (const char *const *name = subjects; *name; name++)
        if (!gp_require_one_value(ctx, table, *name, dashes))
            return false;
    return true;
}

/* Adds the other columns that would be refused next, and the way out if these are repeats. */
static bool refuse_columns(gp_ctx *ctx, const gp_table *table, int culprit, const bool *chosen,
                           const char *dashes)
{
    const char *others = "";
    for (int column = 0; others && column < table->header.count; column++)
        if (chosen[column] && column != culprit)
            others = gp_format(ctx, "%.500s%s\"%.80s\"", others,
                               *others ? ", " : ", and likewise by ", table->header.cells[column]);
    if (!others)
        return false;
    refuse_column(ctx, table, culprit, dashes);
    return gp_fail(ctx, ctx->error->status, "%s%s. If they are repeats, say %scolumns=\"run=%s\"",
                   ctx->error->message, others, dashes, table->header.cells[culprit]);
}

bool gp_check_one_experiment(gp_ctx *ctx, const gp_table *table, const gp_point *points,
                             const char *dashes)
{
    int count = table->row_count, culprit = -1, fewest_labels = count + 1;
    labelled *rows = GP_NEW(ctx, labelled, count);
    double *work = GP_NEW(ctx, double, 2 * count);
    bool *chosen = GP_NEW(ctx, bool, table->header.count);
    if (!rows || !work || !chosen || !gp_check_one_subject(ctx, table, dashes))
        return false;
    for (int column = 0; column < table->header.count; column++) {
        const char *name = table->header.cells[column];
        if (is_point_column(name) || gp_names_repeats(name))
            continue;
        for (int row = 0; row < count; row++)
            rows[row] = (labelled){&points[row], gp_table_cell(table, row, column)};
        int labels = count_labels(rows, count);
        bool recur = 2 * labels <= count;
        if (labels < 2 || looks_measured(table, column, labels) ||
            !labels_explain_figures(name, rows, count, recur, work))
            continue;
        chosen[column] = recur;
        /* Of several columns that would explain it, the plainest has the fewest values. */
        if (labels < fewest_labels) {
            culprit = column;
            fewest_labels = labels;
        }
    }
    return culprit < 0 || refuse_columns(ctx, table, culprit, chosen, dashes);
}
