/* Column generation for the aggregate relaxation. The bound is Lagrangian, so it holds wherever the
 * generation stops. A service's range of rates is bisected only when pricing picks it, which keeps
 * most queues from ever being simulated. */
#include "solver/aggregate/master.h"

#include "solver/lp/milp.h"

/* Limits are eased by this, which covers GLPK's tolerances and the rounding of files. */
#define ROW_SLACK (1 + 1e-6)
/* Both are well below the gaps that the search aims at. */
#define PRICING_TOLERANCE 3e-4
#define RATE_RESOLUTION 1.005
/* The cost of leaving a job out, in multiples of the largest score. */
#define PENALTY 100
/* In a degenerate solution a job may have no prices. It counts as this part of an average job. */
#define LEAST_WORTH 0.1
enum {
    RECENT_NODES = 8,  /* whose columns start the next master */
    MOST_ROUNDS = 200, /* a guard: about ten are usual */
    ROUNDING_NODES = 300,
    MOST_REPLICAS = 1 << 16,
    /* Measured against the time to price a column. */
    WORK_OF_EVALUATION = 8,
    WORK_OF_QUEUE = 100,
    WORK_OF_SIMPLEX = 10000
};

typedef struct {
    int of[GP_AMOUNTS]; /* -1 for none */
} row_numbers;

typedef struct {
    gp_ctx *ctx;
    gp_aggregate *aggregate;
    const gp_search_region *region;
    double least_fairness;
    gp_milp *milp;
    row_numbers *job_rows, *type_rows;
    int first_entry_column; /* a job's convexity row has the job's number */
    gp_master_solution *solution;
    int *mixes, mix_count; /* those in the region that are not yet in the master */
} master;

static int row_of(const master *self, int job, int type, int amount)
{
    int row = self->job_rows[job].of[amount];
    return row >= 0 ? row : self->type_rows[type].of[amount];
}

static row_numbers no_rows(void)
{
    row_numbers rows;
    for (int amount = 0; amount < GP_AMOUNTS; amount++)
        rows.of[amount] = -1;
    return rows;
}

/* A variable counts the type's cards in use, each of which supplies so much of every amount. */
static bool add_type(master *self, int type)
{
    const gp_aggregate *aggregate = self->aggregate;
    const gp_model *model = aggregate->model;
    const gp_workload *workload = model->workload;
    const gp_gpu_type *card = &workload->types[type];
    double lowest_mhz, highest_mhz, supply[GP_AMOUNTS];
    if (!gp_clock_range(self->ctx, model, type, &lowest_mhz, &highest_mhz))
        return false;
    double idle_w = gp_idle_power(card->device, lowest_mhz);
    for (int amount = 0; amount < GP_AMOUNTS; amount++) {
        bool slices = amount >= GP_AMOUNT_SLICES && amount < GP_AMOUNT_MEMORY;
        bool shared = amount >= (aggregate->mix_count ? GP_AMOUNT_PIPELINES : GP_AMOUNT_SM_PARTS);
        bool counted = (slices && gp_model_rules(model, type)->placed) ||
                       (shared && !workload->pipeline_count);
        supply[amount] = counted ? 1 : INFINITY;
    }
    supply[GP_AMOUNT_CARDS] = 1;
    supply[GP_AMOUNT_MEMORY] = gp_model_card_memory(model, type);
    if (card->power_cap_w)
        supply[GP_AMOUNT_POWER] = gp_usable_power_w(model, type) - idle_w;
    for (int r = 0; r < GP_RESOURCE_COUNT; r++)
        supply[GP_AMOUNT_PRESSURE + r] = self->region->high.on[r];

    double cost = workload->objective == GP_COST ? card->cost : 0;
    if (workload->objective == GP_ENERGY)
        cost = idle_w;
    int cards =
        gp_milp_column(self->milp, GP_CONTINUOUS, workload->type_count == 1, card->count, -cost);
    self->type_rows[type] = no_rows();
    for (int amount = 0; amount < GP_AMOUNTS; amount++) {
        if (isinf(supply[amount]))
            continue;
        int row = self->type_rows[type].of[amount] = gp_milp_row(self->milp, -INFINITY, 0);
        gp_milp_add(self->milp, row, cards, -fmax(supply[amount], 0) * ROW_SLACK);
    }
    return true;
}

