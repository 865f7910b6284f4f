/* The rewrite keeps the meaning: both forms of each kernel give one output in the interpreter. */
#include "kernels/images.h"
#include "kernels/suite/common.h"
#include "tests/ptx/forms.h"

#include <stdlib.h>

static const char *hard_cases(void)
{
    const char *text = gp_device_image("cases.ptx");
    if (!text)
        skip_test("built without the CUDA toolkit");
    return text;
}

static const ptx_program *load(const char *text)
{
    const ptx_program *program = ptx_load(test_ctx, text);
    assert_ok(program);
    return program;
}

static const ptx_launch shapes[] = {
    {.grid = {2, 3, 2}, .block = {12, 3, 2}, .seed = 0},
    {.grid = {5, 1, 1}, .block = {64, 1, 1}, .seed = 1},
    {.grid = {1, 1, 6}, .block = {7, 1, 3}, .seed = 3},
    {.grid = {3, 2, 1}, .block = {33, 3, 1}, .seed = 5},
};

TEST_LOOP(every_hard_case_gives_the_plain_output, GP_LENGTH(shapes))
{
    gp_pinned pinned;
    assert_ok(pin_simply(hard_cases(), NULL, &pinned));
    ck_assert_int_ge(pinned.kernel_count, 50);
    const ptx_program *before = load(hard_cases()), *after = load(pinned.text);
    for (int i = 0; i < pinned.kernel_count; i++)
        ck_assert_msg(forms_agree(before, after, pinned.kernels[i].name, shapes[_i]), "%s: %s",
                      pinned.kernels[i].name, test_ctx->error->message);
}

static const char *without(const char *text, const char *part, const char *replacement)
{
    const char *rest = strstr(text, "// The end of what was added."), *at;
    const char *made = gp_format(test_ctx, "%.*s", (int)(rest - text), text);
    assert_contains(rest, part);
    for (; (at = strstr(rest, part)); rest = at + strlen(part))
        made = gp_format(test_ctx, "%s%.*s%s", made, (int)(at - rest), rest, replacement);
    return gp_format(test_ctx, "%s%s", made, rest);
}

/* Each remedy is needed, and the interpreter can tell. */
static const struct {
    const char *kernel, *part, *replacement, *symptom;
} sabotages[] = {
    {"scattered_lanes_return", "@%gpuplan_test bra $gpuplan_drain;", "", "barrier meets"},
    {"votes_after_return", "@%gpuplan_apart bra $gpuplan_apart;", "", "deadlock"},
    {"votes_after_return", "call gpuplan_leave;", "", "livelock"},
    {"grid_in_three_dimensions", "[gpuplan_place];\n\tbar.sync 0;", "[gpuplan_place];", "word"},
    {"exit_in_nested_functions", "call (%gpuplan_left), gpuplan_has_left;",
     "mov.u32 %gpuplan_left, 0;", "word"},
    {"indices_in_functions", "%gpuplan_ctaid.y", "%ctaid.y", "word"},
};

TEST_LOOP(a_rewrite_that_lacks_a_remedy_is_caught, GP_LENGTH(sabotages))
{
    gp_pinned pinned;
    assert_ok(pin_simply(hard_cases(), sabotages[_i].kernel, &pinned));
    const char *broken = without(pinned.text, sabotages[_i].part, sabotages[_i].replacement);
    assert_fails(forms_agree(load(hard_cases()), load(broken), sabotages[_i].kernel, shapes[0]),
                 GP_CHECK_FAILED, sabotages[_i].symptom);
}

