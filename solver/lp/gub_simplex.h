/* The primal simplex method with generalised upper bounds (Dantzig and Van Slyke), for programmes
 * of a few dense rows. It solves one in microseconds, where GLPK takes a hundred to set up.
 *
 *     maximise score · x,  where use · x ≤ 0 in each row, and each group's x sum to 1 */
#ifndef GP_SOLVER_LP_GUB_SIMPLEX_H
#define GP_SOLVER_LP_GUB_SIMPLEX_H

#include <stdbool.h>

enum { GP_GUB_MOST_ROWS = 32, GP_GUB_MOST_COLUMNS = 1024 };

typedef struct {
    double score;
    int group;
    double use[GP_GUB_MOST_ROWS];
} gp_gub_column;

typedef struct {
    int row_count, column_count, group_count;
    double overuse_penalty; /* a row may be broken at this price, so no programme is infeasible */
    gp_gub_column columns[GP_GUB_MOST_COLUMNS];

    /* The last solution. */
    double value, prices[GP_GUB_MOST_ROWS], x[GP_GUB_MOST_COLUMNS];
    double reduced_scores[GP_GUB_MOST_COLUMNS];
    double work; /* in steps of about a nanosecond */

    /* The basis: a key column for each group, and one more variable for each row. */
    bool has_basis;
    int keys[GP_GUB_MOST_COLUMNS], basics[GP_GUB_MOST_ROWS];
    double levels[GP_GUB_MOST_ROWS], inverse[GP_GUB_MOST_ROWS][GP_GUB_MOST_ROWS];
} gp_gub_programme;

void gp_gub_reset(gp_gub_programme *lp, int row_count, double overuse_penalty);

/* The caller fills in the column, for which there must be room. `group` may be one past the last,
 * to start a group. After a solve, the first column of a new group must use nothing. */
gp_gub_column *gp_gub_add(gp_gub_programme *lp, int group);

/* Starts from the last basis. If it cycles it stops short of the optimum, with prices that are
 * still not negative. */
void gp_gub_solve(gp_gub_programme *lp);

#endif