static void add_pipeline(master *self, const gp_pipeline *pipeline)
{
    for (int kind = 0; kind < GP_LATENCY_KINDS; kind++) {
        if (!pipeline->limit_ms[kind])
            continue;
        int row = gp_milp_row(self->milp, -INFINITY, pipeline->limit_ms[kind] * ROW_SLACK);
        for (int i = 0; i < pipeline->stage_count; i++) {
            int job =
                gp_workload_job_index(self->aggregate->model->workload, pipeline->stages[i].job);
            self->job_rows[job].of[GP_AMOUNT_LATENCY + kind] = row;
        }
    }
}

/* About the size of the largest score. */
static double score_scale(const gp_workload *workload)
{
    double scale = 0;
    for (int job = 0; job < workload->job_count && !gp_objective_minimises(workload->objective);
         job++)
        scale += workload->objective == GP_FAIRNESS ? 1 / workload->jobs[job].weight
                                                    : workload->jobs[job].weight;
    for (const gp_gpu_type *type = workload->types; type < workload->types + workload->type_count;
         type++)
        if (gp_objective_minimises(workload->objective))
            scale +=
                type->count * (workload->objective == GP_COST ? type->cost : type->device->tdp_w);
    return scale > 0 ? scale : 1000;
}

static bool build_rows(master *self)
{
    const gp_aggregate *aggregate = self->aggregate;
    const gp_workload *workload = aggregate->model->workload;
    gp_milp *milp = self->milp = gp_milp_new(self->ctx, GP_MAXIMISE);
    if (!milp || !(self->job_rows = GP_NEW(self->ctx, row_numbers, workload->job_count)) ||
        !(self->type_rows = GP_NEW(self->ctx, row_numbers, workload->type_count)))
        return false;
    double penalty = PENALTY * score_scale(workload);
    for (int job = 0; job < workload->job_count; job++) {
        int left_out = gp_milp_column(milp, GP_CONTINUOUS, 0, INFINITY, -penalty);
        gp_milp_add(milp, gp_milp_row(milp, 1, 1), left_out, 1);
    }
    bool fair = workload->objective == GP_FAIRNESS;
    int fairness = fair ? gp_milp_column(milp, GP_CONTINUOUS, 0, INFINITY, 1) : -1;
    for (int job = 0; job < workload->job_count; job++) {
        int *rows = self->job_rows[job].of;
        self->job_rows[job] = no_rows();
        if (fair) {
            rows[GP_AMOUNT_SHARE] = gp_milp_row(milp, 0, INFINITY);
            gp_milp_add(milp, rows[GP_AMOUNT_SHARE], fairness, -workload->jobs[job].weight);
        }
        if (aggregate->mix_count && aggregate->jobs[job].may_share) {
            for (int amount = GP_AMOUNT_SPEED; amount <= GP_AMOUNT_RESIDENCE; amount++)
                rows[amount] = gp_milp_row(milp, -INFINITY, 0);
        }
    }
    for (int i = 0; i < workload->pipeline_count; i++)
        add_pipeline(self, &workload->pipelines[i]);
    for (int type = 0; type < workload->type_count; type++)
        if (!add_type(self, type))
            return false;
    self->first_entry_column = gp_milp_column_count(milp);
    return true;
}

static bool add_entry(master *self, gp_master_entry entry)
{
    gp_master_entry *place = GP_PUSH(self->ctx, self->solution->entries, self->solution->count);
    if (place)
        *place = entry;
    return place != NULL;
}

static bool add_column(master *self, int job, int index, gp_job_column *column, gp_column_kind kind)
{
    int number = gp_milp_column(self->milp, kind, 0, INFINITY, column->amounts[GP_AMOUNT_SCORE]);
    gp_milp_add(self->milp, job, number, 1);
    for (int amount = 0; amount < GP_AMOUNTS; amount++) {
        int row = row_of(self, job, column->point->type, amount);
        if (row >= 0 && column->amounts[amount])
            gp_milp_add(self->milp, row, number, column->amounts[amount]);
    }
    column->in_master = true;
    return add_entry(self, (gp_master_entry){job, *column, .index = index});
}

static bool add_mix(master *self, int index)
{
    const gp_sm_mix *mix = &self->aggregate->mixes[index];
    int number = gp_milp_column(self->milp, GP_CONTINUOUS, 0, INFINITY, 0);
    gp_milp_add(self->milp, self->type_rows->of[GP_AMOUNT_CARDS], number, 1);
    for (const gp_mix_member *each = mix->members; each < mix->members + mix->count; each++) {
        const int *rows = self->job_rows[each->job].of;
        gp_milp_add(self->milp, rows[GP_AMOUNT_SPEED], number, -each->speed);
        gp_milp_add(self->milp, rows[GP_AMOUNT_RESIDENCE], number, -1);
        if (each->full_speed)
            gp_milp_add(self->milp, rows[GP_AMOUNT_FULL_SPEED], number, -each->speed);
    }
    return add_entry(self, (gp_master_entry){-1, .mix = mix, .index = index});
}

