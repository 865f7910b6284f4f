/* A graph as a reader meets it, where an edge may name a task before the task is defined. */
#ifndef GP_FORMAT_GRAPH_BUILDER_H
#define GP_FORMAT_GRAPH_BUILDER_H

#include "models/core/graph.h"
#include "src/format/io/file.h"
#include "src/format/io/names.h"

/* Low enough that a file past them is refused before it has cost much memory. */
enum { GP_MOST_DRAFT_TASKS = 2000000, GP_MOST_DRAFT_EDGES = 6000000 };

typedef struct {
    gp_ctx *ctx;     /* owns the graph */
    gp_ctx *scratch; /* lasts while the file is read */
    gp_graph *graph;
    gp_names names; /* a name's value is its task, once it has one */
} gp_graph_builder;

/* Records bad input at a line of the file. */
#define gp_graph_builder_fail(draft, line, ...)                                                    \
    (gp_set_error((draft)->ctx, GP_BAD_INPUT, __VA_ARGS__), gp_graph_builder_blame(draft, line))
#define gp_graph_builder_blame(draft, line) gp_fail_in((draft)->ctx, (draft)->graph->path, line)

/* A finite number from `least` up. `what` names it in a message. */
bool gp_graph_builder_number(gp_graph_builder *draft, gp_span text, gp_span what, double least,
                             int line, double *value);
/* The number of a task's name, or -1. */
int gp_graph_builder_name(gp_graph_builder *draft, gp_span name, int line);
bool gp_graph_builder_refuse_edges(gp_graph_builder *draft, int line);
/* These take such numbers. */
bool gp_graph_builder_task(gp_graph_builder *draft, int name, double seconds, int line);
bool gp_graph_builder_edge(gp_graph_builder *draft, int from, int to, double bytes, int line);
bool gp_graph_builder_finish(gp_graph_builder *draft);

/* The readers, which take UTF-8 and finish the draft. */
bool gp_dot_read(gp_graph_builder *draft, const gp_file *text, double gflops);
bool gp_wfcommons_read(gp_graph_builder *draft, const gp_file *text);

#endif
