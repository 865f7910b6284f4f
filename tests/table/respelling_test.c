/* However a table's headings and units are spelled, the plan is the same or the table is refused.
 */
#include "models/evaluate/model.h"
#include "solver/solve.h"
#include "src/format/load.h"
#include "tests/support/support.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

enum { TABLES = 150, ROWS = 8, MOST_SPELLINGS = 8 };

typedef struct {
    const char *text;
    double size; /* in gpuplan's own unit */
} unit;

/* The first name and unit are gpuplan's own. Lists end with NULL. */
static const struct {
    const char *names[MOST_SPELLINGS];
    unit units[MOST_SPELLINGS];
    double values[ROWS];
} columns[] = {
    {{"sms", "SM count", "num SMs"}, {{"", 1}}, {2, 4, 6, 8, 2, 4, 6, 8}},
    {{"batch", "bs", "batch size", "minibatch"}, {{"", 1}}, {1, 1, 1, 1, 8, 8, 8, 8}},
    {{"mhz", "SM clock", "GPU frequency"},
     {{"", 1}, {"MHz", 1}, {"GHz", 1000}, {"kHz", 1e-3}},
     {1250, 1250, 1250, 1250, 1250, 1250, 1250, 1250}},
    {{"throughput", "tput", "goodput"},
     {{"", 1},
      {"req/s", 1},
      {"images per second", 1},
      {"samples/min", 1.0 / 60},
      {"k items/s", 1000}},
     {100, 200, 250, 320, 200, 400, 500, 640}},
    {{"latency", "batch latency", "lat", "step time", "response time"},
     {{"ms", 1}, {"s", 1000}, {"usec", 1e-3}, {"\xc2\xb5s", 1e-3}, {"ns", 1e-6}, {"seconds", 1000}},
     {12, 6, 5, 4, 50, 25, 20, 16}},
    {{"memory", "GPU memory", "mem", "VRAM", "memory used", "memory footprint"},
     {{"MiB", 1}, {"MB", 1}, {"GiB", 1024}, {"bytes", 1.0 / (1 << 20)}, {"KiB", 1.0 / 1024}},
     {256, 256, 256, 256, 640, 640, 640, 640}},
    {{"power", "GPU power", "power usage"},
     {{"W", 1}, {"watts", 1}, {"mW", 1e-3}, {"kW", 1000}},
     {10, 20, 40, 70, 15, 30, 60, 100}}};
enum { FIRST_FIGURE = 3 };

static int draw(unsigned short *random, int count)
{
    return (int)(erand48(random) * count);
}

static void print_styled(FILE *file, const char *heading, int style)
{
    for (const char *at = heading; *at; at++) {
        int letter = (unsigned char)*at;
        if (style == 1 && letter == ' ')
            letter = '_';
        else if (style == 2 && letter < 0x80)
            letter = toupper(letter);
        else if (style == 3 && letter == ' ' && isalpha((unsigned char)at[1]))
            letter = toupper((unsigned char)*++at);
        fputc(letter, file);
    }
}

/* Sets *scale to the size of the unit, and gives what follows each figure. */
static const char *print_heading(FILE *file, unsigned short *random, int column, double *scale)
{
    static const char *const before[] = {"", "", "avg ", "mean ", "measured ", "resnet "};
    static const char *const around[][2] = {{" ", ""}, {" (", ")"}, {" [", "]"}, {" in ", ""}};
    int names = 0, units = 0;
    while (columns[column].names[names])
        names++;
    while (columns[column].units[units].text)
        units++;
    unit chosen = columns[column].units[draw(random, units)];
    const char *const *marks = around[draw(random, GP_LENGTH(around))];
    const char *name = columns[column].names[draw(random, names)];
    /* gpuplan's own name for a clock holds its unit. */
    name = chosen.size != 1 && !strcmp(name, "mhz") ? "clock" : name;
    bool in_cells = column > FIRST_FIGURE && !draw(random, 8);
    bool in_heading = *chosen.text && !in_cells && (column == FIRST_FIGURE || draw(random, 20));
    const char *heading = gp_format(
        test_ctx, "%s%s%s%s%s",
        column >= FIRST_FIGURE ? before[draw(random, GP_LENGTH(before))] : "", name,
        in_heading ? marks[0] : "", in_heading ? chosen.text : "", in_heading ? marks[1] : "");
    print_styled(file, heading, draw(random, 4));
    *scale = chosen.size;
    return in_cells ? chosen.text : "";
}

