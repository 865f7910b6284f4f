/* What pinning does to a kernel's machine code for an H100. No GPU is needed.
 *
 * Usage: pinned_code [FILE...]
 *
 * It counts the kernels of these .cu or .ptx files, or of the rewriter's hard cases, that lose
 * occupancy or spill. With nvdisasm on PATH it also counts the instructions between two blocks. */
#include "bench/support/harness.h"
#include "kernels/images.h"
#include "kernels/occupancy.h"
#include "models/core/number.h"
#include "src/format/io/file.h"
#include "src/runtime/assemble.h"
#include "src/runtime/compile.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ARCHITECTURE "sm_90"
/* An H100's SM, from the CUDA programming guide. */
enum { SM_BLOCKS = 32, SM_SHARED = 228 << 10, RESERVED_SHARED = 1024, SHARED_STEP = 128 };

typedef struct {
    int kernels, refused, losers, spillers, worse, unlaunchable, most_spilled;
} tally;

static int blocks_per_sm(gp_kernel_usage usage, int warps)
{
    int shared =
        (usage.shared_bytes + RESERVED_SHARED + SHARED_STEP - 1) / SHARED_STEP * SHARED_STEP;
    return gp_min(gp_min(GP_WARPS_BY_REGISTERS(usage.registers), GP_MOST_WARPS) / warps,
                  gp_min(SM_SHARED / shared, SM_BLOCKS));
}

/* A kernel with launch bounds is taken to be launched at them. For others every size is tried. */
static void count_kernel(int most_threads, gp_kernel_usage plain, gp_kernel_usage pinned,
                         tally *sum)
{
    bool loses = false, fails = false;
    int most_warps = (most_threads + 31) / 32;
    for (int warps = 1; warps <= most_warps; warps++) {
        if (warps == most_warps || most_warps == 32)
            loses |= blocks_per_sm(pinned, warps) < blocks_per_sm(plain, warps);
        fails |= blocks_per_sm(plain, warps) && !blocks_per_sm(pinned, warps);
    }
    int spilled = pinned.spill_bytes - plain.spill_bytes;
    sum->kernels++;
    sum->losers += loses;
    sum->spillers += spilled > 0;
    sum->worse += loses || spilled > 0;
    sum->unlaunchable += fails;
    sum->most_spilled = gp_max(sum->most_spilled, spilled);
}

static void pin(gp_ctx *ctx, gp_pin_request request, gp_pinned *pinned, gp_assembly *assembly)
{
    request.skips_refused = true;
    bench_require(gp_ptx_pin(ctx, &request, pinned) &&
                  gp_assemble_pinned(ctx, &request, ARCHITECTURE, pinned, assembly) &&
                  (assembly->plain || gp_fail(ctx, GP_SYSTEM_FAILED, "%s", assembly->why_unknown)));
}

static void count_file(gp_pin_request request, tally *sum)
{
    GP_SCRATCH(ctx, bench_ctx->error);
    gp_pinned pinned;
    gp_assembly assembly;
    tally before = *sum;
    pin(&ctx, request, &pinned, &assembly);
    for (int i = 0; i < pinned.kernel_count; i++)
        count_kernel(pinned.kernels[i].most_threads, assembly.plain[i], assembly.pinned[i], sum);
    sum->refused += pinned.refusal_count;
    printf("%s: %d kernels, %d lose occupancy, %d spill more\n", request.path, pinned.kernel_count,
           sum->losers - before.losers, sum->spillers - before.spillers);
}

/* An instruction's line has its address in a comment, perhaps a guard, and then its opcode. With no
 * `opcodes`, all are counted. */
static int count_instructions(const char *first, const char *end, const char *opcodes)
{
    int count = 0;
    for (const char *at = first; (at = strstr(at, "*/")) && at < end; at += strcspn(at, "\n")) {
        at += strspn(at, "*/ ");
        at += *at == '@' ? strcspn(at, " ") + 1 : 0;
        const char *opcode = gp_format(bench_ctx, " %.*s ", (int)strcspn(at, ". ;"), at);
        bench_require(opcode);
        count += !opcodes || strstr(opcodes, opcode);
    }
    return count;
}

