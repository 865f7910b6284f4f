#include "src/format/traffic/date.h"

#include "models/core/number.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>
#include <time.h>

typedef struct {
    const char *at;
    int numbers[3], digits[3], number_count; /* of the date itself, in the order written */
    int named_month;
    bool is_dotted, has_clock, has_zone;
    int hour;
    double after_hour_s; /* minutes and seconds, less the zone's offset */
} date_scanner;

static bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

static int take_digits(date_scanner *self, int most)
{
    int value = 0;
    for (; most && is_digit(*self->at); most--)
        value = 10 * value + *self->at++ - '0';
    return value;
}

static int take_pair(date_scanner *self)
{
    self->at += *self->at == ':';
    return take_digits(self, 2);
}

static bool scan_clock(date_scanner *self)
{
    self->hour = take_digits(self, 2);
    int minute = take_pair(self), second = take_pair(self);
    self->after_hour_s = 60 * minute + second;
    if ((*self->at == '.' || *self->at == ',') && is_digit(self->at[1])) {
        self->at++;
        for (double unit = 0.1; is_digit(*self->at); self->at++) {
            self->after_hour_s += unit * (*self->at - '0');
            unit *= 0.1;
        }
    }
    self->has_clock = true;
    return self->hour <= 24 && minute < 60 && second <= 60;
}

static bool scan_number(date_scanner *self)
{
    int length = 0;
    while (is_digit(self->at[length]))
        length++;
    if (!self->has_clock && (self->number_count == 3 || (length <= 2 && self->at[length] == ':')))
        return scan_clock(self);
    /* 20240201 has no separators. */
    for (int part = 0; length == 8 && !self->has_clock && part == self->number_count && part < 2;
         part++) {
        self->digits[part] = part ? 2 : 4;
        self->numbers[self->number_count++] = take_digits(self, self->digits[part]);
    }
    length = length == 8 && self->number_count == 2 ? 2 : length;
    if (self->number_count == 3 || length > 4)
        return false;
    self->digits[self->number_count] = length;
    self->numbers[self->number_count++] = take_digits(self, length);
    self->is_dotted |= self->number_count == 1 && *self->at == '.';
    return true;
}

static bool scan_offset(date_scanner *self)
{
    int sign = *self->at++ == '-' ? -1 : 1;
    int hours = take_digits(self, 2), minutes = take_pair(self);
    self->after_hour_s -= sign * (3600 * hours + 60 * minutes);
    self->has_zone = true;
    /* A zone's name may follow, and adds nothing. */
    while (*self->at && !is_digit(*self->at))
        self->at++;
    return hours <= 14 && minutes < 60;
}

/* The position of the word's first `length` letters among names of that length, or -1. */
static int find_name(const char *word, const char *names, size_t length)
{
    for (size_t i = 0; i < strlen(names); i += length)
        if (strncasecmp(word, names + i, length) == 0)
            return (int)(i / length);
    return -1;
}

static bool scan_word(date_scanner *self)
{
    const char *word = self->at;
    while (isalpha((unsigned char)*self->at))
        self->at++;
    size_t length = (size_t)(self->at - word);
    if (length == 1) {
        self->has_zone |= toupper(*word) == 'Z';
        return find_name(word, "tz", 1) >= 0;
    }
    if (length == 2) {
        int half = find_name(word, "ampm", 2);
        self->hour = half < 0 ? self->hour : self->hour % 12 + 12 * half;
        return half >= 0 || find_name(word, "stndrdthat", 2) >= 0;
    }
    int month = find_name(word, "janfebmaraprmayjunjulaugsepoctnovdec", 3);
    bool is_utc = find_name(word, "utcgmt", 3) >= 0;
    self->named_month = month < 0 ? self->named_month : month + 1;
    self->has_zone |= is_utc;
    return month >= 0 || is_utc || find_name(word, "montuewedthufrisatsun", 3) >= 0;
}

static bool scan(date_scanner *self)
{
    bool valid = true;
    while (valid && *self->at) {
        if (is_digit(*self->at))
            valid = scan_number(self);
        else if (self->has_clock && (*self->at == '+' || *self->at == '-'))
            valid = scan_offset(self);
        else if (isalpha((unsigned char)*self->at))
            valid = scan_word(self);
        else
            self->at++;
    }
    return valid && self->number_count == (self->named_month ? 2 : 3);
}

/* Days since 1970, or NAN for a day that the month lacks. timegm is slow, and mends such days. */
static double day_number(int year, int month, int day)
{
    static const int before[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    bool is_leap = year % 4 == 0; /* within the years allowed */
    if (year <= 1970 || year >= 2100 || month < 1 || month > 12 || day < 1 ||
        day > before[month] - before[month - 1] + (is_leap && month == 2))
        return NAN;
    int leap_days = (year - 1969) / 4 + (is_leap && month > 2);
    return 365 * (year - 1970) + leap_days + before[month - 1] + day - 1;
}

bool gp_date_parse(gp_ctx *ctx, const char *text, gp_date_order *order, gp_date *date)
{
    date_scanner self = {text};
    const int *numbers = self.numbers;
    double days = NAN;
    if (!scan(&self))
        self.number_count = 0;
    int last = self.number_count - 1;
    int year = last < 0 ? 0 : numbers[last] + (self.digits[last] == 2 ? 2000 : 0);
    if (self.number_count == 2) {
        days = self.digits[0] == 4 ? day_number(numbers[0], self.named_month, numbers[1])
                                   : day_number(year, self.named_month, numbers[0]);
    } else if (self.number_count && self.digits[0] == 4) {
        days = day_number(numbers[0], numbers[1], numbers[2]);
    } else if (self.number_count) {
        double day_first = day_number(year, numbers[1], numbers[0]),
               month_first = day_number(year, numbers[0], numbers[1]);
        if (!*order && (self.is_dotted || !isnan(day_first) != !isnan(month_first)))
            *order = self.is_dotted || isnan(month_first) ? GP_DAY_FIRST : GP_MONTH_FIRST;
        if (!*order && !isnan(day_first) && day_first != month_first)
            return gp_fail(ctx, GP_BAD_INPUT,
                           "%.80s could have its day or its month first; write dates as "
                           "%d-%02d-%02d",
                           text, year, numbers[1], numbers[0]);
        days = *order == GP_DAY_FIRST ? day_first : month_first;
    }
    *date = (gp_date){86400 * days + 3600 * self.hour + self.after_hour_s, self.has_zone};
    return !isnan(days) ||
           gp_fail(ctx, GP_BAD_INPUT,
                   "\"%.80s\" is neither a number of seconds nor a date such as 2024-02-01 "
                   "18:30:00, whose zone may be UTC or an offset such as +01:00",
                   text);
}

gp_date_text gp_date_format(double seconds)
{
    gp_date_text date = {""};
    time_t whole = (time_t)seconds;
    struct tm parts;
    if (gmtime_r(&whole, &parts))
        strftime(date.text, sizeof date.text, "%Y-%m-%d %H:%M:%S", &parts);
    return date;
}
