/* The claiming protocol, which one thread of each worker runs between tickets. A ticket is a
 * range of consecutive blocks.
 *
 * A worker always runs a ticket that it has claimed, and waits only for earlier blocks of its own
 * job, which running workers therefore hold. So no block is lost, and no job can stall another. */
#ifndef GP_KERNELS_CLAIM_H
#define GP_KERNELS_CLAIM_H

#include "kernels/admit.h"
#include "kernels/images.h"
#include "kernels/ticket.h"

#define GP_GATE_POLL_NS 2000      /* jobs start within this of each other */
#define GP_LONGEST_PAUSE_NS 50000 /* a resting worker gives up its slot within this */
/* After a ticket that took less, reading the control block before the claim would cost over 1%. */
#define GP_SHORT_TICKET_NS (2 * GP_TICKET_NS)
/* Long beside a sleep's error, which on a CPU is tens of microseconds. A power of two. */
#ifdef __CUDACC__
#define GP_DUTY_PERIOD_NS ((gp_u64)1 << 20)
#else
#define GP_DUTY_PERIOD_NS ((gp_u64)1 << 22)
#endif

typedef struct {
    gp_admission *admission;
    gp_queue *queue;
    uint32_t *run_differences;
    gp_u64 round, round_end;        /* the latter as the cursor counts */
    uint32_t grid_blocks, grid_end; /* the latter as blocks are numbered */
    uint32_t first, end;            /* the blocks of the ticket that fall in this round */
    uint32_t carried;               /* the number that fall in later ones */
    uint32_t unpublished; /* blocks finished in this round that gp_publish has yet to count */
    uint32_t step;
    uint16_t sm;
    uint8_t slot;
    /* From the control block, as last read. */
    bool unhindered; /* it need neither leave nor rest */
    uint32_t workers;
    uint32_t ticket_began_ns; /* the clock's low half */
    gp_u64 began_ns, resumed_ns;
} gp_worker; /* with a block's place, it fills one 128-byte unit of shared memory */

GP_DEVICE bool gp_must_leave(const gp_worker *worker)
{
    gp_u64 leave = gp_load(&worker->admission->leave);
    gp_u64 slots = gp_load(&worker->queue->control.rules[worker->sm].slots);
    /* Preemption can move a block to another SM. */
    return (leave != GP_STAY) | (worker->slot >= slots) | (gp_sm_id() != worker->sm);
}

/* Publishes the worker's results, and opens the next round if they were the last. Fences are slow,
 * so this is put off until the worker waits or leaves. */
GP_DEVICE void gp_publish(gp_worker *worker)
{
    gp_queue_state *state = &worker->queue->state;
    gp_u64 blocks = worker->unpublished;
    worker->unpublished = 0;
    if (!blocks || gp_add_release(&state->published.value, blocks) + blocks != worker->round_end)
        return;
    (void)gp_acquire(&state->published.value);
    bool last = worker->round + 1 == state->pass.rounds ||
                (worker->step + 1 == state->pass.steps && gp_load(&worker->queue->control.finish));
    gp_release(last ? &state->closed : &state->round, last ? 1 : worker->round + 1);
}

GP_DEVICE void gp_rest_until(gp_worker *worker, gp_u64 until_ns)
{
    gp_u64 now;
    while ((now = gp_clock_ns()) < until_ns && !gp_must_leave(worker) &&
           !gp_load(&worker->queue->control.finish)) {
        gp_u64 half = (until_ns - now) / 2; /* a GPU may sleep twice as long as it is asked to */
        gp_pause(half < GP_LONGEST_PAUSE_NS ? half : GP_LONGEST_PAUSE_NS);
    }
}

/* Emulates a slower clock. All workers rest as a new period begins: one that rested alone would
 * only leave more of the SM to the others. */
