#include "src/control/recorder.h"
#include "src/format/io/file.h"
#include "tests/support/support.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

TEST(a_write_that_runs_out_of_room_leaves_the_old_file_and_nothing_else)
{
    write_text("out", "old");
    struct rlimit before, small = {.rlim_cur = 4096};
    getrlimit(RLIMIT_FSIZE, &before);
    small.rlim_max = before.rlim_max;
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &small);
    static const char bytes[8192];
    bool written = gp_file_write(test_ctx, "out", bytes, sizeof bytes);
    setrlimit(RLIMIT_FSIZE, &before);
    assert_fails(written, GP_SYSTEM_FAILED, "cannot write out");
    ck_assert_str_eq(read_text("out"), "old");
    shell_expect(2, "ls .gpuplan-*");
}

TEST(a_replacement_keeps_the_link_and_the_mode)
{
    shell_expect(0, "echo old >real && chmod 640 real && ln -s real link");
    assert_ok(gp_file_write(test_ctx, "link", "new", 3));
    ck_assert_str_eq(shell_expect(0, "test -L link && stat -c %%a real && cat real"), "640\nnew");
}

TEST(a_full_device_and_a_missing_folder_are_told_apart)
{
    assert_fails(gp_file_write(test_ctx, "/dev/full", "x", 1), GP_SYSTEM_FAILED, "No space left");
    assert_fails(gp_file_check_writable(test_ctx, "no/such/x"), GP_BAD_INPUT, "No such file");
}

TEST(a_reference_leads_back_to_its_file_through_linked_folders)
{
    shell_expect(0, "mkdir -p deep/er data && ln -s deep/er short && touch data/p.csv");
    const char *reference = gp_path_reference(test_ctx, "short/plan.xml", "data/p.csv");
    ck_assert_str_eq(reference, "../../data/p.csv");
    ck_assert(gp_same_file(gp_path_resolve(test_ctx, "short/plan.xml", reference), "data/p.csv"));
}

TEST(a_descriptors_name_adds_to_the_file_behind_it)
{
    need_proc();
    shell_expect(0, "echo old >log && gpuplan vary t4 --sigma 0 --seed 1 -o /dev/stdout >>log && "
                    "gpuplan vary t4 --sigma 0 --seed 1 -o /dev/fd/3 3>>log");
    ck_assert_str_eq(shell_expect(0, "head -n 1 log; grep -c '<device' log"), "old\n2\n");
}

TEST(a_limit_on_file_size_is_an_error_and_not_a_signal)
{
    assert_contains(shell_expect(5, "ulimit -f 1; gpuplan vary t4 --sigma 0 --seed 1 -o die.xml"),
                    "cannot write die.xml");
    shell_expect(2, "ls .gpuplan-*");
}

TEST(a_file_that_root_replaces_keeps_its_owner)
{
    if (shell("touch out && chown 1234:1234 out").status)
        skip_test("needs root");
    assert_ok(gp_file_write(test_ctx, "out", "new", 3));
    ck_assert_str_eq(shell_expect(0, "stat -c %%u:%%g out"), "1234:1234\n");
}

TEST(a_message_carries_no_escape_sequence_to_the_terminal)
{
    ck_assert(!strchr(shell_expect(2, "gpuplan show './\033[2J'"), '\033'));
}

static int syncs;

/* Takes the place of the C library's, in the test program. */
int fsync(int fd)
{
    syncs++;
    return (int)syscall(SYS_fsync, fd);
}

TEST(a_replacement_waits_for_the_disk_unless_it_is_metrics)
{
    write_text("out", "old");
    assert_ok(gp_store_timeline(test_ctx, &(gp_watch_options){.metrics = "out"},
                                &(gp_timeline){.device = "d", .provenance.backend = "sim"}));
    ck_assert_int_eq(syncs, 0);
    assert_ok(gp_file_write(test_ctx, "out", "new", 3));
    ck_assert_int_eq(syncs, 1);
}
