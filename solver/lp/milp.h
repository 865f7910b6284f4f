/* Linear and mixed-integer programmes: the one place that calls GLPK. A model belongs to the
 * thread that made it, and its context must close on that thread. */
#ifndef GP_SOLVER_LP_MILP_H
#define GP_SOLVER_LP_MILP_H

#include "models/core/context.h"
#include "solver/options.h"

typedef struct gp_milp gp_milp;
typedef enum { GP_MINIMISE, GP_MAXIMISE } gp_sense;
typedef enum { GP_CONTINUOUS, GP_INTEGER } gp_column_kind;

gp_milp *gp_milp_new(gp_ctx *ctx, gp_sense sense);

/* Building. Rows and columns count from 0, and an open side is ±INFINITY. A failure is kept, and
 * reported by the next solve or export, so these calls need no checking. All of them may follow a
 * solve: the next one starts from the last basis. */
int gp_milp_row(gp_milp *milp, double low, double high);
int gp_milp_column(gp_milp *milp, gp_column_kind kind, double low, double high, double objective);
static inline int gp_milp_binary(gp_milp *milp, double objective)
{
    return gp_milp_column(milp, GP_INTEGER, 0, 1, objective);
}
/* Coefficients at one place add up. */
void gp_milp_add(gp_milp *milp, int row, int column, double coefficient);
void gp_milp_set_objective(gp_milp *milp, int column, double objective);
/* Names are for the exported file alone: letters, digits and underscores. */
void gp_milp_name_row(gp_milp *milp, int row, const char *format, ...) GP_PRINTF(3, 4);
void gp_milp_name_column(gp_milp *milp, int column, const char *format, ...) GP_PRINTF(3, 4);

int gp_milp_row_count(const gp_milp *milp);
int gp_milp_column_count(const gp_milp *milp);

typedef enum {
    GP_MILP_OPTIMAL,    /* within the gap */
    GP_MILP_FEASIBLE,   /* cut short, with a solution */
    GP_MILP_INFEASIBLE, /* proven */
    GP_MILP_UNBOUNDED,
    GP_MILP_UNDECIDED /* cut short, with none */
} gp_milp_outcome;

/* The arrays belong to the model, and last until its next solve. */
typedef struct {
    gp_milp_outcome outcome;
    double value;
    double bound;          /* no solution is better; infinite if nothing is proven */
    const double *columns; /* NULL without a solution; integer columns are exact in a MILP's */
    /* Only from an optimal LP: what one more unit of each row's limit adds to the objective. A
     * column's reduced cost is its objective less the sum of dual × coefficient. */
    const double *duals;
    int nodes; /* of the search tree */
} gp_milp_result;

/* A zeroed one will do. */
typedef struct {
    const double *start; /* a value for each column; ignored unless it is feasible */
    int node_limit;      /* ends the search at the same point on every machine; 0 for none */
} gp_milp_search;

/* These use the options' gap, deadline and stop flag. They are false only if the system or GLPK
 * failed: every other end is an outcome. `search` may be NULL. */
bool gp_milp_solve_lp(gp_milp *milp, const gp_solve_options *options, gp_milp_result *result);
bool gp_milp_solve(gp_milp *milp, const gp_solve_options *options, const gp_milp_search *search,
                   gp_milp_result *result);

/* The model in CPLEX LP format, or NULL. */
char *gp_milp_lp_text(gp_milp *milp);

#endif
