/* The ways to divide a GPU, as data. Code branches on these rules, never on a mechanism's name. */
#ifndef GP_CORE_MECHANISM_H
#define GP_CORE_MECHANISM_H

#include "models/core/device.h"

typedef enum { GP_MECHANISM_UNSET, GP_PIN, GP_GREEN, GP_MPS, GP_MIG } gp_mechanism;
typedef enum { GP_UNIT_SMS, GP_UNIT_PERCENT, GP_UNIT_SLICES, GP_UNIT_COUNT } gp_unit;

/* Indexed by the enums, and ended by NULL. */
extern const char *const gp_mechanism_names[];
extern const char *const gp_unit_names[];

typedef struct {
    gp_unit unit;
    bool names_sms;   /* a partition is a chosen set of SMs; otherwise it feels the mean clock */
    bool grouped;     /* sizes come in the device's green-context steps */
    bool placed;      /* partitions sit in slots, each with its own memory and no contention */
    bool one_process; /* all jobs share a process */
} gp_mechanism_rules;

const gp_mechanism_rules *gp_rules(gp_mechanism mechanism);

/* One size that a partition can have. */
typedef struct {
    int units; /* what it takes of the budget: SMs, percent or slots */
    int sms;
    int percent;               /* 0 unless it is a percentage */
    const gp_mig_profile *mig; /* NULL unless placed */
} gp_size;

static inline gp_size gp_card_part(const gp_device *device, int percent)
{
    return (gp_size){percent, gp_device_percent_sms(device, percent), percent, NULL};
}

/* A percentage of a MIG instance that jobs share through MPS. */
static inline gp_size gp_instance_part(gp_size whole, int percent)
{
    return (gp_size){whole.units, percent * whole.sms / 100, percent, whole.mig};
}

typedef struct {
    gp_size *sizes; /* by ascending units; none if the device lacks the mechanism */
    int count;
    int budget; /* the units of one GPU */
} gp_sizes;

bool gp_legal_sizes(gp_ctx *ctx, const gp_device *device, gp_mechanism mechanism, gp_sizes *sizes);

/* What MPS allows: the device's own figures, or else those of its compute capability. */

/* The most clients of a card, or of one instance where `mig` is not NULL. INT_MAX for no limit. */
int gp_mps_clients(const gp_device *device, const gp_mig_profile *mig);
/* The fewest SMs with which a client starts. */
int gp_mps_min_sms(const gp_device *device);
bool gp_mps_has_percentages(const gp_device *device);

/* The MPS clients in a partition: each of its processes, under a percentage or in a MIG instance.
 */
static inline int gp_size_clients(gp_size size, int procs)
{
    return size.percent || size.mig ? procs : 0;
}

/* The SMs of each client, since a partition's processes divide its percentage. */
int gp_client_sms(const gp_device *device, gp_size size, int procs);

typedef enum {
    GP_MPS_ALLOWS,
    GP_MPS_NO_PERCENTAGES,
    GP_MPS_TOO_MANY_CLIENTS,
    GP_MPS_TOO_FEW_SMS
} gp_mps_refusal;

/* Why MPS would not run this partition, even with no neighbours. */
gp_mps_refusal gp_mps_refuses(const gp_device *device, gp_size size, int procs);

#endif
