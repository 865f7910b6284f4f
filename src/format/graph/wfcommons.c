/* WfCommons workflow instances. From schema 1.5, a task's structure is under `specification` and
 * its run time under `execution`, joined by id. Before that both were in one list, joined by name.
 */
#include "src/format/graph/json_cursor.h"

#include "models/core/number.h"

typedef enum { OLD_LIST, SPECIFICATION, EXECUTION, FILES } section;
typedef enum { PARENT, CHILD, READS, WRITES } relation;

typedef struct {
    relation kind;
    int task, other; /* names of a task, and of a task or a file */
    int line;
    int earlier_writer; /* the link before this one that writes the same file, or -1 */
} task_link;

/* A task's run time, or a file's size. */
typedef struct {
    int name;
    double amount;
    int line;
} figure;

typedef struct {
    gp_graph_builder *draft;
    section within;
    bool lists_files; /* once each; older schemas repeat a file in every task that uses it */
    gp_names files;   /* a file's value is the last link that writes it */
    task_link *links;
    figure *times, *sizes;
    int link_count, time_count, size_count;
} workflow;

/* A task or a file, while its members are read. */
typedef struct {
    workflow *flow;
    gp_span id, name, direction;
    double amount;
    relation listing;
} record;

static bool add_figure(workflow *flow, figure **figures, int *count, figure added)
{
    figure *slot = added.name < 0 ? NULL : GP_PUSH(flow->draft->scratch, *figures, *count);
    if (slot)
        *slot = added;
    return slot;
}

static bool add_link(workflow *flow, relation kind, gp_span name, int line)
{
    gp_ctx *scratch = flow->draft->scratch;
    if (flow->link_count == GP_MOST_DRAFT_EDGES)
        return gp_graph_builder_refuse_edges(flow->draft, line);
    int other = kind >= READS ? gp_name_number(scratch, &flow->files, name, line)
                              : gp_graph_builder_name(flow->draft, name, line);
    task_link *slot = other < 0 ? NULL : GP_PUSH(scratch, flow->links, flow->link_count);
    if (slot)
        *slot = (task_link){.kind = kind, .other = other, .line = line};
    return slot;
}

static bool read_link(gp_cursor *cursor, void *subject)
{
    const record *task = subject;
    gp_span name;
    return gp_cursor_string(cursor, &name) &&
           add_link(task->flow, task->listing, name, cursor->line);
}

static bool read_file_member(gp_cursor *cursor, void *subject)
{
    record *file = subject;
    if (gp_span_is(cursor->key, "id"))
        return gp_cursor_string(cursor, &file->id);
    if (gp_span_is(cursor->key, "name"))
        return gp_cursor_string(cursor, &file->name);
    if (gp_span_is(cursor->key, "link"))
        return gp_cursor_string(cursor, &file->direction);
    if (gp_span_is(cursor->key, "sizeInBytes") || gp_span_is(cursor->key, "size"))
        return gp_cursor_amount(cursor, &file->amount);
    return gp_cursor_skip(cursor);
}

static bool read_file(gp_cursor *cursor, void *subject)
{
    workflow *flow = subject;
    record file = {0};
    int line = cursor->line;
    if (!gp_cursor_object(cursor, read_file_member, &file))
        return false;
    gp_span name = file.id.text ? file.id : file.name;
    if (!name.text)
        return gp_graph_builder_fail(flow->draft, line, "this file has no id");
    int number = gp_name_number(flow->draft->scratch, &flow->files, name, line);
    return add_figure(flow, &flow->sizes, &flow->size_count, (figure){number, file.amount, line}) &&
           (flow->within == FILES ||
            add_link(flow, gp_span_is(file.direction, "output") ? WRITES : READS, name, line));
}

static bool read_task_member(gp_cursor *cursor, void *subject)
{
    static const char *const lists[] = {"parents", "children", "inputFiles", "outputFiles"};
    record *task = subject;
    if (gp_span_is(cursor->key, "id"))
        return gp_cursor_string(cursor, &task->id);
    if (gp_span_is(cursor->key, "name"))
        return gp_cursor_string(cursor, &task->name);
    if (gp_span_is(cursor->key, "runtimeInSeconds") || gp_span_is(cursor->key, "runtime"))
        return gp_cursor_amount(cursor, &task->amount);
    if (gp_span_is(cursor->key, "files"))
        return gp_cursor_array(cursor, read_file, task->flow);
    for (task->listing = PARENT; task->listing <= WRITES; task->listing++)
        if (gp_span_is(cursor->key, lists[task->listing]))
            return gp_cursor_array(cursor, read_link, task);
    return gp_cursor_skip(cursor);
}

static bool read_task(gp_cursor *cursor, void *subject)
{
    workflow *flow = subject;
    gp_graph_builder *draft = flow->draft;
    record task = {.flow = flow, .amount = NAN};
    int line = cursor->line, first_link = flow->link_count;
    if (!gp_cursor_object(cursor, read_task_member, &task))
        return false;
    gp_span id =
        !task.id.text || (flow->within == OLD_LIST && task.name.text) ? task.name : task.id;
    if (!id.text)
        return gp_graph_builder_fail(draft, line, "this task has no id");
    int name = gp_graph_builder_name(draft, id, line);
    for (int i = first_link; i < flow->link_count; i++)
        flow->links[i].task = name;
    return name >= 0 &&
           (flow->within == EXECUTION || gp_graph_builder_task(draft, name, NAN, line)) &&
           (isnan(task.amount) ||
            add_figure(flow, &flow->times, &flow->time_count, (figure){name, task.amount, line}));
}

