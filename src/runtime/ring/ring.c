/* Each end counts the buffers that it has released, in shared memory, and writes nothing that the
 * other does. There is no lock, so a stage that dies at any point leaves none held. */
#include "models/core/number.h"
#include "src/runtime/ring/memory.h"
#include "src/runtime/ring/peer.h"
#include "src/runtime/status.h"

#include <gpuplan/ring.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>

#define LAYOUT_VERSION 1
/* Of each buffer, as cuMemAlloc gives. */
#define ALIGNMENT 256
#define MOST_BYTES ((size_t)1 << 40)
/* About what it costs to sleep and be woken. */
#define SPIN_SECONDS 50e-6

typedef enum { WRITER, READER } role;
static const char *const role_names[] = {"writer", "reader"};

typedef struct {
    _Alignas(128) _Atomic uint64_t released;
    _Atomic bool asleep, finished, closed;
} end_state;

typedef struct {
    uint32_t version, slots;
    uint64_t bytes, mapped_bytes;
    bool on_gpu;
    end_state ends[2];
    uint64_t lengths[];
} shared_state;

struct gpuplan_ring {
    gp_ctx memory;
    const char *name;
    role role;
    gp_peer peer;
    bool peer_gone;
    gp_region control, buffers;
    gp_gpu_region *gpu;
    shared_state *shared;
    end_state *own, *other;
    uint64_t acquired;
};

static double deadline_after(double timeout_s)
{
    return timeout_s < 0 ? INFINITY : gp_now() + timeout_s;
}

