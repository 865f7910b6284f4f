/* The parts of a plan's report that cover pipelines and language models. */
#include "src/format/report/chain_report.h"

#include <math.h>

static void add_known(gp_text_table *table, double value)
{
    gp_text_figure(table, value > 0 ? value : NAN);
}

static void add_stage(gp_text_table *table, const gp_planned_stage *stage, double rate)
{
    gp_text_cell(table, "%s", stage->job);
    add_known(table, stage->throughput);
    gp_text_cell(table, "%.0f%%", 100 * rate / stage->throughput);
    add_known(table, stage->ms[GP_SERVICE_MS]);
    add_known(table, stage->ms[GP_P99_MS]);
    add_known(table, stage->slots);
}

bool gp_report_pipelines(gp_sheet *sheet, const gp_plan *plan)
{
    static const char *const headings[] = {"stage",   ">throughput", ">load", ">batch ms",
                                           ">p99 ms", ">ring slots", NULL};
    for (int p = 0; p < plan->pipeline_count; p++) {
        const gp_planned_pipeline *pipeline = &plan->pipelines[p];
        gp_planned_stage whole = {"end to end", pipeline->throughput,
                                  .ms = {pipeline->ms[GP_SERVICE_MS], pipeline->ms[GP_P99_MS]}};
        gp_text_table table = gp_text_open(sheet->ctx, headings);
        for (int i = 0; i < pipeline->stage_count; i++)
            add_stage(&table, &pipeline->stages[i], pipeline->rate);
        add_stage(&table, &whole, pipeline->rate);
        gp_sheet_heading(sheet, "Pipeline %s at %.6g items a second (predicted)", pipeline->name,
                         pipeline->rate);
        if (!gp_sheet_table(sheet, &table))
            return false;
    }
    return true;
}

static void add_wait(gp_text_table *table, const gp_division *division, double ms)
{
    if (ms > 0 || !division->shared_tbt_ms)
        add_known(table, ms);
    else
        gp_text_cell(table, "never");
}

static void add_division(gp_text_table *table, const gp_division *division)
{
    gp_text_cell(table, "%d", division->batch);
    add_known(table, division->prefill_sms);
    add_known(table, division->decode_sms);
    if (division->decode_sms)
        gp_text_cell(table, "%d-%d", division->least_decode_sms, division->most_decode_sms);
    else
        gp_text_cell(table, "none");
    add_known(table, division->ttft_ms);
    add_known(table, division->tbt_ms);
    add_wait(table, division, division->shared_ttft_ms);
    add_known(table, division->shared_tbt_ms);
    add_wait(table, division, division->chunked_ttft_ms);
}

bool gp_report_divisions(gp_sheet *sheet, const gp_plan *plan)
{
    static const char *const headings[] = {
        ">batch", ">prefill",     ">decode",     ">that hold",    ">TTFT",
        ">TBT",   ">shared TTFT", ">shared TBT", ">chunked TTFT", NULL};
    if (!plan->division_count)
        return true;
    gp_text_table table = gp_text_open(sheet->ctx, headings);
    int quicker = 0, held = 0;
    for (int i = 0; i < plan->division_count; i++) {
        const gp_division *each = &plan->divisions[i];
        add_division(&table, each);
        held += each->decode_sms > 0;
        quicker += each->chunked_ttft_ms > 0 && each->chunked_ttft_ms < each->ttft_ms;
    }
    gp_sheet_heading(sheet, "SMs for prefill and decode, by decode batch (predicted, in ms)");
    if (!gp_sheet_table(sheet, &table))
        return false;
    gp_sheet_line(sheet,
                  "Shared is the unpartitioned GPU, where a token waits for a whole prefill.");
    gp_sheet_line(sheet,
                  "Chunked is the same with prefill cut up, at no cost, to hold the TBT limit.");
    if (quicker)
        gp_sheet_line(sheet,
                      "Chunks give the first token sooner than partitions at %d of %d batches.",
                      quicker, held);
    return true;
}

void gp_text_verdict(gp_text_table *table, const gp_run_job *job)
{
    if (!job->unjudged)
        gp_text_cell(table, "%s%s", job->qos_met ? "met" : "MISSED ",
                     job->missed ? job->missed : "");
    else if (job->missed)
        gp_text_cell(table, "MISSED %s; not judged: %s", job->missed, job->unjudged);
    else
        gp_text_cell(table, "not judged: %s", job->unjudged);
}

bool gp_report_run_pipelines(gp_sheet *sheet, const gp_run *run)
{
    static const char *const headings[] = {
        "pipeline",       ">offered/s", ">measured/s", ">batches ms",
        ">predicted p99", ">p99 ms",    "QoS",         NULL};
    if (!run->pipeline_count)
        return true;
    gp_text_table table = gp_text_open(sheet->ctx, headings);
    for (int i = 0; i < run->pipeline_count; i++) {
        const gp_run_job *each = &run->pipelines[i];
        gp_text_cell(&table, "%s", each->name);
        add_known(&table, each->figures.offered);
        gp_text_figure(&table, each->figures.measured);
        add_known(&table, each->figures.latency_ms);
        add_known(&table, each->figures.predicted_p99_ms);
        add_known(&table, each->figures.p99_ms);
        gp_text_verdict(&table, each);
    }
    gp_sheet_heading(sheet, "From end to end");
    return gp_sheet_table(sheet, &table);
}