static bool read_within(gp_cursor *cursor, workflow *flow, section inner, gp_value_reader *read)
{
    section outer = flow->within;
    flow->within = inner;
    flow->lists_files |= inner == FILES;
    bool done = (inner == FILES ? gp_cursor_array : gp_cursor_object)(cursor, read, flow);
    flow->within = outer;
    return done;
}

static bool read_workflow_member(gp_cursor *cursor, void *subject)
{
    workflow *flow = subject;
    if (gp_span_is(cursor->key, "specification"))
        return read_within(cursor, flow, SPECIFICATION, read_workflow_member);
    if (gp_span_is(cursor->key, "execution"))
        return read_within(cursor, flow, EXECUTION, read_workflow_member);
    if (gp_span_is(cursor->key, "files"))
        return read_within(cursor, flow, FILES, read_file);
    if (gp_span_is(cursor->key, "tasks") || gp_span_is(cursor->key, "jobs"))
        return gp_cursor_array(cursor, read_task, flow);
    return gp_cursor_skip(cursor);
}

static bool read_top_member(gp_cursor *cursor, void *subject)
{
    gp_span version;
    if (gp_span_is(cursor->key, "workflow"))
        return gp_cursor_object(cursor, read_workflow_member, subject);
    if (!gp_span_is(cursor->key, "schemaVersion"))
        return gp_cursor_skip(cursor);
    return gp_cursor_numeral(cursor, &version) &&
           ((version.length > 1 && strncmp(version.text, "1.", 2) == 0) ||
            gp_graph_builder_fail(
                cursor->draft, cursor->line,
                "WfCommons schema %.*s is not one that gpuplan reads, which are 1.x",
                GP_SPAN_SHOWN(version)));
}

static bool set_times(const workflow *flow)
{
    gp_graph_builder *draft = flow->draft;
    gp_task *tasks = draft->graph->tasks;
    for (int i = 0; i < flow->time_count; i++) {
        gp_task *task = &tasks[draft->names.items[flow->times[i].name].value];
        if (!isnan(task->seconds))
            return gp_graph_builder_fail(draft, flow->times[i].line,
                                         "task \"%.80s\" has a second run time", task->name);
        task->seconds = flow->times[i].amount;
    }
    for (int t = 0; t < draft->graph->task_count; t++)
        if (isnan(tasks[t].seconds))
            return gp_graph_builder_fail(draft, tasks[t].line,
                                         "task \"%.80s\" has no runtimeInSeconds", tasks[t].name);
    return true;
}

/* A task's inputs are sorted by where they come from. */
static gp_edge *find_edge(const gp_graph *graph, int from, int to)
{
    for (int low = graph->first_input[to], high = graph->first_input[to + 1]; low < high;) {
        int middle = (low + high) / 2;
        gp_edge *edge = &graph->edges[graph->inputs[middle]];
        if (edge->from == from)
            return edge;
        if (edge->from < from)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}

/* An edge carries the files that its parent writes and its child reads. */
static bool set_bytes(workflow *flow)
{
    const gp_name *tasks = flow->draft->names.items;
    gp_name *files = flow->files.items;
    double *sizes = GP_NEW(flow->draft->scratch, double, flow->files.count);
    if (!sizes)
        return false;
    for (int i = 0; i < flow->size_count; i++) {
        const figure *size = &flow->sizes[i];
        if (flow->lists_files && sizes[size->name] && sizes[size->name] != size->amount)
            return gp_graph_builder_fail(flow->draft, size->line,
                                         "file \"%.*s\" has a second, different size",
                                         GP_SPAN_SHOWN(files[size->name].span));
        sizes[size->name] = size->amount;
    }
    for (int i = 0; i < flow->link_count; i++) {
        if (flow->links[i].kind == WRITES) {
            flow->links[i].earlier_writer = files[flow->links[i].other].value;
            files[flow->links[i].other].value = i;
        }
    }
    for (int i = 0; i < flow->link_count; i++) {
        const task_link *reader = &flow->links[i];
        for (int w = reader->kind == READS ? files[reader->other].value : -1; w >= 0;
             w = flow->links[w].earlier_writer) {
            gp_edge *edge = find_edge(flow->draft->graph, tasks[flow->links[w].task].value,
                                      tasks[reader->task].value);
            if (edge)
                edge->bytes += sizes[reader->other];
        }
    }
    return true;
}

bool gp_wfcommons_read(gp_graph_builder *draft, const gp_file *text)
{
    workflow flow = {.draft = draft};
    if (!gp_cursor_document(draft, text, read_top_member, &flow))
        return false;
    if (!draft->names.count)
        return gp_graph_builder_fail(draft, 1,
                                     "there are no tasks in workflow.specification.tasks");
    for (int i = 0; i < flow.link_count; i++) {
        const task_link *link = &flow.links[i];
        bool upward = link->kind == PARENT;
        if (link->kind <= CHILD &&
            !gp_graph_builder_edge(draft, upward ? link->other : link->task,
                                   upward ? link->task : link->other, 0, link->line))
            return false;
    }
    return gp_graph_builder_finish(draft) && set_times(&flow) && set_bytes(&flow);
}
