#include "models/core/context.h"

#include "models/core/number.h"

#include <limits.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Each allocation is its own block, so that sanitizers see overruns. */
struct gp_block {
    struct gp_block *older;
    void (*release)(void *);
    size_t bytes;
    max_align_t data[];
};

static struct gp_block *block_of(void *data)
{
    return (struct gp_block *)((char *)data - offsetof(struct gp_block, data));
}

gp_ctx gp_ctx_open(gp_error *error)
{
    return (gp_ctx){.error = error};
}

void gp_ctx_close(gp_ctx *ctx)
{
    while (ctx->blocks) {
        struct gp_block *block = ctx->blocks;
        ctx->blocks = block->older;
        if (block->release) {
            void *resource;
            memcpy(&resource, block->data, sizeof resource);
            block->release(resource);
        }
        free(block);
    }
}

void gp_set_error(gp_ctx *ctx, gp_status status, const char *format, ...)
{
    GP_IN_C_LOCALE;
    /* An argument may be the message being replaced. */
    gp_error error = {.status = status};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error.message, sizeof error.message, format, arguments);
    va_end(arguments);
    *ctx->error = error;
}

void gp_prefix_error(gp_ctx *ctx, const char *format, ...)
{
    GP_IN_C_LOCALE;
    char prefix[sizeof ctx->error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(prefix, sizeof prefix, format, arguments);
    va_end(arguments);
    int line = ctx->error->line;
    gp_set_error(ctx, ctx->error->status, "%s: %s", prefix, ctx->error->message);
    ctx->error->line = line;
}

void gp_locate_error(gp_ctx *ctx, const char *path, int line)
{
    line = ctx->error->line ? ctx->error->line : line;
    ctx->error->line = 0;
    if (line)
        gp_prefix_error(ctx, "%s:%d", path, line);
    else
        gp_prefix_error(ctx, "%s", path);
}

void gp_clear_error(gp_ctx *ctx)
{
    ctx->error->status = GP_OK;
    ctx->error->line = 0;
    ctx->error->message[0] = '\0';
}

void *gp_alloc(gp_ctx *ctx, size_t count, size_t size)
{
    size_t bytes;
    bool too_large = __builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX / 2;
    struct gp_block *block = too_large ? NULL : calloc(1, sizeof *block + bytes);
    if (!block) {
        gp_fail_memory(ctx);
        return NULL;
    }
    block->older = ctx->blocks;
    block->bytes = bytes;
    ctx->blocks = block;
    return block->data;
}

void *gp_copy(gp_ctx *ctx, const void *items, size_t count, size_t size)
{
    void *copy = gp_alloc(ctx, count, size);
    return copy && count ? memcpy(copy, items, count * size) : copy;
}

char *gp_format(gp_ctx *ctx, const char *format, ...)
{
    GP_IN_C_LOCALE;
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0) {
        gp_fail_memory(ctx);
        return NULL;
    }
    return gp_defer(ctx, free, text) ? text : NULL;
}

void *gp_append(gp_ctx *ctx, void *array_address, int *count, size_t size)
{
    char *items;
    memcpy(&items, array_address, sizeof items);
    size_t used = (size_t)*count * size;
    if (*count == INT_MAX) {
        gp_fail_memory(ctx);
        return NULL;
    }
    if (!items || block_of(items)->bytes < used + size) {
        char *larger = gp_alloc(ctx, (size_t)*count * 2 + 1, size);
        if (!larger)
            return NULL;
        items = items ? memcpy(larger, items, used) : larger;
        memcpy(array_address, &items, sizeof items);
    }
    ++*count;
    return memset(items + used, 0, size);
}

void gp_free_early(gp_ctx *ctx, void *memory)
{
    struct gp_block **link = &ctx->blocks;
    while (*link != block_of(memory))
        link = &(*link)->older;
    *link = (*link)->older;
    free(block_of(memory));
}

void *gp_push(gp_ctx *ctx, void *array_address, int *count, size_t size)
{
    void *before, *after;
    memcpy(&before, array_address, sizeof before);
    void *item = gp_append(ctx, array_address, count, size);
    memcpy(&after, array_address, sizeof after);
    if (before && before != after)
        gp_free_early(ctx, before);
    return item;
}

bool gp_same_text(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

bool gp_defer(gp_ctx *ctx, void (*release)(void *), void *resource)
{
    if (!resource)
        return gp_fail_memory(ctx);
    void *slot = gp_copy(ctx, &resource, 1, sizeof resource);
    if (!slot) {
        release(resource);
        return false;
    }
    block_of(slot)->release = release;
    return true;
}
