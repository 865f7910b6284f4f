#include "src/backend/block_audit.h"

#include <string.h>

static size_t array_bytes(const gp_block_audit *audit)
{
    return (audit->blocks + (size_t)1) * sizeof *audit->on_machine;
}

bool gp_audit_open(gp_ctx *ctx, gp_persistent_launch *launch, uint32_t blocks,
                   gp_block_audit *audit)
{
    *audit = (gp_block_audit){.launch = launch, .blocks = blocks};
    return (audit->counted = GP_NEW(ctx, uint32_t, blocks + 1)) &&
           (audit->expected = GP_NEW(ctx, uint32_t, blocks + 1)) &&
           (audit->on_machine =
                launch->machine->allocate(ctx, launch->machine, array_bytes(audit)));
}

bool gp_audit_clear(gp_ctx *ctx, gp_block_audit *audit)
{
    gp_persistent_launch *launch = audit->launch;
    gp_machine *machine = launch->machine;
    memset(audit->allowed, 0, sizeof audit->allowed);
    memset(audit->expected, 0, array_bytes(audit));
    return machine->upload(ctx, launch->copies, audit->on_machine, audit->expected,
                           array_bytes(audit)) &&
           machine->upload(ctx, launch->copies, launch->queue->ran, launch->sent->ran,
                           sizeof launch->sent->ran) &&
           machine->flush(ctx, launch->copies);
}

void gp_audit_allow(gp_block_audit *audit, gp_idset sms)
{
    for (int i = 0; i < sms.count; i++)
        audit->allowed[sms.ids[i]] = true;
}

void gp_audit_expect(gp_block_audit *audit, const gp_pass *pass, gp_u64 rounds)
{
    audit->expected[pass->first_block] += rounds;
    audit->expected[pass->first_block + pass->blocks] -= rounds;
}

static bool verify_counts(gp_ctx *ctx, const gp_block_audit *audit)
{
    uint32_t expected = 0, runs = 0;
    for (uint32_t block = 0; block <= audit->blocks; block++) {
        expected += audit->expected[block];
        runs += audit->counted[block];
        if (runs != expected)
            return gp_fail(ctx, GP_CHECK_FAILED, "block %u ran %u times in %u grids", block, runs,
                           expected);
    }
    return true;
}

bool gp_audit_verify(gp_ctx *ctx, gp_block_audit *audit, gp_proof *proof)
{
    gp_persistent_launch *launch = audit->launch;
    gp_machine *machine = launch->machine;
    gp_u64 *ran = launch->seen->ran, blocks = 0;
    if (!machine->download(ctx, launch->copies, audit->counted, audit->on_machine,
                           array_bytes(audit)) ||
        !machine->download(ctx, launch->copies, ran, launch->queue->ran,
                           sizeof launch->seen->ran) ||
        !machine->flush(ctx, launch->copies) || !verify_counts(ctx, audit))
        return false;
    int used[GP_SM_ID_LIMIT], count = 0;
    for (int sm = 0; sm < GP_SM_ID_LIMIT; sm++) {
        if (ran[sm] && !audit->allowed[sm])
            return gp_fail(ctx, GP_CHECK_FAILED,
                           "%llu blocks ran on SM %d, which is not the job's; another process "
                           "may have preempted them",
                           ran[sm], sm);
        if (ran[sm])
            used[count++] = sm;
        blocks += ran[sm];
    }
    if (!proof)
        return true;
    *proof = (gp_proof){.blocks = blocks, .proven = true};
    return gp_idset_make(ctx, used, count, &proof->sms);
}
