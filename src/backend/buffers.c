#include "src/backend/buffers.h"

#include "models/core/number.h"

#define ITEM_ALIGNMENT 256
#define MOST_BLOCKS 0x7fffffff

static int buffer_count(const gp_shape *shape)
{
    int count = 0;
    while (count < GP_MAX_BUFFERS && shape->buffers[count].bytes)
        count++;
    return count;
}

static bool allocate_item(gp_ctx *ctx, const gp_shape *shape, void **item)
{
    for (int i = 0; i < buffer_count(shape); i++)
        if (!(item[i] = gp_alloc(ctx, shape->buffers[i].bytes, 1)))
            return false;
    return true;
}

static char *address_of(const gp_buffers *buffers, int buffer, int item)
{
    return buffers->arguments.buffers[buffer] + item * buffers->arguments.strides[buffer];
}

static bool fill(gp_ctx *ctx, const gp_buffers *buffers)
{
    GP_SCRATCH(scratch, ctx->error);
    const gp_shape *shape = &buffers->shape;
    void *host[GP_MAX_BUFFERS] = {0};
    if (!allocate_item(&scratch, shape, host))
        return false;
    if (buffers->kernel->fill)
        buffers->kernel->fill(buffers->kernel, shape, host);
    for (int i = 0; i < buffer_count(shape); i++)
        for (int item = 0; item < (shape->buffers[i].common ? 1 : buffers->batch); item++)
            if (!buffers->machine->upload(ctx, buffers->stream, address_of(buffers, i, item),
                                          host[i], shape->buffers[i].bytes))
                return false;
    return buffers->machine->flush(ctx, buffers->stream);
}

bool gp_buffers_open(gp_ctx *ctx, gp_machine *machine, gp_stream *stream, const gp_launch_spec *job,
                     gp_buffers *buffers)
{
    const gp_kernel *kernel = job->kernel;
    *buffers = (gp_buffers){.machine = machine,
                            .stream = stream,
                            .kernel = kernel,
                            .shape.steps = 1,
                            .batch = gp_max(job->batch, 1)};
    gp_shape *shape = &buffers->shape;
    int usual_size = machine->is_gpu ? kernel->gpu_size : kernel->cpu_size;
    kernel->shape(kernel, job->size ? job->size : usual_size, shape);
    if (!shape->blocks || !shape->steps || (gp_u64)shape->blocks * buffers->batch > MOST_BLOCKS)
        return gp_fail(ctx, GP_BAD_INPUT, "%s has %u blocks at a batch of %d; a grid holds 1 to %d",
                       kernel->name, shape->blocks, buffers->batch, MOST_BLOCKS);

    if (kernel->ptx && buffers->batch > 1)
        return gp_fail(ctx, GP_BAD_INPUT, "%s has its own grid, so it takes no batch",
                       kernel->name);

    buffers->arguments.blocks = shape->blocks;
    for (int i = 0; i < GP_MAX_VALUES; i++)
        buffers->arguments.values[i] = shape->values[i];
    for (int i = 0; i < buffer_count(shape); i++) {
        size_t bytes = shape->buffers[i].bytes, padding = -bytes % ITEM_ALIGNMENT;
        size_t stride = shape->buffers[i].common ? 0 : bytes + padding;
        size_t total = bytes + stride * (buffers->batch - 1);
        buffers->arguments.strides[i] = stride;
        buffers->memory_mib += total / 1048576.0;
        if (!(buffers->arguments.buffers[i] = machine->allocate(ctx, machine, total)))
            return false;
    }
    return fill(ctx, buffers);
}

bool gp_buffers_resolve(gp_ctx *ctx, const gp_buffers *buffers, gp_submission *work)
{
    work->batch = gp_max(work->batch, 1);
    if (work->batch > buffers->batch)
        return gp_fail(ctx, GP_BAD_INPUT, "a batch of %d was submitted, but the most is %d",
                       work->batch, buffers->batch);
    uint32_t blocks = buffers->shape.blocks * work->batch;
    if (!work->block_count)
        *work = (gp_submission){work->batch, 0, blocks};
    if ((gp_u64)work->first_block + work->block_count > blocks)
        return gp_fail(ctx, GP_BAD_INPUT, "%u blocks from block %u were submitted, of only %u",
                       work->block_count, work->first_block, blocks);
    if (work->block_count < blocks && (buffers->shape.steps > 1 || buffers->kernel->ptx))
        return gp_fail(ctx, GP_BAD_INPUT, "%s cannot run a part of its grid",
                       buffers->kernel->name);
    return true;
}

void gp_buffers_note_pass(gp_buffers *buffers, gp_submission work)
{
    if (work.first_block == 0)
        buffers->computed = gp_max(buffers->computed, work.block_count / buffers->shape.blocks);
}

static bool read_item(gp_ctx *ctx, const gp_buffers *buffers, int buffer, int item, void *bytes)
{
    return buffers->machine->download(ctx, buffers->stream, bytes,
                                      address_of(buffers, buffer, item),
                                      buffers->shape.buffers[buffer].bytes) &&
           buffers->machine->flush(ctx, buffers->stream);
}

bool gp_buffers_check(gp_ctx *ctx, const gp_buffers *buffers)
{
    GP_SCRATCH(scratch, ctx->error);
    const gp_kernel *kernel = buffers->kernel;
    void *host[GP_MAX_BUFFERS] = {0};
    if (!kernel->check)
        return true;
    if (!allocate_item(&scratch, &buffers->shape, host))
        return false;
    for (int item = 0; item < buffers->computed; item++) {
        for (int i = 0; i < buffer_count(&buffers->shape); i++)
            if (!read_item(ctx, buffers, i, item, host[i]))
                return false;
        if (!kernel->check(&scratch, kernel, &buffers->shape, host))
            return gp_fail_within(ctx, "wrong output from %s in item %d", kernel->name, item);
    }
    return true;
}

bool gp_buffers_read(gp_ctx *ctx, const gp_buffers *buffers, int buffer, void *bytes)
{
    if (buffer < 0 || buffer >= buffer_count(&buffers->shape))
        return gp_fail(ctx, GP_BAD_INPUT, "%s has no buffer %d", buffers->kernel->name, buffer);
    return read_item(ctx, buffers, buffer, 0, bytes);
}

gp_job_facts gp_facts_of(const gp_buffers *buffers, const gp_code *code)
{
    return (gp_job_facts){buffers->shape, code->registers, code->shared_bytes, gp_slots_of(code),
                          buffers->memory_mib};
}
