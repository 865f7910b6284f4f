#include "src/backend/cpu/machine.h"

#include "kernels/claim.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

typedef struct {
    gp_machine machine;
    bool bound;
    sem_t *launch_ended;
} thread_machine;

typedef struct {
    gp_stream *stream;
    pthread_t thread;
    int sm;
} block;

/* A hung thread outlives the session, so all that it can touch is in mapped memory. */
struct gp_stream {
    bool bound;
    sem_t *launch_ended;
    void (*body)(const gp_work *);
    gp_arguments arguments;
    gp_admission *admission;
    int started, running;
    block blocks[];
};

typedef struct {
    gp_machine *machine;
    void *address;
    size_t bytes;
} mapping;

static void unmap(void *resource)
{
    mapping *memory = resource;
    if (!memory->machine->hung)
        munmap(memory->address, memory->bytes);
}

static void *allocate(gp_ctx *ctx, gp_machine *machine, size_t bytes)
{
    mapping *memory = GP_NEW(ctx, mapping, 1);
    if (!memory)
        return NULL;
    void *address = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (address == MAP_FAILED) {
        gp_set_error(ctx, GP_SYSTEM_FAILED, "cannot allocate %zu bytes: %s", bytes,
                     strerror(errno));
        return NULL;
    }
    *memory = (mapping){machine, address, bytes};
    return gp_defer(ctx, unmap, memory) ? address : NULL;
}

static gp_stream *open_stream(gp_ctx *ctx, gp_machine *machine, bool urgent)
{
    (void)urgent;
    const thread_machine *self = (thread_machine *)machine;
    gp_stream *stream = allocate(ctx, machine, sizeof *stream + machine->sms.count * sizeof(block));
    if (stream)
        *stream = (gp_stream){.bound = self->bound, .launch_ended = self->launch_ended};
    return stream;
}

/* Word by word, as a GPU's copy engine does, because workers may be using the queue. */
static bool copy(gp_ctx *ctx, gp_stream *stream, void *to, const void *from, size_t bytes)
{
    (void)ctx, (void)stream;
    if (bytes > sizeof(gp_queue) || ((uintptr_t)to | (uintptr_t)from | bytes) % sizeof(gp_u64)) {
        memcpy(to, from, bytes);
        return true;
    }
    for (size_t i = 0; i < bytes / sizeof(gp_u64); i++)
        gp_store((gp_u64 *)to + i, gp_load((const gp_u64 *)from + i));
    return true;
}

static bool flush(gp_ctx *ctx, gp_stream *stream)
{
    (void)ctx, (void)stream;
    return true;
}

void gp_work_on_thread(void (*body)(const gp_work *), const gp_arguments *arguments,
                       gp_admission *admission)
{
    gp_worker worker;
    if (!gp_join(&worker, admission))
        return;
    while (gp_next_ticket(&worker))
        for (uint32_t index = worker.first; index < worker.end; index++) {
            gp_work work = gp_work_at(arguments, index, worker.step);
            body(&work);
        }
}

static void *run_block(void *argument)
{
    const block *self = argument;
    gp_stream *stream = self->stream;
    if (!stream->bound)
        gp_become_sm(self->sm);
    gp_work_on_thread(stream->body, &stream->arguments, stream->admission);
    if (gp_add(&stream->running, -1) == 1)
        sem_post(stream->launch_ended);
    return NULL;
}

static int start_block(block *self)
{
    pthread_attr_t attributes;
    cpu_set_t core;
    CPU_ZERO(&core);
    CPU_SET(self->sm, &core);
    int failure = pthread_attr_init(&attributes);
    if (failure)
        return failure;
    if (self->stream->bound)
        failure = pthread_attr_setaffinity_np(&attributes, sizeof core, &core);
    if (!failure)
        failure = pthread_create(&self->thread, &attributes, run_block, self);
    pthread_attr_destroy(&attributes);
    return failure;
}

static bool launch(gp_ctx *ctx, gp_stream *stream, const gp_code *code, gp_admission *admission,
                   uint32_t grid, gp_idset sms)
{
    stream->body = code->kernel->body;
    stream->arguments = *code->arguments;
    stream->admission = admission;
    stream->running = grid;
    for (stream->started = 0; stream->started < sms.count; stream->started++) {
        block *next = &stream->blocks[stream->started];
        *next = (block){.stream = stream, .sm = sms.ids[stream->started]};
        int failure = start_block(next);
        if (failure) {
            gp_add(&stream->running, stream->started - sms.count);
            return gp_fail(ctx, GP_SYSTEM_FAILED, "cannot start a thread on core %d: %s", next->sm,
                           strerror(failure));
        }
    }
    return true;
}

static bool is_idle(gp_ctx *ctx, gp_stream *stream, bool *idle)
{
    (void)ctx;
    *idle = gp_load(&stream->running) == 0;
    while (*idle && stream->started)
        pthread_join(stream->blocks[--stream->started].thread, NULL);
    return true;
}

static void sleep(gp_machine *machine, double seconds, bool watchful)
{
    (void)watchful;
    gp_u64 until = gp_clock_ns() + (gp_u64)(seconds * 1e9);
    struct timespec deadline = {until / 1000000000, until % 1000000000};
    sem_clockwait(((thread_machine *)machine)->launch_ended, CLOCK_MONOTONIC, &deadline);
}

static bool load(gp_ctx *ctx, gp_machine *machine, bool shares_sms, gp_code *code)
{
    (void)machine, (void)shares_sms;
    code->registers = code->kernel->registers;
    code->shared_bytes = code->kernel->shared_bytes;
    code->blocks_per_sm = 1;
    return code->kernel->body ||
           gp_fail(ctx, GP_BAD_INPUT, "%s runs only on a GPU, with --backend cuda",
                   code->kernel->name);
}

bool gp_usable_cores(gp_ctx *ctx, gp_idset *cores)
{
    cpu_set_t usable;
    int ids[GP_SM_ID_LIMIT], count = 0;
    if (sched_getaffinity(0, sizeof usable, &usable) != 0)
        return gp_fail(ctx, GP_SYSTEM_FAILED, "cannot list the cores: %s", strerror(errno));
    for (int core = 0; core < GP_SM_ID_LIMIT; core++)
        if (CPU_ISSET(core, &usable))
            ids[count++] = core;
    return gp_idset_make(ctx, ids, count, cores);
}

gp_machine *gp_thread_machine(gp_ctx *ctx, gp_idset sms, bool bound)
{
    thread_machine *self = GP_NEW(ctx, thread_machine, 1);
    if (!self)
        return NULL;
    self->machine = (gp_machine){.sms = sms,
                                 .allocate = allocate,
                                 .allocate_host = allocate,
                                 .open_stream = open_stream,
                                 .upload = copy,
                                 .download = copy,
                                 .launch = launch,
                                 .is_idle = is_idle,
                                 .flush = flush,
                                 .sleep = sleep,
                                 .load = load};
    self->bound = bound;
    if (!(self->launch_ended = allocate(ctx, &self->machine, sizeof(sem_t))))
        return NULL;
    sem_init(self->launch_ended, 0, 0);
    return &self->machine;
}
