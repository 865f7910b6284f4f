/* Adaptive self-scheduling: estimates each device's speed from its finished chunks, and sizes its
 * next chunk so that all devices end together. */
#include "solver/split/chunks.h"

#include "models/core/number.h"

/* These are empirical; bench/runtime/split measures a change to them. */
/* The first chunk is one wave, but at most this part of an even share. */
#define FIRST_PART 0.25
/* Until all speeds have settled, a device's chunk is at most this many times its largest so far. */
#define GROWTH 12
/* Speeds have settled when two chunks agree this well. */
#define SETTLED 0.2
/* The part of its share of what is left that a device takes, before and after all have settled. */
#define EARLY_PART 0.6
#define USUAL_PART 0.9
/* A share this small a part of the whole job's time is taken whole: errors in it cannot matter. */
#define LAST_PART 0.15
/* So is one that lasts only this many launches. */
#define LAST_LAUNCHES 150

typedef struct {
    double launch, rate; /* a chunk takes launch + blocks / rate */
    bool settled;
} speed_estimate;

void gp_split_worker_finish(gp_split_worker *worker, double now)
{
    worker->last = (gp_chunk){worker->running, fmax(now - worker->began, 1e-9)};
    if (worker->running > worker->largest.blocks) {
        worker->smaller = worker->largest;
        worker->largest = worker->last;
    }
    worker->blocks += worker->running;
    worker->chunks++;
    worker->running = 0;
    worker->end = now;
}

static double rate_of(gp_chunk chunk)
{
    return chunk.blocks / chunk.seconds;
}

/* A line through two chunks separates the cost of a launch, which makes a GPU look slow on small
 * chunks, from its true speed. */
static speed_estimate estimate_speed(const gp_split_worker *worker, double now)
{
    if (!worker->chunks)
        return (speed_estimate){.rate = worker->running / fmax(now - worker->began, 1e-9)};
    gp_chunk large = worker->largest, small = worker->smaller;
    speed_estimate found = {.rate = rate_of(large)};
    if (small.blocks && large.blocks >= 2 * small.blocks) {
        double slope = (large.seconds - small.seconds) / (large.blocks - small.blocks);
        found.launch = fmax(0, fmin(small.seconds - slope * small.blocks, 0.9 * small.seconds));
        found.launch = fmin(found.launch, 0.9 * large.seconds);
        found.rate = large.blocks / (large.seconds - found.launch);
        found.settled = found.launch < SETTLED * large.seconds;
    }
    /* The speed may have changed since; a later chunk counts by its length. */
    double recent = worker->last.seconds - found.launch, weight = 3;
    if (recent > 0)
        found.rate = (large.blocks + weight * worker->last.blocks) /
                     (large.blocks / found.rate + weight * recent);
    return found;
}

/* The blocks, as many for each SM, that a device can add by `time`. */
static double capacity(const gp_split_worker *worker, double now, double time)
{
    if (worker->retired || (!worker->chunks && !worker->running))
        return 0;
    speed_estimate known = estimate_speed(worker, now);
    double free_at =
        worker->running ? worker->began + known.launch + worker->running / known.rate : now;
    double span = time - fmax(free_at, now) - known.launch;
    return fmax(0, floor(span * known.rate / worker->sms)) * worker->sms;
}

/* The soonest that the devices together can finish what is left. */
static double finish_time(const gp_chunking *job, const gp_split_worker *own, double now)
{
    speed_estimate known = estimate_speed(own, now);
    double low = now, high = now + known.launch + (job->left + 2.0 * own->wave) / known.rate;
    for (int step = 0; step < 40; step++) {
        double middle = (low + high) / 2, blocks = 0;
        for (int i = 0; i < job->worker_count; i++)
            blocks += capacity(&job->workers[i], now, middle);
        if (blocks >= job->left)
            high = middle;
        else
            low = middle;
    }
    return high;
}

/* A partly filled last wave leaves SMs idle. */
static int whole_chunk(const gp_split_worker *worker, double blocks)
{
    int unit = blocks >= worker->wave ? worker->wave : worker->sms;
    return unit * (int)fmax(1, floor(blocks / unit));
}

int gp_adaptive_chunk(const gp_chunking *job, int worker, double now, const void *settings)
{
    (void)settings;
    const gp_split_worker *own = &job->workers[worker];
    bool alone = true, all_settled = true, all_known = true;
    for (const gp_split_worker *other = job->workers; other < job->workers + job->worker_count;
         other++) {
        alone &= other == own || other->retired;
        all_known &= other->retired || other->chunks;
        all_settled &= other->retired || estimate_speed(other, now).settled;
    }
    if (alone)
        return job->left;
    if (!own->chunks)
        return whole_chunk(own, fmin(own->wave, FIRST_PART * job->total / job->worker_count));

    speed_estimate known = estimate_speed(own, now);
    double finish = finish_time(job, own, now), share = capacity(own, now, finish);
    if (share == 0 && all_known)
        return 0;
    double most = all_settled ? job->left : (double)GROWTH * own->largest.blocks;
    bool ending = finish - now < fmax(LAST_PART * finish, LAST_LAUNCHES * known.launch);
    if (all_known && ending && share <= most)
        return (int)share;
    return whole_chunk(own, fmin(most, share * (all_settled ? USUAL_PART : EARLY_PART)));
}
