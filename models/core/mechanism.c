#include "models/core/mechanism.h"

#include "models/core/number.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* From NVIDIA's MPS manual. Volta is compute capability 7.0. CUDA 13.1 and later take 60 clients,
 * but a plan should run under any driver. */
#define VOLTA 7
#define CLIENTS_BEFORE_VOLTA 16
#define CLIENTS_SINCE_VOLTA 48
/* One TPC. Users of the A16, T4 and A30 report that a client with less fails to start
 * (NVIDIA/k8s-device-plugin#1118). */
#define CLIENT_MIN_SMS 2

const char *const gp_mechanism_names[] = {"", "pin", "green", "mps", "mig", NULL};
const char *const gp_unit_names[] = {"sms", "percent", "slices", NULL};

const gp_mechanism_rules *gp_rules(gp_mechanism mechanism)
{
    static const gp_mechanism_rules rules[] = {
        [GP_PIN] = {.unit = GP_UNIT_SMS, .names_sms = true, .one_process = true},
        [GP_GREEN] = {.unit = GP_UNIT_SMS, .grouped = true, .one_process = true},
        [GP_MPS] = {.unit = GP_UNIT_PERCENT},
        [GP_MIG] = {.unit = GP_UNIT_SLICES, .placed = true}};
    return &rules[mechanism];
}

static int compare_placed(const void *a, const void *b)
{
    const gp_size *left = a, *right = b;
    if (left->units != right->units)
        return GP_ORDER(left->units, right->units);
    return left->sms != right->sms ? GP_ORDER(left->sms, right->sms)
                                   : GP_ORDER(left->mig, right->mig);
}

static void list_placed(const gp_device *device, gp_sizes *sizes)
{
    sizes->budget = gp_device_mig_slots(device);
    for (int i = 0; i < device->mig_profile_count; i++) {
        const gp_mig_profile *mig = &device->mig_profiles[i];
        sizes->sizes[sizes->count++] = (gp_size){.units = mig->slots, .sms = mig->sms, .mig = mig};
    }
    qsort(sizes->sizes, (size_t)sizes->count, sizeof *sizes->sizes, compare_placed);
}

static void list_percentages(const gp_device *device, gp_sizes *sizes)
{
    sizes->budget = 100;
    for (int percent = 1; percent <= 100; percent++) {
        gp_size size = gp_card_part(device, percent);
        if (!gp_mps_refuses(device, size, 1))
            sizes->sizes[sizes->count++] = size;
    }
}

static void list_counts(const gp_device *device, bool grouped, gp_sizes *sizes)
{
    int step = grouped ? gp_max(device->green_step_sms, 1) : 1;
    int least = grouped ? device->green_min_sms : 1;
    sizes->budget = grouped && device->green_sms ? device->green_sms : device->sm_count;
    for (int sms = step; sms <= sizes->budget; sms += step)
        if (sms >= least)
            sizes->sizes[sizes->count++] = (gp_size){.units = sms, .sms = sms};
}

bool gp_legal_sizes(gp_ctx *ctx, const gp_device *device, gp_mechanism mechanism, gp_sizes *sizes)
{
    const gp_mechanism_rules *rules = gp_rules(mechanism);
    int most = gp_max(gp_max(device->sm_count, 100), device->mig_profile_count);
    *sizes = (gp_sizes){.sizes = GP_NEW(ctx, gp_size, most)};
    if (!sizes->sizes)
        return false;
    if (rules->placed)
        list_placed(device, sizes);
    else if (rules->unit == GP_UNIT_PERCENT)
        list_percentages(device, sizes);
    else
        list_counts(device, rules->grouped, sizes);
    return true;
}

/* The cpu back end gives out percentages of its cores itself, with no MPS. */
static bool is_cpu(const gp_device *device)
{
    return device->provenance.backend && strcmp(device->provenance.backend, "cpu") == 0;
}

static bool is_before_volta(const gp_device *device)
{
    long major = device->capability ? strtol(device->capability, NULL, 10) : 0;
    return major > 0 && major < VOLTA;
}

int gp_mps_clients(const gp_device *device, const gp_mig_profile *mig)
{
    if (mig && mig->mps_clients)
        return mig->mps_clients;
    if (!device->mps_clients && is_cpu(device))
        return INT_MAX;
    int usual = is_before_volta(device) ? CLIENTS_BEFORE_VOLTA : CLIENTS_SINCE_VOLTA;
    int clients = device->mps_clients ? device->mps_clients : usual;
    /* NVIDIA's MIG guide lowers the limit in proportion to the instance's size. */
    return mig ? gp_max(clients * mig->slices / gp_device_mig_slices(device), 1) : clients;
}

int gp_mps_min_sms(const gp_device *device)
{
    if (device->mps_min_sms)
        return device->mps_min_sms;
    /* A die that exists only on paper need not pair its SMs. */
    bool is_product = device->capability || device->product || device->pci_ids || device->uuid;
    return is_product && !is_cpu(device) ? CLIENT_MIN_SMS : 1;
}

bool gp_mps_has_percentages(const gp_device *device)
{
    return device->mps_shares ? device->mps_shares == GP_MPS_SHARES_PERCENT
                              : !is_before_volta(device);
}

int gp_client_sms(const gp_device *device, gp_size size, int procs)
{
    int whole = size.mig ? size.mig->sms : device->sm_count;
    return (size.percent ? size.percent : 100) * whole / (100 * procs);
}

gp_mps_refusal gp_mps_refuses(const gp_device *device, gp_size size, int procs)
{
    bool whole = !size.percent || size.percent == 100;
    if (!gp_size_clients(size, procs) || (whole && procs == 1))
        return GP_MPS_ALLOWS;
    if (!whole && !gp_mps_has_percentages(device))
        return GP_MPS_NO_PERCENTAGES;
    if (procs > 1 && procs > gp_mps_clients(device, size.mig))
        return GP_MPS_TOO_MANY_CLIENTS;
    return gp_client_sms(device, size, procs) < gp_mps_min_sms(device) ? GP_MPS_TOO_FEW_SMS
                                                                       : GP_MPS_ALLOWS;
}
