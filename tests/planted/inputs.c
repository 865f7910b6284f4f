#include "models/curve/variation.h"
#include "src/format/catalogue.h"
#include "src/format/load.h"
#include "tests/planted/planted.h"

#include <stdlib.h>

typedef struct {
    gp_ctx *ctx;
    gsl_rng *random;
    gp_mechanism mechanism; /* of the type in hand */
    gp_mechanism of_type[2];
    int replica_gpus[2]; /* for each type, the cards that a replica may take; 0 for only one */
    int gpus;            /* of the points in hand */
    bool contends, draws_power, shares_sms, shares_instances;
    gsl_rng *die_random; /* for dies of one product: what sets each apart */
    bool has_volts, omits_clock;
} drawer;

static FILE *create(const char *path)
{
    FILE *file = fopen(path, "w");
    if (!file)
        abort();
    return file;
}

static const char *draw_die(const drawer *draw, int type)
{
    static const char *const clockings[] = {"global", "per-gpc", "per-sm", "none"};
    gsl_rng *random = draw->random;
    const char *path = gp_format(draw->ctx, "die%d.xml", type);
    FILE *file = create(path);
    int slice = between(random, 1, 4);
    double spread = chance(random, 0.5) ? gsl_ran_flat(random, 0.01, 0.2) : 0;
    fprintf(file, "<device version='1' name='die%d' clocking='%s'", type,
            clockings[between(random, 0, 2)]);
    fprintf(file,
            " settable='%s' memory-mib='16000' reserved-mib='200' process-mib='100' dram-gbs='900'"
            " green-min-sms='2' green-step-sms='2'",
            clockings[between(random, 0, 3)]);
    fprintf(file, " idle-power-w='%d'", between(random, 10, 60));
    if (!gp_rules(draw->mechanism)->one_process && chance(random, 0.5)) {
        fprintf(file, " mps-clients='%d'", between(random, 3, 6));
        fprintf(file, " mps-min-sms='%d'", between(random, 1, 2));
    }
    bool lists_steps = !draw->die_random || draw->has_volts;
    fputs(lists_steps ? ">\n" : " min-mhz='700' step-mhz='175'>\n", file);
    if (draw->die_random)
        random = draw->die_random;
    double top_mhz = draw->die_random && !lists_steps ? gsl_ran_flat(random, 1200, 1500) : 1400;
    for (int sm = 0; sm < 4 * slice; sm++)
        fprintf(file, "<sm id='%d' gpc='%d' fmax-mhz='%.0f'/>\n", 2 * sm, sm / slice,
                top_mhz * (1 - spread * gsl_rng_uniform(random)));
    for (int size = 1; size <= 4; size *= 2)
        fprintf(file,
                "<mig-profile name='%dg' slices='%d' slots='%d' sms='%d' memory-mib='%d' "
                "starts='%s'/>\n",
                size, size, size, size * slice, size * 3900,
                size == 1   ? "0-3"
                : size == 2 ? "0,2"
                            : "0");
    if (draw->has_volts)
        fprintf(file,
                "<step mhz='700' volts='0.6'/><step mhz='1000' volts='%.2f'/>"
                "<step mhz='1400' volts='1'/>",
                gsl_ran_flat(random, 0.6, 1));
    else if (lists_steps)
        fputs("<step mhz='700'/><step mhz='1000'/><step mhz='1400'/>", file);
    fputs("<contention kind='default'/>\n"
          "<limits threads-per-sm='2048' blocks-per-sm='32' registers-per-sm='65536' "
          "shared-bytes-per-sm='98304' threads-per-block='1024' shared-bytes-per-block='49152'/>\n"
          "</device>\n",
          file);
    fclose(file);
    return path;
}

typedef struct {
    gp_unit unit;
    int whole, stride;
    double scale, bend, knee, noise, clock_share, memory, watts, traffic;
    bool sampled, two_clocks;
} curve_shape;