static const char *const written_by_hand[] = {
    /* A jump table with returns in it. */
    "and.b32 %t, %input, 3; ways: .branchtargets a, b, c, b; brx.idx %t, ways;\n"
    "a: ret; b: barrier.sync 0; add.u32 %value, %value, 5; c:",
    /* A label at either end of a loop, a negated guard, and no ret. */
    "again: add.u32 %value, %value, 3; setp.gt.u32 %p, %value, 90; @!%p bra again;\n"
    "setp.lt.u32 %p, %thread, 9; @!%p exit; bar.sync 0;",
    /* An inner register and label hide outer ones that would make the barrier look uniform. */
    "setp.eq.u32 %p, 0, 1; { .reg .pred %p; setp.gt.u32 %p, %thread, 40; @%p bra skip; bra stay;\n"
    "skip: ret; stay: } skip: bar.red.popc.u32 %value, 0, !%p;",
    /* Constants alone, but which one depends on the thread. */
    "mov.u32 %t, 0; setp.gt.u32 %p, %thread, 5; @%p bra keep; mov.u32 %t, 1;\n"
    "keep: setp.eq.u32 %q, %t, 0; @%q ret; bar.red.popc.u32 %value, 0, !%q;",
    /* The count of a loop that threads leave at different times. */
    "mov.u32 %t, 0; more: add.u32 %t, %t, 1; setp.lt.u32 %p, %t, %thread; @%p bra more;\n"
    "setp.gt.u32 %q, %t, 9; @%q ret; vote.sync.ballot.b32 %value, !%q, -1;",
    /* A collective that writes its own guard and mask. */
    "setp.gt.u32 %p, %thread, 20; @%p ret; mov.u32 %value, -1;\n"
    "@!%p shfl.sync.idx.b32 %value|%p, %input, 0, 31, %value;",
    /* Spaces between the parts of names. */
    "mov .u32 %value, %ctaid .x; setp.gt.u32 %p, %thread, 20; @ %p ret .uni; bar .cta .sync 0;",
};

TEST_LOOP(ptx_written_by_hand_gives_the_plain_output, GP_LENGTH(written_by_hand))
{
    const char *text = kernel_around("", written_by_hand[_i]);
    gp_pinned pinned;
    assert_ok(pin_simply(text, NULL, &pinned));
    for (unsigned seed = 0; seed < 4; seed++)
        assert_ok(forms_agree(load(text), load(pinned.text), "k",
                              (ptx_launch){{4, 1, 1}, {70, 1, 1}, .seed = seed}));
}

/* Several threads make one each, by every form of address, and the kernel ends one itself. */
TEST(an_mbarrier_is_invalidated_once_before_the_next_block_makes_it)
{
    const char *text = kernel_around(
        ".shared .align 8 .b64 gates[8];\n"
        ".func make(.reg .b64 %at) { mbarrier.init.b64 [%at+8], 1; }",
        "{ .reg .b64 at; setp.lt.u32 %p, %thread, 4; mov.u32 %t, gates; mad.lo.u32 %t, %thread, 8, "
        "%t;\n"
        "@%p mbarrier.init.shared.b64 [%t], 1; setp.eq.u32 %p, %thread, 33;\n"
        "@%p mbarrier.init.shared.b64 [gates+32], 1; cvta.shared.u64 at, gates; add.u64 at, at, "
        "40;\n"
        "@%p call make, (at); bar.sync 0; @%p mbarrier.inval.shared.b64 [gates+16]; }");
    gp_pinned pinned;
    assert_ok(pin_simply(text, NULL, &pinned));
    for (int i = 0; i < GP_LENGTH(shapes); i++)
        assert_ok(forms_agree(load(text), load(pinned.text), "k",
                              (ptx_launch){{5, 2, 1}, {40, 1, 1}, .seed = i}));
    const char *broken =
        without(pinned.text, "call gpuplan_strike_mbarriers, (%gpuplan_word);", "");
    assert_fails(forms_agree(load(text), load(broken), "k", shapes[1]), GP_CHECK_FAILED,
                 "still valid");
}

typedef struct {
    FILE *stream;
    unsigned seed;
    bool syncs_warps; /* or else blocks: a plain kernel that mixed them freely would deadlock */
    int labels;
} author;

