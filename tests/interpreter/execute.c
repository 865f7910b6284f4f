#include "tests/interpreter/machine.h"

#include "models/core/number.h"

#include <stdlib.h>
#include <unistd.h>

enum { MOST_DEPTH = 64 };
/* The clock runs this much slower, as the code does. Otherwise a block whose thread starts late
 * would be taken for one that a full GPU holds back. */
enum { SLOWDOWN = 1000 };

static uint32_t coordinate(uint32_t index, const uint32_t *extents, int axis)
{
    for (int lower = 0; lower < axis; lower++)
        index /= extents[lower];
    return index % extents[axis];
}

static uint64_t special(const ptx_block *block, const ptx_thread *thread, int name, int axis)
{
    const ptx_launch *launch = block->launch;
    uint32_t lane = thread->index % WARP;
    switch (axis < 3 ? name : SPECIAL_COUNT) {
    case SPECIAL_tid:
        return coordinate(thread->index, launch->block, axis);
    case SPECIAL_ntid:
        return launch->block[axis];
    case SPECIAL_ctaid:
        return coordinate(block->index, launch->grid, axis);
    case SPECIAL_nctaid:
        return launch->grid[axis];
    case SPECIAL_laneid:
        return lane;
    case SPECIAL_lanemask_eq:
        return 1u << lane;
    case SPECIAL_lanemask_lt:
        return (1u << lane) - 1;
    case SPECIAL_smid:
        return block->sm;
    case SPECIAL_globaltimer:
        return (uint64_t)(gp_now() * 1e9 / SLOWDOWN);
    default:
        return 0;
    }
}

uint64_t ptx_read(const ptx_block *block, const ptx_thread *thread, const ptx_part *part)
{
    switch (part->kind) {
    case REGISTER:
        return thread->frame->slots[part->value] ^ part->negated;
    case SPECIAL:
        return special(block, thread, part->value / 4, part->value % 4);
    case IN_FRAME:
        return (uintptr_t)thread->frame->memory + part->value;
    case IN_PARAMETERS:
        return (uintptr_t)block->launch->parameters + part->value;
    default:
        return part->value;
    }
}

void ptx_write(const ptx_thread *thread, const ptx_part *part, uint64_t value)
{
    if (part->kind == REGISTER)
        thread->frame->slots[part->value] = value;
}

uint64_t ptx_value(const ptx_block *block, const ptx_thread *thread, int operand)
{
    const ptx_operand *given = &thread->frame->step->operands[operand];
    return given->count ? ptx_read(block, thread, given->parts) : 0;
}

bool ptx_push_frame(ptx_block *block, ptx_thread *thread, const ptx_routine *routine)
{
    size_t head = sizeof(ptx_frame) + routine->slots * sizeof(uint64_t);
    head += -head % 16;
    ptx_frame *frame = malloc(head + routine->frame_bytes), *caller = thread->frame;
    if (!frame)
        return gp_fail_memory(block->ctx);
    memset(frame, POISON, head + routine->frame_bytes);
    *frame = (ptx_frame){caller, routine, routine->steps, caller ? caller->depth + 1 : 0,
                         (char *)frame + head};
    thread->frame = frame;
    return true;
}

static void pop_frame(ptx_thread *thread)
{
    ptx_frame *ended = thread->frame;
    thread->frame = ended->caller;
    free(ended);
}

void ptx_end_thread(ptx_thread *thread)
{
    while (thread->frame)
        pop_frame(thread);
    thread->state = EXITED;
}

/* Either side of a call may hold a value in a register or in a parameter. */
static void pass(ptx_frame *to, const ptx_operand *targets, const ptx_frame *from,
                 const ptx_operand *sources)
{
    for (int i = 0; i < targets->count && i < sources->count; i++) {
        const ptx_part *target = &targets->parts[i], *source = &sources->parts[i];
        const void *value = source->kind == IN_FRAME ? (const void *)(from->memory + source->value)
                            : source->kind == REGISTER ? &from->slots[source->value]
                                                       : &source->value;
        size_t bytes = target->kind == IN_FRAME   ? target->bytes
                       : source->kind == IN_FRAME ? source->bytes
                                                  : sizeof(uint64_t);
        memcpy(target->kind == IN_FRAME ? (void *)(to->memory + target->value)
                                        : &to->slots[target->value],
               value, bytes);
    }
}

static bool call(ptx_block *block, ptx_thread *thread)
{
    ptx_frame *caller = thread->frame;
    const ptx_step *step = caller->step;
    int callee = gp_ptx_is(step->source->operands.first, "(");
    uint64_t index = ptx_value(block, thread, callee);
    if (index >= (uint64_t)block->program->module.function_count || caller->depth == MOST_DEPTH)
        return ptx_fail(block, step, "cannot call %.*s", GP_PTX_TEXT(gp_ptx_callee(step->source)));
    if (!ptx_push_frame(block, thread, &block->program->routines[index]))
        return false;
    pass(thread->frame, &thread->frame->routine->parameters, caller, &step->operands[callee + 1]);
    return true;
}

