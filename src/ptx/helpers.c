#include "src/ptx/helpers.h"

#include "kernels/claim.h"

enum { PLACE_BYTES = 32, PADDING_BYTES = 32 };

/* A ticket that crosses rows of the grid is run a row at a time, so that only x changes in between.
 * The word at 28 of gpuplan_place counts its blocks in later rows. Joining happens here because,
 * with a second call in the kernel itself, ptxas spilled in twice as many of ggml's kernels. */
static const char next_row[] =
    ".func gpuplan_next_row(.reg .b64 %admission)\n"
    "{\n"
    "\t.reg .b32 %x, %y, %z, %end, %width, %height, %depth, %left, %rows;\n"
    "\t.reg .b64 %ticket;\n"
    "\t.reg .pred %holds;\n"
    "\tld.shared.v4.u32 {%width, %height, %depth, %left}, [gpuplan_place+16];\n"
    "\tsetp.eq.u32 %holds, %left, 0;\n"
    "\t@%holds bra $claim;\n"
    "\tld.shared.v2.u32 {%y, %z}, [gpuplan_place+8];\n"
    "\tmov.u32 %x, 0;\n"
    "\tadd.u32 %y, %y, 1;\n"
    "\tsetp.eq.u32 %holds, %y, %height;\n"
    "\t@%holds mov.u32 %y, 0;\n"
    "\t@%holds add.u32 %z, %z, 1;\n"
    "\tbra $store;\n"
    "$claim:\n"
    "\tld.shared.u32 %x, [gpuplan_place];\n"
    "\tsetp.ne.s32 %holds, %x, -1;\n"
    "\t@%holds bra $joined;\n"
    "\tcall (%x), gpuplan_join, (%admission);\n"
    "\tsetp.eq.u32 %holds, %x, 0;\n"
    "\t@%holds ret;\n"
    "$joined:\n"
    "\tcall (%ticket), gpuplan_next_ticket;\n"
    "\tmov.b64 {%x, %end}, %ticket;\n"
    "\tsub.u32 %left, %end, %x;\n"
    "\tmov.u32 %y, 0;\n"
    "\tmov.u32 %z, 0;\n"
    "\tld.shared.v2.u32 {%width, %height}, [gpuplan_place+16];\n"
    "\tsetp.lt.u32 %holds, %x, %width;\n"
    "\tsetp.eq.or.s32 %holds, %x, -1, %holds;\n"
    "\t@%holds bra $store;\n"
    "\tdiv.u32 %rows, %x, %width;\n"
    "\trem.u32 %x, %x, %width;\n"
    "\tdiv.u32 %z, %rows, %height;\n"
    "\trem.u32 %y, %rows, %height;\n"
    "$store:\n"
    "\tsub.u32 %end, %width, %x;\n"
    "\tmin.u32 %end, %end, %left;\n"
    "\tsub.u32 %left, %left, %end;\n"
    "\tadd.u32 %end, %end, %x;\n"
    "\tst.shared.v4.u32 [gpuplan_place], {%x, %end, %y, %z};\n"
    "\tst.shared.u32 [gpuplan_place+28], %left;\n"
    "\tret;\n"
    "}\n";

/* A thread's word of gpuplan_threads is 0 while it runs, its mask while it gathers, and all bits
 * but its lane's once it has left, which is no mask that it could gather with. */
static const char tracking[] = ".func (.reg .b32 %word) gpuplan_own_word()\n"
                               "{\n"
                               "\t.reg .b32 %x, %y, %z, %width, %height, %base;\n"
                               "\tmov.u32 %x, %tid.x;\n"
                               "\tmov.u32 %y, %tid.y;\n"
                               "\tmov.u32 %z, %tid.z;\n"
                               "\tmov.u32 %width, %ntid.x;\n"
                               "\tmov.u32 %height, %ntid.y;\n"
                               "\tmad.lo.u32 %y, %z, %height, %y;\n"
                               "\tmad.lo.u32 %x, %y, %width, %x;\n"
                               "\tmov.u32 %base, gpuplan_threads;\n"
                               "\tmad.lo.u32 %word, %x, 4, %base;\n"
                               "\tret;\n"
                               "}\n"
                               ".func gpuplan_enter()\n"
                               "{\n"
                               "\t.reg .b32 %word;\n"
                               "\tcall (%word), gpuplan_own_word;\n"
                               "\tst.volatile.shared.u32 [%word], 0;\n"
                               "\tret;\n"
                               "}\n"
                               ".func gpuplan_leave()\n"
                               "{\n"
                               "\t.reg .b32 %word, %left;\n"
                               "\tcall (%word), gpuplan_own_word;\n"
                               "\tmov.u32 %left, %lanemask_eq;\n"
                               "\tnot.b32 %left, %left;\n"
                               "\tst.volatile.shared.u32 [%word], %left;\n"
                               "\tret;\n"
                               "}\n"
                               ".func (.reg .b32 %left) gpuplan_has_left()\n"
                               "{\n"
                               "\t.reg .b32 %word;\n"
                               "\tcall (%word), gpuplan_own_word;\n"
                               "\tld.volatile.shared.u32 %left, [%word];\n"
                               "\tret;\n"
                               "}\n";

