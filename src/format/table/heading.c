#include "src/format/table/heading.h"

#include "models/core/context.h"
#include "src/format/table/words.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#define R GP_ROLE
#define UNITS (R(TIME_UNIT) | R(BYTE_UNIT) | R(WATT_UNIT) | R(HERTZ_UNIT) | R(BYTE_RATE_UNIT))
#define STATISTICS (R(MEAN) | R(MEDIAN) | R(TAIL) | R(PERCENTILE) | R(LOWEST) | R(HIGHEST))
/* With any of these, a heading is not plainly the job's own figure. */
#define DOUBTS (R(OTHER) | R(AMBIGUOUS) | R(OFFERED) | R(LOWEST) | R(IDLE))

#define SECOND_MS 1000.0

const char *const gp_quantity_names[GP_QUANTITY_COUNT] = {
    [GP_NO_QUANTITY] = "",
    [GP_QUANTITY_SMS] = "sms",
    [GP_QUANTITY_PERCENT] = "percent",
    [GP_QUANTITY_SLICES] = "slices",
    [GP_QUANTITY_BATCH] = "batch",
    [GP_QUANTITY_PROCS] = "procs",
    [GP_QUANTITY_CLOCK] = "mhz",
    [GP_QUANTITY_THROUGHPUT] = "throughput",
    [GP_QUANTITY_LATENCY] = "latency_ms",
    [GP_QUANTITY_TAIL] = "p99_ms",
    [GP_QUANTITY_CLOCK_SHARE] = "clock_share",
    [GP_QUANTITY_MEMORY] = "memory_mib",
    [GP_QUANTITY_POWER] = "power_w",
    [GP_QUANTITY_BOARD_POWER] = "board_power_w",
    [GP_QUANTITY_DRAM_GBS] = "dram_gbs",
    [GP_QUANTITY_DRAM_PCT] = "dram_pct",
    [GP_QUANTITY_L2_PCT] = "l2_pct",
    [GP_QUANTITY_SPREAD] = "spread",
    [GP_QUANTITY_SAMPLES] = "samples",
    [GP_QUANTITY_TIME] = "time_s",
    [GP_QUANTITY_RATE] = "rate",
    [GP_QUANTITY_CONCURRENCY] = "concurrency"};

static bool is_punctuation(char c)
{
    return c == ' ' || c == '_' || c == '-' || c == '/' || c == '(' || c == ')' || c == '[' ||
           c == ']';
}

static const char *past_punctuation(const char *name)
{
    while (is_punctuation(*name))
        name++;
    return name;
}

bool gp_same_column_name(const char *a, const char *b)
{
    /* NumPy writes its header as a comment. */
    for (a += *a == '#', b += *b == '#';; a++, b++) {
        a = past_punctuation(a);
        b = past_punctuation(b);
        if (!*a || tolower((unsigned char)*a) != tolower((unsigned char)*b))
            return !*a && !*b;
    }
}

/* What a heading's words say together. */
typedef struct {
    gp_roles roles;
    gp_roles per;     /* of the words after "per" or a slash, times aside */
    double unit;      /* NAN for none, or for two that differ */
    double period_ms; /* of a rate; 0 if it is none */
    double multiple, percentile;
    int count;
    bool counts_batches;
    bool has_plain_word;   /* one with no role */
    bool has_loose_number; /* one that is no part of a name, as in "100 MB" and "p25" */
} phrase;

/* A slash before a quantity's own unit, as in "Memory / GB", does not divide. */
static bool is_unit_of(gp_roles unit, gp_roles nouns)
{
    return (unit & R(TIME_UNIT) && nouns & (R(LATENCY) | R(TIME))) ||
           (unit & R(BYTE_UNIT) && nouns & R(MEMORY)) ||
           (unit & R(WATT_UNIT) && nouns & R(POWER)) || (unit & R(HERTZ_UNIT) && nouns & R(CLOCK));
}

static phrase phrase_of(const char *text)
{
    gp_word words[GP_MOST_WORDS];
    phrase said = {.unit = NAN, .multiple = 1, .count = gp_split_words(text, words)};
    for (int i = 0; i < said.count; i++) {
        gp_word word = words[i];
        said.has_plain_word |= !word.roles;
        gp_roles before = i > 0 ? words[i - 1].roles : R(NUMBER);
        said.has_loose_number |= word.roles == R(NUMBER) && before & ~(R(UNKNOWN) | R(TAIL));
        bool divides = before == R(PER) && !is_unit_of(word.roles, said.roles);
        said.counts_batches |= !divides && word.roles & R(WHOLE_BATCH);
        word.roles &= ~R(WHOLE_BATCH);
        if (divides && word.value && word.roles & (R(TIME_UNIT) | R(LOWEST))) {
            said.period_ms = word.value;
        } else if (divides) {
            said.per |= word.roles;
        } else {
            bool conflicts = said.roles & UNITS && said.unit != word.value;
            if (word.roles & UNITS)
                said.unit = conflicts ? NAN : word.value;
            if (word.roles & R(MULTIPLE))
                said.multiple *= word.value;
            if (word.roles & R(PERIODIC))
                said.period_ms = word.value;
            if (word.roles & R(TAIL))
                said.percentile = word.value;
            said.roles |= word.roles & ~R(PER);
        }
    }
    /* In "99%" the sign is no unit, and "power above idle" is not idle power. */
    if (said.roles & (R(TAIL) | R(MEDIAN)) && !(said.roles & (R(DRAM) | R(L2))))
        said.roles &= ~R(PERCENT);
    if (said.roles & R(ABOVE))
        said.roles &= ~R(IDLE);
    return said;
}

