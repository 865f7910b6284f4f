/* The verdict on a deployment's latency log. */
#ifndef GP_FORMAT_REPORT_OBSERVED_H
#define GP_FORMAT_REPORT_OBSERVED_H

#include "models/queue/observed.h"
#include "src/format/report/sheet.h"

extern const gp_element gp_observed_element;
bool gp_report_observed(gp_sheet *sheet, const void *observed);

#endif