/* A lane that has been seen waiting stays so until the first sync, which needs the lane that saw
 * it, so all of them find the same set. The second sync keeps a stale word from the next gather. */
static const char gather[] =
    ".func (.reg .b32 %live) gpuplan_gather(.reg .b32 %mask)\n"
    "{\n"
    "\t.reg .b32 %word, %warp, %lane, %count, %extent, %rest, %bit, %other, %seen;\n"
    "\t.reg .pred %holds;\n"
    "\tcall (%word), gpuplan_own_word;\n"
    "\tmov.u32 %lane, %laneid;\n"
    "\tmad.lo.s32 %warp, %lane, -4, %word;\n"
    "\t// The block's last warp may lack lanes.\n"
    "\tmov.u32 %count, %ntid.x;\n"
    "\tmov.u32 %extent, %ntid.y;\n"
    "\tmul.lo.u32 %count, %count, %extent;\n"
    "\tmov.u32 %extent, %ntid.z;\n"
    "\tmul.lo.u32 %count, %count, %extent;\n"
    "\tmov.u32 %other, gpuplan_threads;\n"
    "\tsub.u32 %other, %warp, %other;\n"
    "\tshr.u32 %other, %other, 2;\n"
    "\tsub.u32 %count, %count, %other;\n"
    "\tshl.b32 %rest, 1, %count;\n"
    "\tsub.u32 %rest, %rest, 1;\n"
    "\tand.b32 %live, %mask, %rest;\n"
    "\t// Lanes that came together with this mask need not look for each other.\n"
    "\tactivemask.b32 %other;\n"
    "\tmatch.any.sync.b32 %seen, %mask, %other;\n"
    "\tnot.b32 %seen, %seen;\n"
    "\tand.b32 %rest, %live, %seen;\n"
    "\tsetp.eq.u32 %holds, %rest, 0;\n"
    "\t@%holds ret;\n"
    "\tst.volatile.shared.u32 [%word], %mask;\n"
    "$look:\n"
    "\tbfind.u32 %lane, %rest;\n"
    "\tshl.b32 %bit, 1, %lane;\n"
    "\tmad.lo.u32 %other, %lane, 4, %warp;\n"
    "\tld.volatile.shared.u32 %seen, [%other];\n"
    "\tnot.b32 %other, %bit;\n"
    "\tsetp.eq.u32 %holds, %seen, %other;\n"
    "\t@%holds xor.b32 %live, %live, %bit;\n"
    "\tsetp.eq.or.u32 %holds, %seen, %mask, %holds;\n"
    "\t@%holds xor.b32 %rest, %rest, %bit;\n"
    "\tsetp.ne.u32 %holds, %rest, 0;\n"
    "\t@%holds bra $look;\n"
    "\tbar.warp.sync %live;\n"
    "\tst.volatile.shared.u32 [%word], 0;\n"
    "\tbar.warp.sync %live;\n"
    "\tret;\n"
    "}\n";

void gp_ptx_print_helpers(FILE *stream, int tracked_threads)
{
    fprintf(stream, ".shared .align 16 .b8 gpuplan_place[%d];\n%s", PLACE_BYTES, next_row);
    if (tracked_threads)
        fprintf(stream, ".shared .align 4 .b32 gpuplan_threads[%d];\n%s%s", tracked_threads,
                tracking, gather);
}

uint64_t gp_ptx_added_shared(int tracked_threads)
{
    return sizeof(gp_worker) + PLACE_BYTES + PADDING_BYTES + tracked_threads * sizeof(uint32_t);
}
