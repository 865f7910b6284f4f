/* Keeps every device supplied with chunks. Real devices report as things happen. A simulated one
 * holds each report back until every other device's clock has got that far, so that it cannot take
 * work from the future, and so that a split of simulated devices always comes out the same. */
#include "src/executor/split/live.h"

#include "models/core/number.h"

#include <pthread.h>
#include <string.h>

typedef struct feeder feeder;

typedef struct {
    const gp_live_split *live;
    gp_chunking *job;
    gp_chunk_policy *policy;
    const void *settings;
    feeder *feeders;
    double began; /* on gp_now's clock */

    pthread_mutex_t lock; /* of all below, the job, and each feeder's `reached` */
    pthread_cond_t moved;
    bool failed;
} chunk_queue;

/* The host thread that submits chunks to one back end. */
struct feeder {
    chunk_queue *shared;
    const gp_split_group *group;
    double origin;  /* on its back end's clock */
    double reached; /* INFINITY once it is done */
    gp_submission *chunks;
    gp_error error;
    pthread_t thread;
};

static gp_submission take_chunk(chunk_queue *shared, int target, double now)
{
    gp_chunking *job = shared->job;
    gp_split_worker *worker = &job->workers[target];
    int wanted =
        job->left && !shared->failed ? shared->policy(job, target, now, shared->settings) : 0;
    gp_submission chunk = {1, job->total - job->left, gp_min(wanted, job->left)};
    worker->running = chunk.block_count;
    worker->began = now;
    worker->retired = !chunk.block_count;
    job->left -= worker->running;
    return chunk;
}

/* Conservative synchronisation: waits until no other device can still report an earlier time. */
static void await_others(feeder *self)
{
    chunk_queue *shared = self->shared;
    pthread_cond_broadcast(&shared->moved);
    for (int i = 0; i < shared->live->group_count; i++) {
        const feeder *other = &shared->feeders[i];
        while (other->group->simulated && (other->reached < self->reached ||
                                           (other->reached == self->reached && other < self)))
            pthread_cond_wait(&shared->moved, &shared->lock);
        double due = shared->began + self->reached;
        struct timespec until = {(time_t)due, (long)(1e9 * fmod(due, 1))};
        while (!other->group->simulated && other->reached < INFINITY && gp_now() < due)
            pthread_cond_clockwait(&shared->moved, &shared->lock, CLOCK_MONOTONIC, &until);
    }
}

static gp_submission finish_and_take_chunk(feeder *self, int target, double now)
{
    chunk_queue *shared = self->shared;
    pthread_mutex_lock(&shared->lock);
    self->reached = now;
    if (self->group->simulated)
        await_others(self);
    gp_split_worker_finish(&shared->job->workers[target], now);
    gp_submission chunk = take_chunk(shared, target, now);
    pthread_mutex_unlock(&shared->lock);
    return chunk;
}

static bool submit_chunks(gp_ctx *ctx, feeder *self)
{
    const gp_split_group *group = self->group;
    gp_session *session = group->session;
    gp_progress *progress = GP_NEW(ctx, gp_progress, group->target_count);
    if (!progress)
        return false;
    for (bool first = true;; first = false) {
        bool busy = false;
        for (int job = 0; job < group->target_count; job++) {
            gp_submission *chunk = &self->chunks[job];
            if (!first && chunk->block_count && !progress[job].busy)
                *chunk = finish_and_take_chunk(self, group->targets[job],
                                               progress[job].finished_at - self->origin);
            if (chunk->block_count && !progress[job].busy &&
                !session->submit(ctx, session, job, *chunk))
                return false;
            busy |= chunk->block_count;
        }
        double at;
        if (!busy)
            return true;
        if (!session->wait(ctx, session, group->backend->now(group->backend) + 1) ||
            !session->progress(ctx, session, progress, &at))
            return false;
    }
}

static void retire(feeder *self)
{
    chunk_queue *shared = self->shared;
    pthread_mutex_lock(&shared->lock);
    self->reached = INFINITY;
    shared->failed |= self->error.status != GP_OK;
    pthread_cond_broadcast(&shared->moved);
    pthread_mutex_unlock(&shared->lock);
}

static void *run_feeder(void *argument)
{
    feeder *self = argument;
    GP_SCRATCH(ctx, &self->error);
    submit_chunks(&ctx, self);
    retire(self);
    return NULL;
}

static bool prepare_feeders(gp_ctx *ctx, chunk_queue *shared)
{
    shared->began = gp_now();
    for (int i = 0; i < shared->live->group_count; i++) {
        const gp_split_group *group = &shared->live->groups[i];
        feeder *self = &shared->feeders[i];
        self->shared = shared;
        self->group = group;
        self->origin = group->backend->now(group->backend);
        if (!(self->chunks = GP_NEW(ctx, gp_submission, group->target_count)))
            return false;
        for (int job = 0; job < group->target_count; job++)
            self->chunks[job] = take_chunk(shared, group->targets[job], 0);
    }
    return true;
}

bool gp_split_drive(gp_ctx *ctx, const gp_live_split *live, gp_chunking *job,
                    gp_chunk_policy *policy, const void *settings)
{
    GP_SCRATCH(scratch, ctx->error);
    int count = live->group_count, started = 1, failure = 0;
    chunk_queue shared = {live,
                          job,
                          policy,
                          settings,
                          GP_NEW(&scratch, feeder, count),
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .moved = PTHREAD_COND_INITIALIZER};
    feeder *feeders = shared.feeders;
    if (!feeders || !prepare_feeders(&scratch, &shared))
        return false;
    for (; started < count; started++) {
        failure = pthread_create(&feeders[started].thread, NULL, run_feeder, &feeders[started]);
        if (failure)
            break;
    }
    for (int i = started; i < count; i++) {
        gp_set_error(&(gp_ctx){.error = &feeders[i].error}, GP_SYSTEM_FAILED,
                     "cannot start a thread: %s", strerror(failure));
        retire(&feeders[i]);
    }
    run_feeder(&feeders[0]);
    for (int i = 1; i < started; i++)
        pthread_join(feeders[i].thread, NULL);
    for (int i = 0; i < count; i++)
        if (feeders[i].error.status != GP_OK)
            return gp_fail(ctx, feeders[i].error.status, "%s", feeders[i].error.message);
    return true;
}
