/* The kinds of table that hold a profile. Each turns the rows that were picked into points. */
#ifndef GP_IMPORT_DIALECT_H
#define GP_IMPORT_DIALECT_H

#include "src/format/profile_table.h"
#include "src/format/table.h"

typedef struct {
    const gp_table_request *request;
    gp_ctx *scratch; /* owns the table */
    gp_table table;
    /* What holds for every row, from columns="percent=50" or an option. 0 or NAN if not given. */
    gp_point given;
    double latency_scale, memory_scale; /* turn those columns' numbers into ms and MiB */
    bool per_process;                   /* the throughput column is that of one process */
    bool device_picked;                 /* by where= */
    const char *form;                   /* how a published table was read, in words */
    const char *neighbours;             /* the models that were measured together, if several */
    gp_row units;                       /* a second header row, if the table has one */
} gp_reading;

typedef struct {
    const char *const *marks;   /* words that only this kind of file holds; ended by NULL */
    const char *const *columns; /* that find its header; ended by NULL */
    bool ragged;
    int most_rows; /* once picked; 0 for as many as a profile has points */
    /* Applies columns=, model= and where=. */
    bool (*pick)(gp_reading *reading);
    /* Fills in the points and provenance, in memory from `ctx`. */
    bool (*read)(gp_ctx *ctx, gp_reading *reading, gp_profile *profile);
} gp_dialect;

extern const gp_dialect gp_plain_dialect, gp_perf_analyzer_dialect, gp_model_analyzer_dialect,
    gp_nsight_dialect;

/* The dialect of a file's UTF-8 text; the plain one if it bears no other's marks. */
const gp_dialect *gp_dialect_of(const gp_file *text);

/* Reads the request's table, and gives its dialect or NULL. */
const gp_dialect *gp_reading_open(gp_reading *reading);
/* columns=: renames, and figures for every row. */
bool gp_apply_columns(gp_reading *reading);
bool gp_rename_column(gp_reading *reading, const char *name, const char *old_name);
/* model=, where= and the device. Only the device may leave no rows. */
bool gp_pick_model(gp_reading *reading);
bool gp_pick_where(gp_reading *reading);
bool gp_pick_device(gp_reading *reading);

/* "--" where advice names an option, and "" where it names an attribute. */
const char *gp_advice_dashes(const gp_reading *reading);
bool gp_point_has_size(const gp_point *point);
/* A row's point from the columns that have gpuplan's own names, and from what is given. Positions
 * come from gp_point_columns. */
int *gp_point_columns(gp_reading *reading);
bool gp_read_point(gp_reading *reading, int row, const int *columns, gp_point *point);

#endif
