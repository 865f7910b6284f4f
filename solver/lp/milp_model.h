/* A programme as it is held between solves. GLPK gets a copy, so that only the solves, which are
 * guarded against its fatal errors, ever call it. */
#ifndef GP_SOLVER_LP_MILP_MODEL_H
#define GP_SOLVER_LP_MILP_MODEL_H

#include "solver/lp/milp.h"

#include <glpk.h>

typedef struct {
    double low, high;
    const char *name;
} gp_milp_range;

typedef struct {
    gp_milp_range range;
    gp_column_kind kind;
    double objective;
    int last_entry; /* -1 for none */
    bool copied;    /* GLPK has its entries */
} gp_milp_variable;

typedef struct {
    int row;
    int previous; /* in the same column; -1 for none */
    double coefficient;
} gp_milp_entry;

struct gp_milp {
    gp_ctx *ctx;
    gp_sense sense;
    bool failed;
    gp_milp_range *rows;
    gp_milp_variable *columns;
    gp_milp_entry *entries;
    int row_count, column_count, entry_count;

    glp_prob *problem;
    unsigned environment; /* which of the thread's GLPK environments holds the problem */
    bool solved_before;
    /* Each has room for `room` rows or columns, counted from 1 as GLPK does. */
    double *solution, *duals, *sums, *packed;
    int *indices;
    int room;
};

/* Whether the values meet every range and are whole where they must be. */
bool gp_milp_satisfied(gp_milp *milp, const double *columns);
double gp_milp_value(const gp_milp *milp, const double *columns);

#endif