static void print_points(const drawer *draw, FILE *file, const curve_shape *shape, int batch,
                         int procs)
{
    for (int size = shape->whole; size > (draw->gpus ? shape->whole - 1 : 0);
         size -= shape->stride) {
        double part = (double)size / shape->whole, used = fmin(part, shape->knee);
        double throughput = shape->scale * pow(used, shape->bend) * pow(batch, 0.6) *
                            pow(procs, 0.3) * exp(gsl_ran_gaussian(draw->random, shape->noise));
        bool runs = size == shape->whole || !chance(draw->random, 0.02);
        for (int slow = 0; slow <= shape->two_clocks; slow++) {
            fprintf(file,
                    "<point %s='%d' batch='%d' procs='%d' throughput='%.6g' clock-share='%.2f' "
                    "memory-mib='%.0f'",
                    gp_unit_names[shape->unit], size, batch, procs,
                    runs * throughput * (1 - 0.3 * slow * shape->clock_share), shape->clock_share,
                    shape->memory * sqrt(batch));
            if (draw->gpus)
                fprintf(file, " gpus='%d'", draw->gpus);
            if (shape->two_clocks)
                fprintf(file, " mhz='%d'", slow ? 980 : 1400);
            fprintf(file, " power-w='%.4g'",
                    draw->draws_power ? shape->watts * used * (1 - 0.5 * slow) : 0);
            if (draw->contends)
                fprintf(file, " dram-pct='%.3g'", shape->traffic * pow(used, shape->bend));
            fputs(shape->sampled ? " spread='0.02' samples='5'/>\n" : "/>\n", file);
        }
    }
}

static curve_shape draw_shape(const drawer *draw, const gp_device *device)
{
    gsl_rng *random = draw->random;
    curve_shape shape = {.unit = !draw->shares_instances && chance(random, 0.8)
                                     ? gp_rules(draw->mechanism)->unit
                                     : 0};
    const int wholes[] = {device->sm_count, 100, device->sm_count > 60 ? 7 : 4};
    shape.whole = wholes[shape.unit];
    shape.stride = gp_max(1, shape.whole / between(random, 5, 12));
    shape.scale = exp(gsl_ran_flat(random, 2, 8));
    shape.bend = gsl_ran_flat(random, 0.2, 1.1);
    shape.knee = gsl_ran_flat(random, 0.2, 1.6);
    shape.noise = chance(random, 0.5) ? 0.06 : 0;
    shape.clock_share = chance(random, 0.3) ? 1 : gsl_rng_uniform(random);
    shape.memory = gsl_ran_flat(random, 100, 3000);
    shape.watts = gsl_ran_flat(random, 40, 250);
    shape.traffic = gsl_ran_flat(random, 1, 95);
    shape.sampled = chance(random, 0.1);
    shape.two_clocks = chance(random, 0.1);
    return shape;
}

static void draw_profile(const drawer *draw, const char *path, const gp_device *device, int procs,
                         int gpus)
{
    curve_shape shape = draw_shape(draw, device);
    int largest_batch = chance(draw->random, 0.4) ? 16 : 1;
    FILE *file = create(path);
    fputs(draw->omits_clock ? "<profile version='1'>\n" : "<profile version='1' mhz='1400'>\n",
          file);
    for (; procs > 0; procs--)
        for (int batch = 1; batch <= largest_batch; batch *= 4)
            print_points(draw, file, &shape, batch, procs);
    drawer wide = *draw;
    wide.gpus = gpus;
    shape.scale *= pow(gpus, 0.5 + shape.bend / 2);
    for (int batch = 1; gpus && batch <= largest_batch; batch *= 4)
        print_points(&wide, file, &shape, batch, 1);
    if (draw->shares_sms) {
        int issue = between(draw->random, 5, 100);
        fprintf(file,
                "<block threads='256' registers='32' per-sm='8' issue-pct='%d' port-pct='%d'/>\n",
                issue, between(draw->random, 1, 105 - issue));
    }
    fputs("</profile>\n", file);
    fclose(file);
}

static void draw_job(drawer *draw, FILE *file, int job, gp_device *const *devices, int types)
{
    gsl_rng *random = draw->random;
    bool one_process =
        gp_rules(draw->of_type[0])->one_process || gp_rules(draw->of_type[1])->one_process;
    int procs = !one_process && chance(random, 0.25) ? 2 : 1;
    fprintf(file, "<job name='job %d' max-procs='%d' weight='%.2f'", job, procs,
            chance(random, 0.5) ? 1 : gsl_ran_flat(random, 0.3, 3));
    fputs(chance(random, 0.1) ? " batch='1'>" : ">", file);
    int home = between(random, 0, types - 1);
    for (int type = 0; type < types; type++) {
        if (type != home && chance(random, 0.2))
            continue;
        const char *path = gp_format(draw->ctx, "job%d-%d.xml", job, type);
        draw->mechanism = draw->of_type[type];
        int gpus = draw->replica_gpus[type] && chance(random, 0.5) ? draw->replica_gpus[type] : 0;
        draw_profile(draw, path, devices[type], procs, gpus);
        fprintf(file, "<profile path='%s' device='%s'/>", path, devices[type]->name);
    }
    fputs("</job>\n", file);
}