GP_DEVICE void gp_keep_duty(gp_worker *worker, gp_u64 idle)
{
    gp_u64 now = gp_clock_ns(), resumed = worker->resumed_ns;
    if (!resumed)
        worker->resumed_ns = now;
    /* A single pass may be over within a period, so there every ticket is followed by its rest. */
    bool endless = worker->queue->state.pass.rounds == GP_ENDLESS;
    gp_u64 period = endless ? GP_DUTY_PERIOD_NS : 1;
    if (!resumed || now < resumed + period - (resumed & (period - 1)))
        return;
    if (endless)
        gp_publish(worker);
    gp_u64 until = now + (now - resumed) * idle / GP_IDLE_UNIT;
    gp_rest_until(worker, until);
    /* Oversleeping is credited against the next rest. */
    gp_u64 woke = gp_clock_ns();
    float credit = woke > until ? gp_divide((float)(woke - until) * GP_IDLE_UNIT, (float)idle) : 0;
    worker->resumed_ns = woke + (credit < GP_DUTY_PERIOD_NS ? (uint32_t)credit : GP_DUTY_PERIOD_NS);
}

GP_DEVICE void gp_keep_quota(gp_worker *worker, gp_u64 charge_ns)
{
    gp_u64 *due_ns = &worker->queue->state.due_ns.value;
    gp_u64 now = gp_clock_ns(), carry = gp_load(&worker->queue->control.carry_ns);
    gp_u64 earliest = now > worker->began_ns + carry ? now - carry : worker->began_ns;
    gp_raise(due_ns, earliest);
    gp_u64 due = gp_add_global(due_ns, charge_ns);
    if (due > now)
        gp_publish(worker);
    gp_rest_until(worker, due);
}

/* Rests for as long as the SM's duty and the job's quota ask, before a ticket of so many blocks.
 * False if the worker is to leave instead. */
GP_DEVICE bool gp_obey_control(gp_worker *worker, uint32_t blocks)
{
    const gp_control_block *control = &worker->queue->control;
    gp_u64 idle = gp_load(&control->rules[worker->sm].idle);
    gp_u64 quota_ticks = gp_load(&control->quota_ticks);
    if (gp_must_leave(worker))
        return false;
    if (idle)
        gp_keep_duty(worker, idle);
    else
        worker->resumed_ns = 0;
    if (quota_ticks)
        gp_keep_quota(worker, blocks * quota_ticks / GP_QUOTA_TICKS_PER_NS);
    return !(idle || quota_ticks) || !gp_must_leave(worker);
}

/* Notes what the next claim needs to know. */
GP_DEVICE void gp_read_control(gp_worker *worker)
{
    const gp_control_block *control = &worker->queue->control;
    gp_u64 idle = gp_load(&control->rules[worker->sm].idle);
    gp_u64 quota_ticks = gp_load(&control->quota_ticks), workers = gp_load(&control->workers);
    worker->unhindered = !(gp_must_leave(worker) | (idle != 0) | (quota_ticks != 0));
    worker->workers = (uint32_t)workers;
}

/* Waits for the round that holds this position of the cursor. False if it will never open. */
GP_DEVICE bool gp_await_round(gp_worker *worker, gp_u64 position)
{
    gp_queue_state *state = &worker->queue->state;
    gp_publish(worker);
    while (position >= worker->round_end) {
        worker->round_end += worker->grid_blocks;
        worker->round++;
        worker->step = worker->step + 1 == state->pass.steps ? 0 : worker->step + 1;
    }
    if (worker->round >= state->pass.rounds)
        return false;
    while (gp_load(&state->round) < worker->round) {
        if (gp_load(&state->closed) | (gp_load(&worker->admission->leave) == GP_ABANDON))
            return false;
        gp_pause(GP_POLL_NS);
    }
    gp_read_control(worker);
    (void)gp_acquire(&state->round);
    return true;
}