static bool has(const phrase *said, gp_roles any)
{
    return said->roles & any;
}

static bool has_only(const phrase *said, gp_roles allowed)
{
    return !(said->roles & ~allowed) && !said->per && !said->period_ms;
}

static double scale_in(const phrase *said, gp_roles unit)
{
    return has(said, unit) ? said->unit * said->multiple : NAN;
}

static double per_second(const phrase *said)
{
    return said->multiple * (said->period_ms ? SECOND_MS / said->period_ms : 1);
}

/* A median stands up to stalls better than a mean. For memory and power the peak is what binds. */
static int rank_of(const phrase *said, gp_quantity quantity)
{
    if (quantity == GP_QUANTITY_TAIL)
        return 1 + (int)(10 * fabs(said->percentile - 99)) + has(said, R(NUMBER));
    bool peak_binds = quantity == GP_QUANTITY_MEMORY || quantity == GP_QUANTITY_POWER ||
                      quantity == GP_QUANTITY_BOARD_POWER;
    if (has(said, R(HIGHEST) | R(TAIL)))
        return peak_binds ? 1 : 5;
    return has(said, R(MEAN)) ? 4 : has(said, R(MEDIAN)) ? 3 : 2;
}

/* `doubts` adds to those that hold for every quantity. It may be divided only by `divisors`. */
static gp_heading heading_of(const phrase *said, gp_quantity quantity, double scale,
                             gp_roles doubts, gp_roles divisors)
{
    /* As in "latency at batch size 8". */
    bool odd_number = said->has_loose_number || (has(said, R(NUMBER)) && has(said, R(BATCH)));
    return (gp_heading){.quantity = quantity,
                        .scale = scale,
                        .rank = rank_of(said, quantity),
                        .doubtful =
                            has(said, DOUBTS | doubts) || said->per & ~divisors || odd_number,
                        .qualified = has(said, R(UNKNOWN))};
}

/* Traffic to DRAM or L2. Its headings share "memory" and "throughput" with other quantities. */
static bool read_traffic(const phrase *said, gp_heading *heading)
{
    bool byte_rate = has(said, R(BYTE_RATE_UNIT)) || (has(said, R(BYTE_UNIT)) && said->period_ms);
    bool flows = byte_rate || has(said, R(BANDWIDTH) | R(THROUGHPUT));
    bool percent = has(said, R(PERCENT));
    if (!has(said, R(L2)) && !(has(said, R(DRAM)) && percent) &&
        !(has(said, R(DRAM) | R(MEMORY)) && flows))
        return false;
    *heading = (gp_heading){0};
    if (has(said, R(L2)) && (!percent || has(said, R(UNKNOWN) | R(RATE))))
        return true;
    /* Rates are in powers of 1000. */
    double gbs = has(said, R(BYTE_RATE_UNIT))
                     ? said->unit
                     : pow(1000, log2(said->unit) / 10 - 1) * per_second(said);
    gp_quantity quantity = has(said, R(L2)) ? GP_QUANTITY_L2_PCT
                           : percent        ? GP_QUANTITY_DRAM_PCT
                                            : GP_QUANTITY_DRAM_GBS;
    *heading = heading_of(said, quantity, percent ? 1 : byte_rate ? gbs : NAN, R(UNKNOWN), 0);
    return true;
}

