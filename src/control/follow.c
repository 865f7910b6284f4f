/* `gpuplan control`: reads an application's gauges from shared memory, and writes back who has each
 * SM, or the quotas. */
#include "src/control/follow.h"

#include "models/core/number.h"
#include "src/control/governor.h"
#include "src/runtime/channel.h"

#include <unistd.h>

#define EPOCH_MICROSECONDS ((unsigned)(1e6 * GP_EPOCH_SECONDS))
/* Launches may each do a fraction of an item, and the fractions need not sum exactly. */
#define NO_WORK 1e-3

/* Where jobs share SMs their quotas are set, and otherwise their SMs are moved. One is NULL. */
typedef struct {
    gp_controller *controller;
    gp_governor *governor;
} control_policy;

static void publish(control_policy self, gp_channel_data *channel)
{
    const gp_controller *controller = self.controller;
    for (int sm = 0; controller && sm < controller->sizing.device->sm_count; sm++) {
        int id = controller->sizing.device->sms[sm].id, owner = controller->owners[sm];
        channel->borrowers[id] =
            owner == GP_NOBODY ? GP_NO_PARTITION : controller->borrowers[owner];
        channel->owners[id] = owner == GP_NOBODY ? GP_NO_PARTITION : owner;
    }
    for (int i = 0; self.governor && i < self.governor->gpu->partition_count; i++)
        channel->quotas[i] = gp_governor_quota(self.governor, i);
    channel->ready = true;
}

static gp_gauge read_gauge(const struct gp_channel_job *job, const gp_partition *planned)
{
    gp_gauge gauge = {.has_queue = job->offers || planned->rate > 0};
    gauge.busy_seconds = job->busy_seconds;
    gauge.done = job->done;
    gauge.arrived = gauge.has_queue ? job->offered : 0;
    gauge.idle = !job->running && gp_gauge_waiting(&gauge) < NO_WORK;
    return gauge;
}

static bool open_policy(gp_ctx *ctx, const gp_model *model, const gp_plan_gpu *gpu,
                        control_policy *self)
{
    if (!gp_rules(gpu->mechanism)->names_sms)
        return gp_fail(ctx, GP_BAD_INPUT,
                       "only a pin plan's SMs can move while it runs; plan with mechanism=\"pin\"");
    int type = gp_card_type(model->workload, gpu->index);
    const gp_device *device = model->workload->types[gp_max(type, 0)].device;
    if (gp_max(device->sms[device->sm_count - 1].id + 1, gpu->partition_count) > GP_CHANNEL_SMS)
        return gp_fail(ctx, GP_BAD_INPUT, "at most %d SMs and jobs can be steered", GP_CHANNEL_SMS);
    if (gp_has_shared_sms(gpu))
        return (self->governor = GP_NEW(ctx, gp_governor, 1)) &&
               gp_governor_open(ctx, model, gpu, self->governor);
    gp_idset *sms = GP_NEW(ctx, gp_idset, gpu->partition_count);
    for (int i = 0; sms && i < gpu->partition_count; i++)
        sms[i] = gpu->partitions[i].sm_ids;
    return sms && (self->controller = GP_NEW(ctx, gp_controller, 1)) &&
           gp_controller_open(ctx, model, gpu, sms, self->controller);
}

static bool await_application(gp_ctx *ctx, const gp_channel *channel,
                              const gp_follow_options *options)
{
    for (double until = gp_now() + options->wait_seconds; !gp_channel_has_peer(channel);
         usleep(EPOCH_MICROSECONDS))
        if (*options->interrupt || gp_now() > until)
            return gp_fail(ctx, GP_SYSTEM_FAILED,
                           "no application of this user has launched work under this plan; it must "
                           "give the same file to gpuplan_rt_open");
    return true;
}

bool gp_follow(gp_ctx *ctx, const gp_workload *workload, const gp_plan_gpu *gpu,
               const gp_follow_options *options, gp_timeline *timeline)
{
    GP_SCRATCH(scratch, ctx->error);
    control_policy self = {0};
    gp_recorder *recorder;
    gp_channel *channel;
    const gp_model *model = gp_model_new(&scratch, workload);
    gp_gauge *gauges = GP_NEW(&scratch, gp_gauge, gpu->partition_count);
    if (!model || !gauges || !open_policy(&scratch, model, gpu, &self) ||
        !(recorder =
              gp_recorder_open(ctx, model, gpu, self.controller, &options->watch, timeline)) ||
        !(channel = gp_channel_create(&scratch, options->channel_name)))
        return false;
    timeline->device = gpu->device;
    timeline->provenance = (gp_provenance){.origin = GP_ORIGIN_MEASURED, .backend = "cuda"};
    channel->data->moves_sms = self.controller != NULL;
    publish(self, channel->data);
    if (!await_application(ctx, channel, options))
        return false;
    double began = gp_now();
    for (bool over = false; !over;) {
        usleep(EPOCH_MICROSECONDS);
        double now = gp_now() - began;
        over = *options->interrupt || !gp_channel_has_peer(channel) ||
               (options->seconds && now >= options->seconds);
        for (int i = 0; i < gpu->partition_count; i++)
            gauges[i] = read_gauge(&channel->data->jobs[i], &gpu->partitions[i]);
        if (!gp_recorder_note(ctx, recorder, now, gauges, over))
            return false;
        if (self.governor ? gp_governor_step(self.governor, now, gauges)
                          : gp_controller_step(self.controller, now, gauges))
            publish(self, channel->data);
    }
    return true;
}
