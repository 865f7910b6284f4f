/* The interpreter's decoded program and running state. */
#ifndef GP_TESTS_INTERPRETER_MACHINE_H
#define GP_TESTS_INTERPRETER_MACHINE_H

#include "src/ptx/module.h"
#include "tests/interpreter/interpreter.h"

enum { WARP = 32, BARRIERS = 16, MOST_OPERANDS = 5, MOST_PARTS = 8, MOST_STEPS = 1 << 19 };
/* What undefined reads give. */
#define POISON 0xa5

/* Operations and modifiers are the positions of their names in these lists. */
/* clang-format off */
#define PTX_OPERATIONS(X) \
    X(add) X(sub) X(mul) X(mad) X(fma) X(div) X(rem) X(min) X(max) X(neg) X(abs) X(and) X(or) \
    X(xor) X(not) X(shl) X(shr) X(shf) X(bfe) X(bfi) X(bfind) X(popc) X(clz) X(brev) X(prmt) \
    X(bmsk) X(sqrt) X(rsqrt) X(rcp) X(ex2) X(selp) X(cvt) \
    X(mov) X(setp) X(cvta) X(ld) X(st) X(atom) X(red) X(bra) X(brx) X(call) X(ret) X(exit) \
    X(bar) X(barrier) X(shfl) X(vote) X(match) X(activemask) X(membar) X(fence) X(nanosleep) \
    X(mbarrier)
#define PTX_MODIFIERS(X) \
    X(lo) X(hi) X(wide) X(eq) X(ne) X(lt) X(le) X(gt) X(ge) X(ls) X(hs) X(equ) X(neu) X(ltu) \
    X(leu) X(gtu) X(geu) X(and) X(or) X(xor) X(add) X(min) X(max) X(exch) X(cas) X(inc) \
    X(shared) X(to) X(sat) X(rni) X(rzi) X(rm) X(l) X(wrap) X(shiftamt) X(warp) X(red) \
    X(popc) X(aligned) X(up) X(down) X(bfly) X(idx) X(ballot) X(all) X(any) X(uni) X(arrive) \
    X(volatile) X(init) X(inval)
#define PTX_SPECIALS(X) \
    X(tid) X(ntid) X(ctaid) X(nctaid) X(laneid) X(lanemask_eq) X(lanemask_lt) X(smid) X(globaltimer)
/* clang-format on */
#define AS_OPERATION(name) OP_##name,
#define AS_MODIFIER(name) MODIFIER_##name,
#define AS_SPECIAL(name) SPECIAL_##name,
typedef enum { PTX_OPERATIONS(AS_OPERATION) OP_UNKNOWN } ptx_operation;
enum { PTX_MODIFIERS(AS_MODIFIER) MODIFIER_COUNT };
enum { PTX_SPECIALS(AS_SPECIAL) SPECIAL_COUNT };
#define HAS(step, name) ((step)->modifiers >> MODIFIER_##name & 1)

typedef struct {
    char kind; /* b, u, s or f; a predicate is b1 */
    int bits;
} ptx_type;

typedef struct {
    enum { CONSTANT, REGISTER, SPECIAL, IN_FRAME, IN_PARAMETERS } kind;
    bool negated;
    uint64_t value; /* the constant, the slot, 4 x the special + its axis, or the offset */
    size_t bytes;   /* of a variable */
} ptx_part;

/* One value, or a list of them in braces or parentheses or joined by |. An address's parts add. */
typedef struct {
    ptx_part *parts;
    int count;
} ptx_operand;

typedef struct {
    ptx_operation operation;
    uint64_t modifiers;
    ptx_type type, source_type; /* its first and last */
    ptx_operand guard, operands[MOST_OPERANDS];
    int operand_count;
    const gp_ptx_instruction *source;
} ptx_step;

typedef struct ptx_routine {
    const gp_ptx_function *source;
    ptx_step *steps;
    ptx_operand results, parameters;
    int slots;
    size_t frame_bytes, parameter_bytes;
} ptx_routine;

/* A function's address is its index here. */
struct ptx_program {
    gp_ptx_module module;
    ptx_routine *routines;
    char **variables;    /* by symbol; NULL but for global and constant ones */
    size_t shared_bytes; /* after which dynamic shared memory begins */
};

typedef struct ptx_frame {
    struct ptx_frame *caller;
    const ptx_routine *routine;
    const ptx_step *step;
    int depth;
    char *memory;
    uint64_t slots[];
} ptx_frame;

typedef struct {
    enum { RUNNING, AT_BARRIER, AT_COLLECTIVE, EXITED } state;
    uint32_t index;
    uint32_t awaited; /* the barrier's number, or the collective's mask */
    ptx_frame *frame;
} ptx_thread;

typedef struct {
    gp_ctx *ctx;
    const ptx_program *program;
    const ptx_launch *launch;
    uint32_t index, sm;
    ptx_thread *threads; /* padded to whole warps with exited ones */
    int thread_count;
    char *shared;
    size_t shared_bytes;
    long steps_left; /* before a block in which no wait ends is taken to be stuck */
} ptx_block;

#define ptx_fail(block, step, format, ...)                                                         \
    gp_fail((block)->ctx, GP_CHECK_FAILED, "line %d: " format, (step)->source->opcode->line,       \
            __VA_ARGS__)

uint64_t ptx_read(const ptx_block *block, const ptx_thread *thread, const ptx_part *part);
void ptx_write(const ptx_thread *thread, const ptx_part *part, uint64_t value);
/* The first part of an operand of the thread's step. */
uint64_t ptx_value(const ptx_block *block, const ptx_thread *thread, int operand);

/* Cuts the value to the type's width, and extends its sign if it has one. */
uint64_t ptx_fit(ptx_type type, uint64_t value);
/* For operations before OP_mov. */
uint64_t ptx_compute(const ptx_step *step, const uint64_t sources[4]);
bool ptx_compare(const ptx_step *step, uint64_t a, uint64_t b);

/* For ld, st, atom, red and mbarrier. */
bool ptx_access_memory(ptx_block *block, const ptx_thread *thread);

bool ptx_push_frame(ptx_block *block, ptx_thread *thread, const ptx_routine *routine);
void ptx_end_thread(ptx_thread *thread);
/* Runs the thread's next step, or leaves it waiting there. `together` are the lanes that run it. */
bool ptx_execute(ptx_block *block, ptx_thread *thread, uint32_t together);

/* Let waiting threads go on, if all that they wait for have come. */
void ptx_release_collectives(ptx_block *block, ptx_thread *warp);
bool ptx_release_barriers(ptx_block *block);

#endif
