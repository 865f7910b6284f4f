#include "src/format/graph/builder.h"

#include "src/format/io/field.h"

#include <ctype.h>
#include <libxml/xmlstring.h>

bool gp_graph_builder_number(gp_graph_builder *draft, gp_span text, gp_span what, double least,
                             int line, double *value)
{
    char digits[128];
    while (text.length && isspace((unsigned char)text.text[0]))
        text = (gp_span){text.text + 1, text.length - 1};
    while (text.length && isspace((unsigned char)text.text[text.length - 1]))
        text.length--;
    if (text.length >= (int)sizeof digits)
        return gp_graph_builder_fail(draft, line, "%.*s is too long for a number",
                                     GP_SPAN_SHOWN(what));
    *(char *)mempcpy(digits, text.text, text.length) = '\0';
    gp_field number = {.kind = GP_FIELD_REAL, .min = least};
    if (gp_field_parse(draft->ctx, &number, digits, value))
        return true;
    gp_prefix_error(draft->ctx, "%.*s", GP_SPAN_SHOWN(what));
    return gp_graph_builder_blame(draft, line);
}

int gp_graph_builder_name(gp_graph_builder *draft, gp_span name, int line)
{
    int number = gp_name_number(draft->scratch, &draft->names, name, line);
    if (number < GP_MOST_DRAFT_TASKS)
        return number;
    gp_graph_builder_fail(draft, line, "more tasks than the limit of %d", GP_MOST_DRAFT_TASKS);
    return -1;
}

bool gp_graph_builder_refuse_edges(gp_graph_builder *draft, int line)
{
    return gp_graph_builder_fail(draft, line, "more edges than the limit of %d",
                                 GP_MOST_DRAFT_EDGES);
}

bool gp_graph_builder_task(gp_graph_builder *draft, int name, double seconds, int line)
{
    gp_name *known = &draft->names.items[name];
    if (known->value >= 0)
        return gp_graph_builder_fail(draft, line, "task \"%.*s\" is already defined on line %d",
                                     GP_SPAN_SHOWN(known->span),
                                     draft->graph->tasks[known->value].line);
    if (!known->span.length)
        return gp_graph_builder_fail(draft, line, "a task's name is empty");
    for (int i = 0; i < known->span.length; i++)
        if (iscntrl((unsigned char)known->span.text[i]))
            return gp_graph_builder_fail(draft, line, "a task's name holds a control character");
    known->value = draft->graph->task_count;
    return gp_graph_add_task(draft->ctx, draft->graph, (gp_task){NULL, seconds, line}) ||
           gp_graph_builder_blame(draft, line);
}

bool gp_graph_builder_edge(gp_graph_builder *draft, int from, int to, double bytes, int line)
{
    return gp_graph_add_edge(draft->ctx, draft->graph, (gp_edge){from, to, bytes, line}) ||
           gp_graph_builder_blame(draft, line);
}

bool gp_graph_builder_finish(gp_graph_builder *draft)
{
    gp_graph *graph = draft->graph;
    const gp_name *names = draft->names.items;
    size_t bytes = 0;
    for (int i = 0; i < draft->names.count; i++) {
        if (names[i].value < 0)
            return gp_graph_builder_fail(draft, names[i].line, "unknown task \"%.*s\"",
                                         GP_SPAN_SHOWN(names[i].span));
        bytes += names[i].span.length + 1;
    }
    if (!graph->task_count)
        return gp_graph_builder_fail(draft, 1, "the graph has no tasks");
    char *text = GP_NEW(draft->ctx, char, bytes);
    if (!text)
        return false;
    for (int i = 0; i < draft->names.count; i++) {
        graph->tasks[names[i].value].name = memcpy(text, names[i].span.text, names[i].span.length);
        if (!xmlCheckUTF8(BAD_CAST text))
            return gp_graph_builder_fail(draft, names[i].line, "a task's name is not UTF-8");
        text += names[i].span.length + 1;
    }
    for (gp_edge *edge = graph->edges; edge && edge < graph->edges + graph->edge_count; edge++) {
        edge->from = names[edge->from].value;
        edge->to = names[edge->to].value;
    }
    return gp_graph_finish(draft->ctx, graph);
}
