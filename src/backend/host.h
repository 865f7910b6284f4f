/* A back end as whole programs see it: how a process is kept to its partition. */
#ifndef GP_BACKEND_HOST_H
#define GP_BACKEND_HOST_H

#include "models/core/replicas.h"
#include "src/backend/open.h"
#include "src/format/environment.h"

#include <sys/types.h>

typedef struct {
    gp_environment environment; /* added to gpuplan's own; a later entry replaces an earlier */
    gp_idset cores;             /* empty for any */
    const char *directory;      /* NULL for the current one */
    const char *warning;        /* how this falls short of the partition; NULL if it does not */
} gp_confinement;

typedef struct gp_host gp_host;
struct gp_host {
    const gp_device *device; /* NULL on a machine with no GPU, for a host that may lack one */
    gp_provenance provenance;
    gp_mechanism usual_mechanism;
    /* Whether kernels in gpuplan's own process can share the device with such programs. */
    bool mixes_with_kernels;
    /* Set it to get a warning from `confine`, and no failure, where nothing enforces a partition.
     */
    bool allows_unenforced;
    /* The MIG instances that exist, as partitions with no job. */
    gp_partition *instances;
    int instance_count;

    /* Fails unless the partition will really hold. `partition` is one of the card's. */
    bool (*confine)(gp_ctx *ctx, gp_host *host, const gp_plan_gpu *card,
                    const gp_partition *partition, gp_confinement *confinement);
    /* These take the session that a program's processes are in. The first is NULL where a program's
     * memory is the host's; the second readies them to be killed, and may be NULL. */
    double (*memory_mib)(gp_host *host, pid_t session);
    void (*detach)(gp_host *host, pid_t session);
    /* The whole card's, idle included; NAN if it cannot be read. May be NULL. */
    double (*power_w)(gp_host *host);
};

/* `card` is the index of the GPU within a scheduler's allocation, unless the choice names one.
 * Without `needs_gpu`, a machine with no CUDA still gives a host, which only sets variables. */
gp_host *gp_host_open(gp_ctx *ctx, const gp_backend_choice *choice, int card, bool needs_gpu);

/* The `card` to open for one of a replica's cards. An allocation of exactly the replica's size is
 * all its own. */
int gp_replica_card_position(const gp_replica_cards *cards, int rank);
/* Adds a replica's other cards to what `first` gave for its first. */
bool gp_confine_to_other_cards(gp_ctx *ctx, const gp_backend_choice *choice, const gp_host *first,
                               const gp_replica_cards *cards, const gp_partition *partition,
                               gp_confinement *confinement);

gp_host *gp_cuda_host_open(gp_ctx *ctx, int card, bool needs_gpu);

#endif
