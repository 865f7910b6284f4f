/* Every test file is a Check suite, named by its path: CK_RUN_SUITE=core/idset tests/unit.
 * Each test runs in its own process and its own empty folder. */
#ifndef GP_TESTS_SUPPORT_H
#define GP_TESTS_SUPPORT_H

#include "models/core/context.h"

#include <check.h>
#include <jansson.h>
#include <math.h>
#include <string.h>

void register_test(const char *file, const TTest *test, int repeats);

/* Defines and registers a test. A looped test runs once for each _i below `repeats`. */
#define TEST_LOOP(name, repeats)                                                                   \
    static const TTest *name;                                                                      \
    __attribute__((constructor)) static void register_##name(void)                                 \
    {                                                                                              \
        register_test(__FILE__, name, repeats);                                                    \
    }                                                                                              \
    START_TEST(name)
#define TEST(name) TEST_LOOP(name, 1)

/* Fresh for each test. */
extern gp_ctx *const test_ctx;

#define assert_ok(call) ck_assert_msg(call, "%s: %s", #call, test_ctx->error->message)
#define assert_contains(text, part)                                                                \
    ck_assert_msg(strstr(text, part), "\"%s\" is not in: %.2000s", part, text)
#define assert_fails(call, expected_status, part)                                                  \
    do {                                                                                           \
        ck_assert_msg(!(call), "%s did not fail", #call);                                          \
        assert_contains(test_ctx->error->message, part);                                           \
        ck_assert_int_eq(test_ctx->error->status, expected_status);                                \
        gp_clear_error(test_ctx);                                                                  \
    } while (0)
#define assert_near(value, expected, relative)                                                     \
    ck_assert_double_eq_tol(value, expected, fabs((double)(expected)) * (relative) + 1e-300)

/* Ends the test, which is reported and counted as skipped. */
_Noreturn void skip_test(const char *reason);
/* Skips the test where /proc is not mounted, as in a bare chroot. */
void need_proc(void);
/* A path in the source tree. */
const char *source_path(const char *relative);
/* A path under GPUPLAN_TEST_DATA; skips the test when that is unset. */
const char *shared_path(const char *relative);

void write_text(const char *path, const char *format, ...) GP_PRINTF(2, 3);
const char *read_text(const char *path);

typedef struct {
    int status;
    const char *out, *err;
} shell_result;

/* These run a shell command, with the built gpuplan first on PATH. */
shell_result shell(const char *format, ...) GP_PRINTF(1, 2);
/* Asserts the exit status, and gives standard output if that is 0 and both streams if not. */
const char *shell_expect(int status, const char *format, ...) GP_PRINTF(2, 3);
/* Asserts success and one JSON object on standard output. */
json_t *shell_json(const char *format, ...) GP_PRINTF(1, 2);
/* The value at a path such as "jobs.0.name", which must exist. */
json_t *json_at(json_t *root, const char *path);
#define number_at(root, path) json_number_value(json_at(root, path))
#define text_at(root, path) json_string_value(json_at(root, path))

#endif
