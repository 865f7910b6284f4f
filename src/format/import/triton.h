/* What Triton's perf_analyzer and Model Analyzer have in common. Their rows are levels of load on
 * one server, which is one process however many instances of the model it runs. Neither records the
 * size of its partition. */
#ifndef GP_IMPORT_TRITON_H
#define GP_IMPORT_TRITON_H

#include "src/format/import/dialect.h"

#define GP_BYTES_PER_MIB 1048576.0
#define GP_LARGEST_BATCH 1e6

/* NAN for a blank or a missing column. */
bool gp_triton_figure(gp_reading *reading, int row, const char *name, double *value);

typedef struct {
    /* Its batch is all that the server worked on at once, and its latency leaves out the time
     * spent behind other requests, where the file shows that. */
    gp_point point;
    gp_point client;          /* the setting as the client had it, with the batch of one request */
    double concurrency, rate; /* the load, in requests; one of them is 0 */
    double busy;              /* the part of the time that the server computed; NAN if unknown */
    bool batch_unknown; /* the server may have merged requests, and the file does not show it */
} gp_load_level;

/* Turns the level's point from the client's setting into the server's. */
typedef bool gp_triton_row_reader(gp_reading *reading, int row, gp_load_level *level);
/* One point for each of the server's batches, with the best throughput that any load drew from it
 * and the latency of the lightest. */
bool gp_triton_points(gp_ctx *ctx, gp_reading *reading, const gp_point_columns *columns,
                      gp_triton_row_reader *read_row, gp_profile *profile);

#endif
