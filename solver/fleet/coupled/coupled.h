/* Plans a fleet whose jobs are coupled by contention, power or unequal SMs. A pooled linear master
 * gives a start, annealing improves it, and column generation bounds it and dives for better ones.
 */
#ifndef GP_FLEET_COUPLED_H
#define GP_FLEET_COUPLED_H

#include "solver/fleet/model/inventory.h"
#include "solver/options.h"

/* `plan` is evaluated or has no GPUs, and its bound is valid or NAN. Improves either where it can.
 * The plan leaves out the `lost` cards, and the bound does not.
 * `refuted` says that there is proven to be no plan. */
bool gp_search_coupled(gp_ctx *ctx, const gp_inventory *inventory, gp_idset lost,
                       const gp_solve_options *options, gp_plan *plan, bool *refuted);

/* The pooled master's bound alone. */
bool gp_bound_coupled(gp_ctx *ctx, const gp_inventory *inventory, const gp_solve_options *options,
                      double *bound);

/* Raises an evaluated plan's throughput, with no job's share over weight below its value. */
bool gp_raise_throughput_at_level(gp_ctx *ctx, const gp_inventory *inventory, gp_idset lost,
                                  const gp_solve_options *options, gp_plan *plan);

/* How many more cards of the type are enough for a plan; 0 if no number was found to be. */
bool gp_count_missing_cards(gp_ctx *ctx, const gp_inventory *inventory, gp_idset lost, int type,
                            const gp_solve_options *options, int *missing);

/* The first job that misses its limits even alone on any card, or -1. */
bool gp_find_unservable_job(gp_ctx *ctx, const gp_inventory *inventory, int *found);

#endif
