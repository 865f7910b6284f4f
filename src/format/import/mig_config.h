/* One config of a mig-parted file, and the layout that it gives a device. */
#ifndef GP_IMPORT_MIG_CONFIG_H
#define GP_IMPORT_MIG_CONFIG_H

#include "src/format/import/import.h"
#include "src/format/io/file.h"

#define GP_MAX_NODE_GPUS 1024

typedef struct {
    const char *profile;
    int count;
    int line;
} gp_mig_request;

typedef struct {
    gp_texts filter; /* PCI ids; none for any GPU */
    bool all_gpus;
    int *gpus;
    int gpu_count;
    gp_mig_request *requests; /* none where MIG is off */
    int request_count;
    int line;
} gp_mig_entry;

typedef struct {
    const char *path, *name;
    gp_mig_entry *entries;
    int entry_count;
    int line;
} gp_mig_config;

/* `text` may also be a ConfigMap or Helm values that hold the file. `name` may be NULL if there is
 * only one config. */
bool gp_read_mig_config(gp_ctx *ctx, const gp_file *text, const char *name, gp_mig_config *config);

/* `gpus` is how many the node has, or 0 for as many as the config names. */
gp_plan *gp_lay_out(gp_ctx *ctx, const gp_mig_config *config, const gp_device *device, int gpus,
                    gp_texts *notes);

#endif
