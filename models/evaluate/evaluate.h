/* From a plan's decisions to its figures. */
#ifndef GP_EVALUATE_EVALUATE_H
#define GP_EVALUATE_EVALUATE_H

#include "models/evaluate/card.h"

/* Fills in every figure, contention and power included. It judges no limit; decisions that have no
 * figures, such as an unknown job or a setting that cannot run, are GP_CHECK_FAILED. */
bool gp_evaluate_plan(gp_ctx *ctx, const gp_model *model, gp_plan *plan);

/* The value of the throughput or fairness objective, given each job's share. */
double gp_shares_value(const gp_workload *workload, const double *shares);

/* The sum of weight × share over an evaluated plan, whatever its objective. */
double gp_plan_throughput(const gp_workload *workload, const gp_plan *plan);

/* One card of a plan as the model sees it. */
typedef struct {
    int type;
    gp_corunner *corunners; /* one for each partition */
    gp_card_power power;
} gp_card;

/* Reads only the decisions. A failure that lies with one partition leaves its line in the error. */
bool gp_card_of(gp_ctx *ctx, const gp_model *model, const gp_plan_gpu *gpu, gp_card *card);

/* At its rate, after its slowdown and margin. INFINITY if it cannot keep up. */
double gp_corunner_p99(const gp_model *model, int type, const gp_corunner *corunner);

/* The setting that a partition's decisions name. */
bool gp_partition_setting(gp_ctx *ctx, const gp_model *model, int type,
                          const gp_partition *partition, gp_setting *setting);
/* The reverse: a partition with this setting. Its SM ids, start and rate are left to set. */
gp_partition gp_setting_partition(const gp_model *model, int job, gp_setting setting);

#endif
