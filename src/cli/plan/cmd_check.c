#include "models/check/rule_changes.h"
#include "src/cli/command.h"
#include "src/cli/plan/traffic.h"
#include "src/format/io/json.h"
#include "src/format/io/notes.h"
#include "src/format/load.h"
#include "src/format/report/observed.h"
#include "src/format/table/latency_log.h"
#include "src/format/xml/documents.h"

typedef struct {
    const char *observed, *report;
    gp_texts traffic;
} check_options;

static const gp_field options[] = {
    GP_FIELD(check_options, observed, "observed", PATH,
             .help = "Also judge a deployment by its log of job, time_s and latency_ms",
             .placeholder = "LOG"),
    GP_FIELD(check_options, traffic, "traffic", TEXTS,
             .help = "Replay this traffic in place of the workload's", .placeholder = "[JOB=]FILE"),
    GP_FIELD(check_options, report, "report", PATH, .help = "Draw the replay, as .html or .svg"),
    {0}};

static json_t *findings_json(const gp_plan *plan, gp_findings findings)
{
    json_t *list = json_array();
    for (int i = 0; list && i < findings.count; i++) {
        if (json_array_append_new(list, json_pack("{s:i, s:s}", "line", findings.items[i].line,
                                                  "text", findings.items[i].text)) != 0) {
            json_decref(list);
            return NULL;
        }
    }
    return json_pack("{s:b, s:f, s:b, s:o}", "ok", findings.count == 0, "value", plan->value,
                     "bound_verified", false, "findings", list);
}

static void print_unknown_memory(const gp_plan *plan)
{
    for (const gp_plan_gpu *gpu = plan->gpus; gpu < plan->gpus + plan->gpu_count; gpu++) {
        for (int i = 0; gpu->memory_mib && i < gpu->partition_count; i++) {
            if (gpu->partitions[i].memory_mib)
                continue;
            printf("Nor has it verified that the jobs fit in memory: \"%s\" has no memory-mib.\n",
                   gpu->partitions[i].job);
            return;
        }
    }
}

static bool report(gp_invocation *call, const gp_plan *plan, gp_findings findings,
                   const gp_traffic_view *traffic)
{
    const char *path = call->operands[0];
    if (call->json &&
        !gp_json_print(call->ctx, stdout,
                       gp_with_traffic(call->ctx, findings_json(plan, findings), traffic)))
        return false;
    if (!call->json && !findings.count)
        printf("%s: the plan is legal, holds its limits, and its figures follow from its inputs "
               "(%s %.6g).\ncheck has not verified the bound of %.6g%s: only planning again "
               "proves a bound.\n",
               path, gp_objective_names[plan->objective], plan->value, plan->bound,
               plan->status == GP_OPTIMAL ? ", on which the status optimal rests" : "");
    if (!call->json && !findings.count)
        print_unknown_memory(plan);
    if (!call->json && !gp_sheet_write(call->ctx, NULL, gp_report_traffic, traffic))
        return false;
    for (int i = 0; i < findings.count; i++)
        fprintf(stderr, "%s:%d: %s\n", path,
                findings.items[i].line ? findings.items[i].line : plan->line,
                findings.items[i].text);
    return !findings.count || gp_fail(call->ctx, GP_CHECK_FAILED, "%s fails its check", path);
}

static bool judge_log(gp_invocation *call, const char *path, const gp_workload *workload,
                      const gp_plan *plan)
{
    gp_latency_log log;
    gp_observed observed;
    gp_texts notes = {0};
    if (!gp_latency_log_read(call->ctx, path, workload, &notes, &log))
        return false;
    gp_notes_print(notes, stderr);
    if (!gp_judge_log(call->ctx, workload, plan, &log, &observed))
        return gp_fail_in(call->ctx, path, 1);
    if (call->json) {
        json_t *json = findings_json(plan, (gp_findings){0});
        if (json_object_update_new(json, gp_json_of(&gp_observed_element, &observed)) != 0) {
            json_decref(json);
            json = NULL;
        }
        if (!gp_json_print(call->ctx, stdout, json))
            return false;
    } else if (!report(call, plan, (gp_findings){0}, &(gp_traffic_view){0}) ||
               !gp_sheet_write(call->ctx, NULL, gp_report_observed, &observed)) {
        return false;
    }
    return observed.ok || gp_fail(call->ctx, GP_CHECK_FAILED, "%s: %s", path, observed.summary);
}

