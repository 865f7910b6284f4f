#include "src/backend/sim/launch.h"
#include "tests/support/support.h"

#include <stdlib.h>

enum { MOST_PLACEMENTS = 12, MOST_SLOTS = 8 };

/* The literal model: the slot that frees first draws the next block, which waits for its turn. */
static double play_block_by_block(const gp_sim_placement *placements, int count, int blocks,
                                  int *drawn)
{
    double free_at[MOST_PLACEMENTS][MOST_SLOTS] = {0}, last_end[MOST_PLACEMENTS] = {0}, end = 0;
    ck_assert_int_gt(count, 0);
    for (int i = 0; i < count; i++) {
        last_end[i] = -INFINITY;
        for (int slot = 0; slot < placements[i].slots; slot++)
            free_at[i][slot] = 1e-15 * slot;
    }
    for (int block = 0; block < blocks; block++) {
        int placement = 0;
        for (int i = 1; i < count; i++)
            if (free_at[i][drawn[i] % placements[i].slots] <
                free_at[placement][drawn[placement] % placements[placement].slots])
                placement = i;
        double *slot = &free_at[placement][drawn[placement]++ % placements[placement].slots];
        last_end[placement] = *slot =
            fmax(*slot + placements[placement].latency,
                 last_end[placement] + placements[placement].pipeline_seconds);
        end = fmax(end, *slot);
    }
    return end;
}

TEST_LOOP(a_launch_ends_as_when_played_block_by_block, 4)
{
    unsigned short random[3] = {1, 2, _i};
    for (int trial = 0; trial < 200; trial++) {
        gp_sim_placement placements[MOST_PLACEMENTS] = {0};
        int count = 1 + (int)(erand48(random) * MOST_PLACEMENTS), drawn[MOST_PLACEMENTS] = {0};
        int blocks = 1 + (int)(erand48(random) * erand48(random) * 2000);
        for (int i = 0; i < count; i++) {
            placements[i].slots = 1 + (int)(erand48(random) * MOST_SLOTS);
            placements[i].pipeline_seconds = 1 + erand48(random);
            placements[i].latency =
                placements[i].pipeline_seconds * (1 + 3 * _i * erand48(random)) +
                1e-3 * erand48(random);
        }
        double expected = play_block_by_block(placements, count, blocks, drawn);
        assert_near(gp_sim_launch(placements, count, blocks), expected, 1e-9);
        for (int i = 0; i < count; i++)
            ck_assert_int_eq(placements[i].blocks, drawn[i]);
    }
}
END_TEST

TEST(one_block_more_than_a_wave_takes_a_second_wave)
{
    gp_sim_placement placements[] = {{1, 1, 1, 0}, {1, 1, 1, 0}, {1, 1, 1, 0}};
    assert_near(gp_sim_launch(placements, 3, 3), 1, 1e-12);
    assert_near(gp_sim_launch(placements, 3, 4), 2, 1e-12);
    assert_near(gp_sim_launch(placements, 3, 6), 2, 1e-12);
}
END_TEST
