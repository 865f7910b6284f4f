/* The columns of the aggregate relaxation. Each is one way to run a job, with figures that are at
 * least as good as those of any partition that it stands for. */
#ifndef GP_AGGREGATE_COLUMNS_H
#define GP_AGGREGATE_COLUMNS_H

#include "models/core/number.h"
#include "models/evaluate/sharing.h"

/* MIG instances of 1 to this many slices are counted; a larger one is counted as a 4g is. */
#define GP_SLICE_CLASSES 4

/* What a column gives or takes. Some stand for a range of entries. */
typedef enum {
    GP_AMOUNT_SCORE,
    GP_AMOUNT_SHARE,
    GP_AMOUNT_CARDS, /* its units over a card's; 0 for a job that may share SMs */
    GP_AMOUNT_SLICES,
    GP_AMOUNT_MEMORY = GP_AMOUNT_SLICES + GP_SLICE_CLASSES,
    GP_AMOUNT_POWER,
    GP_AMOUNT_PRESSURE,
    GP_AMOUNT_LATENCY = GP_AMOUNT_PRESSURE + GP_RESOURCE_COUNT,
    /* For a job that may share SMs, as fractions of the card. */
    GP_AMOUNT_SPEED = GP_AMOUNT_LATENCY + GP_LATENCY_KINDS, /* its SMs times its speed on them */
    GP_AMOUNT_FULL_SPEED, /* the same, if it needs blocks enough for GP_FULL_SPEED */
    GP_AMOUNT_RESIDENCE,  /* the SMs on which it has blocks */
    GP_AMOUNT_SM_PARTS,
    GP_AMOUNT_PIPELINES = GP_AMOUNT_SM_PARTS + GP_SM_PARTS,
    GP_AMOUNTS = GP_AMOUNT_PIPELINES + GP_PIPELINES
} gp_amount;

/* A setting over a narrow range of clocks. */
typedef struct {
    int type;
    gp_setting setting;
    double mhz;         /* the top of the range */
    gp_outcome outcome; /* alone, at that clock */
    gp_demand least, most;
    double least_throughput, least_power_w, least_p99_ms;

    /* For a job that may share SMs, whose part of them is equivalent to this size. */
    double least_fill;        /* the next smaller size over this one */
    double busy_sms_per_item; /* from gp_busy_sms_per_item */
    double least_busy_sms;    /* on this size or any larger, if nothing paces it */
} gp_operating_point;

/* On shared SMs. A spread job has blocks on more SMs than its size, where it is more efficient. */
typedef enum { GP_LOW_OCCUPANCY, GP_UNDER_QUOTA, GP_SPREAD, GP_COLUMN_MODES } gp_column_mode;

typedef struct {
    const gp_operating_point *point;
    double least_rate, most_rate; /* of one replica of a service */
    bool is[GP_COLUMN_MODES];
    const gp_operating_point *spread; /* the smallest size on which it then has blocks */
    double speedup;                   /* its efficiency there, over that at its size */
    bool trimmed;                     /* it takes only as much of its last SM as its limits need */
    int last_used;                    /* the number of the last node whose solution had it */

    /* From gp_evaluate_column. */
    bool feasible;
    double slowdown, replicas;
    double amounts[GP_AMOUNTS];
    /* For the master. */
    bool p99_simulated, in_master;
    double reduced_cost;
} gp_job_column;

typedef struct {
    const gp_model *model;
    int job;
    const gp_pipeline *pipeline; /* of which it is a stage, or NULL */
    double p99_limit_ms;         /* its own or its pipeline's; 0 for none */
    bool may_share;
    double least_busy_fraction; /* see gp_sharer */
    /* The least of each part of an SM for a speed of 1; first with full, then low occupancy. */
    gp_footprint footprints[2];
    gp_job_column *columns;
    int count;
} gp_job_columns;

/* The lowest and highest mean clocks that a partition can have. */
bool gp_clock_range(gp_ctx *ctx, const gp_model *model, int type, double *lowest, double *highest);

/* For a `job` whose first three members are set. */
bool gp_list_columns(gp_ctx *ctx, gp_job_columns *job);

/* The least slowdown of a column when the card's summed pressure is at least `total`. */
double gp_least_slowdown(const gp_job_columns *job, const gp_job_column *column, gp_pressure total);
/* Its amounts under that pressure, if the job must also reach `least_share`. Its p99 is only that
 * of an idle queue, until gp_simulate_column. */
void gp_evaluate_column(const gp_job_columns *job, gp_job_column *column, gp_pressure total,
                        double least_share);
void gp_simulate_column(const gp_job_columns *job, gp_job_column *column);

#endif
