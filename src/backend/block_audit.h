/* The proof that each block of a pinned job ran exactly once, and only on the job's SMs. */
#ifndef GP_BACKEND_BLOCK_AUDIT_H
#define GP_BACKEND_BLOCK_AUDIT_H

#include "src/backend/persistent_launch.h"

typedef struct {
    gp_persistent_launch *launch;
    uint32_t blocks;
    /* Difference arrays: how much more often each block has run than the one before. */
    uint32_t *on_machine, *counted; /* the second is the host's copy */
    uint32_t *expected;
    bool allowed[GP_SM_ID_LIMIT];
} gp_block_audit;

bool gp_audit_open(gp_ctx *ctx, gp_persistent_launch *launch, uint32_t blocks,
                   gp_block_audit *audit);
/* While the job has no workers. */
bool gp_audit_clear(gp_ctx *ctx, gp_block_audit *audit);
void gp_audit_allow(gp_block_audit *audit, gp_idset sms);
void gp_audit_expect(gp_block_audit *audit, const gp_pass *pass, gp_u64 rounds);
/* Once the workers have left. `proof` may be NULL. */
bool gp_audit_verify(gp_ctx *ctx, gp_block_audit *audit, gp_proof *proof);

#endif
