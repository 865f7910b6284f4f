#include "src/runtime/compile.h"

#include "kernels/images.h"
#include "src/format/io/file.h"
#include "src/runtime/toolkit.h"

#include <string.h>
#include <sys/wait.h>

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

static bool compile(gp_ctx *ctx, const gp_source_file *source, gp_file *ptx)
{
    GP_SCRATCH(scratch, ctx->error);
    const char *folder = gp_temporary_folder(&scratch);
    const char *output = folder ? gp_format(&scratch, "%s/plain.ptx", folder) : NULL;
    command_line command = {0};
    gp_tool_run run;
    if (!output || !describe_compilation(&scratch, source, output, &command) ||
        !gp_run_tool(&scratch, command.words, folder, &run))
        return false;
    if (run.start_error)
        return gp_fail(ctx, GP_SYSTEM_FAILED,
                       "cannot run nvcc: %s; put it on PATH, or give PTX made by nvcc -ptx",
                       strerror(run.start_error));
    if (run.status == 0)
        return gp_file_read(ctx, output, ptx);
    if (!WIFEXITED(run.status) || !*run.messages)
        return gp_fail(ctx, GP_SYSTEM_FAILED, "nvcc stopped while compiling %s", source->path);
    return gp_fail(ctx, GP_BAD_INPUT, "%s does not compile:\n%s", source->path, run.messages);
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
