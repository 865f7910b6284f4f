#include "src/format/split_file.h"

#include "models/core/number.h"
#include "src/format/picture/chart.h"
#include "src/format/table/table.h"

#include <string.h>

enum { GIVEN_FIELDS = 6 };

#define DEVICE(...) GP_FIELD(gp_split_device, __VA_ARGS__)
static const gp_field device_fields[] = {
    DEVICE(name, "name", TEXT, .help = "Unique in the file", .required = true),
    DEVICE(compute_rate, "compute-rate", REAL, .help = "Units of load that it computes a second",
           .positive = true, .required = true),
    DEVICE(transfer_rate, "transfer-rate", REAL, .positive = true,
           .help = "Units a second that reach it; by default they are there already"),
    DEVICE(startup, "startup-s", REAL, .help = "Paid before its transfer, if it is used"),
    DEVICE(deadline, "deadline-s", REAL, .help = "When it must have ended", .positive = true),
    DEVICE(max_load, "max-load", REAL, .help = "The most that it holds", .positive = true),
    DEVICE(backend, "backend", TEXT, .help = "Its back end, in a live split"),
    DEVICE(load, "load", REAL, .help = "Its share", .always = true),
    DEVICE(start, "start", REAL, .help = "When it starts up", .always = true),
    DEVICE(sent, "sent", REAL, .help = "When it has its data", .always = true),
    DEVICE(end, "end", REAL, .help = "When it has computed its share", .always = true),
    DEVICE(chunks, "chunks", INT, .help = "Its launches, in a live split"),
    {0}};

static const gp_element device_element = {.name = "device",
                                          .help = "One that may take a share",
                                          .size = sizeof(gp_split_device),
                                          .fields = device_fields,
                                          .line_offset = offsetof(gp_split_device, line)};

static const char *const link_names[] = {"own", "shared", NULL};
static const char *const status_names[] = {"", "ran", "feasible", "optimal", NULL};

#define SPLIT(...) GP_FIELD(gp_split, __VA_ARGS__)
static const gp_field split_fields[] = {
    SPLIT(load, "load", REAL, .help = "The whole job, in any unit", .positive = true),
    SPLIT(links, "link", CHOICE, .help = "Whether transfers take turns", .choices = link_names),
    SPLIT(kernel, "kernel", TEXT, .help = "What a live split ran; its load is in blocks"),
    SPLIT(backend, "backend", TEXT, .help = "The back ends of a live split, joined by +"),
    SPLIT(status, "status", CHOICE, .choices = status_names,
          .help = "Whether it ran, and if not whether its bound is within the gap"),
    SPLIT(makespan, "makespan", REAL, .help = "Seconds until the last device ends"),
    SPLIT(lower_bound, "lower-bound", REAL, .help = "No split ends sooner"),
    SPLIT(synchronisations, "synchronisations", INT, .help = "How often the host met a device"),
    SPLIT(result_checked, "result-checked", FLAG, .help = "The joined output was right"),
    {0}};

static const gp_child split_children[] = {
    GP_CHILDREN(gp_split, devices, device_count, device_element, GP_MAX_SPLIT_DEVICES, "devices"),
    {0}};

const gp_element gp_split_element = {.name = "split",
                                     .help = "One job divided among unlike devices",
                                     .size = sizeof(gp_split),
                                     .fields = split_fields,
                                     .children = split_children};

static bool read_cell(gp_ctx *ctx, const gp_table *table, int row, const gp_field *field,
                      gp_split_device *device)
{
    int column = gp_table_column(table, field->name);
    const char *text = gp_table_cell(table, row, column);
    double value;
    if (field->required && !gp_table_require(ctx, table, field->name, &column))
        return false;
    if (!*text && !field->required)
        return true;
    if (!*text || field->kind == GP_FIELD_TEXT)
        return gp_field_parse(ctx, field, text, device) || gp_table_blame(ctx, table, row, column);
    return gp_table_number(ctx, table, row, column, &value) &&
           (gp_field_set_number(ctx, field, value, device) ||
            gp_table_blame(ctx, table, row, column));
}

/* A column of remarks does no harm, but one of figures may be a limit under a wrong name. */
static bool check_column(gp_ctx *ctx, const gp_table *table, int column)
{
    const char *heading = table->header.cells[column];
    for (int i = 0; i < GIVEN_FIELDS; i++)
        if (gp_same_column_name(heading, device_fields[i].name))
            return true;
    for (int row = 0; *heading && row < table->row_count; row++)
        if (strspn(gp_table_cell(table, row, column), "0123456789.,+-"))
            return gp_fail(ctx, GP_BAD_INPUT,
                           "%s:%d: unknown column \"%.80s\"; there may be name, compute_rate, "
                           "transfer_rate, startup_s, deadline_s and max_load",
                           table->path, table->header.line, heading);
    return true;
}

static bool read_table(gp_ctx *ctx, const gp_file *file, gp_split *split)
{
    gp_table table;
    if (!gp_table_read(ctx, file, (const char *[]){"compute_rate", NULL}, &table))
        return false;
    for (int column = 0; column < table.header.count; column++)
        if (!check_column(ctx, &table, column))
            return false;
    for (int row = 0; row < table.row_count; row++) {
        if (row == GP_MAX_SPLIT_DEVICES)
            return gp_fail(ctx, GP_BAD_INPUT, "%s:%d: there may be at most %d devices", file->path,
                           table.rows[row].line, GP_MAX_SPLIT_DEVICES);
        gp_split_device *device = GP_APPEND(ctx, split->devices, split->device_count);
        for (int i = 0; i < GIVEN_FIELDS; i++)
            if (!device || !read_cell(ctx, &table, row, &device_fields[i], device))
                return false;
        device->line = table.rows[row].line;
        if (!xmlCheckUTF8(BAD_CAST device->name))
            return gp_fail(ctx, GP_BAD_INPUT, "%s:%d: the name is not UTF-8", file->path,
                           device->line);
        if (gp_same_column_name(device->name, "total") || gp_same_column_name(device->name, "sum"))
            return gp_fail(ctx, GP_BAD_INPUT, "%s:%d: this looks like a row of totals; remove it",
                           file->path, device->line);
    }
    return true;
}

