/* Small numeric helpers that every layer needs. */
#ifndef GP_CORE_NUMBER_H
#define GP_CORE_NUMBER_H

#include <locale.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>

/* Files keep nine significant digits, and limits hold to that precision. */
#define GP_PRECISION 1e-8

static inline bool gp_at_least(double value, double limit)
{
    return value >= limit - GP_PRECISION * fabs(limit);
}

static inline bool gp_at_most(double value, double limit)
{
    return value <= limit + GP_PRECISION * fabs(limit);
}

static inline int gp_min(int a, int b)
{
    return a < b ? a : b;
}

static inline int gp_max(int a, int b)
{
    return a > b ? a : b;
}

/* To a multiple of `unit`. */
static inline long gp_round_up(long value, long unit)
{
    return (value + unit - 1) / unit * unit;
}

static inline uint64_t gp_hash_mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15u;
    return hash ^ hash >> 29;
}

/* -1, 0 or 1, for writing qsort comparisons. */
#define GP_ORDER(a, b) (((a) > (b)) - ((a) < (b)))
int gp_compare_ints(const void *a, const void *b);
int gp_compare_doubles(const void *a, const void *b);

/* Sorts the values, and gives NAN if there are none. Here because the runtime has no GSL. */
double gp_median(double *values, int count);

/* Exactly the common value when all are equal. */
double gp_mean(const double *values, int count);

/* Seconds on the monotonic clock. */
double gp_now(void);

/* Puts this thread in the C locale until the enclosing scope ends. A program that calls the
 * libraries may have one with decimal commas, or in which I is not the capital of i. */
#define GP_IN_C_LOCALE                                                                             \
    locale_t outer_locale __attribute__((cleanup(gp_leave_c_locale), unused)) = gp_enter_c_locale()
locale_t gp_enter_c_locale(void);
void gp_leave_c_locale(const locale_t *outer);

/* The same in every locale. Parsing takes the whole text as one finite decimal number. */
bool gp_parse_real(const char *text, double *value);
typedef struct {
    char text[32];
} gp_digits;
gp_digits gp_real_digits(double value);
/* The value that reading those digits gives. */
double gp_as_written(double value);

#endif