/* Counts the blocks from worker->first to before worker->end. Nothing waits for these additions. */
GP_DEVICE void gp_report_ticket(gp_worker *worker)
{
    gp_queue *queue = worker->queue;
    uint32_t first = worker->first, end = worker->end, *differences = worker->run_differences;
    gp_u64 blocks = end - first;
    worker->unpublished += end - first;
    gp_count(&queue->ran[gp_sm_id() % GP_SM_ID_LIMIT], blocks);
    gp_count(&queue->state.done.value, blocks);
    if (differences) {
        gp_count(&differences[first], 1u);
        gp_count(&differences[end], ~0u);
    }
}

/* Reports the last ticket, and sets `first` and `end` to the next. False if there is none. */
GP_DEVICE bool gp_claim_ticket(gp_worker *worker)
{
    uint32_t ran = worker->end - worker->first, blocks = worker->carried;
    gp_u64 position = worker->round_end;
    if (ran)
        gp_report_ticket(worker);
    if (!blocks) {
        /* A ticket of over 4 s may be taken for a shorter one, which is harmless. */
        uint32_t ns = (uint32_t)gp_clock_ns() - worker->ticket_began_ns;
        blocks =
            gp_ticket_blocks(ran, (float)ns, worker->grid_end - worker->first, worker->workers);
        /* After a short ticket the control block is read along with the claim, so that the two
         * waits overlap. A change to it then takes effect one ticket later. */
        bool overlaps = worker->unhindered & (ns < GP_SHORT_TICKET_NS) & (gp_sm_id() == worker->sm);
        if (!overlaps && !gp_obey_control(worker, blocks))
            return false;
        position = gp_add_global(&worker->queue->state.cursor.value, (gp_u64)blocks);
        gp_read_control(worker);
    }
    if (position >= worker->round_end && !gp_await_round(worker, position))
        return false;
    uint32_t left = (uint32_t)(worker->round_end - position);
    uint32_t in_round = blocks < left ? blocks : left;
    worker->first = worker->grid_end - left;
    worker->end = worker->grid_end - left + in_round;
    worker->carried = blocks - in_round;
    worker->ticket_began_ns = (uint32_t)gp_clock_ns();
    return true;
}

/* Takes a slot and waits at the gate. False if the block is to exit. */
GP_DEVICE bool gp_join(gp_worker *worker, gp_admission *admission)
{
    gp_queue *queue = admission->queue;
    gp_queue_state *state = &queue->state;
    worker->admission = admission;
    worker->queue = queue;
    uint32_t sm = gp_sm_id();
    worker->sm = sm;
    worker->slot = gp_admit(admission, sm);
    if (worker->slot == GP_NO_SLOT)
        return false;
    worker->run_differences = state->pass.run_differences;
    worker->grid_blocks = (uint32_t)state->pass.blocks;
    worker->grid_end = (uint32_t)(state->pass.first_block + state->pass.blocks);
    worker->first = worker->end = worker->carried = worker->unpublished = 0;
    worker->workers = worker->ticket_began_ns = 0;
    worker->unhindered = false;
    worker->resumed_ns = 0;
    while (!gp_load(&queue->control.gate_open) && !gp_must_leave(worker))
        gp_pause(GP_GATE_POLL_NS);
    worker->began_ns = gp_clock_ns();
    /* The job may have been running for a while. Any block claimed from now on is in this round
     * or a later one. */
    worker->round = gp_acquire(&state->round);
    worker->round_end = (worker->round + 1) * state->pass.blocks;
    worker->step = worker->round ? worker->round % state->pass.steps : 0;
    return true;
}

/* Call this after gp_join, and again when every thread has finished the blocks from worker->first
 * to before worker->end, whose step is worker->step. False once the worker has left its slot. */
GP_DEVICE bool gp_next_ticket(gp_worker *worker)
{
    if (gp_claim_ticket(worker))
        return true;
    gp_publish(worker);
    gp_free_slot(worker->queue, worker->sm, worker->slot);
    return false;
}

#endif
