/* The figures of devices, profiles and plans. Each draws one whole <svg>. */
#ifndef GP_FORMAT_PICTURE_FIGURES_H
#define GP_FORMAT_PICTURE_FIGURES_H

#include "models/evaluate/model.h"
#include "src/format/picture/svg.h"

static inline bool gp_draws_as_die(const gp_plan *plan)
{
    return plan->gpu_count == 1 && !gp_rules(plan->gpus->mechanism)->placed;
}

/* The letter that stands for a card's partition in maps and legends. */
char gp_partition_letter(int position);
/* For each SM, the position of its partition or -1. Where the mechanism does not name SMs, they are
 * dealt out in order. `device` may be NULL. */
int *gp_sm_owners(gp_ctx *ctx, const gp_plan_gpu *gpu, const gp_device *device, int *count);

/* The SMs by job and clock. Either `gpu` or `device` may be NULL. */
bool gp_draw_die(gp_ctx *ctx, const gp_svg *svg, const gp_plan_gpu *gpu, const gp_device *device);
/* A strip for each card, by type and node, with MIG instances in their slots. `model` may be NULL.
 */
void gp_draw_fleet(const gp_svg *svg, const gp_plan *plan, const gp_model *model);

bool gp_draw_profile(gp_ctx *ctx, const gp_svg *svg, const gp_profile *profile);
/* The curves of the first jobs, with the points that `plan` chose; `plan` may be NULL. */
bool gp_draw_job_curves(gp_ctx *ctx, const gp_svg *svg, const gp_model *model, const gp_plan *plan);

typedef struct {
    const char *label;
    double value;
    int series;
    const char *remark; /* may be NULL */
} gp_bar;
void gp_draw_bars(const gp_svg *svg, const char *title, const gp_bar *bars, int count);

#endif