static bool check_names(gp_ctx *ctx, const char *path, const gp_split *split)
{
    for (int i = 0; i < split->device_count; i++)
        for (int j = 0; j < i; j++)
            if (strcmp(split->devices[i].name, split->devices[j].name) == 0)
                return gp_fail(ctx, GP_BAD_INPUT, "%s:%d: device \"%.80s\" is already on line %d",
                               path, split->devices[i].line, split->devices[i].name,
                               split->devices[j].line);
    return split->device_count || gp_fail(ctx, GP_BAD_INPUT, "%s:1: there are no devices", path);
}

gp_split *gp_split_read(gp_ctx *ctx, const gp_file *file)
{
    gp_split *split = GP_NEW(ctx, gp_split, 1);
    bool read = split && (gp_file_is_xml(file) ? gp_xml_read(ctx, file, &gp_split_element, split)
                                               : read_table(ctx, file, split));
    return read && check_names(ctx, file->path, split) ? split : NULL;
}

static void draw(const gp_svg *svg, const gp_split *split)
{
    enum { WIDTH = 760, LEFT = 150, TOP = 30, ROW = 24 };
    gp_chart chart = {svg,
                      {LEFT, TOP, WIDTH - LEFT - 25, split->device_count * ROW},
                      {.high = split->makespan, .title = "seconds"},
                      {.high = 1}};
    gp_svg_open(svg, WIDTH, TOP + chart.area.height + 45, "Each device's work over time");
    gp_chart_axes(&chart);
    for (int i = 0; i < split->device_count; i++) {
        const gp_split_device *device = &split->devices[i];
        const double times[] = {device->start, device->sent, device->end};
        const char *const phases[] = {"start-up and transfer", "computing"};
        gp_svg_text(svg, LEFT - 6, TOP + (i + 0.5) * ROW, GP_SMALL " " GP_END, "%s",
                    gp_clip_text(device->name, LEFT - 10).text);
        for (int phase = 0; phase < 2; phase++) {
            double x = gp_chart_x(&chart, times[phase]);
            gp_box box = {x, TOP + i * ROW + 2, fmax(0, gp_chart_x(&chart, times[phase + 1]) - x),
                          ROW - 4};
            gp_svg_rect(svg, box, !phase, phases[phase]);
            gp_svg_label(svg, box, GP_INK, phases[phase]);
        }
    }
    gp_svg_close(svg);
}

static bool list_shares(gp_sheet *sheet, const gp_split *split)
{
    static const char *const headings[] = {
        "device", ">load", ">%", ">per second", ">start s", ">sent s", ">end s", ">chunks", NULL};
    gp_text_table table = gp_text_open(sheet->ctx, headings);
    for (int i = 0; i < split->device_count; i++) {
        const gp_split_device *device = &split->devices[i];
        bool planned = device->load && !device->chunks;
        gp_text_cell(&table, "%s", device->name);
        gp_text_cell(&table, "%.9g", device->load);
        gp_text_figure(&table, 100 * device->load / split->load);
        gp_text_figure(&table, device->compute_rate);
        gp_text_figure(&table, planned ? device->start : NAN);
        gp_text_figure(&table, planned ? device->sent : NAN);
        gp_text_figure(&table, device->load ? device->end : NAN);
        gp_text_figure(&table, device->chunks ? device->chunks : NAN);
    }
    return gp_sheet_table(sheet, &table);
}

bool gp_report_split(gp_sheet *sheet, const void *subject)
{
    const gp_split *split = subject;
    if (split->status == GP_SPLIT_ASKED) {
        gp_sheet_title(sheet, "Devices for gpuplan split to divide a load among");
        return gp_sheet_facts(sheet, &gp_split_element, split) &&
               gp_sheet_children(sheet, split_children, split);
    }
    if (split->kernel && split->backend) {
        gp_sheet_title(sheet, "%s, %.9g blocks, on %s", split->kernel, split->load, split->backend);
        gp_sheet_line(sheet, "Makespan  %.6g s, %s, with %d synchronisations", split->makespan,
                      strcmp(split->backend, "sim") == 0 ? "simulated"
                      : strstr(split->backend, "sim")    ? "partly simulated"
                                                         : "measured",
                      split->synchronisations);
        gp_sheet_line(sheet, "Checked   every block ran once%s",
                      split->result_checked ? "; the joined output is right" : "");
    } else {
        gp_sheet_title(sheet, "A load of %.9g, with %s", split->load,
                       split->links == GP_SHARED_LINK ? "one shared link"
                                                      : "a link to each device");
        gp_sheet_line(sheet, "Makespan  %.6g s, predicted; %s, with a lower bound of %.6g s",
                      split->makespan, status_names[split->status], split->lower_bound);
    }
    if (gp_sheet_figure(sheet))
        draw(&sheet->svg, split);
    gp_sheet_heading(sheet, "Shares");
    return list_shares(sheet, split);
}
