/* Parses `split --on` and opens the back ends that it names. */
#include "src/executor/split/targets.h"

#include "models/core/number.h"
#include "models/core/split.h"
#include "src/runtime/tasks/run.h"

#include <string.h>

typedef struct {
    gp_backend_choice choice;
    gp_idset sms;
} request;

static bool parse_request(gp_ctx *ctx, const char *given, request *asked)
{
    static const gp_field fields[] = {
        GP_FIELD(request, choice.kind, "", CHOICE, .choices = gp_backend_names),
        GP_FIELD(request, choice.gpu, "", INT)};
    char *text = gp_format(ctx, "%s", given), *at = text ? strrchr(text, '@') : NULL;
    *asked = (request){.choice.gpu = -1};
    if (!text || (at && !gp_idset_parse(ctx, at + 1, &asked->sms)))
        return false;
    if (at)
        *at = '\0';
    if (!gp_field_parse(ctx, &fields[0], strsep(&text, ":"), asked))
        return false;
    if (asked->choice.kind == GP_BACKEND_CUDA)
        return gp_field_parse(ctx, &fields[1], text ? text : "0", asked);
    asked->choice.device = text;
    return (asked->choice.kind == GP_BACKEND_SIM) == (text != NULL) ||
           gp_fail(ctx, GP_BAD_INPUT, "write cuda[:GPU], cpu or sim:DEVICE, then any @SMS");
}

static bool same_device(const request *a, const request *b)
{
    if (a->choice.kind != b->choice.kind)
        return false;
    if (a->choice.kind == GP_BACKEND_SIM)
        return a->sms.count && b->sms.count && strcmp(a->choice.device, b->choice.device) == 0;
    return a->choice.gpu == b->choice.gpu;
}

static bool open_target(gp_ctx *ctx, const request *requests, gp_split_target *targets, int index)
{
    gp_split_target *target = &targets[index];
    target->simulated = requests[index].choice.device;
    for (int i = 0; i < index; i++)
        if (same_device(&requests[i], &requests[index]))
            target->backend = targets[i].backend;
    if ((!target->backend &&
         !(target->backend = gp_backend_open(ctx, &requests[index].choice, NULL))) ||
        !gp_device_choose_sms(ctx, target->backend->device, requests[index].sms, &target->sms))
        return false;
    for (int i = 0; i < index; i++)
        for (int j = 0; targets[i].backend == target->backend && j < target->sms.count; j++)
            if (gp_idset_has(targets[i].sms, target->sms.ids[j]))
                return gp_fail(ctx, GP_BAD_INPUT, "SM %d is in %s too", target->sms.ids[j],
                               targets[i].name);
    return true;
}

static const char *unique_name(gp_ctx *ctx, gp_texts texts, int index)
{
    int copy = 1;
    for (int i = 0; i < index; i++)
        copy += strcmp(texts.items[i], texts.items[index]) == 0;
    return copy == 1 ? texts.items[index] : gp_format(ctx, "%s (%d)", texts.items[index], copy);
}

bool gp_split_targets_open(gp_ctx *ctx, gp_texts texts, gp_split_targets *targets)
{
    if (texts.count > GP_MAX_SPLIT_DEVICES)
        return gp_fail(ctx, GP_BAD_INPUT, "there may be at most %d devices", GP_MAX_SPLIT_DEVICES);
    request *requests = GP_NEW(ctx, request, texts.count);
    *targets = (gp_split_targets){GP_NEW(ctx, gp_split_target, texts.count), texts.count};
    if (!requests || !targets->items)
        return false;
    for (int i = 0; i < texts.count; i++) {
        if (!(targets->items[i].name = unique_name(ctx, texts, i)) ||
            !parse_request(ctx, texts.items[i], &requests[i]) ||
            !open_target(ctx, requests, targets->items, i))
            return gp_fail_within(ctx, "--on %s", texts.items[i]);
    }
    return true;
}

bool gp_split_targets_of(gp_ctx *ctx, gp_backend *backend, gp_split_targets *targets)
{
    int sms = backend->device->sm_count, edges[] = {0, gp_max(1, sms / 4), sms};
    *targets = (gp_split_targets){GP_NEW(ctx, gp_split_target, 2), gp_min(sms, 2)};
    for (int i = 0; targets->items && i < gp_min(sms, 2); i++) {
        gp_split_target *target = &targets->items[i];
        const char *ids;
        target->backend = backend;
        if (!gp_sm_range(ctx, backend->device, edges[i], edges[i + 1] - edges[i], &target->sms) ||
            !(ids = gp_idset_text(ctx, target->sms)) ||
            !(target->name = gp_format(ctx, "%s@%s", backend->name, ids)))
            return false;
    }
    return targets->items;
}