static bool is_recent(const master *self, int last_used)
{
    return last_used && last_used >= self->aggregate->node - RECENT_NODES;
}

static void evaluate(master *self, int job, gp_job_column *column)
{
    const gp_job_region *allowed = &self->region->jobs[job];
    int sms = column->point->setting.size.sms;
    double least_share = self->least_fairness * self->aggregate->model->workload->jobs[job].weight;
    column->feasible = column->in_master = false;
    if (sms < allowed->least_sms || sms > allowed->most_sms)
        return;
    for (int mode = 0; mode < GP_COLUMN_MODES; mode++)
        if (allowed->excluded[mode][column->is[mode]])
            return;
    gp_evaluate_column(&self->aggregate->jobs[job], column, self->region->low, least_share);
    self->aggregate->work += WORK_OF_EVALUATION;
}

static void simulate(master *self, int job, gp_job_column *column)
{
    if (!column->feasible || column->p99_simulated)
        return;
    gp_simulate_column(&self->aggregate->jobs[job], column);
    self->aggregate->work += WORK_OF_QUEUE;
}

static bool is_in_region(const gp_search_region *region, const gp_sm_mix *mix)
{
    for (const gp_mix_member *each = mix->members; each < mix->members + mix->count; each++) {
        const gp_job_region *allowed = &region->jobs[each->job];
        if ((mix->jobs & allowed->apart) || (allowed->together & ~mix->jobs) ||
            each->blocks < allowed->least_blocks || each->blocks > allowed->most_blocks)
            return false;
    }
    return true;
}

static bool add_recent_columns(master *self)
{
    gp_aggregate *aggregate = self->aggregate;
    for (int job = 0; job < aggregate->model->workload->job_count; job++)
        for (int i = 0; i < aggregate->jobs[job].count; i++) {
            gp_job_column *column = &aggregate->jobs[job].columns[i];
            evaluate(self, job, column);
            if (!is_recent(self, column->last_used))
                continue;
            simulate(self, job, column);
            if (column->feasible && !add_column(self, job, i, column, GP_CONTINUOUS))
                return false;
        }
    if (!(self->mixes = GP_NEW(self->ctx, int, aggregate->mix_count)))
        return false;
    for (int i = 0; i < aggregate->mix_count; i++) {
        if (!is_in_region(self->region, &aggregate->mixes[i]))
            continue;
        if (!is_recent(self, aggregate->mix_last_used[i]))
            self->mixes[self->mix_count++] = i;
        else if (!add_mix(self, i))
            return false;
    }
    return true;
}

/* The dual price of each amount, for one job on one type. */
typedef struct {
    int type;
    double of[GP_AMOUNTS];
} prices;

static double price_of(const master *self, const double *duals, int job,
                       const gp_job_column *column, prices *known)
{
    if (known->type != column->point->type) {
        known->type = column->point->type;
        for (int amount = 0; amount < GP_AMOUNTS; amount++) {
            int row = row_of(self, job, known->type, amount);
            known->of[amount] = row >= 0 ? duals[row] : 0;
        }
    }
    double price = 0;
    for (int amount = 0; amount < GP_AMOUNTS; amount++)
        price += known->of[amount] * column->amounts[amount];
    return price;
}

static void set_reduced_cost(const master *self, const double *duals, int job,
                             gp_job_column *column, prices *known)
{
    column->reduced_cost = 0;
    if (column->feasible && !column->in_master)
        column->reduced_cost = column->amounts[GP_AMOUNT_SCORE] - duals[job] -
                               price_of(self, duals, job, column, known);
}

/* The rate at which to divide the column's range, or 0 if that would tell nothing. */
static double dividing_rate(const master *self, int job, const gp_job_column *column)
{
    const gp_workload *workload = self->aggregate->model->workload;
    double most_rate = workload->jobs[job].rate / column->replicas;
    double cards = column->amounts[GP_AMOUNT_CARDS] + column->amounts[GP_AMOUNT_SPEED];
    bool too_many =
        cards > workload->types[column->point->type].count || column->replicas > MOST_REPLICAS;
    if (!self->aggregate->jobs[job].p99_limit_ms || too_many ||
        most_rate <= column->least_rate * RATE_RESOLUTION)
        return 0;
    return (column->least_rate + most_rate) / 2;
}

