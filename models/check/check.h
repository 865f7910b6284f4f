/* The plan checker: legality, limits and figures, re-derived with no solver. */
#ifndef GP_CHECK_CHECK_H
#define GP_CHECK_CHECK_H

#include "models/evaluate/model.h"

typedef struct {
    const char *text;
    int line; /* in the plan's file; 0 if it has none */
} gp_finding;

typedef struct {
    gp_finding *items;
    int count;
} gp_findings;

/* Appends what is wrong with the plan to `findings`. If anything is, the changes of rule or
 * catalogue that may be why come last. False only if the check could not be made. */
bool gp_check_plan(gp_ctx *ctx, const gp_model *model, const gp_plan *plan, gp_findings *findings);
/* The same for legality and limits only: the plan need not have figures. */
bool gp_check_decisions(gp_ctx *ctx, const gp_model *model, const gp_plan *plan,
                        gp_findings *findings);

#endif
