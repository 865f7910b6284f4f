#include "src/format/xml/llm_xml.h"

#define LLM(...) GP_FIELD(gp_llm, __VA_ARGS__)
static const gp_field llm_fields[] = {
    LLM(profile, "profile", PATH, .help = "A table with prefill_ms and decode_ms",
        .required = true),
    LLM(model, "model", TEXT, .help = "Picks the table's rows by their model column"),
    LLM(where, "where", TEXT, .help = "Picks rows by any column: seq_len=128,gpus=1"),
    LLM(decode_where, "decode-where", TEXT, .help = "Picks other rows for decode"),
    LLM(columns, "columns", TEXT, .help = "Renames the table's other columns: percent=mps"),
    LLM(ttft_ms, "ttft-ms", REAL, .help = "A ceiling on the time to the first token",
        .positive = true, .required = true),
    LLM(tbt_ms, "tbt-ms", REAL, .help = "A ceiling on the time between tokens", .positive = true,
        .required = true),
    LLM(rate, "rate", REAL, .help = "Prompts per second; ttft-ms is then for the 99th percentile",
        .positive = true),
    LLM(prefill_batch, "prefill-batch", INT, .help = "Prompts in one prefill", .min = 1),
    {0}};
const gp_element gp_llm_element = {.name = "llm",
                                   .help = "A language model whose prefill and decode share a GPU",
                                   .size = sizeof(gp_llm),
                                   .fields = llm_fields,
                                   .line_offset = offsetof(gp_llm, line)};

#define DIVISION(...) GP_FIELD(gp_division, __VA_ARGS__)
static const gp_field division_fields[] = {
    DIVISION(batch, "batch", INT, .identifies = true,
             .help = "The largest decode batch that it is for", .min = 1, .required = true),
    DIVISION(prefill_sms, "prefill-sms", INT, .help = "SMs for prefill", .max = GP_MAX_SMS),
    DIVISION(decode_sms, "decode-sms", INT, .help = "SMs for decode", .max = GP_MAX_SMS),
    DIVISION(prefill_batch, "prefill-batch", INT, .help = "The most prompts in one prefill"),
    DIVISION(ttft_ms, "ttft-ms", REAL, .help = "The time to the first token"),
    DIVISION(tbt_ms, "tbt-ms", REAL, .help = "The time between tokens"),
    DIVISION(least_decode_sms, "least-decode-sms", INT, .help = "The fewest that hold both limits"),
    DIVISION(most_decode_sms, "most-decode-sms", INT, .help = "The most that hold both limits"),
    DIVISION(shared_ttft_ms, "shared-ttft-ms", REAL, .help = "To the first token, unpartitioned"),
    DIVISION(shared_tbt_ms, "shared-tbt-ms", REAL, .help = "Between tokens, unpartitioned"),
    DIVISION(chunked_ttft_ms, "chunked-ttft-ms", REAL,
             .help = "To the first token, unpartitioned and with prefill in chunks"),
    {0}};
const gp_element gp_division_element = {.name = "division",
                                        .help = "Prefill's and decode's SMs at one decode batch",
                                        .size = sizeof(gp_division),
                                        .fields = division_fields,
                                        .line_offset = offsetof(gp_division, line)};

static bool add_phase(gp_ctx *ctx, gp_workload *workload, const char *name, const char *where)
{
    const gp_llm *llm = &workload->llm;
    gp_job *job = GP_APPEND(ctx, workload->jobs, workload->job_count);
    const char *columns = gp_format(ctx, "latency_ms=%s_ms%s%s", name, llm->columns ? "," : "",
                                    llm->columns ? llm->columns : "");
    if (!job || !columns)
        return false;
    *job = gp_blank_job(name);
    job->source = (gp_profile_source){
        .path = llm->profile, .model = llm->model, .where = where, .columns = columns};
    job->line = llm->line;
    return true;
}

static bool expand(gp_ctx *ctx, gp_workload *workload)
{
    const gp_llm *llm = &workload->llm;
    if (workload->job_count || workload->type_count != 1 || workload->types->count != 1)
        return gp_fail(ctx, GP_BAD_INPUT,
                       "<llm> divides one GPU, so the workload needs one <gpu> and no <job>");
    if (!workload->types->mechanism)
        workload->types->mechanism = workload->mechanism ? workload->mechanism : GP_GREEN;
    if (gp_rules(workload->types->mechanism)->placed)
        return gp_fail(ctx, GP_BAD_INPUT,
                       "prefill and decode share their memory, which MIG instances cannot");
    if (gp_objective_minimises(workload->objective))
        return gp_fail(ctx, GP_BAD_INPUT, "<llm> takes the throughput or the fairness objective");
    if (!add_phase(ctx, workload, "prefill", llm->where) ||
        !add_phase(ctx, workload, "decode", llm->decode_where ? llm->decode_where : llm->where))
        return false;
    gp_job *prefill = &workload->jobs[GP_PREFILL];
    prefill->rate = llm->rate;
    prefill->batch = llm->prefill_batch || llm->rate ? llm->prefill_batch : 1;
    if (llm->rate)
        prefill->p99_ms = llm->ttft_ms;
    else
        prefill->max_service_ms = llm->ttft_ms;
    workload->jobs[GP_DECODE].max_service_ms = llm->tbt_ms;
    return true;
}

bool gp_llm_expand(gp_ctx *ctx, const char *path, gp_workload *workload)
{
    return !workload->llm.profile || expand(ctx, workload) ||
           gp_fail_in(ctx, path, workload->llm.line);
}
