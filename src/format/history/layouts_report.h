/* The chosen layouts beside the others. Both take a gp_layout_comparison. */
#ifndef GP_FORMAT_HISTORY_LAYOUTS_REPORT_H
#define GP_FORMAT_HISTORY_LAYOUTS_REPORT_H

#include "solver/history/choose.h"
#include "src/format/report/sheet.h"

#include <jansson.h>

gp_reporter gp_report_layout_comparison;
/* A new reference, or NULL when memory runs out. */
json_t *gp_layout_comparison_json(const gp_layout_comparison *comparison);

#endif