/* The plan holds, but today's catalogue may allow a better one. */
static bool note_changes(gp_invocation *call, const gp_plan *plan, const gp_workload *workload)
{
    gp_findings changes = {0};
    if (!gp_list_changes(call->ctx, plan, workload, NULL, &changes))
        return false;
    for (int i = 0; i < changes.count; i++)
        fprintf(stderr, "%s: note: %s\n", call->operands[0], changes.items[i].text);
    return true;
}

static bool list_misses(gp_ctx *ctx, const gp_replay *replay, gp_findings *findings)
{
    for (int job = 0; job < replay->service_count; job++) {
        const gp_service_replay *service = &replay->services[job];
        if (!service->missed)
            continue;
        const gp_window *worst = &service->windows[service->worst];
        gp_finding *finding = GP_APPEND(ctx, findings->items, findings->count);
        if (!finding ||
            !(finding->text = gp_format(
                  ctx,
                  "job \"%s\" %s in %d of %d windows; the worst, from %.0f s, has a p99 of %.4g ms",
                  service->job->name, service->job->p99_ms ? "misses its p99-ms" : "falls behind",
                  service->missed, service->window_count, worst->start_s, worst->p99_ms)))
            return false;
    }
    return true;
}

static bool run(gp_invocation *call, const void *values)
{
    const check_options *chosen = values;
    gp_ctx *ctx = call->ctx;
    const char *path = call->operands[0];
    if (gp_path_has_extension(path, "yaml") || gp_path_has_extension(path, "yml"))
        return gp_fail(ctx, GP_BAD_INPUT,
                       "%s:1: this is not a plan; to check a mig-parted layout, use gpuplan import "
                       "FILE --device DEVICE",
                       path);
    const gp_plan *plan = gp_plan_load(ctx, path);
    if (!plan)
        return false;
    const gp_model *model = gp_plan_model(ctx, plan);
    if (!model && ctx->error->status == GP_CHECK_FAILED) {
        gp_finding changed = {gp_format(ctx, "%s", ctx->error->message), 0};
        return changed.text &&
               report(call, plan, (gp_findings){&changed, 1}, &(gp_traffic_view){0});
    }
    gp_findings findings = {0};
    if (!model)
        return gp_fail_in(ctx, path, plan->line);
    if (!gp_check_plan(ctx, model, plan, &findings) ||
        (!findings.count && !note_changes(call, plan, model->workload)))
        return false;
    gp_traffic_view traffic = {0};
    if (!findings.count &&
        !(gp_view_traffic(ctx, model, plan, chosen->traffic, chosen->report, &traffic) &&
          gp_write_traffic_report(ctx, chosen->report, &traffic) &&
          list_misses(ctx, &traffic.traffic, &findings)))
        return false;
    return chosen->observed && !findings.count
               ? judge_log(call, chosen->observed, model->workload, plan)
               : report(call, plan, findings, &traffic);
}

const gp_command gp_command_check = {.name = "check",
                                     .usage = "PLAN [--traffic [JOB=]FILE]... [--observed LOG]",
                                     .summary =
                                         "Re-derive a plan's legality and figures from its inputs",
                                     .example = "gpuplan check plan.xml",
                                     .options = options,
                                     .options_size = sizeof(check_options),
                                     .least_operands = 1,
                                     .most_operands = 1,
                                     .run = run};
