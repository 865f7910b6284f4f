#include "tests/interpreter/machine.h"

static char *address_of(const ptx_block *block, const ptx_thread *thread, int operand, size_t bytes)
{
    const ptx_step *step = thread->frame->step;
    union {
        uint64_t bits;
        char *at;
    } address = {0};
    for (int i = 0; i < step->operands[operand].count; i++)
        address.bits += ptx_read(block, thread, &step->operands[operand].parts[i]);
    if (address.bits % bytes) {
        ptx_fail(block, step, "an access of %zu bytes is misaligned", bytes);
        return NULL;
    }
    if (!HAS(step, shared))
        return address.at;
    if ((uint32_t)address.bits + bytes <= block->shared_bytes)
        return block->shared + (uint32_t)address.bits;
    ptx_fail(block, step, "%#x is outside shared memory", (uint32_t)address.bits);
    return NULL;
}

/* Other blocks, and the host, may be using the same words. */
static uint64_t fetch(const void *at, int bits)
{
    switch (bits) {
    case 64:
        return __atomic_load_n((const uint64_t *)at, __ATOMIC_SEQ_CST);
    case 32:
        return __atomic_load_n((const uint32_t *)at, __ATOMIC_SEQ_CST);
    case 16:
        return __atomic_load_n((const uint16_t *)at, __ATOMIC_SEQ_CST);
    default:
        return __atomic_load_n((const uint8_t *)at, __ATOMIC_SEQ_CST);
    }
}

static bool swap_if(void *at, int bits, uint64_t old, uint64_t value)
{
    switch (bits) {
    case 64:
        return __sync_bool_compare_and_swap((uint64_t *)at, old, value);
    case 32:
        return __sync_bool_compare_and_swap((uint32_t *)at, old, value);
    case 16:
        return __sync_bool_compare_and_swap((uint16_t *)at, old, value);
    default:
        return __sync_bool_compare_and_swap((uint8_t *)at, old, value);
    }
}

static bool transfer(ptx_block *block, const ptx_thread *thread, bool stores)
{
    const ptx_step *step = thread->frame->step;
    const ptx_operand *values = &step->operands[stores];
    int bits = step->type.bits;
    char *at = address_of(block, thread, !stores, values->count * bits / 8);
    if (!at)
        return false;
    for (int i = 0; i < values->count; i++, at += bits / 8)
        if (!stores)
            ptx_write(thread, &values->parts[i], ptx_fit(step->type, fetch(at, bits)));
        else
            while (!swap_if(at, bits, fetch(at, bits), ptx_read(block, thread, &values->parts[i])))
                continue;
    return true;
}

static uint64_t updated(const ptx_step *step, uint64_t old, uint64_t operand, uint64_t replacement)
{
    operand = ptx_fit((ptx_type){'b', step->type.bits}, operand);
    if (HAS(step, cas))
        return old == operand ? replacement : old;
    if (HAS(step, exch))
        return operand;
    if (HAS(step, inc))
        return old >= operand ? 0 : old + 1;
    ptx_step sum = {.type = step->type};
    sum.operation = HAS(step, add)   ? OP_add
                    : HAS(step, and) ? OP_and
                    : HAS(step, or)  ? OP_or
                    : HAS(step, xor) ? OP_xor
                    : HAS(step, min) ? OP_min
                                     : OP_max;
    return ptx_compute(&sum, (uint64_t[4]){old, operand});
}

/* Only an mbarrier's life is followed, and not its use. */
static bool make_or_end_mbarrier(ptx_block *block, const ptx_thread *thread)
{
    const uint64_t valid = 0x6d62617272696572;
    const ptx_step *step = thread->frame->step;
    char *at = address_of(block, thread, 0, sizeof valid);
    if (!at)
        return false;
    uint64_t old = fetch(at, 64);
    if ((old == valid) != HAS(step, inval))
        return ptx_fail(block, step, "the mbarrier is %s",
                        old == valid ? "still valid" : "not valid");
    return swap_if(at, 64, old, HAS(step, init) ? valid : 0);
}

bool ptx_access_memory(ptx_block *block, const ptx_thread *thread)
{
    const ptx_step *step = thread->frame->step;
    if (step->operation == OP_ld || step->operation == OP_st)
        return transfer(block, thread, step->operation == OP_st);
    if (step->operation == OP_mbarrier)
        return make_or_end_mbarrier(block, thread);
    int first = step->operation == OP_atom, bits = step->type.bits;
    char *at = address_of(block, thread, first, bits / 8);
    if (!at)
        return false;
    uint64_t operand = ptx_value(block, thread, first + 1),
             replacement = ptx_value(block, thread, first + 2), old;
    do
        old = fetch(at, bits);
    while (!swap_if(at, bits, old, updated(step, old, operand, replacement)));
    if (first)
        ptx_write(thread, step->operands[0].parts, old);
    return true;
}
