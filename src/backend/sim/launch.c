/* Times one grid. An SM's blocks end at regular times until the queue runs dry, so the simulation
 * finds that moment by bisection and does not visit each block on the way. */
#include "src/backend/sim/launch.h"

#include "models/core/number.h"

/* Blocks that are drawn closer together than this fraction of the launch are drawn together. */
#define RESOLUTION 1e-7

double gp_sim_wave_seconds(const gp_sim_placement *placement)
{
    double turns = placement->slots * placement->pipeline_seconds;
    return turns > placement->latency ? turns : placement->latency;
}

/* When the placement's block number `block`, counted from 0, ends and frees its slot. */
static double end_of(const gp_sim_placement *placement, int block)
{
    int waves = block / placement->slots;
    return placement->latency + waves * gp_sim_wave_seconds(placement) +
           (block % placement->slots) * placement->pipeline_seconds;
}

static int drawn_by(const gp_sim_placement *placement, double time)
{
    double since_first = time - placement->latency;
    if (since_first < 0)
        return placement->slots;
    double wave = gp_sim_wave_seconds(placement);
    int waves = (int)(since_first / wave);
    double turns = (since_first - waves * wave) / placement->pipeline_seconds;
    int ended_in_wave = turns < placement->slots ? (int)turns + 1 : placement->slots;
    return (waves + 1) * placement->slots + ended_in_wave;
}

static long all_drawn_by(const gp_sim_placement *placements, int placement_count, double time)
{
    long drawn = 0;
    for (int i = 0; i < placement_count; i++)
        drawn += drawn_by(&placements[i], time);
    return drawn;
}

/* Hands out `left` blocks that are drawn at one moment, so that every SM gets one before any gets
 * two. A placement takes no more than it would have by `time`. */
static void assign_round_robin(gp_sim_placement *placements, int placement_count, long left,
                               double time)
{
    while (left > 0)
        for (int i = 0; i < placement_count && left > 0; i++)
            if (placements[i].blocks < drawn_by(&placements[i], time)) {
                placements[i].blocks++;
                left--;
            }
}

static void draw_blocks(gp_sim_placement *placements, int placement_count, int blocks)
{
    long slots = 0;
    double blocks_per_second = 0, slowest_wave = 0;
    for (int i = 0; i < placement_count; i++) {
        placements[i].blocks = 0;
        slots += placements[i].slots;
        blocks_per_second += placements[i].slots / gp_sim_wave_seconds(&placements[i]);
        slowest_wave = fmax(slowest_wave, gp_sim_wave_seconds(&placements[i]));
    }
    if (blocks <= slots) {
        assign_round_robin(placements, placement_count, blocks, 0);
        return;
    }
    /* The queue holds blocks at `before`, and is dry at `after`. */
    double steady = (double)(blocks - slots) / blocks_per_second;
    double before = fmax(0, steady - 2 * slowest_wave), after = steady + 2 * slowest_wave;
    while (after - before > RESOLUTION * after) {
        double middle = (before + after) / 2;
        if (all_drawn_by(placements, placement_count, middle) < blocks)
            before = middle;
        else
            after = middle;
    }
    for (int i = 0; i < placement_count; i++)
        placements[i].blocks = drawn_by(&placements[i], before);
    assign_round_robin(placements, placement_count,
                       blocks - all_drawn_by(placements, placement_count, before), after);
}

double gp_sim_launch(gp_sim_placement *placements, int placement_count, int blocks)
{
    draw_blocks(placements, placement_count, blocks);
    double last = 0;
    for (int i = 0; i < placement_count; i++)
        if (placements[i].blocks > 0)
            last = fmax(last, end_of(&placements[i], placements[i].blocks - 1));
    return last;
}
