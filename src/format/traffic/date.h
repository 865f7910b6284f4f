/* Dates as logs, dashboards and spreadsheets write them. strptime needs the spelling in advance,
 * has no fractions of a second, and is too slow for a long log. */
#ifndef GP_FORMAT_TRAFFIC_DATE_H
#define GP_FORMAT_TRAFFIC_DATE_H

#include "models/core/context.h"

/* What a file shows of dates such as 01/02/2024. */
typedef enum { GP_ORDER_UNKNOWN, GP_DAY_FIRST, GP_MONTH_FIRST } gp_date_order;

typedef struct {
    double seconds; /* since 1970; a date with no zone is taken as UTC */
    bool has_zone;
} gp_date;

/* A date that can be read in only one order sets `order`. One that needs it unknown is bad input.
 */
bool gp_date_parse(gp_ctx *ctx, const char *text, gp_date_order *order, gp_date *date);

typedef struct {
    char text[32];
} gp_date_text;
/* Such as 2024-02-01 18:30:00. */
gp_date_text gp_date_format(double seconds);

#endif
