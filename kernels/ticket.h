/* How many blocks a worker claims at once. This is factoring (Hummel, Schonberg and Flynn, 1992),
 * with a limit on a ticket's time. */
#ifndef GP_KERNELS_TICKET_H
#define GP_KERNELS_TICKET_H

#include "kernels/device.h"

/* A claim waits for one atomic in L2, which takes about 0.4 us, so this makes it under 2% of a
 * ticket. A longer ticket would delay moves. */
#define GP_TICKET_NS 25000
/* Blocks may be slower than those that were timed. This many fill a ticket at 0.8 us each. */
#define GP_MOST_TICKET_BLOCKS 32

/* The worker's last ticket began `left` blocks before the end of its grid, and its `ran` blocks
 * took `ns`. The job has `workers` block slots. */
GP_DEVICE uint32_t gp_ticket_blocks(uint32_t ran, float ns, uint32_t left, uint32_t workers)
{
    /* Meanwhile each of the other workers has claimed about as many as this one ran. */
    float share = gp_divide((float)left, (float)workers + (workers == 0)) - (float)ran;
    /* Half of a fair share leaves enough for workers of unequal speed to end together. */
    float by_share = share / 2, by_time = gp_divide((float)ran * GP_TICKET_NS, ns + 1);
    float blocks = by_share < by_time ? by_share : by_time;
    if (blocks >= GP_MOST_TICKET_BLOCKS)
        return GP_MOST_TICKET_BLOCKS;
    return blocks > 0 ? (uint32_t)blocks + 1 : 1;
}

#endif
