/* Task graphs from DOT, WfCommons JSON or gpuplan's XML. */
#ifndef GP_FORMAT_GRAPH_GRAPH_FILE_H
#define GP_FORMAT_GRAPH_GRAPH_FILE_H

#include "models/core/graph.h"
#include "src/format/xml/xml.h"

/* The speed of an SM, for DOT files that give a task's size in operations. */
#define GP_DEFAULT_GFLOPS 1.0
#define GP_MAX_GRAPH_BYTES ((size_t)1 << 30)

extern const gp_element gp_graph_element;

/* The format is told from the contents. The graph comes finished. */
gp_graph *gp_graph_read(gp_ctx *ctx, const gp_file *file, double gflops);
gp_graph *gp_graph_load(gp_ctx *ctx, const char *path, double gflops);

#endif
