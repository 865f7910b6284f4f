/* Which of the workload's cards an assignment may use: opening them, and closing them to save their
 * cost. Where nodes are paid for whole, cards are opened a node at a time. */
#ifndef GP_FLEET_CARDS_H
#define GP_FLEET_CARDS_H

#include "solver/fleet/search/assignment.h"

/* Adds empty cards of the type until it has at least so many, or its stock is used up. */
bool gp_open_cards(gp_assignment *assignment, int type, int count);

/* Adds at least so many while there are any, of the types on which most is already spent. */
bool gp_open_more_cards(gp_assignment *assignment, int more);

/* The price of the open cards, or of only those in use. */
bool gp_assignment_cost(const gp_assignment *assignment, bool counts_empty, double *cost);

/* Worst fit: the emptiest card for a replica of the job, other than `excluded`. It prefers the
 * type's family, the job's tenant, and cards that add to its spread. -1 if none runs the job.
 * `owners` gives each empty card's tenant; if it is NULL, tenants count those cards as full. */
int gp_emptiest_card(const gp_assignment *assignment, int type, const gp_fragment *fragment,
                     int excluded, const int *owners);

typedef struct {
    bool is_closed; /* otherwise no card could be, and the assignment may be in any state */
    int tenant;     /* whose fragments were moved; -1 if the card was empty */
} gp_closure;

/* Closes the card that does least for its cost, and spreads its fragments over the others. The
 * vacancy is moved to the least useful node, so that closing enough cards saves that node.
 * `spared` says for each tenant whether to leave its cards alone, and may
 * be NULL. */
bool gp_close_card(gp_assignment *assignment, const bool *spared, gp_closure *closure);

#endif