static void return_to_caller(ptx_thread *thread)
{
    ptx_frame *caller = thread->frame->caller;
    if (!caller) {
        ptx_end_thread(thread);
        return;
    }
    pass(caller, &caller->step->operands[0], thread->frame, &thread->frame->routine->results);
    pop_frame(thread);
    caller->step++;
}

/* Lists of unequal length pack or unpack. */
static void move(const ptx_block *block, const ptx_thread *thread, const ptx_step *step)
{
    const ptx_operand *to = &step->operands[0], *from = &step->operands[1];
    ptx_type piece = {'b',
                      step->type.bits / (to->count == from->count ? 1 : to->count * from->count)};
    uint64_t values[MOST_PARTS] = {0}, packed = 0;
    for (int i = 0; i < from->count; i++) {
        values[i] = ptx_read(block, thread, &from->parts[i]);
        packed |= to->count < from->count ? ptx_fit(piece, values[i]) << i * piece.bits : 0;
    }
    for (int i = 0; i < to->count; i++)
        ptx_write(thread, &to->parts[i],
                  to->count < from->count
                      ? packed
                      : ptx_fit(piece,
                                to->count > from->count ? values[0] >> i * piece.bits : values[i]));
}

static void set_predicates(const ptx_step *step, const ptx_thread *thread, const uint64_t *sources)
{
    bool holds = ptx_compare(step, sources[0], sources[1]), other = sources[2] & 1;
    for (int i = 0; i < step->operands[0].count; i++, holds = !holds)
        ptx_write(thread, &step->operands[0].parts[i],
                  HAS(step, and)  ? holds && other
                  : HAS(step, or) ? holds || other
                                  : holds != other);
}

static void compute(const ptx_block *block, const ptx_thread *thread, const ptx_step *step)
{
    uint64_t sources[4], window = HAS(step, shared) ? (uintptr_t)block->shared : 0;
    for (int i = 0; i < 4; i++)
        sources[i] = ptx_value(block, thread, i + 1);
    if (step->operation == OP_setp)
        set_predicates(step, thread, sources);
    else if (step->operation == OP_cvta)
        ptx_write(thread, step->operands[0].parts, sources[0] + (HAS(step, to) ? -window : window));
    else
        ptx_write(thread, step->operands[0].parts, ptx_compute(step, sources));
}

static bool branch(ptx_block *block, const ptx_thread *thread, const ptx_step *step)
{
    bool by_table = step->operation == OP_brx;
    uint32_t choice = by_table ? ptx_value(block, thread, 0) : 0;
    if (choice >= (uint32_t)step->operands[by_table].count)
        return ptx_fail(block, step, "there is no target %u", choice);
    thread->frame->step =
        &thread->frame->routine->steps[step->operands[by_table].parts[choice].value];
    return true;
}

static bool begin_waiting(ptx_block *block, ptx_thread *thread, const ptx_step *step)
{
    bool is_barrier = step->source->class == GP_PTX_BARRIER;
    thread->state = is_barrier ? AT_BARRIER : AT_COLLECTIVE;
    thread->awaited =
        ptx_value(block, thread, is_barrier ? (int)HAS(step, red) : step->operand_count - 1);
    if (is_barrier ? thread->awaited < BARRIERS : thread->awaited >> thread->index % WARP & 1)
        return true;
    return ptx_fail(block, step, "thread %u may not wait for %#x", thread->index, thread->awaited);
}

static bool act(ptx_block *block, ptx_thread *thread, const ptx_step *step, uint32_t together)
{
    switch (step->operation) {
    case OP_ld:
    case OP_st:
    case OP_atom:
    case OP_red:
    case OP_mbarrier:
        return ptx_access_memory(block, thread);
    case OP_mov:
        move(block, thread, step);
        return true;
    case OP_activemask:
        ptx_write(thread, step->operands[0].parts, together);
        return true;
    case OP_nanosleep:
        /* It waits for something outside the block, which may take any time. */
        block->steps_left = MOST_STEPS;
        usleep(50);
        return true;
    case OP_membar:
    case OP_fence:
        return true;
    case OP_UNKNOWN:
        return ptx_fail(block, step, "cannot interpret %.*s",
                        (int)(step->source->operands.end->text - step->source->opcode->text),
                        step->source->opcode->text);
    default:
        compute(block, thread, step);
        return true;
    }
}

bool ptx_execute(ptx_block *block, ptx_thread *thread, uint32_t together)
{
    const ptx_step *step = thread->frame->step;
    if (step->guard.count && !(ptx_read(block, thread, step->guard.parts) & 1)) {
        thread->frame->step++;
        return true;
    }
    switch (step->operation) {
    case OP_bra:
    case OP_brx:
        return branch(block, thread, step);
    case OP_call:
        return call(block, thread);
    case OP_ret:
        return_to_caller(thread);
        return true;
    case OP_exit:
        ptx_end_thread(thread);
        return true;
    case OP_bar:
    case OP_barrier:
    case OP_shfl:
    case OP_vote:
    case OP_match:
        return begin_waiting(block, thread, step);
    default:
        if (!act(block, thread, step, together))
            return false;
        thread->frame->step++;
        return true;
    }
}
