/* Shared memory through which `gpuplan control` steers an application. It is named after the user
 * and the plan's bytes, so neither side needs to be told of the other. Each side holds a lock on
 * it, which the system drops however that side ends. */
#ifndef GP_RUNTIME_CHANNEL_H
#define GP_RUNTIME_CHANNEL_H

#include "src/format/io/file.h"

#include <stdatomic.h>

#define GP_CHANNEL_SMS 1024
#define GP_NO_PARTITION (-1)

/* Partitions are positions in the card's plan. */
typedef struct {
    /* Written by the controller, for each SM id. A borrower has the SM while its owner is at rest.
     */
    atomic_int owners[GP_CHANNEL_SMS], borrowers[GP_CHANNEL_SMS];
    _Atomic double quotas[GP_CHANNEL_SMS]; /* for each partition; 0 for none */
    bool moves_sms;                        /* otherwise it sets only the quotas */
    atomic_bool ready;
    /* Written by the application, for each partition. Totals count from when it attached. */
    struct gp_channel_job {
        _Atomic double offered, done, busy_seconds;
        atomic_bool offers, running;
    } jobs[GP_CHANNEL_SMS];
} gp_channel_data;

typedef struct {
    gp_channel_data *data; /* NULL while it is closed */
    int descriptor;
    const char *name; /* set only for the controller, which removes it */
} gp_channel;

/* `gpu` is the card's position in the plan. */
const char *gp_channel_name(gp_ctx *ctx, const gp_file *plan, int gpu);

/* For the controller. It lasts until `ctx` closes. A second controller is bad input. */
gp_channel *gp_channel_create(gp_ctx *ctx, const char *name);
/* For the application. False if no controller is ready, or if it already has an application. */
bool gp_channel_attach(const char *name, gp_channel *channel);
void gp_channel_close(gp_channel *channel);
bool gp_channel_has_peer(const gp_channel *channel);

#endif
