/* The cpu back end. It really runs and times the kernels, so that the whole loop works anywhere. */
#include "models/core/number.h"
#include "src/backend/cpu/machine.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define CLOCK_LINKS 50000
#define CYCLES_PER_LINK 2
#define QUICK_TRIALS 8
#define PROBE_TRIALS 400

typedef struct {
    gp_backend backend;
    gp_idset cores;
} cpu;

/* Times a chain of dependent one-cycle operations. The best trial is one that nothing disturbed. */
static double measure_mhz(int trials)
{
    double best = INFINITY;
    for (int trial = 0; trial < trials; trial++) {
        double began = gp_now();
        gp_u64 value = trial;
        for (gp_u64 link = 0; link < CLOCK_LINKS; link++) {
            value = (value << 7 | value >> 57) ^ link;
            __asm__ volatile("" : "+r"(value));
        }
        best = fmin(best, gp_now() - began);
    }
    return round(1e-6 * CLOCK_LINKS * CYCLES_PER_LINK / best);
}

static const char *processor_name(gp_ctx *ctx)
{
    char line[256], name[sizeof line] = "CPU";
    FILE *info = fopen("/proc/cpuinfo", "re");
    if (!info && errno == ENOMEM) {
        gp_fail_memory(ctx);
        return NULL;
    }
    while (info && fgets(line, sizeof line, info))
        if (sscanf(line, "model name : %255[^\n]", name) == 1)
            break;
    if (info)
        fclose(info);
    return gp_format(ctx, "%s", name);
}

static gp_device *describe(gp_ctx *ctx, gp_idset cores)
{
    gp_device *device = GP_NEW(ctx, gp_device, 1);
    gp_sm *sms = GP_NEW(ctx, gp_sm, cores.count);
    const char *product = processor_name(ctx);
    if (!device || !sms || !product)
        return NULL;
    double mhz = measure_mhz(QUICK_TRIALS);
    for (int i = 0; i < cores.count; i++)
        sms[i] = (gp_sm){.id = cores.ids[i], .fmax_mhz = mhz, .gpc = -1, .tpc = -1};
    *device = (gp_device){
        .name = "cpu",
        .product = product,
        .provenance = {.origin = GP_ORIGIN_MEASURED,
                       .backend = "cpu",
                       .method = "Cores stand for SMs. Clocks are timed on a chain of dependent "
                                 "operations."},
        .settable = GP_CLOCK_NONE,
        .sms = sms,
        .sm_count = cores.count,
        .memory_mib = floor((double)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 1048576),
        .limits = {.blocks_per_sm = 1},
        .green_min_sms = 1,
        .green_step_sms = 1,
    };
    return gp_device_finish(ctx, device) ? device : NULL;
}

static bool run_on(gp_ctx *ctx, const int *cores, int count)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    for (int i = 0; i < count; i++)
        CPU_SET(cores[i], &set);
    return sched_setaffinity(0, sizeof set, &set) == 0 ||
           gp_fail(ctx, GP_SYSTEM_FAILED, "cannot move to core %d: %s", cores[0], strerror(errno));
}

static gp_device *probe(gp_ctx *ctx, gp_backend *backend)
{
    gp_idset cores = ((cpu *)backend)->cores;
    gp_device *device = describe(ctx, cores);
    bool moved = device;
    for (int i = 0; moved && i < cores.count; i++)
        if ((moved = run_on(ctx, &cores.ids[i], 1)))
            device->sms[i].fmax_mhz = measure_mhz(PROBE_TRIALS);
    return run_on(ctx, cores.ids, cores.count) && moved ? device : NULL;
}

static gp_telemetry telemetry(gp_backend *backend)
{
    (void)backend;
    return (gp_telemetry){.power_w = NAN, .sm_mhz = NAN};
}

static gp_session *open_session(gp_ctx *ctx, gp_backend *backend, const gp_session_spec *spec)
{
    gp_machine *machine = gp_thread_machine(ctx, ((cpu *)backend)->cores, true);
    return machine ? gp_pinned_open(ctx, machine, spec) : NULL;
}

gp_backend *gp_cpu_open(gp_ctx *ctx)
{
    cpu *self = GP_NEW(ctx, cpu, 1);
    if (!self || !gp_usable_cores(ctx, &self->cores))
        return NULL;
    self->backend = (gp_backend){.name = "cpu",
                                 .device = describe(ctx, self->cores),
                                 .now = gp_wall_clock,
                                 .probe = probe,
                                 .telemetry = telemetry,
                                 .open = open_session};
    return self->backend.device ? &self->backend : NULL;
}
