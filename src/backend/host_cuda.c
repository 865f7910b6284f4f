/* Whole programs on a GPU, confined by MPS percentages and MIG instances. */
#include "models/core/number.h"
#include "src/backend/allocation.h"
#include "src/backend/child_query.h"
#include "src/backend/host.h"
#include "src/format/io/file.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PERCENTAGE "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE"
#define PIPES "CUDA_MPS_PIPE_DIRECTORY"
/* MPS hands out SMs in pairs. */
#define ROUNDING_SMS 2
/* The driver rounds a locked clock to its own steps, which are this far apart on recent cards. */
#define CLOCK_STEP_MHZ 15

/* A GPU or an instance that programs have been confined to. */
typedef struct {
    const char *visible;
    gp_nvml_device *sensors;
    const char *pipes; /* of its own MPS daemon, or NULL */
    bool uses_mps;
} target;

typedef struct {
    gp_host host;
    gp_ctx *ctx;
    gp_allocation allocation;
    const char *no_gpu; /* why host.device is NULL */
    target *targets;
    int target_count;
} cuda_host;

static bool select_target(gp_ctx *ctx, const target *place, gp_environment *environment)
{
    return gp_environment_add(ctx, environment, "CUDA_VISIBLE_DEVICES", place->visible) &&
           (!place->pipes || gp_environment_add(ctx, environment, PIPES, place->pipes));
}

static bool add_percentage(gp_ctx *ctx, gp_environment *environment, double percent)
{
    return gp_environment_add(ctx, environment, PERCENTAGE,
                              gp_format(ctx, "%s", gp_real_digits(percent).text));
}

static gp_device *look_at(gp_ctx *ctx, const target *place, double percent, bool with_context,
                          bool *absent)
{
    gp_environment environment = {0};
    return select_target(ctx, place, &environment) && add_percentage(ctx, &environment, percent)
               ? gp_cuda_query_in_child(ctx, &environment, with_context, absent)
               : NULL;
}

/* Fails, unless the host allows a partition that nothing enforces. */
static bool lack_enforcement(gp_ctx *ctx, const gp_host *host, const char *reason,
                             gp_confinement *confinement)
{
    const char *earlier = confinement->warning;
    if (!reason)
        return false;
    if (!host->allows_unenforced)
        return gp_fail(ctx, GP_SYSTEM_FAILED,
                       "nothing would enforce its partition: %s. Only gpuplan exec --unenforced "
                       "goes on without",
                       reason);
    confinement->warning =
        gp_format(ctx, "%s%sits variables are set, but nothing enforces them: %s",
                  earlier ? earlier : "", earlier ? "; " : "", reason);
    return confinement->warning != NULL;
}

/* A program with less than its plan gave it would miss its limits. */
static bool fall_short(gp_ctx *ctx, const gp_host *host, const char *reason,
                       gp_confinement *confinement)
{
    confinement->warning = reason;
    return reason && (host->allows_unenforced ||
                      gp_fail(ctx, GP_SYSTEM_FAILED,
                              "%s. Only gpuplan exec --unenforced goes on with less", reason));
}

/* With no daemon, CUDA ignores the percentage without a word. */
static bool check_mps(gp_ctx *ctx, const gp_host *host, const target *place, int all_sms,
                      double percent, gp_confinement *confinement)
{
    bool absent;
    const gp_device *granted = look_at(ctx, place, percent, true, &absent);
    double due = all_sms * percent / 100;
    if (!granted)
        return false;
    if (granted->sm_count < due - ROUNDING_SMS && !confinement->warning)
        return fall_short(
            ctx, host,
            gp_format(ctx, "it was planned %.0f SMs for each process, but the MPS daemon grants %d",
                      floor(due), granted->sm_count),
            confinement);
    if (granted->sm_count <= due + ROUNDING_SMS &&
        (granted->sm_count < all_sms || due > all_sms - 1))
        return true;
    return lack_enforcement(
        ctx, host,
        gp_format(ctx,
                  "MPS is not in force: a process that asks for %g%% is granted %d of %d SMs; "
                  "start the daemon with nvidia-cuda-mps-control -d",
                  percent, granted->sm_count, all_sms),
        confinement);
}

