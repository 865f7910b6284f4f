/* A runbook: a numbered manifest for each phase, and the script that applies them in order. */
#ifndef GP_EXPORT_KUBERNETES_RUNBOOK_H
#define GP_EXPORT_KUBERNETES_RUNBOOK_H

#include "src/format/export/kubernetes/release.h"

typedef struct {
    gp_ctx *ctx;
    const gp_release *release;
    gp_exported *exported;
    gp_texts commands; /* one for each phase */
} gp_runbook;

/* Adds a phase, unless the array of objects is empty. The action is configure, start, route or
 * stop. NULL is reported as a failed allocation. */
bool gp_runbook_add(gp_runbook *runbook, const char *action, json_t *objects);
/* Adds a phase that gives a named node its MIG layout, or none. */
bool gp_runbook_layout(gp_runbook *runbook, const gp_node *node, bool has_instances);
/* Adds the script. */
bool gp_runbook_finish(gp_runbook *runbook);

#endif