static bool read_rate(const phrase *said, gp_heading *heading)
{
    bool named = has(said, R(THROUGHPUT) | R(PERIODIC));
    /* "img_s" and "tok_sec" have lost their slash. */
    bool lost_slash = has(said, R(TIME_UNIT)) && said->unit == SECOND_MS &&
                      !has(said, R(LATENCY) | R(TIME)) && !said->per &&
                      has(said, R(ITEM) | R(SUBITEM) | R(THROUGHPUT));
    bool counted =
        (said->period_ms || lost_slash) && has(said, R(ITEM) | R(STEP) | R(SUBITEM) | R(BATCH));
    if (!has(said, R(THROUGHPUT)) && has(said, R(RATE) | R(OFFERED)) &&
        (named || counted || has_only(said, R(RATE) | R(OFFERED) | R(STEP) | R(MULTIPLE)) ||
         (said->roles == R(RATE) && !said->per))) {
        *heading = heading_of(said, GP_QUANTITY_RATE, per_second(said), 0, 0);
        heading->doubtful = has(said, R(OTHER) | R(AMBIGUOUS)) || said->per;
        return true;
    }
    /* Simulations report the time that they cover, as in "ns/day". */
    bool simulated =
        said->period_ms > SECOND_MS && has(said, R(TIME_UNIT)) && !has(said, R(LATENCY) | R(TIME));
    if (!named && !counted && !simulated)
        return false;
    double scale = has(said, R(HERTZ_UNIT)) ? 1e6 * said->unit : per_second(said);
    gp_roles doubts = R(LATENCY) | R(PERCENT) | R(WATT_UNIT) | (lost_slash ? 0 : R(TIME_UNIT));
    *heading = heading_of(said, GP_QUANTITY_THROUGHPUT, scale, doubts, R(PROCESS));
    heading->per_process = said->per & R(PROCESS);
    heading->in_batches = said->counts_batches;
    heading->of_subitems = has(said, R(SUBITEM) | R(BYTE_UNIT) | R(BYTE_RATE_UNIT));
    return true;
}

static bool read_time(const phrase *said, gp_heading *heading)
{
    /* The time for each item may be a batch's time, or that over the batch. */
    const gp_roles divisors = R(STEP) | R(BATCH) | R(SUBITEM);
    double ms = scale_in(said, R(TIME_UNIT));
    gp_quantity latency = has(said, R(TAIL)) ? GP_QUANTITY_TAIL : GP_QUANTITY_LATENCY;
    if (has(said, R(LATENCY))) {
        *heading = heading_of(said, latency, ms, R(MEMORY) | R(DRAM) | R(PERCENT), divisors);
        return true;
    }
    bool lone_tail = has(said, R(TAIL)) && has(said, R(PERCENTILE)) && has_only(said, STATISTICS);
    if (!has(said, R(TIME) | R(TIME_UNIT)) && !lone_tail)
        return false;
    /* As in "runtime memory (MB)". */
    if (isnan(ms) && has(said, R(MEMORY) | R(POWER) | (UNITS & ~R(TIME_UNIT))))
        return false;
    bool of_work = has(said, R(STEP) | R(BATCH) | STATISTICS) || said->per & (divisors | R(ITEM));
    if (has(said, R(OTHER) | R(OFFERED) | R(TOTAL) | R(IDLE) | R(PERCENT))) {
        *heading = (gp_heading){0};
    } else if (of_work || (ms < SECOND_MS && has(said, R(UNKNOWN) | R(AMBIGUOUS)))) {
        *heading = heading_of(said, latency, ms, R(UNKNOWN) | R(MEMORY), divisors);
    } else {
        *heading = heading_of(said, GP_QUANTITY_TIME, ms / SECOND_MS, R(UNKNOWN), 0);
    }
    return true;
}

static bool read_clock(const phrase *said, gp_heading *heading)
{
    if (!has(said, R(CLOCK) | R(HERTZ_UNIT)) || has(said, R(WATT_UNIT) | R(BYTE_UNIT)))
        return false;
    gp_roles doubts = R(MEMORY) | R(DRAM) | R(HIGHEST) | R(POWER) | R(PERCENT) | R(STEP) | R(ITEM) |
                      (has(said, R(CLOCK)) ? 0 : R(UNKNOWN));
    *heading = heading_of(said, GP_QUANTITY_CLOCK, scale_in(said, R(HERTZ_UNIT)), doubts, 0);
    return true;
}

static bool read_power(const phrase *said, gp_heading *heading)
{
    /* A lone "w" is as likely a width. */
    bool in_watts = has(said, R(WATT_UNIT)) && said->count > 1 && !has(said, R(ITEM) | R(OTHER));
    if (!has(said, R(POWER)) && !in_watts)
        return false;
    bool of_board = has(said, R(BOARD) | R(TOTAL)) && !has(said, R(ABOVE));
    gp_roles doubts =
        R(MEMORY) | R(DRAM) | R(PERCENT) | R(TIME) | (has(said, R(POWER)) ? 0 : R(UNKNOWN));
    *heading = heading_of(said, of_board ? GP_QUANTITY_BOARD_POWER : GP_QUANTITY_POWER,
                          scale_in(said, R(WATT_UNIT)), doubts, 0);
    return true;
}

