#include "tests/support/support.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define FORMAT_ARGUMENTS(text, format)                                                             \
    do {                                                                                           \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        ck_assert_int_ge(vasprintf(&(text), format, arguments), 0);                                \
        va_end(arguments);                                                                         \
        assert_ok(gp_defer(test_ctx, free, text));                                                 \
    } while (0)

const char *source_path(const char *relative)
{
    const char *root = getenv("GPUPLAN_SOURCE");
    ck_assert_msg(root, "GPUPLAN_SOURCE is not set");
    return gp_format(test_ctx, "%s/%s", root, relative);
}

void need_proc(void)
{
    if (access("/proc/self", F_OK) != 0)
        skip_test("/proc is not mounted");
}

const char *shared_path(const char *relative)
{
    const char *root = getenv("GPUPLAN_TEST_DATA");
    if (!root || !*root)
        skip_test("GPUPLAN_TEST_DATA is not set");
    return gp_format(test_ctx, "%s/%s", root, relative);
}

void write_text(const char *path, const char *format, ...)
{
    char *text;
    FORMAT_ARGUMENTS(text, format);
    FILE *file = fopen(path, "w");
    ck_assert_msg(file, "cannot write %s", path);
    fputs(text, file);
    ck_assert_int_eq(fclose(file), 0);
}

const char *read_text(const char *path)
{
    FILE *file = fopen(path, "r");
    ck_assert_msg(file, "cannot read %s", path);
    char *text = NULL;
    size_t room = 0;
    ssize_t length = getdelim(&text, &room, '\0', file);
    fclose(file);
    assert_ok(gp_defer(test_ctx, free, text));
    return length < 0 ? "" : text;
}

static shell_result run_shell(const char *command)
{
    int status = system(gp_format(test_ctx, "(%s\n) >.stdout 2>.stderr </dev/null", command));
    ck_assert(WIFEXITED(status));
    return (shell_result){WEXITSTATUS(status), read_text(".stdout"), read_text(".stderr")};
}

shell_result shell(const char *format, ...)
{
    char *command;
    FORMAT_ARGUMENTS(command, format);
    return run_shell(command);
}

const char *shell_expect(int status, const char *format, ...)
{
    char *command;
    FORMAT_ARGUMENTS(command, format);
    shell_result result = run_shell(command);
    ck_assert_msg(result.status == status, "%.500s: exit %d, not %d\n%.1200s%.1200s", command,
                  result.status, status, result.out, result.err);
    return status ? gp_format(test_ctx, "%s%s", result.out, result.err) : result.out;
}

static void release_json(void *value)
{
    json_decref(value);
}

json_t *shell_json(const char *format, ...)
{
    char *command;
    FORMAT_ARGUMENTS(command, format);
    const char *text = shell_expect(0, "%s", command);
    json_t *value = json_loads(text, 0, NULL);
    ck_assert_msg(json_is_object(value), "not one JSON object: %.2000s", text);
    assert_ok(gp_defer(test_ctx, release_json, value));
    return value;
}

json_t *json_at(json_t *root, const char *path)
{
    char *rest = gp_format(test_ctx, "%s", path);
    for (const char *key; (key = strsep(&rest, "."));) {
        root = json_is_array(root) ? json_array_get(root, strtoul(key, NULL, 10))
                                   : json_object_get(root, key);
        ck_assert_msg(root, "the JSON has no %s", path);
    }
    return root;
}
