#include "models/core/number.h"

#include <float.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

int gp_compare_ints(const void *a, const void *b)
{
    return GP_ORDER(*(const int *)a, *(const int *)b);
}

int gp_compare_doubles(const void *a, const void *b)
{
    return GP_ORDER(*(const double *)a, *(const double *)b);
}

double gp_median(double *values, int count)
{
    if (count == 0)
        return NAN;
    qsort(values, (size_t)count, sizeof *values, gp_compare_doubles);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

double gp_mean(const double *values, int count)
{
    if (count == 0)
        return NAN;
    double excess = 0;
    for (int i = 1; i < count; i++)
        excess += values[i] - values[0];
    return values[0] + excess / count;
}

double gp_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

/* The C locale is a constant of the C library: nothing is allocated. */
static locale_t c_locale(void)
{
    return newlocale(LC_ALL_MASK, "C", (locale_t)0);
}

locale_t gp_enter_c_locale(void)
{
    return uselocale(c_locale());
}

void gp_leave_c_locale(const locale_t *outer)
{
    uselocale(*outer);
}

/* strtod is a quarter of the time that reading a profile takes. Up to 15 digits and their power of
 * ten are both exact doubles, so the quotient is rounded just as strtod would (Clinger, 1990). */
static bool parse_short_decimal(const char *text, double *value)
{
    double whole = 0, scale = 1;
    int digits = 0;
    for (bool past_point = false; *text; text++) {
        if (*text == '.' && !past_point) {
            past_point = true;
            continue;
        }
        if (*text < '0' || *text > '9' || ++digits > DBL_DIG)
            return false;
        whole = whole * 10 + (*text - '0');
        scale *= past_point ? 10 : 1;
    }
    *value = whole / scale;
    return digits > 0;
}

bool gp_parse_real(const char *text, double *value)
{
    if (parse_short_decimal(text, value))
        return true;
    char *end;
    *value = strtod_l(text, &end, c_locale());
    return end != text && *end == '\0' && isfinite(*value) && !strpbrk(text, "xX");
}

gp_digits gp_real_digits(double value)
{
    gp_digits digits;
    GP_IN_C_LOCALE;
    snprintf(digits.text, sizeof digits.text, "%.9g", value + 0.0);
    return digits;
}

double gp_as_written(double value)
{
    gp_parse_real(gp_real_digits(value).text, &value);
    return value;
}
