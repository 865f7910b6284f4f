/* Decides what must be done to each function to keep its meaning, or why nothing would.
 *
 * The difficulty is that a thread of a pinned kernel cannot exit, and hardware excuses only exited
 * threads from a barrier or a warp collective. docs/pinning.md describes the remedies. */
#ifndef GP_PTX_SURVEY_H
#define GP_PTX_SURVEY_H

#include "src/ptx/module.h"

enum {
    GP_PTX_READS_PLACE = 1 << 0, /* %ctaid or %nctaid */
    GP_PTX_SYNCS_BLOCK = 1 << 1,
    GP_PTX_REDUCES_BLOCK = 1 << 2,
    GP_PTX_SYNCS_WARP = 1 << 3,
    GP_PTX_EXITS = 1 << 4,
    GP_PTX_COPIES_ASYNC = 1 << 5,
    GP_PTX_COPIES_BULK = 1 << 6,
    GP_PTX_GROWS_STACK = 1 << 7,
    GP_PTX_MAKES_MBARRIERS = 1 << 8
};

typedef struct {
    const char *cause;               /* follows "it"; NULL if there is none */
    const gp_ptx_function *function; /* that holds the fault */
    const gp_ptx_token *token;
    int source_line;
} gp_ptx_obstacle;

typedef struct {
    bool rewritten;       /* a chosen kernel, or a function that one may call */
    unsigned own, called; /* traits of its instructions, and of all that it may call */
    int *callees, callee_count;

    /* Always so in a device function, whose callers' threads may have left at any point. */
    bool drains;   /* threads that are done keep joining its barriers */
    bool *gathers; /* by instruction: a collective that must first find who is left; may be NULL */

    bool tracks_threads; /* of a kernel: each thread says in shared memory when it is done */
    int most_threads;    /* of a kernel's block, by its own bounds or else by the hardware's */
    uint64_t shared_bytes;
    gp_ptx_obstacle obstacle; /* of a kernel, also one in what it calls */
} gp_ptx_facts;

typedef struct {
    const gp_ptx_module *module;
    /* For each function, and then for a call through a pointer, which may reach any function whose
     * address is taken. */
    gp_ptx_facts *facts;
    bool tracks_threads, makes_mbarriers; /* some kernel does */
    unsigned counted_barriers; /* a bit for each that may be in use while some threads are done */
    bool swizzles;             /* some kernel uses the copy engine or wgmma */
} gp_ptx_survey;

/* An obstacle is a finding, and no failure. */
bool gp_ptx_survey_of(gp_ctx *ctx, const gp_ptx_module *module, const bool *chosen,
                      gp_ptx_survey *survey);

/* Pinning adds shared variables, which would move the user's. Kernels often count on the alignment
 * that an array gets by coming first, so the pinned form asks for it. */
uint64_t gp_ptx_shared_alignment(const gp_ptx_survey *survey, const gp_ptx_symbol *variable);

bool gp_ptx_call_may_exit(const gp_ptx_survey *survey, const gp_ptx_instruction *call);

/* Finds what rules a function out, whoever calls it. Leaves the obstacle alone if nothing does. */
bool gp_ptx_find_obstacle(gp_ctx *ctx, const gp_ptx_module *module, const gp_ptx_function *function,
                          gp_ptx_obstacle *obstacle);

/* Fills in `drains` and `gathers` for a kernel whose traits are known. */
bool gp_ptx_survey_exits(gp_ctx *ctx, gp_ptx_survey *survey, int kernel);

static inline gp_ptx_obstacle gp_ptx_obstacle_at(const gp_ptx_function *function,
                                                 const gp_ptx_instruction *instruction,
                                                 const char *cause)
{
    return (gp_ptx_obstacle){cause, function, instruction->opcode, instruction->source_line};
}

#endif
