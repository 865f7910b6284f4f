#include "src/ptx/survey.h"

#include "models/core/number.h"
#include "src/ptx/helpers.h"

enum { MOST_THREADS = 1024, MOST_STATIC_SHARED = 48 << 10 };

/* Its index among the facts, or -1 if it has no body here. */
static int callee_of(const gp_ptx_module *module, const gp_ptx_instruction *call)
{
    const gp_ptx_token *name = gp_ptx_callee(call);
    const gp_ptx_symbol *symbol = &module->symbols[name->symbol];
    if (name->reg)
        return module->function_count;
    return symbol->kind == GP_PTX_FUNCTION ? symbol->index : -1;
}

bool gp_ptx_call_may_exit(const gp_ptx_survey *survey, const gp_ptx_instruction *call)
{
    int callee = callee_of(survey->module, call);
    return callee >= 0 && (survey->facts[callee].own | survey->facts[callee].called) & GP_PTX_EXITS;
}

uint64_t gp_ptx_shared_alignment(const gp_ptx_survey *survey, const gp_ptx_symbol *variable)
{
    enum { VECTOR = 16, BANKS = 128, SWIZZLE = 1024 };
    uint64_t wanted = variable->bytes >= VECTOR ? VECTOR : 1;
    if (!variable->bytes || variable->bytes >= SWIZZLE)
        wanted = survey->swizzles ? SWIZZLE : BANKS;
    return wanted > variable->alignment ? wanted : variable->alignment;
}

static unsigned traits_of(const gp_ptx_instruction *instruction)
{
    switch (instruction->class) {
    case GP_PTX_BARRIER:
        return GP_PTX_SYNCS_BLOCK | (gp_ptx_has(instruction, ".red") ? GP_PTX_REDUCES_BLOCK : 0);
    case GP_PTX_COLLECTIVE:
        return GP_PTX_SYNCS_WARP;
    case GP_PTX_EXIT:
        return GP_PTX_EXITS;
    case GP_PTX_OTHER:
        if (gp_ptx_is(instruction->opcode, "cp"))
            return gp_ptx_has(instruction, ".bulk") ? GP_PTX_COPIES_BULK : GP_PTX_COPIES_ASYNC;
        if (gp_ptx_is(instruction->opcode, "mbarrier") && gp_ptx_has(instruction, ".init"))
            return GP_PTX_MAKES_MBARRIERS;
        return gp_ptx_is(instruction->opcode, "alloca") ? GP_PTX_GROWS_STACK : 0;
    default:
        return 0;
    }
}

static bool add_callee(gp_ctx *ctx, const gp_ptx_module *module, gp_ptx_facts *caller, int callee)
{
    if (callee < 0 || (callee < module->function_count && module->functions[callee].is_kernel))
        return true;
    if (!GP_APPEND(ctx, caller->callees, caller->callee_count))
        return false;
    caller->callees[caller->callee_count - 1] = callee;
    return true;
}

static bool note_traits(gp_ctx *ctx, gp_ptx_survey *survey)
{
    const gp_ptx_module *module = survey->module;
    for (int i = 0; i < module->function_count; i++) {
        const gp_ptx_function *function = &module->functions[i];
        gp_ptx_facts *facts = &survey->facts[i];
        if (gp_ptx_find(function->body, "%ctaid") || gp_ptx_find(function->body, "%nctaid"))
            facts->own |= GP_PTX_READS_PLACE;
        for (int k = 0; k < function->instruction_count; k++) {
            const gp_ptx_instruction *each = &function->instructions[k];
            facts->own |= traits_of(each);
            survey->swizzles |= facts->own & GP_PTX_COPIES_BULK || gp_ptx_is(each->opcode, "wgmma");
            if (each->class == GP_PTX_CALL &&
                !add_callee(ctx, module, facts, callee_of(module, each)))
                return false;
        }
    }
    for (int i = 1; i < module->symbol_count; i++)
        if (module->symbols[i].address_taken &&
            !add_callee(ctx, module, &survey->facts[module->function_count],
                        module->symbols[i].index))
            return false;
    return true;
}

static void pass_traits_to_callers(gp_ptx_survey *survey)
{
    for (bool changed = true; changed;) {
        changed = false;
        for (int i = 0; i <= survey->module->function_count; i++) {
            gp_ptx_facts *caller = &survey->facts[i];
            unsigned before = caller->called;
            for (int k = 0; k < caller->callee_count; k++)
                caller->called |= survey->facts[caller->callees[k]].own |
                                  survey->facts[caller->callees[k]].called;
            changed |= caller->called != before;
        }
    }
}

/* A kernel and all that it may call. `visits` and `uses` hold the last kernel, from 1, to have
 * reached each function and each symbol. */
typedef struct {
    int *pending, *visits, *uses;
} call_walk;

static void add_shared(const gp_ptx_survey *survey, const gp_ptx_function *function, int *uses,
                       int stamp, uint64_t *total)
{
    for (int i = 0; i < function->instruction_count; i++)
        GP_PTX_EACH (token, function->instructions[i].operands) {
            const gp_ptx_symbol *variable = &survey->module->symbols[token->symbol];
            if (variable->kind != GP_PTX_SHARED || uses[token->symbol] == stamp)
                continue;
            uses[token->symbol] = stamp;
            /* The assembler picks the order, so allow for the worst padding. */
            *total += gp_ptx_shared_alignment(survey, variable) - 1 + variable->bytes;
        }
}

