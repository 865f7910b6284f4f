#include "tests/fleet/random_fleet.h"

#include "bench/support/serving.h"
#include "models/core/number.h"
#include "src/format/load.h"
#include "tests/support/support.h"

#include <stdio.h>

typedef struct {
    uint64_t state;
    fleet_shape shape;
    gp_mechanism mechanism;
    gp_objective objective;
} dice;

static double between(dice *draw, double low, double high)
{
    return low + (high - low) * serving_random(&draw->state);
}

static bool chance(dice *draw, double probability)
{
    return serving_random(&draw->state) < probability;
}

static FILE *create(const char *kind, int number, const char *extension)
{
    char path[64];
    snprintf(path, sizeof path, "%s%d.%s", kind, number, extension);
    FILE *file = fopen(path, "w");
    ck_assert_ptr_nonnull(file);
    return file;
}

static void write_device(dice *draw, int type)
{
    FILE *file = create("device", type, "xml");
    bool unequal = draw->shape.coupled && chance(draw, 0.4);
    fprintf(file,
            "<device version='1' name='d%d' memory-mib='1000' idle-power-w='%.1f' dram-gbs='100' "
            "clocking='%s' green-min-sms='2' green-step-sms='2'",
            type, between(draw, 10, 40), unequal ? "per-sm" : "global");
    if (draw->shape.few_clients)
        fprintf(file, " mps-clients='%d'", (int)between(draw, 1, 4));
    if (draw->shape.few_clients && chance(draw, 0.2))
        fputs(" mps-min-sms='2'", file);
    fputs(">\n", file);
    for (int sm = 0; sm < 4; sm++)
        fprintf(file, "<sm id='%d' fmax-mhz='%.0f'/>\n", sm,
                unequal ? between(draw, 850, 1000) : 1000);
    fputs("<step mhz='600'/><step mhz='1000'/><contention kind='default'/>\n"
          "<mig-profile name='1g' slices='1' sms='1' memory-mib='250' slots='1' starts='0-2'/>\n"
          "<mig-profile name='2g' slices='2' sms='2' memory-mib='500' slots='2' starts='0,2'/>\n"
          "<mig-profile name='4g' slices='4' sms='4' memory-mib='1000' slots='4' starts='0'/>\n"
          "</device>\n",
          file);
    ck_assert_int_eq(fclose(file), 0);
}

static void write_profile(dice *draw, int job, int types)
{
    FILE *file = create("job", job, "csv");
    fprintf(file, "device,sms,%s,throughput,memory_mib,power_w%s\n",
            draw->shape.few_clients ? "procs" : "batch", draw->shape.coupled ? ",dram_gbs" : "");
    for (int type = 0; type < types; type++) {
        double scale = between(draw, 20, 60), bend = between(draw, 0.2, 1.1),
               memory = between(draw, 30, 330);
        double traffic = between(draw, 0, 25);
        for (int batch = 1; batch <= 4; batch *= 4) {
            for (int sms = 1; sms <= 4; sms++) {
                double throughput =
                    scale * pow(sms, bend) * pow(batch, 0.3) * between(draw, 0.9, 1.1);
                fprintf(file, "d%d,%d,%d,%.2f,%.0f,%.1f", type, sms,
                        draw->shape.few_clients ? gp_min(batch, 2) : batch, throughput,
                        memory * sqrt(batch), sms * between(draw, 8, 16));
                if (draw->shape.coupled)
                    fprintf(file, ",%.1f", sms * traffic);
                fputc('\n', file);
            }
        }
    }
    ck_assert_int_eq(fclose(file), 0);
}

static void write_job(dice *draw, FILE *file, int job, double change)
{
    fprintf(file, "<job name='j%d' profile='job%d.csv' weight='%.1f'", job, job,
            between(draw, 0.5, 2));
    if (draw->shape.few_clients)
        fputs(" max-procs='2'", file);
    if (chance(draw, 0.5)) {
        fprintf(file, " rate='%.2f'", change * between(draw, 10, 170));
        if (draw->shape.coupled && chance(draw, 0.1))
            fprintf(file, " p99-ms='%.0f'", between(draw, 80, 300));
    } else if (gp_objective_minimises(draw->objective) || chance(draw, 0.4)) {
        fprintf(file, " min-share='%.3f'", change * between(draw, 0.05, 0.7));
    }
    if (chance(draw, 0.3))
        fprintf(file, " max-service-ms='%.0f'", between(draw, 20, 70));
    fputs("/>\n", file);
}

const gp_model *random_fleet(gp_ctx *ctx, int seed, fleet_shape shape, double change)
{
    static const gp_mechanism mechanisms[] = {GP_PIN, GP_MIG, GP_GREEN, GP_MIG, GP_PIN};
    dice draw = {.state = seed,
                 .shape = shape,
                 .mechanism = shape.few_clients ? GP_MPS : mechanisms[seed / 4 % 5],
                 .objective = GP_THROUGHPUT + seed % 4};
    int types = chance(&draw, 0.5) ? 2 : 1, jobs = (int)between(&draw, 1, shape.most_jobs + 1);
    bool shared = shape.coupled && draw.mechanism == GP_MIG && chance(&draw, 0.3);
    FILE *file = create("workload", 0, "xml");
    fprintf(file,
            "<workload version='1' objective='%s' mechanism='%s' ignore-contention='%s' "
            "share-instances='%s'>\n",
            gp_objective_names[draw.objective], gp_mechanism_names[draw.mechanism],
            shape.coupled ? "false" : "true", shared ? "true" : "false");
    for (int type = 0; type < types; type++) {
        write_device(&draw, type);
        fprintf(file, "<gpu device='device%d.xml' count='%d' cost='%.2f'", type,
                shape.most_cards / types, between(&draw, 1, 3));
        if (chance(&draw, 0.3))
            fprintf(file, " power-cap-w='%.0f'", between(&draw, 45, 80));
        fputs("/>\n", file);
    }
    for (int job = 0; job < jobs; job++) {
        write_profile(&draw, job, types);
        write_job(&draw, file, job, job ? 1 : change);
    }
    fputs("</workload>\n", file);
    ck_assert_int_eq(fclose(file), 0);
    const gp_workload *workload = gp_workload_load(ctx, "workload0.xml");
    ck_assert_msg(workload, "%s", ctx->error->message);
    return gp_model_new(ctx, workload);
}