static target *target_of(cuda_host *self, const gp_nvml_instance *instance)
{
    const char *visible = instance ? instance->uuid : self->allocation.visible;
    for (int i = 0; i < self->target_count; i++)
        if (strcmp(self->targets[i].visible, visible) == 0)
            return &self->targets[i];
    /* Where the script from gpuplan export starts an instance's daemon. */
    const char *pipes = gp_format(self->ctx, "/tmp/nvidia-mps-%s", visible);
    target *place = pipes ? GP_APPEND(self->ctx, self->targets, self->target_count) : NULL;
    if (place)
        *place = (target){
            .visible = visible,
            .sensors = instance ? gp_nvml_find(visible) : self->allocation.gpu,
            .pipes = instance && !getenv(PIPES) && access(pipes, W_OK) == 0 ? pipes : NULL,
        };
    return place;
}

/* A scheduler that shares out the GPU by MPS has set a percentage of its own. */
static bool keep_within_allocation(gp_ctx *ctx, const gp_host *host, const gp_partition *partition,
                                   gp_confinement *confinement)
{
    const char *text = getenv(PERCENTAGE);
    double allowed;
    if (!text || !gp_parse_real(text, &allowed) || allowed >= partition->percent)
        return true;
    return fall_short(ctx, host,
                      gp_format(ctx, "it was planned %d%% of the GPU, but is allocated %g%%",
                                partition->percent, allowed),
                      confinement) &&
           add_percentage(ctx, &confinement->environment, allowed / partition->procs);
}

static bool find_instance(gp_ctx *ctx, const cuda_host *self, const gp_plan_gpu *card,
                          const gp_partition *partition, const gp_nvml_instance **instance)
{
    const gp_allocation *allocation = &self->allocation;
    *instance = NULL;
    if (gp_rules(card->mechanism)->names_sms)
        return gp_fail(
            ctx, GP_BAD_INPUT,
            "%s jobs share one process, so a program needs mechanism green, mps or mig on a GPU, "
            "or --backend cpu",
            gp_mechanism_names[card->mechanism]);
    if (allocation->ambiguous)
        return gp_fail(ctx, GP_SYSTEM_FAILED,
                       "CUDA_VISIBLE_DEVICES lists several MIG instances that NVML does not know");
    if (!partition->mig_profile || (!self->host.device && !allocation->instance_count))
        return true;
    return (*instance = gp_allocation_instance(ctx, allocation, card, partition)) != NULL;
}

/* NVML does not say whether a clock is locked, but a clock above the plan's shows that it is not.
 */
static bool check_clock(gp_ctx *ctx, const cuda_host *self, const gp_plan_gpu *card,
                        gp_confinement *confinement)
{
    if (card->clock_count != 1 || card->clocks->sm_ids.count < card->sms)
        return true;
    double mhz = gp_nvml_telemetry(self->allocation.gpu).sm_mhz;
    if (!(mhz > card->clocks->mhz + CLOCK_STEP_MHZ))
        return true;
    return lack_enforcement(ctx, &self->host,
                            gp_format(ctx,
                                      "the plan lowers the clock to %g MHz, but the GPU is at %g; "
                                      "run the script from gpuplan export --to clocks",
                                      card->clocks->mhz, mhz),
                            confinement);
}

/* Separate processes get a green plan's SMs from MPS's static partitions. */
static bool join_static_partition(gp_ctx *ctx, const gp_host *host, const gp_plan_gpu *card,
                                  const gp_partition *partition, gp_confinement *confinement)
{
    const char *pipes = getenv(PIPES), *uuid = host->device->uuid;
    const char *path = gp_format(ctx, "%s/" GP_STATIC_PARTITION_PREFIX "%s-%d",
                                 pipes && *pipes ? pipes : GP_MPS_PIPES, uuid ? uuid : "",
                                 (int)(partition - card->partitions));
    if (!path)
        return false;
    if (access(path, F_OK) != 0)
        return lack_enforcement(
            ctx, host,
            "a program needs a static SM partition for a green plan; make them with the "
            "script from gpuplan export --to mps",
            confinement);
    gp_file file;
    bool absent;
    if (!gp_file_read(ctx, path, &file) ||
        !gp_environment_add(ctx, &confinement->environment, "CUDA_MPS_SM_PARTITION",
                            gp_format(ctx, "%.*s", (int)strcspn(file.bytes, "\n"), file.bytes)))
        return false;
    const gp_device *granted =
        gp_cuda_query_in_child(ctx, &confinement->environment, true, &absent);
    return granted &&
           (granted->sm_count == partition->sms ||
            lack_enforcement(
                ctx, host,
                gp_format(ctx,
                          "it was planned %d SMs, but its static partition gives %d; stop and "
                          "start this plan's script",
                          partition->sms, granted->sm_count),
                confinement));
}

