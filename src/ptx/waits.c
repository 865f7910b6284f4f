/* A pinned kernel has fewer blocks resident than a plain launch, so a block that waits for another
 * may wait for ever. A wait is a loop that polls one place in global memory, changes nothing there
 * and has no bound. Retries of compare-and-swap, work queues and locks change something. */
#include "src/ptx/flow.h"
#include "src/ptx/polls.h"

static bool is_recomputed(const gp_ptx_register *reg)
{
    return reg->writes == 1 &&
           (reg->writer->class == GP_PTX_PURE ||
            (reg->writer->class == GP_PTX_LOAD && gp_ptx_has(reg->writer, ".param .const")));
}

typedef struct {
    const gp_ptx_flow *flow;
    const unsigned char *effects; /* by instruction */
    bool *works;                  /* by block: it writes to global memory */
    bool *in_loop, *marks;
    int *feeds; /* by register: the last poll whose address it went into */
    int *pending;
} search;

/* Stamps the registers that the address is computed from. */
static void trace_address(const search *in, gp_ptx_span address, int stamp)
{
    const gp_ptx_register *registers = in->flow->function->registers;
    for (int count = 0;; address = registers[in->pending[--count]].writer->operands) {
        GP_PTX_EACH (token, address) {
            if (token->reg && in->feeds[token->reg] != stamp &&
                is_recomputed(&registers[token->reg]))
                in->pending[count++] = token->reg;
            in->feeds[token->reg] = stamp;
        }
        if (!count)
            return;
    }
}

static bool moves_address(const search *in, int block, int stamp)
{
    const gp_ptx_function *function = in->flow->function;
    for (int i = in->flow->blocks[block].first; i < in->flow->blocks[block].end; i++) {
        gp_ptx_span written = gp_ptx_destination(&function->instructions[i]);
        GP_PTX_EACH (token, written)
            if (token->reg && in->feeds[token->reg] == stamp &&
                !is_recomputed(&function->registers[token->reg]))
                return true;
    }
    return false;
}

/* Any argument of a call that is as wide as an address may be the one that is polled. */
static void trace_poll(const search *in, const gp_ptx_instruction *poll, int stamp)
{
    if (poll->class != GP_PTX_CALL) {
        trace_address(in, gp_ptx_operand(poll, 1), stamp);
        return;
    }
    for (int i = 0; i < poll->operands.end - poll->operands.first; i++) {
        gp_ptx_span argument = gp_ptx_argument_of(in->flow->function, poll, i);
        if (argument.first < argument.end &&
            in->flow->module->symbols[argument.first->symbol].bytes == sizeof(uint64_t))
            trace_address(in, argument, stamp);
    }
}

/* Narrows in_loop to the blocks that lie on a cycle through this one. False if there is none. */
static bool keep_cycles(const search *in, int block)
{
    for (int backwards = 0; backwards < 2; backwards++) {
        for (int other = 0; other <= in->flow->exit; other++)
            in->marks[other] = !in->in_loop[other];
        gp_ptx_spread(in->flow, block, backwards, in->marks);
        for (int other = 0; other <= in->flow->exit; other++)
            in->in_loop[other] &= in->marks[other];
    }
    return in->in_loop[block];
}

static bool find_spin_at(gp_ctx *ctx, const search *in, int block, int poll, bool *spins)
{
    const gp_ptx_flow *flow = in->flow;
    int stamp = poll + 1;
    for (int other = 0; other <= flow->exit; other++)
        in->in_loop[other] = !in->works[other];
    if (!(*spins = keep_cycles(in, block)))
        return true;
    trace_poll(in, &flow->function->instructions[poll], stamp);
    for (int other = 0; other <= flow->exit; other++)
        in->in_loop[other] = in->in_loop[other] && !moves_address(in, other, stamp);
    /* Bounded loops are taken away from the outermost in, since one may hold a wait. */
    for (int bound = 0; bound >= 0 && (*spins = keep_cycles(in, block));) {
        if (!gp_ptx_find_bound(ctx, flow, in->in_loop, in->effects, &bound))
            return false;
        if (bound >= 0)
            in->in_loop[bound] = false;
    }
    return true;
}

static bool find_spin(gp_ctx *ctx, const gp_ptx_flow *flow, const unsigned char *effects,
                      const gp_ptx_instruction **poll)
{
    const gp_ptx_function *function = flow->function;
    search in = {flow,
                 effects,
                 GP_NEW(ctx, bool, flow->exit + 1),
                 GP_NEW(ctx, bool, flow->exit + 1),
                 GP_NEW(ctx, bool, flow->exit + 1),
                 GP_NEW(ctx, int, function->register_count + 1),
                 GP_NEW(ctx, int, function->register_count + 1)};
    if (!in.works || !in.in_loop || !in.marks || !in.feeds || !in.pending)
        return false;
    for (int block = 0; block < flow->exit; block++)
        for (int i = flow->blocks[block].first; i < flow->blocks[block].end; i++)
            in.works[block] |= effects[i] & GP_PTX_WRITES;
    for (int block = 0; block < flow->exit && !*poll; block++)
        for (int i = flow->blocks[block].first; i < flow->blocks[block].end && !*poll; i++) {
            bool spins = false;
            if (!in.works[block] && effects[i] & GP_PTX_POLLS &&
                !find_spin_at(ctx, &in, block, i, &spins))
                return false;
            *poll = spins ? &function->instructions[i] : NULL;
        }
    return true;
}

bool gp_ptx_find_wait(gp_ctx *ctx, const gp_ptx_module *module, const gp_ptx_function *function,
                      const gp_ptx_instruction **poll)
{
    *poll = NULL;
    GP_SCRATCH(scratch, ctx->error);
    unsigned char *effects = GP_NEW(&scratch, unsigned char, function->instruction_count + 1);
    unsigned char *known = GP_NEW(&scratch, unsigned char, module->function_count);
    if (!effects || !known)
        return false;
    unsigned all = 0;
    for (int i = 0; i < function->instruction_count; i++)
        all |= effects[i] = gp_ptx_effects(module, function, &function->instructions[i], known);
    gp_ptx_flow flow;
    return !(all & GP_PTX_POLLS) ||
           (gp_ptx_flow_of(&scratch, module, function, NULL, NULL, &flow) &&
            find_spin(&scratch, &flow, effects, poll));
}
