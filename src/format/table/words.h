/* The words of which headings and units are made. */
#ifndef GP_TABLE_WORDS_H
#define GP_TABLE_WORDS_H

#include <stdbool.h>
#include <stdint.h>

/* The parts that a word plays, as bits. A word with none, such as "gpu", changes nothing. */
typedef uint64_t gp_roles;
#define GP_ROLE(name) ((gp_roles)1 << GP_ROLE_##name)
enum {
    /* What is measured. */
    GP_ROLE_LATENCY,
    GP_ROLE_TIME,
    GP_ROLE_THROUGHPUT,
    GP_ROLE_RATE,
    GP_ROLE_MEMORY,
    GP_ROLE_DRAM,
    GP_ROLE_L2,
    GP_ROLE_BANDWIDTH,
    GP_ROLE_POWER,
    GP_ROLE_CLOCK,
    GP_ROLE_BATCH,
    GP_ROLE_SM,
    GP_ROLE_MPS,
    GP_ROLE_MIG,
    GP_ROLE_PROCS,
    GP_ROLE_CONCURRENCY,
    /* Units. The word's value is the unit in ms, MiB, W, MHz or GB/s. */
    GP_ROLE_TIME_UNIT,
    GP_ROLE_BYTE_UNIT,
    GP_ROLE_WATT_UNIT,
    GP_ROLE_HERTZ_UNIT,
    GP_ROLE_BYTE_RATE_UNIT,
    GP_ROLE_PERCENT,
    GP_ROLE_MULTIPLE,
    GP_ROLE_PER,
    GP_ROLE_PERIODIC, /* such as qps; its value is the period in ms */
    /* What is counted or timed. */
    GP_ROLE_ITEM,
    GP_ROLE_STEP,
    GP_ROLE_WHOLE_BATCH, /* an iteration or step, which does a batch of items */
    GP_ROLE_SUBITEM,     /* work of which an item holds an unknown amount, such as tokens */
    GP_ROLE_PROCESS,
    /* Statistics. The value of a tail is its percentile. */
    GP_ROLE_MEAN,
    GP_ROLE_MEDIAN,
    GP_ROLE_TAIL,
    GP_ROLE_PERCENTILE,
    GP_ROLE_LOWEST,
    GP_ROLE_HIGHEST,
    GP_ROLE_TOTAL,
    /* Qualifiers. */
    GP_ROLE_BOARD,
    GP_ROLE_IDLE,
    GP_ROLE_ABOVE,
    GP_ROLE_OFFERED,
    GP_ROLE_UTILISATION,
    GP_ROLE_OTHER,     /* makes it another quantity: a limit, a deviation, the host's */
    GP_ROLE_AMBIGUOUS, /* may do so */
    GP_ROLE_NUMBER,
    GP_ROLE_UNKNOWN
};

typedef struct {
    gp_roles roles;
    double value;
} gp_word;

enum { GP_MOST_WORDS = 120 };

/* Splits at punctuation, digits and capitals, and within runs such as "batchsize". Gives the count.
 */
int gp_split_words(const char *text, gp_word words[GP_MOST_WORDS]);

#endif
