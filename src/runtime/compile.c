#include "src/runtime/compile.h"

#include "kernels/images.h"
#include "src/format/file.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

bool gp_is_cuda_source(const char *path)
{
    static const char *const extensions[] = {".cu", ".cuh", ".c", ".cc", ".cpp"};
    for (int i = 0; i < GP_LENGTH(extensions); i++)
        if (gp_path_has_extension(path, extensions[i]))
            return true;
    return false;
}

static bool is_machine_code(const gp_file *file)
{
    static const char *const magics[] = {"\177ELF", "\x50\xed\x55\xba", "!<arch>"};
    for (int i = 0; i < GP_LENGTH(magics); i++)
        if (strncmp(file->bytes, magics[i], strlen(magics[i])) == 0)
            return true;
    return false;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static void remove_folder(void *path)
{
    nftw(path, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

static const char *temporary_folder(gp_ctx *ctx)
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

typedef struct {
    const char **words;
    int count;
} command_line;

/* nvcc hands its arguments to a shell in double quotes, and escapes only the quotes in a macro. */
static bool check_quotable(gp_ctx *ctx, const char *word)
{
    bool is_macro = strncmp(word, "-D", 2) == 0;
    for (const char *at = word; (at = strpbrk(at, "$`\"\\")); at++)
        if (!is_macro || !(*at == '"' || (*at == '\\' && (at[1] == ',' || at[1] == '"'))))
            return gp_fail(ctx, GP_BAD_INPUT, "nvcc would let a shell act on the %c in %s", *at,
                           word);
    return true;
}

static bool add_word(gp_ctx *ctx, command_line *command, const char *word)
{
    if (word && !check_quotable(ctx, word))
        return false;
    if (!GP_APPEND(ctx, command->words, command->count))
        return false;
    command->words[command->count - 1] = word;
    return true;
}

/* The flags may come from a profile that someone else wrote, and others could run programs. */
static bool add_flags(gp_ctx *ctx, command_line *command, const char *flags)
{
    char *rest = gp_format(ctx, "%s", flags ? flags : "");
    if (!rest)
        return false;
    for (const char *flag; (flag = strtok_r(rest, "\n", &rest));) {
        if ((strncmp(flag, "-I", 2) != 0 && strncmp(flag, "-D", 2) != 0) || !flag[2])
            return gp_fail(ctx, GP_BAD_INPUT, "\"%s\" is neither -IFOLDER nor -DNAME", flag);
        if (!add_word(ctx, command, flag))
            return false;
    }
    return true;
}

static bool describe_compilation(gp_ctx *ctx, const gp_source_file *source, const char *output,
                                 command_line *command)
{
    const char *architecture = source->architecture ? source->architecture : GP_USUAL_ARCHITECTURE;
    const char *input = gp_format(ctx, "%s%s", source->path[0] == '-' ? "./" : "", source->path);
    const char *whole_path = gp_path_real(ctx, source->path); /* nvcc passes this on as well */
    if (!whole_path || !check_quotable(ctx, whole_path))
        return false;
    const char *const words[] = {"nvcc",  "-ptx",       "-x", "cu",   "-lineinfo",
                                 "-arch", architecture, "-o", output, input};
    for (int i = 0; i < GP_LENGTH(words); i++)
        if (!words[i] || !add_word(ctx, command, words[i]))
            return false;
    return add_flags(ctx, command, source->flags) && add_word(ctx, command, NULL);
}

static bool run_nvcc(gp_ctx *ctx, const command_line *command, const char *log, int *status)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int error =
        posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log, O_WRONLY | O_CREAT, 0600);
    error =
        error ? error : posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    pid_t child;
    char *const *argv = (char *const *)command->words;
    error = error ? error : posix_spawnp(&child, argv[0], &actions, NULL, argv, environ);
    if (error == ENOENT) {
        /* nvcc finds the rest of the toolkit from the name that it was started by. */
        command->words[0] = "/usr/local/cuda/bin/nvcc";
        error = posix_spawn(&child, argv[0], &actions, NULL, argv, environ);
    }
    posix_spawn_file_actions_destroy(&actions);
    if (!error && TEMP_FAILURE_RETRY(waitpid(child, status, 0)) < 0)
        error = errno;
    return !error || gp_fail(ctx, GP_SYSTEM_FAILED,
                             "cannot run nvcc: %s; put it on PATH, or give PTX made by nvcc -ptx",
                             strerror(error));
}

static bool compile(gp_ctx *ctx, const gp_source_file *source, gp_file *ptx)
{
    GP_SCRATCH(scratch, ctx->error);
    const char *folder = temporary_folder(&scratch);
    const char *output = folder ? gp_format(&scratch, "%s/plain.ptx", folder) : NULL;
    const char *log = output ? gp_format(&scratch, "%s/log", folder) : NULL;
    command_line command = {0};
    int status;
    if (!log || !describe_compilation(&scratch, source, output, &command) ||
        !run_nvcc(&scratch, &command, log, &status))
        return false;
    if (status == 0)
        return gp_file_read(ctx, output, ptx);
    gp_file messages;
    if (!WIFEXITED(status) || !gp_file_read(&scratch, log, &messages))
        return gp_fail(ctx, GP_SYSTEM_FAILED, "nvcc stopped while compiling %s", source->path);
    int length = (int)messages.size - (messages.bytes[messages.size - 1] == '\n');
    return gp_fail(ctx, GP_BAD_INPUT, "%s does not compile:\n%.*s", source->path, length,
                   messages.bytes);
}

bool gp_source_ptx(gp_ctx *ctx, const gp_source_file *source, gp_pin_request *request)
{
    gp_file file, ptx;
    if (!gp_file_read(ctx, source->path, &file))
        return false;
    if (is_machine_code(&file))
        return gp_fail(ctx, GP_BAD_INPUT,
                       "%s:1: cannot pin a cubin, fatbin or other compiled file: pinning needs "
                       "source or PTX.\n" GP_PIN_ADVICE,
                       source->path);
    if (!gp_claim_ptx())
        return gp_fail(ctx, GP_SYSTEM_FAILED,
                       "this gpuplan was built without the CUDA toolkit, so it cannot pin");
    bool is_source = gp_is_cuda_source(source->path);
    if (!(is_source ? compile(ctx, source, &ptx) : gp_file_text(ctx, &file, &ptx)))
        return false;
    *request = (gp_pin_request){source->path, ptx.bytes, ptx.size, gp_claim_ptx(),
                                .by_source_line = is_source};
    return true;
}
