/* Publishes an application's counters to a controller, and reads its decisions at each launch. */
#include "src/runtime/steering.h"

#include "models/core/number.h"

#include <pthread.h>

/* Looking for a controller costs system calls, so most launches skip it. */
#define POLL_SECONDS 0.1

typedef struct {
    double waiting;
    bool offers, running;
} job_state;

struct gp_steering {
    pthread_mutex_t lock;
    const char *name;
    const gp_plan_gpu *planned;
    gp_channel channel;
    double next_poll;
    bool was_steered;
    job_state *jobs;
    int holders[GP_CHANNEL_SMS]; /* who last claimed each SM */
};

static void close_steering(void *resource)
{
    gp_steering *self = resource;
    if (self->channel.data)
        gp_channel_close(&self->channel);
    pthread_mutex_destroy(&self->lock);
}

/* Finds a controller that has come, or lets go of one that has gone. */
static void poll_controller(gp_steering *self)
{
    double now = gp_now();
    if (now < self->next_poll || self->planned->partition_count > GP_CHANNEL_SMS)
        return;
    self->next_poll = now + POLL_SECONDS;
    if (self->channel.data && !gp_channel_has_peer(&self->channel))
        gp_channel_close(&self->channel);
    if (self->channel.data || !gp_channel_attach(self->name, &self->channel))
        return;
    self->was_steered |= self->channel.data->moves_sms;
    for (int job = 0; job < self->planned->partition_count; job++) {
        struct gp_channel_job *shown = &self->channel.data->jobs[job];
        shown->offered = shown->done + self->jobs[job].waiting;
        shown->offers = self->jobs[job].offers;
        shown->running = self->jobs[job].running;
    }
}

gp_steering *gp_steering_open(gp_ctx *ctx, const char *channel_name, const gp_plan_gpu *planned)
{
    gp_steering *self = GP_NEW(ctx, gp_steering, 1);
    job_state *jobs = GP_NEW(ctx, job_state, planned->partition_count);
    if (!self || !jobs)
        return NULL;
    *self = (gp_steering){PTHREAD_MUTEX_INITIALIZER, channel_name, planned, .jobs = jobs};
    for (int id = 0; id < GP_CHANNEL_SMS; id++) {
        self->holders[id] = GP_NO_PARTITION;
        for (int job = 0; job < planned->partition_count; job++)
            if (gp_idset_has(planned->partitions[job].sm_ids, id))
                self->holders[id] = job;
    }
    poll_controller(self);
    return gp_defer(ctx, close_steering, self) ? self : NULL;
}

/* There is one writer, so no update can be lost. */
static void add(_Atomic double *total, double amount)
{
    *total = *total + amount;
}

void gp_steering_offer(gp_steering *steering, int job, double items)
{
    pthread_mutex_lock(&steering->lock);
    poll_controller(steering);
    steering->jobs[job].offers = true;
    steering->jobs[job].waiting += items;
    if (steering->channel.data) {
        add(&steering->channel.data->jobs[job].offered, items);
        steering->channel.data->jobs[job].offers = true;
    }
    pthread_mutex_unlock(&steering->lock);
}

double gp_steering_quota(gp_steering *steering, int job)
{
    pthread_mutex_lock(&steering->lock);
    const gp_channel_data *channel = steering->channel.data;
    double quota = channel ? channel->quotas[job] : steering->planned->partitions[job].quota;
    pthread_mutex_unlock(&steering->lock);
    return quota;
}

static bool is_running(const gp_steering *self, int job)
{
    return job >= 0 && job < self->planned->partition_count && self->jobs[job].running;
}

static void list_sms(gp_steering *self, int job, gp_idset all, const gp_channel_data *channel,
                     gp_sm_grant *grant)
{
    grant->count = 0;
    for (int i = 0; i < all.count; i++) {
        int id = all.ids[i], holder = self->holders[id];
        if (channel ? channel->owners[id] != job &&
                          (channel->borrowers[id] != job || is_running(self, channel->owners[id]))
                    : !gp_idset_has(self->planned->partitions[job].sm_ids, id))
            continue;
        grant->taken_from[grant->count] =
            holder != job && is_running(self, holder) ? holder : GP_NO_PARTITION;
        grant->ids[grant->count++] = id;
        self->holders[id] = job;
    }
}

bool gp_steering_acquire(gp_steering *steering, int job, gp_idset all, gp_sm_grant *grant)
{
    pthread_mutex_lock(&steering->lock);
    poll_controller(steering);
    gp_channel_data *channel = steering->channel.data;
    bool steered = steering->was_steered;
    steering->jobs[job].running = true;
    if (channel)
        channel->jobs[job].running = true;
    if (steered && channel)
        list_sms(steering, job, all, channel, grant);
    /* A table that is caught in mid-change can show a job no SM. */
    if (steered && (!channel || !grant->count))
        list_sms(steering, job, all, NULL, grant);
    pthread_mutex_unlock(&steering->lock);
    return steered;
}

void gp_steering_release(gp_steering *steering, int job, double items, double busy_seconds)
{
    pthread_mutex_lock(&steering->lock);
    job_state *state = &steering->jobs[job];
    double unannounced = fmax(0, items - state->waiting);
    state->waiting = fmax(0, state->waiting - items);
    state->running = false;
    if (steering->channel.data) {
        struct gp_channel_job *shown = &steering->channel.data->jobs[job];
        add(&shown->offered, unannounced);
        add(&shown->done, items);
        add(&shown->busy_seconds, busy_seconds);
        shown->running = false;
    }
    pthread_mutex_unlock(&steering->lock);
}
