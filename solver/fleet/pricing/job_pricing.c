#include "solver/fleet/pricing/job_pricing.h"

#include <stdlib.h>

/* A first look at every so many settings finds a strong rival before most queues are solved. */
#define QUEUE_STRIDE 29
/* Measured, in nanoseconds. */
#define ENTRY_WORK 20

/* Branch and bound over one setting's places from `first` to `last`. */
static void search_clocks(gp_pricer *pricer, gp_table_place first, int last, gp_priced_job *best)
{
    int job = best->job, end;
    if (first.point == last || pricer->family->tables[job].rises_with_clock) {
        gp_place_estimate estimate = gp_estimate_alone(pricer, job, first, last);
        pricer->work += ENTRY_WORK;
        if (gp_profit_of(pricer, &estimate, &end) <= best->profit)
            return;
        if (first.point == last) {
            bool is_tight = gp_estimate_contended(pricer, job, best->profit, &estimate);
            double profit = gp_profit_of(pricer, &estimate, &end);
            if (profit > best->profit && is_tight)
                *best = (gp_priced_job){job, estimate, end, profit};
            return;
        }
    }
    int middle = (first.point + last) / 2;
    search_clocks(pricer, (gp_table_place){first.setting, middle + 1}, last, best);
    search_clocks(pricer, first, middle, best);
}

static void try_place(gp_pricer *pricer, gp_table_place place, gp_priced_job *best)
{
    if (place.setting >= 0 && place.setting < pricer->family->tables[best->job].count &&
        place.point >= pricer->card_class.first_point && place.point <= gp_last_place(pricer))
        search_clocks(pricer, place, place.point, best);
}

gp_priced_job gp_price_nearby(gp_pricer *pricer, int job, gp_table_place start)
{
    gp_priced_job best = {
        job, {.setting = start.setting, .point = (uint16_t)start.point}, .profit = -INFINITY};
    try_place(pricer, start, &best);
    for (gp_table_place from = {-2, -2};;) {
        gp_table_place centre = gp_place_of(&best);
        for (int move = 0; move < 9; move++) {
            gp_table_place place = {centre.setting + move % 3 - 1, centre.point + move / 3 - 1};
            bool is_seen = move == 4 || (abs(place.setting - from.setting) <= 1 &&
                                         abs(place.point - from.point) <= 1);
            if (!is_seen)
                try_place(pricer, place, &best);
        }
        if (best.estimate.setting == centre.setting && best.estimate.point == centre.point)
            return best;
        from = centre;
    }
}

gp_priced_job gp_price_exactly(gp_pricer *pricer, int job, gp_table_place start)
{
    gp_priced_job best = gp_price_nearby(pricer, job, start);
    int stride = pricer->inventory->model->workload->jobs[job].p99_ms ? QUEUE_STRIDE : 1;
    for (int first = 0; first < stride; first++)
        for (int setting = first; setting < pricer->family->tables[job].count; setting += stride)
            search_clocks(pricer, (gp_table_place){setting, pricer->card_class.first_point},
                          gp_last_place(pricer), &best);
    return best;
}
