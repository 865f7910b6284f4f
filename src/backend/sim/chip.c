#include "src/backend/sim/chip.h"

#include "models/core/number.h"

/* The memory system. With these an SM at 1.6 GHz streams about 100 GB/s, and twice the demand that
 * DRAM can serve fills it to 90%, as lomolisso/h100-microbench found on an H100 NVL. */
#define PORT_BYTES_PER_CYCLE 64.0
#define DRAM_EFFICIENCY 0.92
#define DRAM_QUEUEING 0.1
#define DRAM_TRIP_SECONDS 450e-9
#define LOADED_TRIP_GROWTH 0.6

/* Parts of the power between idle and TDP, and of a busy SM's power that a waiting one draws. */
#define SM_POWER_PART 0.75
#define DRAM_POWER_PART 0.25
#define WAITING_POWER 0.25

enum { ISSUE, PORT, PIPELINES };
enum { THREADS, BLOCKS, REGISTERS, SHARED_BYTES, RESOURCES };

typedef struct {
    int of[RESOURCES];
} resources;

struct gp_sim_sm {
    resources room;
    int tenants;
    /* For dividing its pipelines among several tenants. */
    double fair_part[PIPELINES], modest_use[PIPELINES];
    int greedy[PIPELINES];
    double activity;
};

bool gp_sim_chip_make(gp_ctx *ctx, const gp_device *device, const double *mhz, int tenant_count,
                      gp_sim_chip *chip)
{
    *chip = (gp_sim_chip){.device = device, .mhz = mhz, .tenant_count = tenant_count};
    for (int sm = 0; sm < device->sm_count; sm++)
        chip->top_mhz += device->sms[sm].fmax_mhz / device->sm_count;
    chip->tenants = GP_NEW(ctx, gp_sim_tenant, tenant_count);
    chip->sms = GP_NEW(ctx, struct gp_sim_sm, device->sm_count);
    if (!chip->tenants || !chip->sms)
        return false;
    for (int i = 0; i < tenant_count; i++) {
        gp_sim_tenant *tenant = &chip->tenants[i];
        tenant->duty = GP_NEW(ctx, double, device->sm_count);
        tenant->lanes = GP_NEW(ctx, gp_sim_lane, device->sm_count);
        tenant->lane_sms = GP_NEW(ctx, int, device->sm_count);
        if (!tenant->duty || !tenant->lanes || !tenant->lane_sms)
            return false;
    }
    return true;
}

/* A device that states no limits has those of an A100. */
static resources sm_capacity(const gp_device *device)
{
    const gp_sm_limits *limits = &device->limits;
    return (resources){{
        [THREADS] = limits->threads_per_sm ? limits->threads_per_sm : 2048,
        [BLOCKS] = limits->blocks_per_sm ? limits->blocks_per_sm : 32,
        [REGISTERS] = limits->registers_per_sm ? limits->registers_per_sm : 65536,
        [SHARED_BYTES] = limits->shared_bytes_per_sm ? limits->shared_bytes_per_sm : 164 * 1024,
    }};
}

/* Takes room for up to `most` blocks, and gives their number. */
static int move_in(resources *room, const gp_sim_tenant *tenant, int most)
{
    int threads = gp_round_up(tenant->threads, 32);
    const int needs[RESOURCES] = {threads, 1, threads * gp_round_up(tenant->registers, 8),
                                  gp_round_up(tenant->shared_bytes, 128)};
    for (int r = 0; r < RESOURCES; r++)
        if (needs[r] > 0)
            most = gp_min(most, room->of[r] / needs[r]);
    for (int r = 0; r < RESOURCES; r++)
        room->of[r] -= most * needs[r];
    return most;
}

int gp_sim_occupancy(const gp_device *device, const gp_sim_tenant *tenant)
{
    resources room = sm_capacity(device);
    return move_in(&room, tenant, room.of[BLOCKS]);
}