gp_workload *draw_inputs(gp_ctx *ctx, gsl_rng *random, gp_mechanism mechanism, bool mixed)
{
    static const char *const cards[][2] = {{"a30", "a100-sxm-80gb"}, {"h100-sxm", "h100-pcie"}};
    drawer draw = {ctx, random, mechanism, {mechanism, mechanism}};
    if (mixed) {
        draw.of_type[1] = chance(random, 0.5) ? GP_MPS : between(random, GP_PIN, GP_MIG);
        for (int type = 0; type < 2; type++)
            if (draw.of_type[type] == GP_MPS && chance(random, 0.7))
                draw.replica_gpus[type] = between(random, 2, 4);
    }
    draw.contends = chance(random, 0.35);
    draw.draws_power = chance(random, 0.7);
    int types = chance(random, 0.2) || mixed ? 2 : 1, cards_of_each = chance(random, 0.6) ? 1 : 3;
    draw.shares_sms =
        gp_rules(mechanism)->names_sms && types * cards_of_each == 1 && chance(random, 0.1);
    FILE *file = create(WORKLOAD_FILE);
    fprintf(file, "<workload version='1' objective='throughput' mechanism='%s' share-sms='%s'",
            gp_mechanism_names[mechanism], draw.shares_sms ? "true" : "false");
    draw.shares_instances = gp_rules(mechanism)->placed && chance(random, 0.1);
    fputs(draw.shares_instances ? " share-instances='true'" : "", file);
    fputs(chance(random, 0.2) ? " margin='0.05'>\n" : ">\n", file);

    gp_device *devices[2];
    int total = 0;
    for (int type = 0; type < types; type++) {
        draw.mechanism = draw.of_type[type];
        const char *reference =
            chance(random, 0.2) ? cards[type][between(random, 0, 1)] : draw_die(&draw, type);
        int count = between(random, 1, cards_of_each);
        total += count;
        fprintf(file, "<gpu device='%s' mechanism='%s' count='%d' cost='%.2f'/>\n", reference,
                gp_mechanism_names[draw.mechanism], count + draw.replica_gpus[type],
                gsl_ran_flat(random, 1, 4));
        devices[type] = gp_device_load(ctx, NULL, reference, NULL);
        if (!devices[type])
            abort();
    }
    for (int job = between(random, 1, 3 + 2 * total); job > 0; job--)
        draw_job(&draw, file, job, devices, types);
    fputs("</workload>\n", file);
    fclose(file);
    return gp_workload_load(ctx, WORKLOAD_FILE);
}

gp_workload *draw_family_inputs(gp_ctx *ctx, gsl_rng *random, gp_mechanism mechanism)
{
    drawer draw = {ctx, random, mechanism, {mechanism, mechanism}};
    draw.contends = chance(random, 0.5);
    draw.draws_power = chance(random, 0.8);
    draw.has_volts = chance(random, 0.2);
    draw.omits_clock = chance(random, 0.5);
    FILE *file = create(WORKLOAD_FILE);
    fprintf(file, "<workload version='1' objective='throughput' mechanism='%s'%s>\n",
            gp_mechanism_names[mechanism], chance(random, 0.2) ? " margin='0.05'" : "");
    int dies = between(random, 2, 4), product = between(random, 1, 1 << 30);
    const char *last_die = NULL;
    for (int die = 0; die < dies; die++) {
        drawer same_product = draw;
        same_product.random = gp_random_new(ctx, product);
        same_product.die_random = random;
        last_die = draw_die(&same_product, die);
        fprintf(file, "<gpu device='%s' cost='%d'/>\n", last_die, between(random, 1, 2));
    }
    const gp_device *device = gp_device_load(ctx, NULL, last_die, NULL);
    if (!device)
        abort();
    for (int job = between(random, 1, 3 + 3 * dies); job > 0; job--) {
        const char *path = gp_format(ctx, "job%d.xml", job);
        draw_profile(&draw, path, device, 1, 0);
        fprintf(file, "<job name='job %d' profile='%s' weight='%d'/>\n", job, path,
                between(random, 1, 3));
    }
    fputs("</workload>\n", file);
    fclose(file);
    return gp_workload_load(ctx, WORKLOAD_FILE);
}