static bool confine(gp_ctx *ctx, gp_host *host, const gp_plan_gpu *card,
                    const gp_partition *partition, gp_confinement *confinement)
{
    cuda_host *self = (cuda_host *)host;
    const gp_nvml_instance *instance;
    target *place;
    *confinement = (gp_confinement){0};
    if (!find_instance(ctx, self, card, partition, &instance) ||
        !(place = target_of(self, instance)) ||
        !select_target(ctx, place, &confinement->environment) ||
        !gp_partition_environment(ctx, partition, &confinement->environment) ||
        !keep_within_allocation(ctx, host, partition, confinement))
        return false;
    /* Without MPS, several processes would take turns instead of running together. */
    double percent = partition->percent ? gp_process_percent(partition) : 100.0 / partition->procs;
    /* An instance that NVML lists confines a program, whether or not gpuplan can use CUDA. */
    if (!host->device)
        return (instance && percent >= 100) ||
               lack_enforcement(ctx, host, self->no_gpu, confinement);
    /* An MPS daemon with a limit of its own, as Kubernetes starts, shows a part of the GPU. */
    bool same_product = card->product && strcmp(card->product, host->device->product) == 0;
    int all_sms = instance       ? instance->sms
                  : same_product ? gp_max(card->sms, host->device->sm_count)
                                 : host->device->sm_count;
    if (!instance && card->sms && card->sms != all_sms)
        return gp_fail(ctx, GP_BAD_INPUT,
                       "the plan was made for another device, with %d SMs, and %s has %d",
                       card->sms, host->device->name, host->device->sm_count);
    bool is_static = gp_rules(card->mechanism)->grouped;
    place->uses_mps |= percent < 100 || is_static;
    return (!is_static || join_static_partition(ctx, host, card, partition, confinement)) &&
           (percent >= 100 || check_mps(ctx, host, place, all_sms, percent, confinement)) &&
           check_clock(ctx, self, card, confinement);
}

/* The session's processes that use the target. None if they cannot be listed. */
static int find_clients(gp_ctx *ctx, const target *place, pid_t session, gp_gpu_process **clients)
{
    int count, own = 0;
    if (!gp_nvml_processes(ctx, place->sensors, clients, &count))
        return 0;
    for (int i = 0; i < count; i++)
        if (getsid((*clients)[i].pid) == session)
            (*clients)[own++] = (*clients)[i];
    return own;
}

static double memory_mib(gp_host *host, pid_t session)
{
    const cuda_host *self = (cuda_host *)host;
    gp_error ignored;
    GP_SCRATCH(scratch, &ignored);
    double mib = 0;
    for (int t = 0; t < self->target_count; t++) {
        gp_gpu_process *clients;
        for (int i = find_clients(&scratch, &self->targets[t], session, &clients); i-- > 0;)
            mib += fmax(0, clients[i].memory_mib - host->device->process_mib);
    }
    return mib;
}

static double power_w(gp_host *host)
{
    return gp_nvml_telemetry(((cuda_host *)host)->allocation.gpu).power_w;
}

static bool terminate_client(gp_ctx *ctx, const target *place, int pid)
{
    const char *pipes = place->pipes ? gp_shell_word(ctx, place->pipes) : "";
    const char *script =
        pipes ? gp_format(ctx,
                          "ask() { echo \"$*\" | %s%s timeout 30 nvidia-cuda-mps-control; }; "
                          "for server in $(ask get_server_list 2>/dev/null); do "
                          "ask terminate_client \"$server\" %d; done >/dev/null 2>&1",
                          place->pipes ? PIPES "=" : "", pipes, pid)
              : NULL;
    return script && system(script) == 0;
}

