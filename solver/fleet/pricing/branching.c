/* A relaxation is optimistic in that it slows jobs by less pressure than they exert, lets each have
 * its own clock on a card that has one, gives them the power of the most frugal die, and takes
 * fractions of jobs and of partitions. */
#include "solver/fleet/pricing/branching.h"

#include <float.h>

/* About what each kind of branch gains, for each unit of the worth that it moves. They were tuned
 * on fleets of 12 to 120 jobs, where halving or doubling one changed the work by under a half. */
#define IDLE_WEIGHT 0.1
#define MIXED_TYPES_WEIGHT 0.002
#define COUNT_WEIGHT 0.15
#define JOB_WEIGHT 0.12
#define SETTING_WEIGHT 0.2
/* JOB_WEIGHT is for so many jobs. Among more, a job that is left out has closer substitutes. */
#define USUAL_JOBS 40.0
/* What other resources would still take counts this much against a branch on one. */
#define OTHER_RESOURCES_WEIGHT 0.9
#define OPEN_PROFIT_WEIGHT 1.5
#define PRESSURE_SPLIT 0.55
/* Below this, a fraction is rounding error. */
#define NEGLIGIBLE 1e-6

/* A job's column in the relaxation's solution. */
typedef struct {
    int job, end;
    gp_place_estimate estimate;
    double fraction;
    gp_slowed_job least_slowed; /* at the class's least pressure */
    double worth;               /* the size of its score, or of the price of its use */
} used_column;

typedef struct {
    gp_node_bounder *bounder;
    const gp_pricing_node *node;
    used_column used[2 * GP_GUB_MOST_ROWS + GP_MAX_SMS];
    int count;
    gp_branch best;
} chooser;

static void consider(chooser *self, gp_branch branch)
{
    if (branch.optimism > self->best.optimism)
        self->best = branch;
}

/* What the jobs would lose under this pressure. One that misses a limit needs a larger size. */
static double loss_under(chooser *self, gp_pressure pressure)
{
    gp_pricer *pricer = &self->bounder->pricer;
    double sum = 0;
    for (const used_column *used = self->used; used < self->used + self->count; used++) {
        gp_slowed_job slowed = gp_slow_job(pricer, used->job, &used->estimate, used->end, pressure);
        const gp_slowed_job *least = &used->least_slowed;
        double shortfall = fmin(least->headroom, 1) - slowed.headroom, loss = 0;
        if (pricer->inventory->model->workload->jobs[used->job].rate)
            loss = used->worth * (1 - slowed.sustained / least->sustained);
        else if (pricer->goal.objective == GP_THROUGHPUT)
            loss = used->estimate.score[used->end] * (1 - slowed.throughput / least->throughput);
        sum += used->fraction * (loss + used->worth * fmax(shortfall, 0));
    }
    return sum;
}

/* Of the resources, takes the one without which the least would be lost. */
static void consider_pressure(chooser *self)
{
    const gp_card_class *card_class = &self->node->card_class;
    gp_pressure actual = {0}, least = card_class->low;
    for (int r = 0; r < GP_RESOURCE_COUNT; r++) {
        for (const used_column *used = self->used; used < self->used + self->count; used++)
            actual.on[r] += used->fraction * used->estimate.pressure[r];
        actual.on[r] = fmax(fmin(actual.on[r], card_class->high.on[r]), least.on[r]);
    }
    for (used_column *used = self->used; used < self->used + self->count; used++)
        used->least_slowed = gp_slow_job(&self->bounder->pricer, used->job, &used->estimate,
                                         used->end, card_class->low);
    double whole_loss = loss_under(self, actual), least_loss = INFINITY;
    gp_branch best = {0};
    /* Where the true pressure would leave most of the profit, the other branches must come first.
     */
    double rival = self->best.optimism *
                   fmax(1, OPEN_PROFIT_WEIGHT * self->node->value / fmax(whole_loss, DBL_MIN));
    for (int r = 0; r < GP_RESOURCE_COUNT && whole_loss > rival; r++) {
        gp_pressure without = actual;
        without.on[r] = least.on[r];
        double width = actual.on[r] - without.on[r];
        if (width < NEGLIGIBLE)
            continue;
        /* Among equals, the widest comes first. */
        double loss = loss_under(self, without) - 1e-6 * whole_loss * width;
        if (loss < least_loss) {
            least_loss = loss;
            best = (gp_branch){GP_ON_PRESSURE, whole_loss - OTHER_RESOURCES_WEIGHT * loss, r,
                               without.on[r] + PRESSURE_SPLIT * width};
        }
    }
    if (best.optimism > rival)
        self->best = best;
}