static bool read_memory(const phrase *said, gp_heading *heading)
{
    bool named = has(said, R(MEMORY)) || (has(said, R(DRAM)) && has(said, R(BYTE_UNIT)));
    /* A lone "b" is as likely the second of two things, or billions of parameters. */
    bool in_bytes =
        has(said, R(BYTE_UNIT)) && said->unit >= 1 && !said->period_ms && !has(said, R(OTHER));
    if (!named && !in_bytes)
        return false;
    *heading = heading_of(said, GP_QUANTITY_MEMORY, scale_in(said, R(BYTE_UNIT)),
                          R(TOTAL) | R(PERCENT), R(PROCESS) | R(BATCH));
    heading->doubtful |= !named || (has(said, R(UTILISATION)) && !has(said, R(BYTE_UNIT)));
    return true;
}

/* Sizes and counts take no unknown words, since "SM efficiency" and "process name" are neither. */
static bool read_count(const phrase *said, gp_heading *heading)
{
    static const struct {
        gp_quantity quantity;
        gp_roles needed, allowed;
    } counts[] = {{GP_QUANTITY_SMS, R(SM), 0},
                  {GP_QUANTITY_PERCENT, R(MPS), R(PERCENT) | R(SM)},
                  {GP_QUANTITY_SLICES, R(MIG), 0},
                  {GP_QUANTITY_PROCS, R(PROCS), R(MPS) | R(CONCURRENCY)},
                  {GP_QUANTITY_CONCURRENCY, R(CONCURRENCY), R(ITEM) | R(STEP) | R(PROCESS)}};
    if (has(said, R(BATCH))) {
        *heading = heading_of(said, GP_QUANTITY_BATCH, 1, R(HIGHEST) | R(SUBITEM) | R(PERCENT),
                              R(PROCESS) | R(STEP));
        return true;
    }
    /* "Percent (%)", but not "GPU %", which may be its utilisation. */
    if (said->roles == R(PERCENT) && !said->has_plain_word) {
        *heading = heading_of(said, GP_QUANTITY_PERCENT, 1, 0, 0);
        return true;
    }
    for (int i = 0; i < GP_LENGTH(counts); i++) {
        if (has(said, counts[i].needed) && has_only(said, counts[i].needed | counts[i].allowed)) {
            *heading = heading_of(said, counts[i].quantity, 1, 0, 0);
            return true;
        }
    }
    return false;
}

gp_heading gp_heading_read(const char *text)
{
    for (gp_quantity own = GP_NO_QUANTITY; own < GP_QUANTITY_COUNT; own++)
        if (gp_same_column_name(text, gp_quantity_names[own]))
            return (gp_heading){.quantity = own, .scale = 1};
    phrase said = phrase_of(text);
    gp_heading heading;
    /* The order settles headings with two nouns: "memory clock" is a clock, "batch time" a time. */
    bool found = read_traffic(&said, &heading) || read_rate(&said, &heading) ||
                 read_time(&said, &heading) || read_clock(&said, &heading) ||
                 read_power(&said, &heading) || read_memory(&said, &heading) ||
                 read_count(&said, &heading);
    return found ? heading : (gp_heading){0};
}

static double scale_as(gp_quantity quantity, const phrase *said)
{
    switch (quantity) {
    case GP_QUANTITY_LATENCY:
    case GP_QUANTITY_TAIL:
        return scale_in(said, R(TIME_UNIT));
    case GP_QUANTITY_TIME:
        return scale_in(said, R(TIME_UNIT)) / SECOND_MS;
    case GP_QUANTITY_MEMORY:
        return scale_in(said, R(BYTE_UNIT));
    case GP_QUANTITY_POWER:
    case GP_QUANTITY_BOARD_POWER:
        return scale_in(said, R(WATT_UNIT));
    case GP_QUANTITY_CLOCK:
        return scale_in(said, R(HERTZ_UNIT));
    case GP_QUANTITY_THROUGHPUT:
    case GP_QUANTITY_RATE:
        return said->period_ms ? per_second(said) : NAN;
    case GP_QUANTITY_PERCENT:
    case GP_QUANTITY_DRAM_PCT:
    case GP_QUANTITY_L2_PCT:
        return has(said, R(PERCENT)) ? 1 : NAN;
    default:
        return NAN;
    }
}

double gp_heading_scale(gp_quantity quantity, const char *text)
{
    phrase said = phrase_of(text);
    return scale_as(quantity, &said);
}

static bool is_unit(const phrase *said)
{
    if (said->period_ms)
        return !said->per && !has(said, UNITS | DOUBTS | R(UNKNOWN) | R(NUMBER));
    return said->count == 1 && has(said, UNITS | R(PERCENT));
}

double gp_unit_scale(gp_quantity quantity, const char *unit)
{
    phrase said = phrase_of(unit);
    return is_unit(&said) ? scale_as(quantity, &said) : NAN;
}

bool gp_is_unit(const char *text)
{
    phrase said = phrase_of(text);
    return is_unit(&said);
}
