/* How a block becomes a worker. The hardware decides where blocks land, so a launch has a block for
 * every place that may be free, and the surplus, which find no slot of the job's, leave. */
#ifndef GP_KERNELS_ADMIT_H
#define GP_KERNELS_ADMIT_H

#include "kernels/queue.h"

#define GP_NO_SLOT GP_MOST_SLOTS
#define GP_POLL_NS 200 /* about one trip to L2 */
#ifdef __CUDACC__
#define GP_STALL_NS 10000 /* with no arrival, after which the device is taken to be full */
#else
#define GP_STALL_NS 10000000 /* a thread may wait a time slice to start */
#endif

GP_DEVICE uint32_t gp_take_slot(gp_queue *queue, uint32_t sm)
{
    uint32_t slots = sm < GP_SM_ID_LIMIT ? gp_load(&queue->control.rules[sm].slots) : 0;
    gp_u64 taken = 0;
    for (uint32_t slot = 0; slot < slots; slot++) {
        gp_u64 bit = (gp_u64)1 << slot;
        if (!(taken & bit) && !((taken = gp_or(&queue->taken[sm], bit)) & bit))
            return slot;
    }
    return GP_NO_SLOT;
}

GP_DEVICE void gp_free_slot(gp_queue *queue, uint32_t sm, uint32_t slot)
{
    gp_and(&queue->taken[sm], ~((gp_u64)1 << slot));
}

/* Whether it still matters where the launch's pending blocks will land. */
GP_DEVICE bool gp_blocks_pending(gp_admission *admission)
{
    gp_queue_state *state = &admission->queue->state;
    gp_u64 arrived = gp_load(&admission->arrived), leave = gp_load(&admission->leave);
    gp_u64 cursor = gp_load(&state->cursor.value), closed = gp_load(&state->closed);
    return arrived < admission->grid && leave == GP_STAY && !closed &&
           !gp_all_claimed(&state->pass, cursor);
}

GP_DEVICE bool gp_slots_wanted(gp_admission *admission)
{
    if (gp_load(&admission->admitted) >= admission->vacancies)
        return false;
    gp_u64 began = gp_load(&admission->began_ns), now = gp_clock_ns();
    if (!began)
        gp_store(&admission->began_ns, now);
    return !began || now < began + admission->patience_ns;
}

/* A surplus block that left at once would open a place for the next block, and the whole grid could
 * run out through that one place while the job's own SMs were briefly busy. */
GP_DEVICE void gp_hold_place(gp_admission *admission)
{
    while (gp_slots_wanted(admission) && gp_blocks_pending(admission))
        gp_pause(GP_POLL_NS);
    gp_count(&admission->surplus_gone, (gp_u64)1);
}

/* Pending blocks on a full device would hold back later launches for as long as the job runs. As
 * many workers as there are such blocks give way to them, so the last to arrive keep the slots. */
GP_DEVICE bool gp_must_give_way(gp_admission *admission)
{
    bool brief = admission->queue->state.pass.rounds != GP_ENDLESS;
    gp_u64 seen = 0, quiet_since = 0;
    while (gp_blocks_pending(admission)) {
        gp_u64 to_drain = gp_load(&admission->to_drain);
        if (to_drain)
            return gp_add_global(&admission->drained, (gp_u64)1) < to_drain;
        gp_u64 arrived = gp_load(&admission->arrived), admitted = gp_load(&admission->admitted);
        gp_u64 gone = gp_load(&admission->surplus_gone), now = gp_clock_ns();
        bool surplus = arrived > admitted + gone;
        /* Where surplus blocks have found room, the other blocks will follow them out. */
        if (brief && (surplus || gone))
            return false;
        if (arrived != seen || surplus || gp_slots_wanted(admission)) {
            seen = arrived;
            quiet_since = now;
        } else if (now > quiet_since + GP_STALL_NS) {
            (void)gp_swap_if(&admission->to_drain, (gp_u64)0, admission->grid - arrived);
        }
        gp_pause(GP_POLL_NS);
    }
    return false;
}

/* The block's slot on its SM, or GP_NO_SLOT if it is to exit. */
GP_DEVICE uint32_t gp_admit(gp_admission *admission, uint32_t sm)
{
    uint32_t slot = gp_take_slot(admission->queue, sm);
    if (slot == GP_NO_SLOT) {
        gp_add(&admission->arrived, (gp_u64)1);
        gp_hold_place(admission);
        return GP_NO_SLOT;
    }
    gp_count(&admission->admitted, (gp_u64)1);
    gp_count(&admission->arrived, (gp_u64)1);
    if (!admission->may_queue || !gp_must_give_way(admission))
        return slot;
    gp_count(&admission->admitted, ~(gp_u64)0);
    gp_free_slot(admission->queue, sm, slot);
    /* The block that takes this place must find the slot free. */
    gp_add_release(&admission->surplus_gone, (gp_u64)1);
    return GP_NO_SLOT;
}

#endif
