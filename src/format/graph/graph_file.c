#include "src/format/graph/graph_file.h"

#include "src/format/graph/builder.h"

typedef struct {
    const char *from, *to;
    double bytes;
    int line;
} named_edge;

typedef struct {
    const char *name;
    gp_task *tasks;
    int task_count;
    named_edge *edges;
    int edge_count;
} document;

static const gp_field task_fields[] = {
    GP_FIELD(gp_task, name, "name", TEXT, .help = "Unique in the graph", .required = true),
    GP_FIELD(gp_task, seconds, "seconds", REAL, .required = true,
             .help = "Its run time on one SM at the device's mean clock"),
    {0}};

static const gp_field edge_fields[] = {
    GP_FIELD(named_edge, from, "from", TEXT, .help = "The task that ends first", .required = true),
    GP_FIELD(named_edge, to, "to", TEXT, .help = "The task that waits for it", .required = true),
    GP_FIELD(named_edge, bytes, "bytes", REAL, .help = "The data passed between them"),
    {0}};

static const gp_element task_element = {.name = "task",
                                        .help = "Work for one SM",
                                        .size = sizeof(gp_task),
                                        .fields = task_fields,
                                        .line_offset = offsetof(gp_task, line)};

static const gp_element edge_element = {.name = "edge",
                                        .help = "A dependency",
                                        .size = sizeof(named_edge),
                                        .fields = edge_fields,
                                        .line_offset = offsetof(named_edge, line)};

static const gp_field graph_fields[] = {
    GP_FIELD(document, name, "name", TEXT, .help = "By default, the file's name"), {0}};

static const gp_child graph_children[] = {
    GP_CHILDREN(document, tasks, task_count, task_element, GP_MOST_DRAFT_TASKS, "tasks"),
    GP_CHILDREN(document, edges, edge_count, edge_element, GP_MOST_DRAFT_EDGES, "edges"),
    {0}};

const gp_element gp_graph_element = {.name = "graph",
                                     .help = "Tasks and the dependencies between them",
                                     .size = sizeof(document),
                                     .fields = graph_fields,
                                     .children = graph_children,
                                     .most_elements = GP_MOST_DRAFT_TASKS};

static int number_of(gp_graph_builder *draft, const char *name, int line)
{
    return gp_graph_builder_name(draft, (gp_span){name, (int)strlen(name)}, line);
}

static bool read_xml(gp_graph_builder *draft, const gp_file *file)
{
    document read = {0};
    if (!gp_xml_read(draft->scratch, file, &gp_graph_element, &read) ||
        (read.name && !(draft->graph->name = gp_format(draft->ctx, "%s", read.name))))
        return false;
    for (int i = 0; i < read.task_count; i++) {
        const gp_task *task = &read.tasks[i];
        int name = number_of(draft, task->name, task->line);
        if (name < 0 || !gp_graph_builder_task(draft, name, task->seconds, task->line))
            return false;
    }
    for (int i = 0; i < read.edge_count; i++) {
        const named_edge *edge = &read.edges[i];
        int from = number_of(draft, edge->from, edge->line);
        int to = number_of(draft, edge->to, edge->line);
        if (from < 0 || to < 0 || !gp_graph_builder_edge(draft, from, to, edge->bytes, edge->line))
            return false;
    }
    return gp_graph_builder_finish(draft);
}

gp_graph *gp_graph_read(gp_ctx *ctx, const gp_file *file, double gflops)
{
    GP_SCRATCH(scratch, ctx->error);
    gp_graph *graph = GP_NEW(ctx, gp_graph, 1);
    if (!graph || !(graph->path = gp_format(ctx, "%s", file->path)) ||
        !(graph->name = gp_path_stem(ctx, graph->path)))
        return NULL;
    gp_graph_builder draft = {.ctx = ctx, .scratch = &scratch, .graph = graph};
    if (gp_file_is_xml(file))
        return read_xml(&draft, file) ? graph : NULL;
    gp_file text;
    if (!gp_file_text(&scratch, file, &text))
        return NULL;
    char first = text.bytes[strspn(text.bytes, " \t\r\n")];
    bool read = first == '{' || first == '[' ? gp_wfcommons_read(&draft, &text)
                                             : gp_dot_read(&draft, &text, gflops);
    return read ? graph : NULL;
}

gp_graph *gp_graph_load(gp_ctx *ctx, const char *path, double gflops)
{
    GP_SCRATCH(scratch, ctx->error);
    gp_file file;
    return gp_file_read_up_to(&scratch, path, GP_MAX_GRAPH_BYTES, &file)
               ? gp_graph_read(ctx, &file, gflops)
               : NULL;
}
