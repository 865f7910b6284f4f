/* The sizes of tickets, played on workers that keep their own time. */
#include "kernels/ticket.h"
#include "tests/backend/sessions.h"

#include <stdlib.h>

enum { WORKERS = 128 };

typedef struct {
    double claims_per_worker, longest_ns, spread_ns; /* the last is between first and last to end */
} outcome;

/* Workers differ in speed by up to a half, and blocks by a fifth. */
static outcome play(uint32_t blocks, double block_ns)
{
    double free_at[WORKERS] = {0}, took[WORKERS] = {0}, first_end = 0, last_end = 0;
    uint32_t ran[WORKERS] = {0}, began[WORKERS] = {0};
    unsigned short random[3] = {1, 2, 3};
    outcome found = {0};
    for (uint32_t cursor = 0;;) {
        int next = 0;
        for (int i = 0; i < WORKERS; i++)
            next = free_at[i] < free_at[next] ? i : next;
        first_end = free_at[next];
        if (cursor == blocks)
            break;
        uint32_t wanted = gp_ticket_blocks(ran[next], took[next], blocks - began[next], WORKERS);
        ck_assert(wanted >= 1 && wanted <= GP_MOST_TICKET_BLOCKS);
        ran[next] = wanted < blocks - cursor ? wanted : blocks - cursor;
        began[next] = cursor;
        cursor += ran[next];
        took[next] = 0;
        for (uint32_t i = 0; i < ran[next]; i++)
            took[next] += block_ns * (0.8 + 0.4 * next / WORKERS) * (0.9 + 0.2 * erand48(random));
        last_end = fmax(last_end, free_at[next] += took[next]);
        found.longest_ns = fmax(found.longest_ns, took[next]);
        found.claims_per_worker += 1.0 / WORKERS;
    }
    found.spread_ns = last_end - first_end;
    return found;
}

TEST_LOOP(tickets_are_few_and_brief_and_workers_end_together, 12)
{
    const double block_ns = (double[]){1000, 4000, 100000}[_i % 3];
    const int each = (int[]){1, 6, 40, 500}[_i / 3];
    outcome found = play(each * WORKERS, block_ns);
    ck_assert_double_le(found.spread_ns, 2 * block_ns);
    ck_assert_double_le(found.longest_ns, 1.25 * GP_TICKET_NS + 1.4 * block_ns);
    ck_assert_double_le(found.claims_per_worker, each * block_ns / GP_TICKET_NS + 8);
}

TEST(a_stopped_clock_or_a_job_with_no_slots_still_gives_a_ticket)
{
    ck_assert_uint_eq(gp_ticket_blocks(0, 0, 1000, 0), 1);
    ck_assert_uint_eq(gp_ticket_blocks(1, 0, UINT32_MAX, 0), GP_MOST_TICKET_BLOCKS);
    ck_assert_uint_eq(gp_ticket_blocks(32, 4e9f, 5, 4000), 1);
}