/* NULL if nvdisasm does not run. */
static const char *disassemble(const char *ptx, const char *entry)
{
    const char *source = bench_temporary("kernel.ptx"), *cubin = bench_temporary("kernel.cubin");
    const char *listing = bench_temporary("kernel.sass");
    const char *ptxas[] = {"ptxas", "-arch", ARCHITECTURE, "-e", entry, "-o", cubin, source, NULL};
    gp_file text;
    bench_require(gp_file_write(bench_ctx, source, ptx, strlen(ptx)));
    if (bench_process(ptxas, NULL, 1).status != 0 ||
        bench_process((const char *[]){"nvdisasm", "-c", cubin, NULL}, listing, 1).status != 0)
        return NULL;
    GP_SCRATCH(scratch, bench_ctx->error);
    bench_require(gp_file_read(&scratch, listing, &text) && remove(listing) == 0);
    return gp_format(bench_ctx, "%s", text.bytes);
}

/* The loop over a ticket's blocks is the first that holds a barrier and does not call the protocol.
 * The kernel must have no loop of its own. */
static bool find_block_loop(const char *sass, const char **first, const char **end)
{
    for (*end = sass; (*end = strstr(*end + 1, "BRA `("));) {
        const char *name = *end + strlen("BRA `(");
        const char *label = gp_format(bench_ctx, "\n%.*s:", (int)strcspn(name, ")"), name);
        *first = label ? strstr(sass, label) : NULL;
        if (*first && *first < *end && count_instructions(*first, *end, " BAR ") &&
            !count_instructions(*first, *end, " CALL "))
            return true;
    }
    return gp_fail(bench_ctx, GP_CHECK_FAILED, "the pinned form has no loop without a claim");
}

static void count_path(gp_pin_request request)
{
    static const char memory[] = " LD LDG LDL ST STG STL ATOM ATOMG RED REDG MEMBAR ";
    gp_pinned pinned;
    gp_assembly assembly;
    int most_added = 0, most_accesses = 0;
    pin(bench_ctx, request, &pinned, &assembly);
    for (int i = 0; i < pinned.kernel_count; i++) {
        const char *name = pinned.kernels[i].name, *first, *end;
        const char *plain = disassemble(request.text, name), *loop = disassemble(pinned.text, name);
        if (!plain || !loop) {
            puts("SKIP: counting instructions needs ptxas and nvdisasm on PATH");
            return;
        }
        bench_require(find_block_loop(loop, &first, &end));
        const char *plain_end = plain + strlen(plain);
        /* Padding and a branch to itself follow a kernel's last exit. */
        int block = count_instructions(plain, plain_end, NULL) -
                    count_instructions(plain, plain_end, " NOP ") - 1;
        int added = count_instructions(first, end, NULL) - block;
        int barriers =
            count_instructions(first, end, " BAR ") - count_instructions(plain, plain_end, " BAR ");
        int accesses =
            count_instructions(first, end, memory) - count_instructions(plain, plain_end, memory);
        printf("%-10s %3d instructions a block; %+d in a ticket, with %+d barrier\n", name, block,
               added, barriers);
        most_added = gp_max(most_added, added);
        most_accesses = gp_max(most_accesses, accesses);
    }
    bench_at_most("net instructions added between two blocks", most_added, 12);
    bench_at_most("of which reach global or local memory", most_accesses, 0);
}

static gp_pin_request built_in(const char *name)
{
    const char *text = gp_device_image(name);
    return (gp_pin_request){name, text, strlen(text), .protocol = gp_claim_ptx()};
}

int main(int argc, char **argv)
{
    if (!gp_claim_ptx()) {
        puts("SKIP: built without the CUDA toolkit");
        return 77;
    }
    tally sum = {0};
    if (argc == 1)
        count_file(built_in("cases.ptx"), &sum);
    for (int i = 1; i < argc; i++) {
        GP_SCRATCH(ctx, bench_ctx->error);
        gp_pin_request request;
        bench_require(gp_source_ptx(&ctx, &(gp_source_file){.path = argv[i]}, &request));
        count_file(request, &sum);
    }
    printf(
        "%d kernels pinned and %d refused; %d lose occupancy; %d spill more, by at most %d bytes\n",
        sum.kernels, sum.refused, sum.losers, sum.spillers, sum.most_spilled);
    bench_at_most("kernels that lose occupancy or spill, %", 100.0 * sum.worse / sum.kernels, 10);
    bench_at_most("kernels that no longer launch at some block size", sum.unlaunchable, 0);
    count_path(built_in("short_blocks.ptx"));
    return bench_finish();
}
