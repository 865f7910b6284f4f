/* Weeks of traffic hold too many requests to simulate, and one sample of them would be noisy. So a
 * window's latencies are taken as a mixture over its steps and replicas. In each, a request waits
 * for the backlog of a fluid queue, and then has a latency with an exponential tail that passes
 * through the queue model's p99. */
#include "models/core/number.h"
#include "models/traffic/windows.h"

#define LATE 0.01
/* At full load a queue is a reflected random walk, whose 99th percentile is this many standard
 * deviations. It bounds the steady state, which takes long to reach there. */
#define WALK_DEVIATIONS 2.58
/* The worst window is sought among those with at least this part of the peak rate. */
#define NEAR_PEAK 0.9
enum { HALVINGS = 40 };

typedef struct {
    double requests;
    double floor_ms, tail_ms; /* the latency is floor_ms plus an exponential with this mean */
    double least_ms, most_ms; /* the wait for the backlog is uniform between these */
} latency_component;

typedef struct {
    gp_ctx *ctx;
    const gp_replay_task *task;
    double *backlog_s; /* for each group, in seconds of work */
    latency_component *components;
    int component_count, room;
} predictor;

/* The integral, from `ms` on, of the part of the latencies that is longer. */
static double tail_integral(const latency_component *component, double ms)
{
    double over = ms - component->floor_ms;
    return over < 0 ? component->tail_ms - over
                    : component->tail_ms * exp(-over / component->tail_ms);
}

static double part_over(const latency_component *component, double ms)
{
    double spread = component->most_ms - component->least_ms;
    if (spread < 1e-6)
        return fmin(1, exp((component->floor_ms + component->least_ms - ms) / component->tail_ms));
    return (tail_integral(component, ms - component->most_ms) -
            tail_integral(component, ms - component->least_ms)) /
           spread;
}

static double mixture_p99(const latency_component *components, int count)
{
    double requests = 0, low = 0, high = 0;
    for (const latency_component *each = components; each < components + count; each++) {
        requests += each->requests;
        high = fmax(high, each->most_ms + each->floor_ms - log(LATE) * each->tail_ms);
    }
    for (int halving = 0; halving < HALVINGS; halving++) {
        double middle = (low + high) / 2, late = 0;
        for (const latency_component *each = components; each < components + count; each++)
            late += each->requests * part_over(each, middle);
        *(late > LATE * requests ? &low : &high) = middle;
    }
    return high;
}

static bool add_component(predictor *self, latency_component component)
{
    if (component.requests <= 0)
        return true;
    if (self->component_count == self->room && !GP_PUSH(self->ctx, self->components, self->room))
        return false;
    self->components[self->component_count++] = component;
    return true;
}

/* `share` of the step's traffic goes to each of the group's replicas, and its queue has had
 * `settling_s` to grow. */
static latency_component steady_latency(const gp_replica_group *group, gp_rate_step step,
                                        double share, double settling_s)
{
    gp_replica_queue queue = group->queue;
    queue.most_burstiness = gp_burstiness(step.cv) * share / queue.queues;
    queue.burstiness = queue.most_burstiness ? INFINITY : 0;
    double throughput = gp_queue_throughput(&queue), rate = fmin(step.rate * share, throughput);
    double floor_ms = gp_queue_p99_floor(&queue, rate);
    double variance = (1 + queue.most_burstiness) * rate * queue.queues * settling_s;
    double walk_ms = floor_ms + 1000 * WALK_DEVIATIONS * sqrt(variance) / throughput;
    double p99_ms = fmin(gp_queue_p99(&queue, rate), walk_ms);
    return (latency_component){.floor_ms = floor_ms,
                               .tail_ms = fmax((floor_ms - p99_ms) / log(LATE), 1e-12)};
}

static bool add_step(predictor *self, gp_rate_step step, double seconds, double window_s)
{
    const gp_deployed_service *service = self->task->service;
    for (int i = 0; i < service->group_count; i++) {
        const gp_replica_group *group = &service->groups[i];
        double share = self->task->part * group->rate / service->job->rate;
        double growth = step.rate * share / gp_queue_throughput(&group->queue) - 1;
        double before = self->backlog_s[i], rate = step.rate * share * group->count;
        double backlogged_s = growth < 0 ? fmin(seconds, before / -growth) : seconds;
        self->backlog_s[i] = fmax(0, before + growth * seconds);
        if (rate == 0)
            continue;
        latency_component steady =
                              steady_latency(group, step, share, growth < 0 ? window_s : seconds),
                          delayed = steady;
        steady.requests = rate * (seconds - backlogged_s);
        delayed.requests = rate * backlogged_s;
        delayed.least_ms = 1000 * fmin(before, self->backlog_s[i]);
        delayed.most_ms = 1000 * fmax(before, self->backlog_s[i]);
        if (!add_component(self, steady) || !add_component(self, delayed))
            return false;
    }
    return true;
}

/* Whether the plan's check already shows that the steps hold. */
static bool is_within_plan(const predictor *self, int first, int last)
{
    const gp_replay_task *task = self->task;
    const gp_job *job = task->service->job;
    for (int i = 0; i < task->service->group_count; i++)
        if (self->backlog_s[i] > 0)
            return false;
    for (int i = first; i <= last; i++) {
        gp_rate_step step = task->traffic->steps[i];
        if (!gp_at_most(task->part * step.rate, job->rate) ||
            (step.rate > 0 && task->part * gp_burstiness(step.cv) > gp_burstiness(job->cv)))
            return false;
    }
    return true;
}

bool gp_predict_windows(gp_ctx *ctx, const gp_replay_task *task)
{
    GP_SCRATCH(scratch, ctx->error);
    const gp_traffic *traffic = task->traffic;
    predictor self = {&scratch, task, GP_NEW(&scratch, double, task->service->group_count)};
    if (!self.backlog_s)
        return false;
    double limit_ms = task->service->job->p99_ms;
    double wanted_from = task->detail == GP_VERDICTS    ? INFINITY
                         : task->detail == GP_WORST_P99 ? NEAR_PEAK * gp_traffic_peak(traffic).rate
                                                        : 0;
    for (gp_window *window = task->windows; window < task->windows + task->window_count; window++) {
        int first = gp_step_at(traffic, window->start_s),
            last = gp_step_at(traffic, nextafter(window->end_s, -INFINITY));
        bool holds = is_within_plan(&self, first, last);
        window->p99_ms = 0;
        if (holds && window->peak_rate < wanted_from)
            continue;
        self.component_count = 0;
        for (int i = first; i <= last; i++) {
            double seconds = fmin(window->end_s, gp_step_end(traffic, i)) -
                             fmax(window->start_s, traffic->steps[i].time_s);
            if (!add_step(&self, traffic->steps[i], seconds, window->end_s - window->start_s))
                return false;
        }
        double p99_ms = mixture_p99(self.components, self.component_count);
        window->p99_ms = holds && limit_ms ? fmin(p99_ms, limit_ms) : p99_ms;
    }
    return true;
}
