#include "tests/ptx/forms.h"

#include "kernels/images.h"
#include "kernels/suite/common.h"

#include <stdlib.h>

/* The admission is the next block and the end of this worker's. A ticket has 1 to 8 blocks. */
static const char counting_protocol[] =
    ".shared .align 8 .u32 gpuplan_worker[2];\n"
    ".func (.param .b64 ticket) gpuplan_next_ticket()\n"
    "{ .reg .b32 first, end, last; .reg .b64 range; .reg .pred over;\n"
    "  ld.shared.v2.u32 {first, last}, [gpuplan_worker];\n"
    "  mad.lo.u32 end, first, 5, 1; and.b32 end, end, 7; add.u32 end, end, 1;\n"
    "  add.u32 end, end, first; min.u32 end, end, last;\n"
    "  st.shared.u32 [gpuplan_worker], end;\n"
    "  setp.ge.u32 over, first, last;\n"
    "  @over mov.u32 first, -1;\n"
    "  mov.b64 range, {first, end};\n"
    "  st.param.b64 [ticket], range; ret; }\n"
    ".func (.param .b32 joined) gpuplan_join(.param .b64 admission)\n"
    "{ .reg .b64 range;\n"
    "  ld.param.b64 range, [admission];\n"
    "  st.shared.b64 [gpuplan_worker], range;\n"
    "  st.param.b32 [joined], 1; ret; }\n";

bool pin_simply(const char *text, const char *kernel, gp_pinned *pinned)
{
    gp_pin_request request = {"k.ptx", text, strlen(text), counting_protocol, .kernel = kernel};
    return gp_ptx_pin(test_ctx, &request, pinned);
}

static uint32_t volume(const uint32_t *extents)
{
    return extents[0] * extents[1] * extents[2];
}

bool run_plain(const ptx_program *program, const char *entry, ptx_launch launch,
               void *const *parameters)
{
    assert_ok(ptx_bind(test_ctx, program, entry, parameters, &launch));
    for (uint32_t block = 0; block < volume(launch.grid); block++)
        if (!ptx_run_block(test_ctx, program, &launch, block, 0))
            return false;
    return true;
}

bool run_pinned(const ptx_program *program, const char *entry, ptx_launch launch,
                void *const *parameters, int count)
{
    uint32_t blocks = volume(launch.grid), ranges[][2] = {{blocks / 4, blocks}, {0, blocks / 4}};
    void **extended = GP_NEW(test_ctx, void *, count + 4);
    assert_ok(extended);
    memcpy(extended, parameters, count * sizeof *parameters);
    for (int axis = 0; axis < 3; axis++)
        extended[count + 1 + axis] = &launch.grid[axis];
    for (int worker = 0; worker < GP_LENGTH(ranges); worker++) {
        ptx_launch workers = launch;
        workers.grid[0] = GP_LENGTH(ranges);
        workers.grid[1] = workers.grid[2] = 1;
        extended[count] = ranges[worker];
        assert_ok(ptx_bind(test_ctx, program, entry, extended, &workers));
        if (!ptx_run_block(test_ctx, program, &workers, worker, 0))
            return false;
    }
    return true;
}

bool forms_agree(const ptx_program *plain, const ptx_program *pinned, const char *entry,
                 ptx_launch launch)
{
    uint32_t words = volume(launch.grid) * volume(launch.block), count = words - words / 9,
             written = 0;
    uint32_t *in = GP_NEW(test_ctx, uint32_t, words), *expected = GP_NEW(test_ctx, uint32_t, words);
    uint32_t *found = GP_NEW(test_ctx, uint32_t, words);
    assert_ok(in && expected && found);
    for (uint32_t i = 0; i < words; i++)
        in[i] = gp_scramble(i + (gp_u64)launch.seed * words);
    launch.dynamic_shared_bytes = volume(launch.block) * sizeof *in;
    ck_assert_msg(run_plain(plain, entry, launch, (void *[]){&expected, &in, &count}),
                  "plain %s: %s", entry, test_ctx->error->message);
    if (!run_pinned(pinned, entry, launch, (void *[]){&found, &in, &count}, 3))
        return false;
    for (uint32_t i = 0; i < words; i++) {
        if (found[i] != expected[i])
            return gp_fail(test_ctx, GP_CHECK_FAILED, "word %u is %#x, not %#x", i, found[i],
                           expected[i]);
        written |= expected[i];
    }
    ck_assert_msg(written, "%s wrote nothing", entry);
    return true;
}

const char *kernel_around(const char *before, const char *statements)
{
    return gp_format(
        test_ctx,
        PTX_HEADER "%s\n.entry k(.param .u64 out, .param .u64 in, .param .u32 count) {\n%s%s\n%s",
        before,
        ".reg .b32 %item, %thread, %input, %value, %t, %u; .reg .pred %p, %q; .reg .b64 %out, "
        "%in;\n"
        "mov.u32 %thread, %tid.x; mov.u32 %t, %ctaid.x; mov.u32 %u, %ntid.x;"
        "mad.lo.u32 %item, %t, %u, %thread; ld.param.u64 %out, [out]; ld.param.u64 %in, [in];"
        "mad.wide.u32 %out, %item, 4, %out; mad.wide.u32 %in, %item, 4, %in;"
        "ld.global.u32 %input, [%in]; add.u32 %value, %item, 1; st.global.u32 [%out], %value;\n",
        statements, "st.global.u32 [%out], %value; }\n");
}

void need_toolkit(void)
{
    setenv("PATH", gp_format(test_ctx, "%s:/usr/local/cuda/bin", getenv("PATH")), true);
    if (!gp_claim_ptx() || shell("command -v nvcc && command -v ptxas").status != 0)
        skip_test("the CUDA toolkit is not installed");
}