/* Killing an MPS client in mid-kernel can hang the server's other clients, unless the daemon has
 * been told to terminate its work first. */
static void detach(gp_host *host, pid_t session)
{
    const cuda_host *self = (cuda_host *)host;
    gp_error ignored;
    GP_SCRATCH(scratch, &ignored);
    for (int t = 0; t < self->target_count; t++) {
        const target *place = &self->targets[t];
        gp_gpu_process *clients;
        for (int i = place->uses_mps ? find_clients(&scratch, place, session, &clients) : 0;
             i-- > 0;)
            terminate_client(&scratch, place, clients[i].pid);
    }
}

static const char *before(gp_ctx *ctx, const char *text, const char *mark)
{
    const char *found = strstr(text, mark);
    return found ? gp_format(ctx, "%.*s", (int)(found - text), text) : text;
}

/* Inside a container, NVML may show nothing. CUDA still names the instance, as "... MIG 1g.10gb".
 */
static bool infer_instance(gp_ctx *ctx, gp_allocation *allocation, const gp_device *seen)
{
    const char *mark = strstr(seen->product, " MIG ");
    if (!mark || allocation->instance_count > 0)
        return true;
    const char *profile = mark + strlen(" MIG ");
    gp_nvml_instance *instance = GP_APPEND(ctx, allocation->instances, allocation->instance_count);
    if (instance)
        *instance = (gp_nvml_instance){allocation->visible, profile, (int)strtol(profile, NULL, 10),
                                       seen->sm_count, -1};
    return instance != NULL;
}

/* Turns the sight of one instance into the whole GPU, with the sizes that its driver lists. */
static bool describe_instances(gp_ctx *ctx, cuda_host *self, gp_device *device)
{
    const gp_allocation *allocation = &self->allocation;
    gp_host *host = &self->host;
    if (!(device->name = before(ctx, device->name, "-mig-")) ||
        !(device->product = before(ctx, device->product, " MIG ")) ||
        !gp_nvml_describe(ctx, allocation->gpu, device))
        return false;
    for (int i = 0; i < allocation->instance_count; i++) {
        const gp_nvml_instance *instance = &allocation->instances[i];
        gp_partition *partition = GP_APPEND(ctx, host->instances, host->instance_count);
        if (!partition)
            return false;
        *partition = gp_blank_partition(NULL);
        partition->mig_profile = instance->profile;
        partition->sms = instance->sms;
        if (gp_device_mig_profile(device, instance->profile))
            continue;
        gp_mig_profile *mig = GP_APPEND(ctx, device->mig_profiles, device->mig_profile_count);
        if (!mig)
            return false;
        *mig = (gp_mig_profile){.name = instance->profile,
                                .slices = instance->slices,
                                .sms = instance->sms,
                                .slots = instance->slices};
    }
    return true;
}

gp_host *gp_cuda_host_open(gp_ctx *ctx, int card, bool needs_gpu)
{
    cuda_host *self = GP_NEW(ctx, cuda_host, 1);
    if (!self || !gp_allocation_find(ctx, card, &self->allocation))
        return NULL;
    self->ctx = ctx;
    self->host = (gp_host){
        .confine = confine, .memory_mib = memory_mib, .detach = detach, .power_w = power_w};
    bool absent = false;
    /* The instance that is looked at may be another job's, with no room for a context. */
    gp_device *device =
        look_at(ctx, &(target){.visible = self->allocation.visible}, 100, needs_gpu, &absent);
    if (!device) {
        /* A GPU that is there but does not answer may answer the program, which nothing would
         * confine. */
        if (needs_gpu || !absent || !(self->no_gpu = gp_format(ctx, "%s", ctx->error->message)))
            return NULL;
        gp_clear_error(ctx);
        return &self->host;
    }
    if (!infer_instance(ctx, &self->allocation, device) || !describe_instances(ctx, self, device))
        return NULL;
    self->host.device = device;
    self->host.provenance = device->provenance;
    self->host.usual_mechanism = self->host.instance_count > 0 ? GP_MIG : GP_MPS;
    return &self->host;
}
