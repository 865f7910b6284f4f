#include "src/runtime/toolkit.h"

#include "src/format/io/file.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static void remove_folder(void *path)
{
    nftw(path, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

const char *gp_temporary_folder(gp_ctx *ctx)
{
    const char *parent = getenv("TMPDIR");
    char *path = gp_format(ctx, "%s/gpuplan-XXXXXX", parent && *parent ? parent : P_tmpdir);
    if (!path)
        return NULL;
    if (!mkdtemp(path)) {
        gp_set_error(ctx, GP_SYSTEM_FAILED, "cannot make %s: %s", path, strerror(errno));
        return NULL;
    }
    return gp_defer(ctx, remove_folder, path) ? path : NULL;
}

/* Gives an errno. */
static int spawn(const char **words, const char *fallback, const char *log, pid_t *child)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int error =
        posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log, O_WRONLY | O_CREAT, 0600);
    error =
        error ? error : posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    char *const *argv = (char *const *)words;
    error = error ? error : posix_spawnp(child, argv[0], &actions, NULL, argv, environ);
    if (error == ENOENT) {
        /* nvcc finds the rest of the toolkit from the name that it was started by. */
        words[0] = fallback;
        error = posix_spawn(child, argv[0], &actions, NULL, argv, environ);
    }
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

bool gp_run_tool(gp_ctx *ctx, const char **words, const char *folder, gp_tool_run *run)
{
    const char *log = gp_format(ctx, "%s/log", folder);
    const char *fallback = gp_format(ctx, "/usr/local/cuda/bin/%s", words[0]);
    if (!log || !fallback)
        return false;
    pid_t child = 0;
    *run = (gp_tool_run){.start_error = spawn(words, fallback, log, &child), .messages = ""};
    if (run->start_error)
        return run->start_error != ENOMEM || gp_fail_memory(ctx);
    struct stat printed;
    if (TEMP_FAILURE_RETRY(waitpid(child, &run->status, 0)) < 0 || stat(log, &printed) != 0)
        return gp_fail(ctx, GP_SYSTEM_FAILED, "cannot follow %s: %s", words[0], strerror(errno));
    gp_file text;
    return !printed.st_size ||
           (gp_file_read(ctx, log, &text) &&
            (run->messages = gp_format(
                 ctx, "%.*s", (int)text.size - (text.bytes[text.size - 1] == '\n'), text.bytes)));
}