/* Adds the job's column of greatest reduced cost, and adds that cost to `gain`. */
static bool price_job(master *self, const double *duals, int job, double *gain)
{
    gp_job_columns *list = &self->aggregate->jobs[job];
    prices known = {.type = -1};
    for (int i = 0; i < list->count; i++)
        set_reduced_cost(self, duals, job, &list->columns[i], &known);
    self->aggregate->work += list->count;
    for (;;) {
        int best = 0;
        for (int i = 1; i < list->count; i++)
            if (list->columns[i].reduced_cost > list->columns[best].reduced_cost)
                best = i;
        if (!list->count || list->columns[best].reduced_cost <= 0)
            return true;
        gp_job_column *column = &list->columns[best];
        double middle = dividing_rate(self, job, column);
        if (gp_search_must_end(self->aggregate->options) || (column->p99_simulated && !middle)) {
            *gain += column->reduced_cost;
            return add_column(self, job, best, column, GP_CONTINUOUS);
        }
        if (column->p99_simulated) {
            gp_job_column *lower = GP_PUSH(self->aggregate->ctx, list->columns, list->count);
            if (!lower)
                return false;
            column = &list->columns[best];
            *lower = *column;
            column->least_rate = lower->most_rate = middle;
            evaluate(self, job, column);
            evaluate(self, job, lower);
            set_reduced_cost(self, duals, job, lower, &known);
        }
        simulate(self, job, column);
        set_reduced_cost(self, duals, job, column, &known);
    }
}

/* Adds the best mix that holds each job, and adds the greatest reduced cost to `gain`. */
static bool price_mixes(master *self, const double *duals, double *gain)
{
    const gp_aggregate *aggregate = self->aggregate;
    int jobs = aggregate->model->workload->job_count, best[GP_MOST_GROUPED_JOBS] = {0};
    double speed_prices[GP_MOST_GROUPED_JOBS][2] = {0},
           residence_prices[GP_MOST_GROUPED_JOBS] = {0};
    double most[GP_MOST_GROUPED_JOBS] = {0}, greatest = 0;
    for (int job = 0; job < jobs; job++) {
        const int *rows = self->job_rows[job].of;
        if (rows[GP_AMOUNT_SPEED] < 0)
            continue;
        residence_prices[job] = duals[rows[GP_AMOUNT_RESIDENCE]];
        speed_prices[job][false] = duals[rows[GP_AMOUNT_SPEED]];
        speed_prices[job][true] = duals[rows[GP_AMOUNT_SPEED]] + duals[rows[GP_AMOUNT_FULL_SPEED]];
    }
    for (int i = 0; i < self->mix_count; i++) {
        if (self->mixes[i] < 0)
            continue;
        const gp_sm_mix *mix = &aggregate->mixes[self->mixes[i]];
        const gp_mix_member *end = mix->members + mix->count;
        double reduced_cost = -duals[self->type_rows->of[GP_AMOUNT_CARDS]];
        for (const gp_mix_member *each = mix->members; each < end; each++)
            reduced_cost += speed_prices[each->job][each->full_speed] * each->speed +
                            residence_prices[each->job];
        for (const gp_mix_member *each = mix->members; each < end && reduced_cost > 0; each++)
            if (reduced_cost > most[each->job]) {
                most[each->job] = reduced_cost;
                best[each->job] = i;
            }
    }
    self->aggregate->work += self->mix_count;
    for (int job = 0; job < jobs; job++) {
        greatest = fmax(greatest, most[job]);
        if (most[job] > 0 && self->mixes[best[job]] >= 0) {
            if (!add_mix(self, self->mixes[best[job]]))
                return false;
            self->mixes[best[job]] = -1;
        }
    }
    *gain += greatest * ROW_SLACK;
    return true;
}

/* `solved` counts the entries that the result covers. */
static void read_solution(master *self, const gp_milp_result *result, int solved)
{
    gp_master_solution *solution = self->solution;
    solution->count = solved;
    for (int i = 0; i < solved; i++) {
        gp_master_entry *entry = &solution->entries[i];
        entry->weight = result->columns[self->first_entry_column + i];
        if (entry->weight < GP_PRECISION)
            entry->weight = 0;
        for (int r = 0; r < GP_RESOURCE_COUNT; r++)
            solution->pressure.on[r] +=
                entry->weight * entry->column.amounts[GP_AMOUNT_PRESSURE + r];
    }
}

