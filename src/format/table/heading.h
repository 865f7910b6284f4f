/* A column's heading as a quantity and a unit, whatever words surround them. */
#ifndef GP_TABLE_HEADING_H
#define GP_TABLE_HEADING_H

#include <stdbool.h>

typedef enum {
    GP_NO_QUANTITY,
    GP_QUANTITY_SMS,
    GP_QUANTITY_PERCENT,
    GP_QUANTITY_SLICES,
    GP_QUANTITY_BATCH,
    GP_QUANTITY_PROCS,
    GP_QUANTITY_CLOCK,
    GP_QUANTITY_THROUGHPUT,
    GP_QUANTITY_LATENCY,
    GP_QUANTITY_TAIL,
    GP_QUANTITY_CLOCK_SHARE,
    GP_QUANTITY_MEMORY,
    GP_QUANTITY_POWER,
    GP_QUANTITY_BOARD_POWER,
    GP_QUANTITY_DRAM_GBS,
    GP_QUANTITY_DRAM_PCT,
    GP_QUANTITY_L2_PCT,
    GP_QUANTITY_SPREAD,
    GP_QUANTITY_SAMPLES,
    /* The rest are no attributes of a point. */
    GP_QUANTITY_TIME, /* with no word for what was timed */
    GP_QUANTITY_RATE, /* of the work offered */
    GP_QUANTITY_CONCURRENCY,
    GP_QUANTITY_COUNT
} gp_quantity;

/* gpuplan's own heading for each, such as latency_ms. It also fixes the unit. */
extern const char *const gp_quantity_names[GP_QUANTITY_COUNT];

typedef enum { GP_COLUMN_UNREAD, GP_COLUMN_READ, GP_COLUMN_SET_ASIDE } gp_column_use;

typedef struct {
    gp_quantity quantity;
    double scale;     /* to the unit of gpuplan's own heading; NAN if it gives no unit */
    int rank;         /* of several for one quantity the lowest is read; 0 is gpuplan's own */
    bool doubtful;    /* it speaks of the quantity, but may well be another, as "CPU memory" is */
    bool qualified;   /* by words that are not known */
    bool per_process; /* of a throughput */
    bool in_batches;  /* a throughput that counts whole batches, as it/s does */
    bool of_subitems; /* a throughput of tokens or bytes, which a batch does not count */
    bool counts_repeats; /* by the user's word */
    gp_column_use use;
} gp_heading;

gp_heading gp_heading_read(const char *text);
/* The scale of a heading's unit if it were of this quantity; NAN if it has no such unit. */
double gp_heading_scale(gp_quantity quantity, const char *text);
/* The scale of a unit that follows a figure in a cell, as in "32 ms"; NAN if it is not one of the
 * quantity's. */
double gp_unit_scale(gp_quantity quantity, const char *unit);

bool gp_is_unit(const char *text);

/* Names match whatever their letter case and punctuation: "Memory (MiB)" is memory_mib. */
bool gp_same_column_name(const char *a, const char *b);

#endif