/* With no generator, in gpuplan's own spelling and without the column `omitted`. */
static void write_table(unsigned short *random, int omitted)
{
    double scales[GP_LENGTH(columns)];
    const char *suffixes[GP_LENGTH(columns)];
    FILE *file = fopen("t.csv", "w");
    ck_assert_ptr_nonnull(file);
    for (int i = 0; i < GP_LENGTH(columns); i++) {
        scales[i] = 1;
        suffixes[i] = "";
        if (random)
            suffixes[i] = print_heading(file, random, i, &scales[i]);
        else if (i != omitted)
            fprintf(file, "%s %s", *columns[i].names, columns[i].units->text);
        fputc(',', file);
    }
    fputs("note\n", file);
    for (int row = 0; row < ROWS; row++) {
        for (int i = 0; i < GP_LENGTH(columns); i++)
            fprintf(file, "%.12g %s,", columns[i].values[row] / scales[i], suffixes[i]);
        fputs("none\n", file);
    }
    fclose(file);
}

/* The plan's decisions and figures, or NULL for bad input. */
static const char *plan_text(void)
{
    const gp_workload *workload = gp_workload_load(test_ctx, "w.xml");
    const gp_model *model = workload ? gp_model_new(test_ctx, workload) : NULL;
    gp_plan plan;
    if (!model || !gp_solve(test_ctx, model, &(gp_solve_options){.gap = 1e-6}, &plan)) {
        ck_assert_msg(test_ctx->error->status == GP_BAD_INPUT, "%s", test_ctx->error->message);
        gp_clear_error(test_ctx);
        return NULL;
    }
    const char *text = gp_format(test_ctx, "%.6g", plan.value);
    for (const gp_partition *part = plan.gpus->partitions;
         part < plan.gpus->partitions + plan.gpus->partition_count; part++)
        text = gp_format(test_ctx, "%s, %d SMs at batch %d: %.6g ms, %.6g MiB, %.6g W", text,
                         part->sms, part->batch, part->latency_ms, part->memory_mib, part->power_w);
    return text;
}

TEST(a_respelled_table_gives_the_same_plan_or_is_refused)
{
    write_text("card.xml", "<device version='1' sms='8' boost-mhz='1000' memory-mib='1000' "
                           "idle-power-w='10' settable='none'/>");
    write_text("w.xml", "<workload version='1'><gpu device='card.xml' power-cap-w='60'/>"
                        "<job name='a' profile='t.csv' max-service-ms='30' min-share='0.1'/>"
                        "<job name='b' profile='t.csv' min-share='0.1'/></workload>");
    write_table(NULL, -1);
    const char *expected = plan_text();
    ck_assert_ptr_nonnull(expected);
    /* So a column that was dropped would show. */
    for (int omitted = 0; omitted < GP_LENGTH(columns); omitted++) {
        write_table(NULL, omitted);
        ck_assert_msg(!gp_same_text(plan_text(), expected), "%s", *columns[omitted].names);
    }
    unsigned short random[3] = {16, 0, 0};
    int refused = 0;
    for (int i = 0; i < TABLES; i++) {
        write_table(random, -1);
        const char *plan = plan_text();
        refused += !plan;
        ck_assert_msg(!plan || !strcmp(plan, expected), "%s\nis not\n%s\nfor\n%s", plan, expected,
                      read_text("t.csv"));
    }
    /* Some lack a unit, but a reader that refused them all must not pass. */
    ck_assert_int_gt(refused, 0);
    ck_assert_int_lt(refused, TABLES / 2);
}
