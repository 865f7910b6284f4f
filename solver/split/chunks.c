#include "solver/split/chunks.h"

#include "models/core/number.h"

/* The first chunk is one wave, but at most this part of an even share. */
#define FIRST_PART 0.25
/* Until all speeds have settled, a device's chunk is at most this many times its largest so far. */
#define GROWTH 12
/* Speeds have settled when two chunks agree this well. */
#define SETTLED 0.2
/* The part of its share of what is left that a device takes, before and after all have settled. */
#define WARY_PART 0.6
#define USUAL_PART 0.9
/* A share this small a part of the whole job's time is taken whole: errors in it cannot matter. */
#define LAST_PART 0.15
/* So is one that lasts only this many launches. */
#define LAST_LAUNCHES 150

typedef struct {
    double launch, rate; /* a chunk takes launch + blocks / rate */
    bool settled;
} pace;

void gp_taker_finish(gp_taker *taker, double now)
{
    taker->last = (gp_chunk){taker->running, fmax(now - taker->began, 1e-9)};
    if (taker->running > taker->largest.blocks) {
        taker->smaller = taker->largest;
        taker->largest = taker->last;
    }
    taker->blocks += taker->running;
    taker->chunks++;
    taker->running = 0;
    taker->end = now;
}

static double rate_of(gp_chunk chunk)
{
    return chunk.blocks / chunk.seconds;
}

/* A line through two chunks separates the cost of a launch, which makes a GPU look slow on small
 * chunks, from its true speed. */
static pace pace_of(const gp_taker *taker, double now)
{
    if (!taker->chunks)
        return (pace){.rate = taker->running / fmax(now - taker->began, 1e-9)};
    gp_chunk large = taker->largest, small = taker->smaller;
    pace found = {.rate = rate_of(large)};
    if (small.blocks && large.blocks >= 2 * small.blocks) {
        double slope = (large.seconds - small.seconds) / (large.blocks - small.blocks);
        found.launch = fmax(0, fmin(small.seconds - slope * small.blocks, 0.9 * small.seconds));
        found.launch = fmin(found.launch, 0.9 * large.seconds);
        found.rate = large.blocks / (large.seconds - found.launch);
        found.settled = found.launch < SETTLED * large.seconds;
    }
    /* The speed may have changed since; a later chunk counts by its length. */
    double recent = taker->last.seconds - found.launch, weight = 3;
    if (recent > 0)
        found.rate = (large.blocks + weight * taker->last.blocks) /
                     (large.blocks / found.rate + weight * recent);
    return found;
}

/* The blocks, as many for each SM, that a device can add by `time`. */
static double capacity(const gp_taker *taker, double now, double time)
{
    if (taker->retired || (!taker->chunks && !taker->running))
        return 0;
    pace known = pace_of(taker, now);
    double free_at =
        taker->running ? taker->began + known.launch + taker->running / known.rate : now;
    double span = time - fmax(free_at, now) - known.launch;
    return fmax(0, floor(span * known.rate / taker->sms)) * taker->sms;
}

/* The soonest that the devices together can finish what is left. */
static double finish_time(const gp_chunking *job, const gp_taker *own, double now)
{
    pace known = pace_of(own, now);
    double low = now, high = now + known.launch + (job->left + 2.0 * own->wave) / known.rate;
    for (int step = 0; step < 40; step++) {
        double middle = (low + high) / 2, blocks = 0;
        for (int i = 0; i < job->taker_count; i++)
            blocks += capacity(&job->takers[i], now, middle);
        *(blocks >= job->left ? &high : &low) = middle;
    }
    return high;
}

/* A ragged last wave leaves SMs idle. */
static int whole_chunk(const gp_taker *taker, double blocks)
{
    int unit = blocks >= taker->wave ? taker->wave : taker->sms;
    return unit * (int)fmax(1, floor(blocks / unit));
}

int gp_adaptive_chunk(const gp_chunking *job, int taker, double now, const void *settings)
{
    (void)settings;
    const gp_taker *own = &job->takers[taker];
    bool alone = true, all_settled = true, all_known = true;
    for (const gp_taker *other = job->takers; other < job->takers + job->taker_count; other++) {
        alone &= other == own || other->retired;
        all_known &= other->retired || other->chunks;
        all_settled &= other->retired || pace_of(other, now).settled;
    }
    if (alone)
        return job->left;
    if (!own->chunks)
        return whole_chunk(own, fmin(own->wave, FIRST_PART * job->total / job->taker_count));

    pace known = pace_of(own, now);
    double finish = finish_time(job, own, now), share = capacity(own, now, finish);
    if (share == 0 && all_known)
        return 0;
    double most = all_settled ? job->left : (double)GROWTH * own->largest.blocks;
    bool ending = finish - now < fmax(LAST_PART * finish, LAST_LAUNCHES * known.launch);
    if (all_known && ending && share <= most)
        return (int)share;
    return whole_chunk(own, fmin(most, share * (all_settled ? USUAL_PART : WARY_PART)));
}