static void write_condition(author *by)
{
    static const char *const values[] = {"%input", "%thread", "%value", "%ctaid.x", "%ntid.x"};
    fprintf(
        by->stream,
        "mov.u32 %%t, %s; shr.u32 %%t, %%t, %d; and.b32 %%t, %%t, %d; setp.eq.u32 %%p, %%t, 0;\n",
        values[rand_r(&by->seed) % GP_LENGTH(values)], rand_r(&by->seed) % 6,
        rand_r(&by->seed) % 2 * 2 + 1);
}

/* Level 0 is the kernel, which may call f1, which may call f2. */
static void write_statements(author *by, int level, int depth)
{
    for (int left = 1 + rand_r(&by->seed) % 4; left > 0; left--) {
        int label = by->labels++, choice = rand_r(&by->seed) % (depth < 3 ? 8 : 5);
        if (choice == 0 || choice == 5 || choice == 6)
            write_condition(by);
        if (choice == 0) {
            fputs(level || rand_r(&by->seed) % 2 ? "@%p exit;\n" : "@%p ret;\n", by->stream);
        } else if (choice == 1 && level < 2 && rand_r(&by->seed) % 2) {
            fprintf(by->stream, "call (%%value), f%d, (%%value, %%input);\n", level + 1);
        } else if (choice < 5) {
            fprintf(by->stream,
                    "and.b32 %%t, %%value, 4; setp.eq.u32 %%q, %%t, 0; %s;\nmad.lo.u32 %%value, "
                    "%%value, 7, %%t;\n",
                    by->syncs_warps ? "vote.sync.ballot.b32 %t, %q, -1"
                                    : "barrier.red.popc.u32 %t, 0, %q");
        } else if (choice < 7) {
            fprintf(by->stream, "@%%p bra skip%d;\n", label);
            write_statements(by, level, depth + 1);
            fprintf(by->stream, "skip%d:\n", label);
        } else {
            fprintf(by->stream, "{ .reg .b32 turns; and.b32 turns, %s, 1; loop:\n",
                    rand_r(&by->seed) % 2 ? "%input" : "1");
            write_statements(by, level, depth + 1);
            fputs("setp.ne.u32 %p, turns, 0; mov.u32 turns, 0; @%p bra loop; }\n", by->stream);
        }
    }
}

static const char *random_code(author *by, int level)
{
    char *text;
    size_t size;
    ck_assert((by->stream = open_memstream(&text, &size)));
    if (level)
        fprintf(by->stream,
                ".func (.reg .b32 %%value) f%d(.reg .b32 %%start, .reg .b32 %%input) {\n"
                ".reg .b32 %%t, %%thread; .reg .pred %%p, %%q; mov.u32 %%value, %%start; mov.u32 "
                "%%thread, %%tid.x;\n",
                level);
    write_statements(by, level, level);
    fputs(level ? "ret; }\n" : "", by->stream);
    ck_assert(fclose(by->stream) == 0 && gp_defer(test_ctx, free, text));
    return text;
}

TEST_LOOP(random_kernels_give_the_plain_output, 2)
{
    const char *wanted = getenv("GPUPLAN_TEST_CASES");
    for (unsigned seed = 0; seed < (wanted ? strtoul(wanted, NULL, 10) : 100); seed++) {
        author by = {.seed = gp_scramble(seed), .syncs_warps = _i};
        const char *inner = random_code(&by, 2), *outer = random_code(&by, 1);
        const char *text =
            kernel_around(gp_format(test_ctx, "%s%s", inner, outer), random_code(&by, 0));
        gp_pinned pinned;
        assert_ok(pin_simply(text, NULL, &pinned));
        ck_assert_msg(forms_agree(load(text), load(pinned.text), "k",
                                  (ptx_launch){{4, 1, 1}, {40, 1, 1}, .seed = seed}),
                      "seed %u: %s\n%.3000s", seed, test_ctx->error->message, text);
    }
}
