/* A whole fleet as configurations, in which every job is served and limits may be broken. */
#ifndef GP_FLEET_ASSIGNMENT_H
#define GP_FLEET_ASSIGNMENT_H

#include "models/core/cluster.h"
#include "models/core/number.h"
#include "solver/fleet/master/fractional_solution.h"
#include "solver/fleet/search/configuration.h"

typedef struct {
    gp_ctx *ctx;
    const gp_inventory *inventory;
    gp_configuration *cards; /* those that a search may use; some may be empty */
    int *rooms;              /* for each card, the fragments that its array has room for */
    int card_count;
} gp_assignment;

static inline gp_assignment gp_no_cards(gp_ctx *ctx, const gp_inventory *inventory)
{
    return (gp_assignment){ctx, inventory};
}

static inline bool gp_needs_several_domains(const gp_job *job)
{
    return job->survive || gp_least_spread(job) > 1;
}

int gp_fragment_count(const gp_assignment *assignment);
/* Of one type, or of all for -1. */
int gp_cards_in_use(const gp_assignment *assignment, int type);

/* Empty ones too. */
int gp_cards_open(const gp_assignment *assignment, int type);
/* For each card, the position of the first that is in its node. */
int *gp_group_by_node(gp_ctx *ctx, const gp_assignment *assignment);

/* Copies the configuration into a card, or into a new one for index `card_count`. */
bool gp_assignment_set(gp_assignment *assignment, int index, const gp_configuration *card);
bool gp_assignment_copy(gp_assignment *to, const gp_assignment *from);

bool gp_add_fragment(gp_assignment *assignment, int index, gp_fragment fragment);
/* The last card takes its position. */
void gp_drop_card(gp_assignment *assignment, int index);

/* Rounds a master's solution onto empty cards, which it opens if there are none. Leaves `complete`
 * false if some job found no place. */
bool gp_assignment_from_shares(gp_assignment *assignment, const gp_fractional_solution *solution,
                               bool *complete);
/* Starts from no cards, and takes those of the plan's partitions that the workload still allows. */
bool gp_assignment_from_plan(gp_assignment *assignment, const gp_plan *plan);
/* After that: covers what each job lacks with fragments like those that it has in this plan, and
 * scales down a service that has too much. This and rounding leave the rates that placement.h
 * describes. */
bool gp_add_missing_jobs(gp_assignment *assignment, const gp_plan *plan, bool *complete);

/* Fills in the plan's cards. */
bool gp_assignment_to_plan(gp_ctx *ctx, const gp_assignment *assignment, gp_plan *plan);

/* For each job, its fragments' rates, or their number if it has no rate. */
double *gp_sum_fragments(gp_ctx *ctx, const gp_assignment *assignment);

/* Changes the fragment's setting to the one of about the same speed on another type. False if the
 * job cannot run there. */
bool gp_translate_fragment(const gp_inventory *inventory, int from_type, int to_type,
                           gp_fragment *fragment);

#endif
