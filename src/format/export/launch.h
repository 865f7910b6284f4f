/* A node's replicas as commands that a shell starts, for the targets outside Kubernetes. */
#ifndef GP_EXPORT_LAUNCH_H
#define GP_EXPORT_LAUNCH_H

#include "src/format/export/deployment.h"

typedef struct {
    const gp_allotment *allotment; /* the first, if it takes several cards */
    const gp_partition *partition;
    int *cards; /* their indices in the node */
    int card_count;
    /* Each of a service's queues listens on a port of its own, from this one up. */
    int port, port_count;
    const char *job;         /* as a shell's word */
    const char *assignments; /* "NAME=VALUE ..." */
} gp_launch;

typedef struct {
    gp_launch *items;
    int count;
} gp_launches;

bool gp_launches_of(gp_ctx *ctx, const gp_node *node, gp_launches *launches);

#endif
