/* The <pipeline> elements of workloads and plans. */
#ifndef GP_FORMAT_XML_PIPELINE_XML_H
#define GP_FORMAT_XML_PIPELINE_XML_H

#include "models/core/workload.h"
#include "src/format/xml/xml.h"

extern const gp_element gp_pipeline_element, gp_planned_pipeline_element;

/* Gives each stage its pipeline's rate and load, in a workload that was just read from `path`. */
bool gp_pipelines_expand(gp_ctx *ctx, const char *path, gp_workload *workload);

#endif
