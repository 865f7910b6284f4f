/* Errors and memory. A context owns all that is allocated from it, so a failing call
 * only has to record why and return. */
#ifndef GP_CORE_CONTEXT_H
#define GP_CORE_CONTEXT_H

#include <stdbool.h>
#include <stddef.h>

#define GP_PRINTF(format_at, arguments_at) __attribute__((format(printf, format_at, arguments_at)))
#define GP_LENGTH(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* The values are the command's exit statuses. */
typedef enum {
    GP_OK,
    GP_CHECK_FAILED,
    GP_BAD_INPUT,
    GP_INFEASIBLE,
    GP_OUT_OF_TIME,
    GP_SYSTEM_FAILED
} gp_status;

typedef struct {
    gp_status status;
    int line; /* of the input at fault, until gp_locate_error puts it in the message */
    char message[4096];
} gp_error;

/* One thread at a time. */
typedef struct {
    gp_error *error;
    struct gp_block *blocks;
} gp_ctx;

gp_ctx gp_ctx_open(gp_error *error);
/* Frees the context's memory and runs its deferred calls, newest first. */
void gp_ctx_close(gp_ctx *ctx);
/* Declares a context that closes at the end of the enclosing scope. */
#define GP_SCRATCH(name, error)                                                                    \
    gp_ctx name __attribute__((cleanup(gp_ctx_close))) = gp_ctx_open(error)

void gp_set_error(gp_ctx *ctx, gp_status status, const char *format, ...) GP_PRINTF(3, 4);
/* Puts "TEXT: " before the recorded message. */
void gp_prefix_error(gp_ctx *ctx, const char *format, ...) GP_PRINTF(2, 3);
/* Puts "PATH:LINE: " before it, with the line that gp_fail_at gave or else `line`. */
void gp_locate_error(gp_ctx *ctx, const char *path, int line);
void gp_clear_error(gp_ctx *ctx);

/* Inline, so that static analysis sees that the macros below are false. */
static inline bool gp_failure(void)
{
    return false;
}
#define gp_fail(...) (gp_set_error(__VA_ARGS__), gp_failure())
#define gp_fail_within(...) (gp_prefix_error(__VA_ARGS__), gp_failure())
#define gp_fail_at(ctx, input_line, ...)                                                           \
    (gp_set_error(ctx, GP_BAD_INPUT, __VA_ARGS__), (ctx)->error->line = (input_line), gp_failure())
#define gp_fail_in(ctx, path, line) (gp_locate_error(ctx, path, line), gp_failure())
#define gp_fail_memory(ctx) gp_fail(ctx, GP_SYSTEM_FAILED, "out of memory")

/* Zeroed memory. Like every call that takes a context, records the error if it fails. */
void *gp_alloc(gp_ctx *ctx, size_t count, size_t size);
void *gp_copy(gp_ctx *ctx, const void *items, size_t count, size_t size);
char *gp_format(gp_ctx *ctx, const char *format, ...) GP_PRINTF(2, 3);
void *gp_append(gp_ctx *ctx, void *array_address, int *count, size_t size);
#define GP_NEW(ctx, type, count) ((type *)gp_alloc(ctx, (size_t)(count), sizeof(type)))
/* Adds a zeroed item to an array that is NULL or came from a context, and yields its address.
 * The array may move. */
#define GP_APPEND(ctx, array, count)                                                               \
    ((__typeof__(array))gp_append(ctx, &(array), &(count), sizeof(__typeof__(*(array)))))

/* The same for an array from this context that nothing points into: the outgrown one is freed. */
void *gp_push(gp_ctx *ctx, void *array_address, int *count, size_t size);
#define GP_PUSH(ctx, array, count)                                                                 \
    ((__typeof__(array))gp_push(ctx, &(array), &(count), sizeof(__typeof__(*(array)))))

/* NULL is the same only as NULL. */
bool gp_same_text(const char *a, const char *b);

/* Frees memory from gp_alloc or GP_APPEND before its context closes. Quick if it is recent. */
void gp_free_early(gp_ctx *ctx, void *memory);

/* Calls release(resource) when the context closes, or at once if this fails. A NULL resource is
 * reported as a failed allocation, so a library's constructor can be passed straight in. */
bool gp_defer(gp_ctx *ctx, void (*release)(void *), void *resource);

#endif