/* Gives the most tenants that any SM holds. */
static int place_tenants(gp_sim_chip *chip)
{
    int crowd = 0;
    for (int sm = 0; sm < chip->device->sm_count; sm++)
        chip->sms[sm] = (struct gp_sim_sm){.room = sm_capacity(chip->device)};
    for (int i = 0; i < chip->tenant_count; i++) {
        gp_sim_tenant *tenant = &chip->tenants[i];
        tenant->lane_count = 0;
        tenant->seconds = INFINITY;
        for (int sm = 0; sm < chip->device->sm_count && tenant->blocks > 0; sm++) {
            int most = tenant->duty[sm] > 0 ? tenant->most_resident : 0;
            int slots = move_in(&chip->sms[sm].room, tenant, most);
            if (slots == 0)
                continue;
            tenant->lanes[tenant->lane_count].slots = slots;
            tenant->lane_sms[tenant->lane_count++] = sm;
            crowd = gp_max(crowd, ++chip->sms[sm].tenants);
        }
    }
    return crowd;
}

/* Seconds for which one block holds each of an SM's pipelines. As DRAM fills, requests queue there
 * and the port waits on them, for a time that does not follow the SM's clock. */
static void hold_times(const gp_sim_chip *chip, const gp_sim_tenant *tenant, int sm,
                       double dram_load, double *holds)
{
    double cycle = 1e-6 / chip->mhz[sm];
    double queued = 1e-6 / chip->top_mhz * DRAM_QUEUEING * dram_load / (1 - dram_load);
    holds[ISSUE] = fmax(tenant->cost.issue_cycles, 1) * cycle;
    holds[PORT] = tenant->cost.dram_bytes / PORT_BYTES_PER_CYCLE * (cycle + queued);
}

/* Times the lanes as if no SM were shared. */
static void time_lanes(const gp_sim_chip *chip, gp_sim_tenant *tenant, double dram_load)
{
    double trip = DRAM_TRIP_SECONDS * (1 + LOADED_TRIP_GROWTH * dram_load * dram_load);
    double blocks_per_second = 0;
    for (int i = 0; i < tenant->lane_count; i++) {
        gp_sim_lane *lane = &tenant->lanes[i];
        int sm = tenant->lane_sms[i];
        double holds[PIPELINES];
        hold_times(chip, tenant, sm, dram_load, holds);
        double waits =
            tenant->cost.latency_cycles / (chip->mhz[sm] * 1e6) + tenant->cost.memory_trips * trip;
        lane->turn = fmax(holds[ISSUE], holds[PORT]) / tenant->duty[sm];
        lane->alone = (holds[ISSUE] + holds[PORT] + waits) / tenant->duty[sm];
        blocks_per_second += lane->slots / gp_sim_round(lane);
    }
    double unpaced = (double)tenant->blocks * tenant->steps / blocks_per_second;
    tenant->paced = unpaced < tenant->least_seconds ? unpaced / tenant->least_seconds : 1;
}

/* Holds each tenant's use of a shared SM's pipelines against the fair part. With `enforce`, those
 * that want more are slowed to it; without, they are only counted. */
static void weigh_uses(gp_sim_chip *chip, double dram_load, bool enforce)
{
    for (int t = 0; t < chip->tenant_count; t++) {
        gp_sim_tenant *tenant = &chip->tenants[t];
        for (int i = 0; i < tenant->lane_count; i++) {
            gp_sim_lane *lane = &tenant->lanes[i];
            struct gp_sim_sm *sm = &chip->sms[tenant->lane_sms[i]];
            double holds[PIPELINES], pace = tenant->paced * lane->slots / gp_sim_round(lane);
            hold_times(chip, tenant, tenant->lane_sms[i], dram_load, holds);
            for (int p = 0; p < PIPELINES && sm->tenants > 1; p++) {
                bool greedy = pace * holds[p] > sm->fair_part[p];
                sm->greedy[p] += greedy;
                sm->modest_use[p] += greedy ? 0 : pace * holds[p];
                if (greedy && enforce)
                    lane->turn = fmax(lane->turn, holds[p] / sm->fair_part[p]);
            }
            lane->alone = fmax(lane->alone, lane->turn);
        }
    }
}