static size_t stride_of(size_t bytes)
{
    return (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

static bool require(gp_ctx *ctx, bool condition, const char *complaint)
{
    return condition || gp_fail(ctx, GP_BAD_INPUT, "%s", complaint);
}

static bool begin(gp_error *error, const char *name, role which, gpuplan_ring **ring)
{
    gp_ctx ctx = gp_ctx_open(error);
    if (ring)
        *ring = NULL;
    if (!require(&ctx, name && ring, "an argument is NULL"))
        return false;
    if (!(*ring = malloc(sizeof **ring)))
        return gp_fail_memory(&ctx);
    **ring = (gpuplan_ring){
        .memory = ctx, .role = which, .control.descriptor = -1, .buffers.descriptor = -1};
    return ((*ring)->name = gp_format(&(*ring)->memory, "%s", name)) != NULL;
}

static bool map_control(gpuplan_ring *ring)
{
    if (!gp_region_map(&ring->memory, &ring->control))
        return false;
    ring->shared = (shared_state *)ring->control.base;
    ring->own = &ring->shared->ends[ring->role];
    ring->other = &ring->shared->ends[!ring->role];
    return true;
}

static bool map_buffers(gpuplan_ring *ring, int device)
{
    if (device == GPUPLAN_RING_HOST)
        return gp_region_map(&ring->memory, &ring->buffers);
    return (ring->gpu = gp_region_map_on_gpu(&ring->memory, device, &ring->buffers)) != NULL;
}

static bool allocate(gpuplan_ring *ring, const gpuplan_ring_spec *spec)
{
    if (!spec || spec->slots < 1 || spec->slots > GPUPLAN_RING_MOST_SLOTS || !spec->bytes ||
        spec->bytes > MOST_BYTES)
        return gp_fail(&ring->memory, GP_BAD_INPUT, "a ring has 1 to %d buffers of 1 byte to 1 TiB",
                       GPUPLAN_RING_MOST_SLOTS);
    ring->control.bytes = sizeof(shared_state) + sizeof(uint64_t) * spec->slots;
    ring->buffers.bytes = stride_of(spec->bytes) * spec->slots;
    if (!map_control(ring) || !map_buffers(ring, spec->device))
        return false;
    *ring->shared = (shared_state){LAYOUT_VERSION, spec->slots, spec->bytes, ring->buffers.bytes,
                                   .on_gpu = ring->gpu != NULL};
    return true;
}

static bool offer(gpuplan_ring *ring)
{
    return gp_peer_send_descriptor(&ring->memory, &ring->peer, ring->control.descriptor) &&
           gp_peer_send_descriptor(&ring->memory, &ring->peer, ring->buffers.descriptor);
}

static bool take_offer(gpuplan_ring *ring, int device, double deadline)
{
    gp_ctx *ctx = &ring->memory;
    if (!gp_peer_receive_descriptor(ctx, &ring->peer, deadline, &ring->control.descriptor) ||
        !gp_peer_receive_descriptor(ctx, &ring->peer, deadline, &ring->buffers.descriptor) ||
        !map_control(ring) ||
        !require(ctx, ring->shared->version == LAYOUT_VERSION, "the writer is another version"))
        return false;
    if (ring->shared->on_gpu == (device == GPUPLAN_RING_HOST))
        return gp_fail(ctx, GP_BAD_INPUT, "the writer made it in %s memory",
                       ring->shared->on_gpu ? "GPU" : "host");
    ring->buffers.bytes = ring->shared->mapped_bytes;
    return map_buffers(ring, device);
}

static int failure(const char *name, gp_error *error)
{
    gp_ctx ctx = gp_ctx_open(error);
    return gp_rt_status(name && gp_fail_within(&ctx, "ring \"%s\"", name), error);
}

static int conclude_opening(bool opened, const char *name, gp_error *error, gpuplan_ring **ring)
{
    if (opened) {
        (*ring)->memory.error = NULL;
        return GPUPLAN_RT_OK;
    }
    if (ring) {
        gpuplan_ring_close(*ring);
        *ring = NULL;
    }
    return failure(name, error);
}

int gpuplan_ring_create(const char *name, const gpuplan_ring_spec *spec, double timeout_s,
                        gpuplan_ring **writer)
{
    gp_error error = {0};
    bool opened =
        begin(&error, name, WRITER, writer) && allocate(*writer, spec) &&
        gp_peer_accept(&(*writer)->memory, name, deadline_after(timeout_s), &(*writer)->peer) &&
        offer(*writer);
    return conclude_opening(opened, name, &error, writer);
}

int gpuplan_ring_join(const char *name, int device, double timeout_s, gpuplan_ring **reader)
{
    gp_error error = {0};
    double deadline = deadline_after(timeout_s);
    bool opened = begin(&error, name, READER, reader) &&
                  gp_peer_connect(&(*reader)->memory, name, deadline, &(*reader)->peer) &&
                  take_offer(*reader, device, deadline);
    return conclude_opening(opened, name, &error, reader);
}

int gpuplan_ring_pair(const gpuplan_ring_spec *spec, gpuplan_ring **writer, gpuplan_ring **reader)
{
    gp_error error = {0};
    bool has_reader = begin(&error, "pair", READER, reader);
    bool opened =
        begin(&error, "pair", WRITER, writer) && has_reader && allocate(*writer, spec) &&
        gp_peer_pair(&(*writer)->memory, &(*writer)->peer, &(*reader)->memory, &(*reader)->peer) &&
        offer(*writer) && take_offer(*reader, spec->device, INFINITY);
    conclude_opening(opened, NULL, &error, reader);
    return conclude_opening(opened, NULL, &error, writer);
}

static void wake_other(const gpuplan_ring *ring)
{
    if (ring->other->asleep)
        gp_peer_wake(&ring->peer);
}

enum { UNDECIDED = -1 };

/* Whether the other end has released `count` buffers, or never will. An empty buffer is of no use
 * once the reader has gone, which `needs_peer` says. */
static int outlook(const gpuplan_ring *ring, uint64_t count, bool needs_peer)
{
    /* These are read first: the other end sets them after its last release. */
    bool gone = ring->peer_gone || ring->other->closed, finished = ring->other->finished;
    if (gone && needs_peer)
        return GPUPLAN_RING_BROKEN;
    if (ring->other->released >= count)
        return GPUPLAN_RT_OK;
    return finished ? GPUPLAN_RING_ENDED : gone ? GPUPLAN_RING_BROKEN : UNDECIDED;
}

static int await(gpuplan_ring *ring, uint64_t count, bool needs_peer, double timeout_s)
{
    int result = outlook(ring, count, needs_peer);
    if (result != UNDECIDED)
        return result;
    double deadline = deadline_after(timeout_s);
    for (double until = fmin(deadline, gp_now() + SPIN_SECONDS); gp_now() < until; sched_yield())
        if ((result = outlook(ring, count, needs_peer)) != UNDECIDED)
            return result;
    ring->own->asleep = true;
    for (bool late = false; (result = outlook(ring, count, needs_peer)) == UNDECIDED && !late;
         late = !(gp_now() < deadline))
        ring->peer_gone = !gp_peer_sleep(&ring->peer, deadline);
    ring->own->asleep = false;
    return result == UNDECIDED ? GPUPLAN_RING_TIMED_OUT : result;
}

static int explain(const gpuplan_ring *ring, int result)
{
    if (result == GPUPLAN_RT_OK || result == GPUPLAN_RING_ENDED)
        return result;
    gp_error error = {0};
    gp_ctx ctx = gp_ctx_open(&error);
    gp_set_error(&ctx, GP_SYSTEM_FAILED, "its %s, process %d, %s after %llu buffers",
                 role_names[!ring->role], ring->peer.pid,
                 result == GPUPLAN_RING_TIMED_OUT ? "is alive but has not kept up"
                 : ring->other->closed            ? "closed it early"
                                                  : "died",
                 (unsigned long long)ring->other->released);
    failure(ring->name, &error);
    return result;
}

static int refuse(const gpuplan_ring *ring, const char *complaint)
{
    gp_error error = {0};
    gp_ctx ctx = gp_ctx_open(&error);
    gp_set_error(&ctx, GP_BAD_INPUT, "%s", complaint);
    return failure(ring ? ring->name : NULL, &error);
}

int gpuplan_ring_acquire(gpuplan_ring *ring, double timeout_s, gpuplan_ring_buffer *buffer)
{
    if (!ring || !buffer)
        return refuse(ring, "an argument is NULL");
    const shared_state *shared = ring->shared;
    bool writes = ring->role == WRITER;
    uint64_t count = ring->acquired + 1, slot = ring->acquired % shared->slots;
    if (ring->own->finished)
        return refuse(ring, "the writer has finished");
    if (count - ring->own->released > shared->slots)
        return refuse(ring, "this end holds every buffer; release one first");
    if (writes)
        count = count > shared->slots ? count - shared->slots : 0;
    int result = await(ring, count, writes, timeout_s);
    if (result == GPUPLAN_RT_OK)
        *buffer =
            (gpuplan_ring_buffer){ring->buffers.base + slot * stride_of(shared->bytes),
                                  writes ? shared->bytes : shared->lengths[slot], ring->acquired++};
    return explain(ring, result);
}

static int await_stream(const gpuplan_ring *ring, gpuplan_rt_stream stream)
{
    gp_error error = {0};
    gp_ctx ctx = gp_ctx_open(&error);
    return gp_region_await_stream(&ctx, ring->gpu, stream) ? GPUPLAN_RT_OK
                                                           : failure(ring->name, &error);
}

int gpuplan_ring_release(gpuplan_ring *ring, const gpuplan_ring_buffer *buffer,
                         gpuplan_rt_stream stream)
{
    if (!ring || !buffer)
        return refuse(ring, "an argument is NULL");
    if (buffer->sequence != ring->own->released || buffer->sequence == ring->acquired)
        return refuse(ring, "buffers are released once each, in the order that they were acquired");
    if (buffer->bytes > ring->shared->bytes)
        return refuse(ring, "the buffer is not that large");
    int result = ring->gpu ? await_stream(ring, stream) : GPUPLAN_RT_OK;
    if (result != GPUPLAN_RT_OK)
        return result;
    if (ring->role == WRITER)
        ring->shared->lengths[buffer->sequence % ring->shared->slots] = buffer->bytes;
    ring->own->released = buffer->sequence + 1;
    wake_other(ring);
    return GPUPLAN_RT_OK;
}

int gpuplan_ring_finish(gpuplan_ring *writer, double timeout_s)
{
    if (!writer || writer->role != WRITER)
        return refuse(writer, "only a writer can finish");
    /* Buffers that it still holds are never sent. */
    writer->acquired = writer->own->released;
    writer->own->finished = true;
    wake_other(writer);
    return explain(writer, await(writer, writer->acquired, false, timeout_s));
}

void gpuplan_ring_close(gpuplan_ring *ring)
{
    if (!ring)
        return;
    if (ring->own) {
        ring->own->closed = true;
        wake_other(ring);
    }
    gp_ctx_close(&ring->memory);
    free(ring);
}