static void note_use(master *self, const double *duals, double value)
{
    gp_aggregate *aggregate = self->aggregate;
    for (int i = 0; i < self->solution->count; i++) {
        gp_master_entry *entry = &self->solution->entries[i];
        if (!entry->weight)
            continue;
        if (entry->mix) {
            aggregate->mix_last_used[entry->index] = aggregate->node;
            continue;
        }
        aggregate->jobs[entry->job].columns[entry->index].last_used = aggregate->node;
        prices known = {.type = -1};
        price_of(self, duals, entry->job, &entry->column, &known);
        known.of[GP_AMOUNT_SCORE] = 1;
        entry->worth = LEAST_WORTH * fabs(value) / aggregate->model->workload->job_count;
        /* What it takes and what it gives are about equal, so each counts half. */
        for (int amount = 0; amount < GP_AMOUNTS; amount++)
            entry->worth += fabs(known.of[amount] * entry->column.amounts[amount]) / 2;
    }
}

/* No plan scores less than this. */
static double least_score(const gp_workload *workload)
{
    if (workload->objective == GP_ENERGY)
        return -INFINITY;
    return workload->objective == GP_COST ? -score_scale(workload) * ROW_SLACK : 0;
}

bool gp_solve_master(gp_ctx *ctx, gp_aggregate *aggregate, gp_search_region *region, double cutoff,
                     gp_master_solution *solution)
{
    const gp_workload *workload = aggregate->model->workload;
    master self = {ctx, aggregate, region, .solution = solution};
    if (workload->objective == GP_FAIRNESS)
        self.least_fairness = fmax(cutoff, 0);
    *solution = (gp_master_solution){0};
    aggregate->node++;
    if (!build_rows(&self) || !add_recent_columns(&self))
        return false;
    /* Each programme is small, so it is solved whatever the time, and the root has a bound. */
    const gp_solve_options unlimited = {0};
    for (int round = 1;; round++) {
        gp_milp_result result;
        aggregate->work += WORK_OF_SIMPLEX;
        if (!gp_milp_solve_lp(self.milp, &unlimited, &result))
            return false;
        if (result.outcome != GP_MILP_OPTIMAL)
            break;
        double gain = 0;
        int solved = solution->count;
        for (int job = 0; job < workload->job_count; job++)
            if (!price_job(&self, result.duals, job, &gain))
                return false;
        if (self.mix_count && !price_mixes(&self, result.duals, &gain))
            return false;
        double bound = result.value + gain;
        region->bound = bound < least_score(workload) ? -INFINITY : fmin(region->bound, bound);
        if (region->bound <= cutoff)
            break;
        if (gain <= PRICING_TOLERANCE * fabs(result.value) || round == MOST_ROUNDS) {
            read_solution(&self, &result, solved);
            note_use(&self, result.duals, result.value);
            return true;
        }
    }
    solution->count = 0;
    return true;
}

/* The entry's setting with whole numbers of replicas on either side of its own. */
static bool add_whole_replicas(master *self, gp_master_entry entry)
{
    double rate = self->aggregate->model->workload->jobs[entry.job].rate;
    int fewest = (int)fmin(entry.column.replicas, MOST_REPLICAS);
    for (int replicas = fewest; replicas <= fewest + 1; replicas++) {
        entry.column.least_rate = entry.column.most_rate = rate / replicas;
        evaluate(self, entry.job, &entry.column);
        simulate(self, entry.job, &entry.column);
        if (entry.column.feasible &&
            !add_column(self, entry.job, entry.index, &entry.column, GP_INTEGER))
            return false;
    }
    return true;
}

bool gp_round_stages(gp_ctx *ctx, gp_aggregate *aggregate, const gp_search_region *region,
                     const gp_master_solution *from, gp_master_solution *rounded)
{
    gp_search_region at_solution = *region;
    for (int r = 0; r < GP_RESOURCE_COUNT && region->contends; r++)
        at_solution.low.on[r] = from->pressure.on[r];
    master self = {ctx, aggregate, &at_solution, .solution = rounded};
    *rounded = (gp_master_solution){0};
    if (!build_rows(&self))
        return false;
    for (int i = 0; i < from->count; i++) {
        gp_master_entry entry = from->entries[i];
        if (!(aggregate->jobs[entry.job].pipeline
                  ? add_whole_replicas(&self, entry)
                  : add_column(&self, entry.job, entry.index, &entry.column, GP_CONTINUOUS)))
            return false;
    }
    gp_milp_result result;
    if (!gp_milp_solve(self.milp, aggregate->options,
                       &(gp_milp_search){.node_limit = ROUNDING_NODES}, &result))
        return false;
    read_solution(&self, &result, result.columns ? rounded->count : 0);
    return true;
}
