#include "src/format/quick_workload.h"

#include "src/format/xml/documents.h"

#include <string.h>
#include <unistd.h>

bool gp_quick_add_job(gp_ctx *ctx, gp_workload *workload, const char *word)
{
    const char *equals = access(word, F_OK) == 0 ? NULL : strchr(word, '=');
    const char *path = equals ? equals + 1 : word;
    const char *name = equals && equals > word ? gp_format(ctx, "%.*s", (int)(equals - word), word)
                                               : gp_path_stem(ctx, path);
    gp_job *job = name ? GP_APPEND(ctx, workload->jobs, workload->job_count) : NULL;
    if (!job)
        return false;
    *job = gp_blank_job(name);
    job->source.path = path;
    return true;
}

/* The job whose name and '=' begin the text, or -1. */
static int addressed_job(const gp_workload *workload, const char *text)
{
    for (int job = 0; job < workload->job_count; job++) {
        size_t length = strlen(workload->jobs[job].name);
        if (strncmp(text, workload->jobs[job].name, length) == 0 && text[length] == '=')
            return job;
    }
    return -1;
}

static bool set_attribute(gp_ctx *ctx, gp_workload *workload, const gp_field *field,
                          const char *text, int only_job)
{
    bool holds_pairs = strcmp(field->name, "where") == 0 || strcmp(field->name, "columns") == 0;
    if (only_job >= 0)
        text += strlen(workload->jobs[only_job].name) + 1;
    else if (!holds_pairs && strchr(text, '='))
        return gp_fail(ctx, GP_BAD_INPUT, "there is no job \"%.*s\"", (int)strcspn(text, "="),
                       text);
    for (int job = 0; job < workload->job_count; job++)
        if ((only_job < 0 || job == only_job) &&
            !gp_field_parse(ctx, field, text, &workload->jobs[job]))
            return false;
    return true;
}

bool gp_quick_set(gp_ctx *ctx, gp_workload *workload, const char *attribute, gp_texts values)
{
    const gp_field *field = gp_field_find(gp_job_fields, attribute);
    /* A value for one job wins over a value for all, whatever their order. */
    for (int addressed = 0; addressed <= 1; addressed++) {
        for (int i = 0; i < values.count; i++) {
            int job = addressed_job(workload, values.items[i]);
            if ((job >= 0) == addressed &&
                !set_attribute(ctx, workload, field, values.items[i], job))
                return gp_fail_within(ctx, "--%s", attribute);
        }
    }
    return true;
}

bool gp_quick_locate_devices(gp_ctx *ctx, gp_workload *workload, const char *holder)
{
    for (gp_gpu_type *type = workload->types; type < workload->types + workload->type_count; type++)
        if (access(type->reference, F_OK) == 0 &&
            !(type->reference = gp_path_reference(ctx, holder, type->reference)))
            return false;
    return true;
}