static void consider_clock(chooser *self)
{
    const gp_pricer *pricer = &self->bounder->pricer;
    const gp_card_class *card_class = &self->node->card_class;
    int first = card_class->first_point + pricer->family->continuous;
    int last = card_class->last_point - 1;
    double mean_mhz = 0, mean_point = 0, worth = 0;
    if (!pricer->family->one_clock || first > last || !self->count)
        return;
    for (const used_column *used = self->used; used < self->used + self->count; used++) {
        worth += used->fraction * used->worth;
        mean_mhz += used->fraction * used->worth * gp_clock_of(pricer, &used->estimate, used->end);
        mean_point += used->fraction * used->worth * used->estimate.point;
    }
    mean_mhz /= worth;
    /* The card has the idle power of its lowest clock. */
    double deviation =
        IDLE_WEIGHT * worth * (1 - pricer->family->grid_mhz[card_class->first_point] / mean_mhz);
    for (const used_column *used = self->used; used < self->used + self->count; used++)
        deviation += used->fraction * used->worth *
                     fabs(gp_clock_of(pricer, &used->estimate, used->end) / mean_mhz - 1);
    consider(self, (gp_branch){GP_ON_CLOCK, deviation, 0,
                               fmin(fmax(floor(mean_point / worth), first), last)});
}

static void consider_members(chooser *self)
{
    const gp_pricer *pricer = &self->bounder->pricer;
    const gp_pricing_node *node = self->node;
    double per_watt =
        node->prices.of[GP_WATTS] / GP_WATTS_PER_UNIT + (pricer->goal.objective == GP_ENERGY);
    double optimism = 0, largest = 0;
    if (node->card_class.first_member == node->card_class.last_member)
        return;
    for (const gp_node_column *at = node->columns; at < node->columns + node->column_count; at++) {
        if (at->job != GP_CARD_CHOICE || at->fraction < NEGLIGIBLE)
            continue;
        const gp_pool *pool = &pricer->inventory->pools[pricer->family->types[at->index]];
        largest = fmax(largest, at->fraction);
        for (const used_column *used = self->used; used < self->used + self->count; used++) {
            int point = used->estimate.point;
            optimism += at->fraction * used->fraction * used->estimate.replicas * per_watt *
                        used->estimate.power_w[used->end] *
                        (pool->power_ratios[point] / pricer->power_ratios[point] - 1);
        }
    }
    optimism += MIXED_TYPES_WEIGHT * (1 - largest) * self->bounder->scale;
    int middle = (node->card_class.first_member + node->card_class.last_member) / 2;
    consider(self, (gp_branch){GP_ON_MEMBERS, optimism, 0, middle});
}

static double distance_to_whole(double count)
{
    double distance = fabs(count - round(count));
    return distance > NEGLIGIBLE ? distance : 0;
}

static double count_above(const chooser *self, int units)
{
    const gp_pricing_node *node = self->node;
    double count = 0;
    for (const used_column *used = self->used; used < self->used + self->count; used++)
        count += used->estimate.units > units ? used->fraction * used->estimate.replicas : 0;
    for (const gp_node_column *at = node->columns; at < node->columns + node->column_count; at++)
        if (at->job == GP_IDLE_CHOICE && at->index > units)
            count += at->fraction * self->bounder->pricer.budget / at->index;
    return count;
}

/* A limit between two sizes that are far apart is the hardest to evade. */
static void consider_counts(chooser *self)
{
    if (self->node->card_class.count_limit_count == GP_MOST_COUNT_LIMITS)
        return;
    for (const used_column *used = self->used; used < self->used + self->count; used++) {
        int units = used->estimate.units, below = 0;
        for (const used_column *other = self->used; other < self->used + self->count; other++)
            below = other->estimate.units < units ? gp_max(below, other->estimate.units) : below;
        int above_units = (units + below) / 2;
        double count = count_above(self, above_units);
        double worth = self->bounder->scale * (units - below) / self->bounder->pricer.budget;
        consider(self, (gp_branch){GP_ON_COUNT, COUNT_WEIGHT * distance_to_whole(count) * worth,
                                   above_units, floor(count)});
    }
}

static void consider_job(chooser *self, const used_column *first)
{
    double total = 0, worth = 0, largest = 0;
    const gp_place_estimate *low = &first->estimate, *high = low;
    for (const used_column *used = self->used; used < self->used + self->count; used++) {
        if (used->job != first->job)
            continue;
        total += used->fraction;
        worth = fmax(worth, used->worth);
        largest = fmax(largest, used->fraction);
        low = used->estimate.setting < low->setting ? &used->estimate : low;
        high = used->estimate.setting > high->setting ? &used->estimate : high;
    }
    int jobs = self->bounder->pool->inventory->model->workload->job_count;
    double weight = JOB_WEIGHT * sqrt(sqrt(USUAL_JOBS / jobs));
    consider(self, (gp_branch){GP_ON_JOB, weight * distance_to_whole(total) * worth, first->job});
    /* Settings of different batches are further apart than their sizes. */
    double spread =
        fmin((double)(high->setting - low->setting) / gp_max(high->units, low->units), 1);
    int middle = (low->setting + high->setting) / 2;
    consider(self, (gp_branch){GP_ON_SETTING, SETTING_WEIGHT * (total - largest) * spread * worth,
                               first->job, middle});
}

