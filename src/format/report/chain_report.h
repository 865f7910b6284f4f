/* The parts of reports that span several jobs. Each prints nothing where it does not apply. */
#ifndef GP_FORMAT_REPORT_CHAIN_REPORT_H
#define GP_FORMAT_REPORT_CHAIN_REPORT_H

#include "models/core/run.h"
#include "src/format/report/sheet.h"

bool gp_report_pipelines(gp_sheet *sheet, const gp_plan *plan);
bool gp_report_divisions(gp_sheet *sheet, const gp_plan *plan);
bool gp_report_run_pipelines(gp_sheet *sheet, const gp_run *run);
/* The cell that says whether a job or a pipeline met its limits in a run. */
void gp_text_verdict(gp_text_table *table, const gp_run_job *job);

#endif
