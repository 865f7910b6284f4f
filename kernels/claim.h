/* The claiming protocol, which one thread of each worker runs between blocks.
 *
 * A worker always runs a ticket that it has claimed, and waits only for earlier tickets of its own
 * job, which are therefore in running hands. So no block is lost, and no job can stall another. */
#ifndef GP_KERNELS_CLAIM_H
#define GP_KERNELS_CLAIM_H

#include "kernels/admit.h"
#include "kernels/images.h"

#define GP_GATE_POLL_NS 2000
#define GP_LONGEST_PAUSE_NS 50000
#ifdef __CUDACC__
#define GP_DUTY_PERIOD_NS ((gp_u64)1 << 20)
#else
#define GP_DUTY_PERIOD_NS ((gp_u64)1 << 22)
#endif

typedef struct {
    gp_admission *admission;
    gp_queue *queue;
    uint32_t *visits;
    uint32_t sm, slot;
    uint32_t block, end; /* the block to run now, and the end of its ticket */
    uint32_t step;
    uint32_t unsettled; /* tickets finished and not yet reported */
    gp_u64 round, first_ticket;
    gp_u64 began_ns, resumed_ns;
} gp_worker;

GP_DEVICE bool gp_dismissed(const gp_worker *worker)
{
    gp_u64 leave = gp_load(&worker->admission->leave);
    gp_u64 slots = gp_load(&worker->queue->control.rules[worker->sm].slots);
    /* Preemption can move a block to another SM. */
    return (leave != GP_STAY) | (worker->slot >= slots) | (gp_sm_id() != worker->sm);
}

/* Publishes the worker's results, and opens the next round if they were the last. Fences are slow,
 * so this is put off until the worker waits or leaves. */
GP_DEVICE void gp_settle(gp_worker *worker)
{
    gp_queue_state *state = &worker->queue->state;
    gp_u64 tickets = worker->unsettled;
    worker->unsettled = 0;
    if (!tickets || gp_add_release(&state->settled.value, tickets) + tickets !=
                        worker->first_ticket + state->pass.tickets)
        return;
    (void)gp_acquire(&state->settled.value);
    bool last = worker->round + 1 == state->pass.rounds ||
                (worker->step + 1 == state->pass.steps && gp_load(&worker->queue->control.finish));
    gp_release(last ? &state->closed : &state->round, last ? 1 : worker->round + 1);
}

GP_DEVICE void gp_rest_until(gp_worker *worker, gp_u64 until_ns)
{
    gp_u64 now;
    while ((now = gp_clock_ns()) < until_ns && !gp_dismissed(worker) &&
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
        gp_settle(worker);
    gp_u64 until = now + (now - resumed) * idle / GP_IDLE_UNIT;
    gp_rest_until(worker, until);
    /* Oversleeping is credited against the next rest. */
    gp_u64 woke = gp_clock_ns();
    gp_u64 credit = woke > until ? (woke - until) * GP_IDLE_UNIT / idle : 0;
    worker->resumed_ns = woke + (credit < GP_DUTY_PERIOD_NS ? credit : GP_DUTY_PERIOD_NS);
}

GP_DEVICE void gp_keep_quota(gp_worker *worker, gp_u64 ticket_ns)
{
    gp_u64 *due_ns = &worker->queue->state.due_ns.value;
    gp_u64 now = gp_clock_ns(), carry = gp_load(&worker->queue->control.carry_ns);
    gp_u64 earliest = now > worker->began_ns + carry ? now - carry : worker->began_ns;
    gp_raise(due_ns, earliest);
    gp_u64 due = gp_add(due_ns, ticket_ns);
    if (due > now)
        gp_settle(worker);
    gp_rest_until(worker, due);
}

GP_DEVICE bool gp_await_round(gp_worker *worker, gp_u64 ticket)
{
    gp_queue_state *state = &worker->queue->state;
    gp_settle(worker);
    while (ticket >= worker->first_ticket + state->pass.tickets) {
        worker->first_ticket += state->pass.tickets;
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
    (void)gp_acquire(&state->round);
    return true;
}

GP_DEVICE bool gp_claim_ticket(gp_worker *worker)
{
    gp_queue *queue = worker->queue;
    gp_u64 idle = gp_load(&queue->control.rules[worker->sm].idle);
    gp_u64 ticket_ns = gp_load(&queue->control.ticket_ns);
    if (gp_dismissed(worker))
        return false;
    if (idle)
        gp_keep_duty(worker, idle);
    else
        worker->resumed_ns = 0;
    if (ticket_ns)
        gp_keep_quota(worker, ticket_ns);
    if ((idle || ticket_ns) && gp_dismissed(worker))
        return false;

    gp_pass pass = queue->state.pass;
    gp_u64 ticket = gp_add(&queue->state.cursor.value, (gp_u64)1);
    if (ticket >= worker->first_ticket + pass.tickets && !gp_await_round(worker, ticket))
        return false;
    gp_u64 offset = (ticket - worker->first_ticket) * pass.chunk;
    worker->block = pass.first_block + offset;
    worker->end =
        pass.first_block + (offset + pass.chunk < pass.blocks ? offset + pass.chunk : pass.blocks);
    return true;
}

GP_DEVICE uint32_t gp_claim_or_leave(gp_worker *worker)
{
    if (!gp_claim_ticket(worker)) {
        gp_settle(worker);
        gp_free_slot(worker->queue, worker->sm, worker->slot);
        worker->block = GP_NO_BLOCK;
    }
    return worker->block;
}

/* Takes a slot and waits at the gate. False if the block is to exit. */
GP_DEVICE bool gp_join(gp_worker *worker, gp_admission *admission)
{
    gp_queue *queue = admission->queue;
    gp_queue_state *state = &queue->state;
    worker->admission = admission;
    worker->queue = queue;
    worker->visits = state->pass.visits;
    worker->sm = gp_sm_id();
    worker->block = GP_NO_BLOCK;
    worker->unsettled = 0;
    worker->resumed_ns = 0;
    worker->slot = gp_admit(admission, worker->sm);
    if (worker->slot == GP_NO_SLOT)
        return false;
    while (!gp_load(&queue->control.gate_open) && !gp_dismissed(worker))
        gp_pause(GP_GATE_POLL_NS);
    worker->began_ns = gp_clock_ns();
    /* The job may have been running for a while. Any ticket claimed from now on is in this round
     * or a later one. */
    worker->round = gp_acquire(&state->round);
    worker->first_ticket = worker->round * state->pass.tickets;
    worker->step = worker->round ? worker->round % state->pass.steps : 0;
    return true;
}

/* These give the block to run, whose step is worker->step, or GP_NO_BLOCK. */
GP_DEVICE uint32_t gp_first_block(gp_worker *worker, gp_admission *admission)
{
    return gp_join(worker, admission) ? gp_claim_or_leave(worker) : GP_NO_BLOCK;
}

GP_DEVICE uint32_t gp_next_block(gp_worker *worker)
{
    gp_queue *queue = worker->queue;
    if (worker->visits)
        gp_add(&worker->visits[worker->block], 1u);
    gp_add(&queue->ran[gp_sm_id() % GP_SM_ID_LIMIT], (gp_u64)1);
    gp_add(&queue->state.done.value, (gp_u64)1);
    if (++worker->block < worker->end)
        return worker->block;
    worker->unsettled++;
    return gp_claim_or_leave(worker);
}

#endif