static bool prepare_function(gp_ctx *ctx, gp_ptx_survey *survey, int index)
{
    const gp_ptx_function *function = &survey->module->functions[index];
    gp_ptx_facts *facts = &survey->facts[index];
    facts->rewritten = true;
    if (!function->is_kernel) {
        facts->drains = true;
        if (!(facts->gathers = GP_NEW(ctx, bool, function->instruction_count)))
            return false;
        for (int i = 0; i < function->instruction_count; i++)
            facts->gathers[i] = function->instructions[i].class == GP_PTX_COLLECTIVE;
    }
    return gp_ptx_find_obstacle(ctx, survey->module, function, &facts->obstacle);
}

static bool follow_calls(gp_ctx *ctx, gp_ptx_survey *survey, const call_walk *walk, int index)
{
    const gp_ptx_module *module = survey->module;
    gp_ptx_facts *kernel = &survey->facts[index];
    int count = 0, stamp = index + 1;
    walk->pending[count++] = index;
    while (count) {
        int at = walk->pending[--count];
        const gp_ptx_facts *reached = &survey->facts[at];
        if (at < module->function_count) {
            if (!reached->rewritten && !prepare_function(ctx, survey, at))
                return false;
            add_shared(survey, &module->functions[at], walk->uses, stamp, &kernel->shared_bytes);
        }
        if (!kernel->obstacle.cause)
            kernel->obstacle = reached->obstacle;
        for (int i = 0; i < reached->callee_count; i++)
            if (walk->visits[reached->callees[i]] != stamp) {
                walk->visits[reached->callees[i]] = stamp;
                walk->pending[count++] = reached->callees[i];
            }
    }
    return true;
}

static int most_threads(const gp_ptx_function *kernel)
{
    const gp_ptx_token *bound = gp_ptx_find(kernel->directives, ".reqntid");
    bound = bound ? bound : gp_ptx_find(kernel->directives, ".maxntid");
    uint64_t threads = 1, extent;
    for (;
         bound && gp_ptx_integer(bound + 1, &extent) && extent && extent <= MOST_THREADS / threads;
         bound += 2) {
        threads *= extent;
        if (!gp_ptx_is(bound + 2, ","))
            return (int)threads;
    }
    return MOST_THREADS;
}

static bool survey_kernel(gp_ctx *ctx, gp_ptx_survey *survey, const call_walk *walk, int index)
{
    gp_ptx_facts *kernel = &survey->facts[index];
    if (!follow_calls(ctx, survey, walk, index) ||
        (!kernel->obstacle.cause && !gp_ptx_survey_exits(ctx, survey, index)))
        return false;
    kernel->tracks_threads = kernel->gathers || kernel->called & (GP_PTX_SYNCS_WARP | GP_PTX_EXITS);
    kernel->most_threads = most_threads(&survey->module->functions[index]);
    survey->tracks_threads |= kernel->tracks_threads;
    survey->makes_mbarriers |= (kernel->own | kernel->called) & GP_PTX_MAKES_MBARRIERS;
    return true;
}

/* Only targets such as sm_90a may declare more than 48 KiB. */
static void check_shared(gp_ptx_survey *survey, int index)
{
    const gp_ptx_function *function = &survey->module->functions[index];
    const gp_ptx_token *target = survey->module->target;
    gp_ptx_facts *kernel = &survey->facts[index];
    uint64_t added = gp_ptx_added_shared(kernel->tracks_threads ? kernel->most_threads : 0,
                                         (kernel->own | kernel->called) & GP_PTX_MAKES_MBARRIERS);
    if (!kernel->obstacle.cause && target->text[target->length - 1] != 'a' &&
        kernel->shared_bytes + added > MOST_STATIC_SHARED)
        kernel->obstacle = (gp_ptx_obstacle){
            "leaves no room in the 48 KiB of static shared memory (make an array dynamic)",
            function, function->name,
            function->instruction_count ? function->instructions[0].source_line : 0};
}

bool gp_ptx_survey_of(gp_ctx *ctx, const gp_ptx_module *module, const bool *chosen,
                      gp_ptx_survey *survey)
{
    int count = module->function_count;
    *survey = (gp_ptx_survey){.module = module, .facts = GP_NEW(ctx, gp_ptx_facts, count + 1)};
    call_walk walk = {GP_NEW(ctx, int, count + 1), GP_NEW(ctx, int, count + 1),
                      GP_NEW(ctx, int, module->symbol_count)};
    if (!survey->facts || !walk.pending || !walk.visits || !walk.uses || !note_traits(ctx, survey))
        return false;
    pass_traits_to_callers(survey);
    for (int i = 0; i < count; i++)
        if (chosen[i] && !survey_kernel(ctx, survey, &walk, i))
            return false;
    for (int i = 0; i < count; i++)
        if (chosen[i])
            check_shared(survey, i);
    return true;
}
