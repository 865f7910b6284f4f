/* A class of card configurations, what its cards supply, and prices for those supplies. Classes are
 * the nodes of exact pricing's tree, and the pooled master has one for each family. */
#ifndef GP_FLEET_CARD_CLASS_H
#define GP_FLEET_CARD_CLASS_H

#include "solver/fleet/model/goal.h"
#include "solver/fleet/model/inventory.h"

/* Keeps the row for power near 1, as the others are. */
#define GP_WATTS_PER_UNIT 100.0

/* What jobs use and cards supply. */
enum {
    GP_UNITS,
    /* Dual feasible functions of the units: no card holds two partitions of over a half, or three
     * of over a third. */
    GP_OVER_HALF,
    GP_OVER_THIRD,
    /* One for each of the class's limits on its number of large partitions. */
    GP_COUNTS,
    GP_MOST_COUNT_LIMITS = 8,
    GP_MEMORY = GP_COUNTS + GP_MOST_COUNT_LIMITS,
    GP_CLIENTS,
    GP_WATTS,
    GP_PRESSURES,
    /* Majorisation: above any threshold, partitions' mean clocks sum to no more than the SMs'. */
    GP_THRESHOLDS = GP_PRESSURES + GP_RESOURCE_COUNT,
    GP_THRESHOLD_COUNT = 12,
    GP_SUPPLIES = GP_THRESHOLDS + GP_THRESHOLD_COUNT
};

typedef struct {
    double of[GP_SUPPLIES];
} gp_amounts;

/* At least, or at most, so many partitions have more than `above_units`. */
typedef struct {
    int above_units, count;
    bool is_least;
} gp_count_limit;

/* The configurations of a family's cards whose type, clock and summed pressure lie in given ranges.
 */
typedef struct {
    int family;
    int first_point, last_point;   /* of the family's grid */
    int first_member, last_member; /* of its types */
    gp_pressure low, high;
    gp_count_limit count_limits[GP_MOST_COUNT_LIMITS];
    int count_limit_count;
} gp_card_class;

/* Every configuration of the family's cards. */
gp_card_class gp_whole_class(const gp_inventory *inventory, int family);

typedef struct {
    const gp_inventory *inventory;
    gp_fleet_goal goal;
    double (*threshold_mhz)[GP_THRESHOLD_COUNT];      /* for each family; INFINITY where unused */
    double (*threshold_supplies)[GP_THRESHOLD_COUNT]; /* for each type */
    bool simulates;                                   /* those queues that have no Markov chain */
    double work;                                      /* in steps of about a nanosecond */
    struct gp_solo_sample *samples;                   /* a cache of predictions */
    int sample_count;
    gp_outcome outcomes[2]; /* working space */

    /* From gp_pricer_set_class. */
    gp_card_class card_class;
    const gp_family *family;
    int budget, most_clients;            /* of one card */
    double *power_ratios, *power_errors; /* as for a pool: the best among the class's */

    /* From gp_pricer_set_prices. */
    gp_amounts prices;
    double client_price;
    double *unit_prices;  /* of each number of units */
    double *clock_prices; /* of one unit, at each grid point */
} gp_pricer;

bool gp_pricer_make(gp_ctx *ctx, const gp_inventory *inventory, gp_pricer *pricer);
void gp_pricer_set_class(gp_pricer *pricer, const gp_card_class *card_class);
/* These must follow any change of class. */
void gp_pricer_set_prices(gp_pricer *pricer, const gp_amounts *prices);

/* Fills in the supplies before GP_MEMORY that one partition of this size uses. */
void gp_use_of_size(const gp_pricer *pricer, int units, gp_amounts *use);
/* Fills in those from GP_THRESHOLDS on, once GP_UNITS is. */
void gp_use_of_clock(const gp_pricer *pricer, double mhz, gp_amounts *use);

/* What one card of a member type supplies to the class, INFINITY where there is no limit, and what
 * it takes from the score. False if no card of the type can be in the class. */
bool gp_class_supply(const gp_pricer *pricer, int member, gp_amounts *supply, double *charge);

static inline double gp_price_of(const gp_amounts *prices, const gp_amounts *amounts)
{
    double price = 0;
    for (int supply = 0; supply < GP_SUPPLIES; supply++)
        price += prices->of[supply] > 0 ? prices->of[supply] * amounts->of[supply] : 0;
    return price;
}

#endif