gp_branch gp_choose_branch(gp_node_bounder *bounder, const gp_pricing_node *node)
{
    const gp_model *model = bounder->pool->inventory->model;
    chooser self;
    self.bounder = bounder;
    self.node = node;
    self.count = 0;
    self.best = (gp_branch){0};
    for (const gp_node_column *at = node->columns; at < node->columns + node->column_count; at++) {
        if (at->job < 0 || at->fraction < NEGLIGIBLE || self.count == GP_LENGTH(self.used))
            continue;
        used_column *used = &self.used[self.count++];
        *used = (used_column){at->job, at->end, bounder->estimates[at->index], at->fraction};
        double score = used->estimate.score[at->end];
        used->worth = fmax(fmax(fabs(score), fabs(score - bounder->pool->duals[at->job])),
                           1e-3 * bounder->scale);
    }
    consider_clock(&self);
    consider_members(&self);
    consider_counts(&self);
    for (const used_column *used = self.used; used < self.used + self.count; used++)
        if (!model->workload->jobs[used->job].rate)
            consider_job(&self, used);
    if (model->contended[bounder->pricer.family->representative])
        consider_pressure(&self);
    return self.best;
}

static void divide_class(const gp_family *family, gp_branch branch, bool is_upper,
                         gp_card_class *card_class)
{
    int at = (int)branch.at;
    if (branch.kind == GP_ON_PRESSURE)
        (is_upper ? &card_class->low : &card_class->high)->on[branch.subject] = branch.at;
    else if (branch.kind == GP_ON_COUNT)
        card_class->count_limits[card_class->count_limit_count++] =
            (gp_count_limit){branch.subject, at + is_upper, is_upper};
    else if (branch.kind == GP_ON_CLOCK && is_upper)
        card_class->first_point = at + !family->continuous;
    else if (branch.kind == GP_ON_CLOCK)
        card_class->last_point = at;
    else if (branch.kind == GP_ON_MEMBERS && is_upper)
        card_class->first_member = at + 1;
    else if (branch.kind == GP_ON_MEMBERS)
        card_class->last_member = at;
}

/* The lower side of a branch on a setting also has the cards that lack the job. */
static bool admits(const gp_node_bounder *bounder, gp_branch branch, bool is_upper, int job,
                   int place)
{
    const gp_place_estimate *estimate = &bounder->estimates[place];
    if (branch.kind == GP_ON_CLOCK)
        return (estimate->point + bounder->pricer.family->continuous > branch.at) == is_upper;
    if (branch.kind == GP_ON_COUNT)
        return is_upper || branch.at > 0 || estimate->units <= branch.subject;
    if (branch.kind == GP_ON_JOB)
        return job != branch.subject || is_upper;
    return branch.kind != GP_ON_SETTING || job != branch.subject ||
           (estimate->setting > branch.at) == is_upper;
}

bool gp_make_child(const gp_node_bounder *bounder, const gp_pricing_node *parent, gp_branch branch,
                   bool is_upper, int version, gp_pricing_node *child)
{
    bool is_on_job = branch.kind == GP_ON_JOB || branch.kind == GP_ON_SETTING;
    bool is_on_all =
        branch.kind == GP_ON_CLOCK || (branch.kind == GP_ON_COUNT && !is_upper && !branch.at);
    bool has_subject = !is_on_job || !is_upper;
    int *storage = child->storage;
    child->card_class = parent->card_class;
    divide_class(bounder->pricer.family, branch, is_upper, &child->card_class);
    bool is_stricter = branch.kind == GP_ON_MEMBERS || (branch.kind == GP_ON_PRESSURE && is_upper);
    child->version = is_stricter ? version : parent->version;
    child->prices = parent->prices;
    child->job_count = child->column_count = 0;
    for (const gp_open_places *open = parent->jobs; open < parent->jobs + parent->job_count;
         open++) {
        gp_open_places kept = *open;
        bool is_subject = is_on_job && open->job == branch.subject;
        if (is_on_all || is_subject) {
            kept.places = storage;
            kept.count = 0;
            for (int i = 0; i < open->count; i++)
                if (admits(bounder, branch, is_upper, open->job, open->places[i]))
                    storage[kept.count++] = open->places[i];
        }
        storage += open->count;
        kept.is_required |= is_subject && is_upper;
        has_subject |= is_subject;
        if (kept.is_required && !kept.count)
            return false;
        if (kept.count)
            child->jobs[child->job_count++] = kept;
    }
    const gp_card_class *narrowed = &child->card_class;
    for (const gp_node_column *at = parent->columns; at < parent->columns + parent->column_count;
         at++)
        if (at->job >= 0
                ? admits(bounder, branch, is_upper, at->job, at->index)
                : at->index >= narrowed->first_member && at->index <= narrowed->last_member)
            child->columns[child->column_count++] = *at;
    return has_subject;
}
