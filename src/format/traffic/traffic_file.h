/* Traffic from files: rate tables, request logs, Grafana's exports and Prometheus's answers. */
#ifndef GP_FORMAT_TRAFFIC_TRAFFIC_FILE_H
#define GP_FORMAT_TRAFFIC_TRAFFIC_FILE_H

#include "models/traffic/traffic.h"
#include "src/format/io/field.h"

/* Gives every job that has a traffic source its traffic, rate and burstiness, and adds the files to
 * the workload's inputs. Dates become seconds from the earliest. `notes` may be NULL. A failure
 * leaves the job's line in the error. */
bool gp_load_traffic(gp_ctx *ctx, gp_workload *workload, gp_texts *notes);

/* A copy of the workload in which only the services that `paths` has a file for have traffic, from
 * that file. A job's `load` stands as it is, and other traffic is multiplied by traffic-scale. */
const gp_workload *gp_workload_offered(gp_ctx *ctx, const gp_workload *workload,
                                       const char *const *paths, gp_texts *notes);

/* The job's `load`, with dates as seconds from its first. */
const gp_traffic *gp_read_load(gp_ctx *ctx, const gp_job *job);

#endif
