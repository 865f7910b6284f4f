/* A pool's layouts as configuration for mig-parted and Slurm. The exporters of plans describe the
 * GPUs that jobs are placed on; these describe every card, with MIG off on the whole ones. */
#ifndef GP_FORMAT_HISTORY_POOL_CONFIG_H
#define GP_FORMAT_HISTORY_POOL_CONFIG_H

#include "solver/history/pool.h"
#include "src/format/io/file.h"

#include <jansson.h>

/* The cards are dealt to the nodes in order, whole GPUs first so that those lie together. */
typedef struct {
    const gp_batch_pool *pool;
    const int *cards;
    const char **nodes;
    int node_count;
} gp_pool_config;

/* `nodes` has host names separated by commas, or is NULL for one node. The caller sets `cards`. */
bool gp_pool_config_open(gp_ctx *ctx, const gp_batch_pool *pool, const char *nodes,
                         gp_pool_config *config);

gp_printer gp_print_pool_mig_parted, gp_print_pool_gres;

/* The type that a job names in --gres=gpu:TYPE:COUNT. */
typedef struct {
    char text[128];
} gp_gres_type;
gp_gres_type gp_pool_gres_type(const gp_batch_pool *pool, const int *cards, int type);

/* A layout as an object of counts by MIG profile: a new reference, or NULL. */
json_t *gp_layout_json(const gp_batch_pool *pool, int layout);

#endif