/* Max-min fairness: what modest tenants leave of a pipeline goes to the others in equal parts. */
static void share_pipelines(gp_sim_chip *chip, double dram_load, int crowd)
{
    for (int round = 0; round < crowd; round++) {
        for (struct gp_sim_sm *sm = chip->sms; sm < chip->sms + chip->device->sm_count; sm++)
            for (int p = 0; p < PIPELINES; p++) {
                if (round == 0)
                    sm->fair_part[p] = 1.0 / gp_max(sm->tenants, 1);
                else if (sm->greedy[p] > 0)
                    sm->fair_part[p] = (1 - sm->modest_use[p]) / sm->greedy[p];
                sm->greedy[p] = 0;
                sm->modest_use[p] = 0;
            }
        weigh_uses(chip, dram_load, round == crowd - 1);
    }
}

/* Plays every tenant's pass with DRAM this full, and gives how full their traffic would make it.
 * On a device with no figure for bandwidth, that is not at all. */
static double play_passes(gp_sim_chip *chip, double dram_load, int crowd)
{
    for (int i = 0; i < chip->tenant_count; i++)
        if (chip->tenants[i].lane_count > 0)
            time_lanes(chip, &chip->tenants[i], dram_load);
    if (crowd > 1)
        share_pipelines(chip, dram_load, crowd);
    double bytes_per_second = 0;
    for (int i = 0; i < chip->tenant_count; i++) {
        gp_sim_tenant *tenant = &chip->tenants[i];
        if (tenant->lane_count == 0)
            continue;
        double grid = gp_sim_launch(tenant->lanes, tenant->lane_count, tenant->blocks);
        tenant->seconds = fmax(tenant->overhead + tenant->steps * grid, tenant->least_seconds);
        bytes_per_second +=
            tenant->cost.dram_bytes * tenant->blocks * tenant->steps / tenant->seconds;
    }
    double capacity = DRAM_EFFICIENCY * chip->device->dram_gbs * 1e9;
    return capacity > 0 ? bytes_per_second / capacity : 0;
}

/* The load at which DRAM serves just what is asked of it, by the Illinois method. */
static double balance_dram(gp_sim_chip *chip, int crowd)
{
    const double tolerance = 1e-6;
    double load = 0, ends[2] = {0, 1 - tolerance};
    double excess[2] = {play_passes(chip, 0, crowd), -1}, last = excess[0];
    for (int step = 0, moved = -1; step < 40 && fabs(last) > tolerance; step++) {
        load = (ends[0] * excess[1] - ends[1] * excess[0]) / (excess[1] - excess[0]);
        last = play_passes(chip, load, crowd) - load;
        int side = last < 0;
        if (side == moved)
            excess[!side] /= 2;
        moved = side;
        ends[side] = load;
        excess[side] = last;
    }
    return load;
}

/* Against the top clock's. The rail has a floor, and must rise ever faster with the clock. */
static double relative_voltage(double relative_clock)
{
    return 0.66 + 0.34 * relative_clock * relative_clock * relative_clock;
}

static double watts_above_idle(gp_sim_chip *chip, double dram_load)
{
    const gp_device *device = chip->device;
    for (int t = 0; t < chip->tenant_count; t++) {
        const gp_sim_tenant *tenant = &chip->tenants[t];
        for (int i = 0; i < tenant->lane_count; i++) {
            int sm = tenant->lane_sms[i];
            double cycles = tenant->cost.issue_cycles * tenant->lanes[i].blocks * tenant->steps;
            double issuing = cycles / (chip->mhz[sm] * 1e6 * tenant->seconds);
            chip->sms[sm].activity += (1 - WAITING_POWER) * issuing;
            chip->sms[sm].activity += WAITING_POWER * tenant->duty[sm] / chip->sms[sm].tenants;
        }
    }
    double switching = 0;
    for (int sm = 0; sm < device->sm_count; sm++) {
        double clock = chip->mhz[sm] / chip->top_mhz, volts = relative_voltage(clock);
        switching += chip->sms[sm].activity * clock * volts * volts / device->sm_count;
    }
    return (device->tdp_w - device->idle_power_w) *
           (SM_POWER_PART * switching + DRAM_POWER_PART * dram_load);
}

double gp_sim_settle(gp_sim_chip *chip)
{
    int crowd = place_tenants(chip);
    return watts_above_idle(chip, balance_dram(chip, crowd));
}
