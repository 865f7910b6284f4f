/* A fleet's cards, for the searches that use the full model: each type's SMs and clock steps, and
 * for each family of types a table of what every job gets alone. */
#ifndef GP_FLEET_INVENTORY_H
#define GP_FLEET_INVENTORY_H

#include "models/evaluate/model.h"
#include "models/queue/capacity_cache.h"

/* A setting of a whole card's clock. */
typedef struct {
    double ceiling_mhz;   /* INFINITY leaves the clocks alone */
    double ceiling_scale; /* gp_power_scale there */
    double mean_mhz, idle_w;
    double power_scale; /* gp_power_scale, averaged over the SMs */
    int lowered;        /* how many of the fastest SMs it slows */
} gp_card_clock;

typedef struct {
    int count;                /* of the cards that may be used */
    int family;               /* -1 if the mechanism cannot divide the type */
    double cap_w, memory_mib; /* INFINITY where they do not bind */
    int most_clients;
    /* For each point of the family's grid: gp_least_power_ratios against its representative, times
     * the least power mix; and the fraction by which power may lie below the straight line to the
     * next point. */
    double *power_ratios, *power_errors;

    gp_card_clock *clocks; /* ascending; the last leaves the clocks alone */
    int clock_count;
    bool sms_differ;   /* so it matters which SMs a partition gets */
    bool one_clock;    /* all of a card's partitions run at one clock, in every plan */
    bool sets_each_sm; /* so each partition may have a clock of its own */
    /* Positions in device->sms, fastest first, and prefix sums over that order. */
    int *sms;
    double *mhz_sums, *scale_sums;
} gp_pool;

/* A job alone, at one setting and clock. */
typedef struct {
    float throughput; /* 0 if it cannot run */
    float power_w;
    /* For a job with a rate, a ceiling on the part of it that one replica takes. For any other, its
     * gp_limit_headroom. */
    float headroom;
    /* On a continuous grid: the most by which throughput lies above the straight line to the next
     * clock, as a fraction, power below it, in watts, and a headroom of 1 above it. */
    float throughput_error, power_error_w, headroom_error;
} gp_table_entry;

typedef struct {
    gp_setting *settings; /* by batch and process count, then by ascending size */
    double *memory_mib;   /* for each setting, the least at any clock */
    int count;
    bool rises_with_clock;   /* throughput and power do, at every setting */
    gp_table_entry *entries; /* see gp_table_entries */
} gp_job_table;

typedef struct {
    int representative;     /* the type whose predictions and clocks the tables use */
    int *types, type_count; /* those with similar power are neighbours */
    double *grid_mhz;       /* ascending */
    int grid_count;
    bool continuous; /* partitions may also have mean clocks between those of the grid */
    bool one_clock;  /* as for a pool */
    /* For each number of SMs, the highest and lowest mean clock on any of the types. */
    double *best_mhz, *worst_mhz;
    gp_job_table *tables; /* for each job */
} gp_family;

typedef struct {
    const gp_model *model;
    gp_pool *pools; /* for each type */
    gp_family *families;
    int family_count;
    gp_capacity_cache *queues;  /* NULL if no job has p99-ms */
    int *tenants, tenant_count; /* see gp_number_tenants */
    gp_idset lost;              /* cards that the pools' counts leave out */
} gp_inventory;

/* One for each of the table's settings. */
static inline gp_table_entry *gp_table_entries(const gp_job_table *table, int grid_point)
{
    return table->entries + (size_t)grid_point * table->count;
}

static inline bool gp_same_variant(gp_setting a, gp_setting b)
{
    return a.batch == b.batch && a.procs == b.procs;
}

/* For mechanisms whose partitions are not placed. Gives no families where the tables would take too
 * much memory. */
bool gp_inventory_make(gp_ctx *ctx, const gp_model *model, gp_inventory *inventory);

/* The lowest of the pool's clocks that allows so many MHz. */
int gp_nearest_clock(const gp_pool *pool, double mhz);

/* Takes cards out of the pools. */
void gp_withdraw_from_pools(gp_inventory *inventory, gp_idset lost);

/* Fills in family->tables, once the grid is set. */
bool gp_tabulate_family(gp_ctx *ctx, const gp_model *model, gp_family *family);

/* Whether it matters which of the type's SMs a partition gets. */
bool gp_sms_differ(const gp_model *model, int type);

#endif
