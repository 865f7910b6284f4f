#include "src/executor/selftest/selftest.h"

#include "kernels/suite/suite.h"
#include "models/core/number.h"
#include "src/backend/machine.h"
#include "src/executor/selftest/trial.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define POLL_SECONDS 1e-3
/* After this, a killed process is stuck in the driver, and is left there. */
#define KILL_SECONDS 5
/* The back end gives a job up well within the limit, since its account of a hang says the most. */
#define HANG_PART_OF_LIMIT (1.0 / 3)

typedef struct gp_listed_check {
    gp_check check;
    const gp_kernel *kernel;
} listed_check;

static bool list_checks(gp_ctx *ctx, listed_check **entries, int *count)
{
    const gp_check *const lists[] = {gp_plain_checks, gp_pinning_checks, gp_application_checks};
    listed_check *added;
    for (int i = 0; i < GP_LENGTH(lists); i++)
        for (const gp_check *check = lists[i]; check->name; check++) {
            if (!(added = GP_APPEND(ctx, *entries, *count)))
                return false;
            added->check = *check;
        }
    for (const gp_kernel *const *kernel = gp_suite; *kernel; kernel++) {
        const char *name = gp_format(ctx, "kernel-%s", (*kernel)->name);
        if (!name || !(added = GP_APPEND(ctx, *entries, *count)))
            return false;
        *added = (listed_check){{name, gp_check_kernel, GP_PINNING_CHECK}, *kernel};
    }
    return true;
}

static bool is_named(const listed_check *entry, const char *start)
{
    return strncmp(entry->check.name, start, strlen(start)) == 0;
}

static bool names_a_check(gp_ctx *ctx, const listed_check *entries, int count, const char *start)
{
    gp_suggestion suggestion = {.typed = start};
    for (int i = 0; i < count; i++) {
        if (is_named(&entries[i], start))
            return true;
        gp_suggest(&suggestion, entries[i].check.name);
    }
    if (suggestion.best)
        return gp_fail(ctx, GP_BAD_INPUT, "no check is named \"%s\"; did you mean %s?", start,
                       suggestion.best);
    return gp_fail(ctx, GP_BAD_INPUT, "no check is named \"%s\"; see gpuplan-selftest(1)", start);
}

/* In memory that is shared with the check's process. */
typedef struct {
    gp_check_result result;
    gp_error error;
    const char *stage; /* NULL once it has ended */
} check_record;

static void describe_device(const gp_device *device, gp_tested_device *tested)
{
    const char *driver = device->provenance.driver;
    snprintf(tested->name, sizeof tested->name, "%s", device->name);
    snprintf(tested->product, sizeof tested->product, "%s",
             device->product ? device->product : device->name);
    snprintf(tested->uuid, sizeof tested->uuid, "%s", device->uuid ? device->uuid : "");
    snprintf(tested->driver, sizeof tested->driver, "%s", driver ? driver : "");
    tested->sms = device->sm_count;
}

static void run_check(const gp_selftest_options *options, const listed_check *entry,
                      check_record *record)
{
    gp_ctx ctx = gp_ctx_open(&record->error);
    gp_check_result *result = &record->result;
    gp_trial trial = {.ctx = &ctx,
                      .backend = gp_backend_open(&ctx, &options->backend, NULL),
                      .small = options->small,
                      .gpu = gp_max(options->backend.gpu, 0),
                      .kernel = entry->kernel,
                      .hang_seconds = HANG_PART_OF_LIMIT * options->timeout,
                      .stage = &record->stage};
    if (trial.backend) {
        describe_device(trial.backend->device, &result->device);
        record->stage = "under way";
        if (entry->check.run(&trial))
            result->verdict = trial.skipped ? GP_SKIPPED : GP_PASSED;
    }
    int unfilled = 0;
    for (int job = 0; job < trial.job_count; job++)
        unfilled += trial.proofs[job].unfilled_slots;
    if (result->verdict == GP_PASSED && unfilled)
        snprintf(result->detail, sizeof result->detail, "%s; %d block slots stayed empty",
                 trial.detail, unfilled);
    else
        snprintf(result->detail, sizeof result->detail, "%.*s", (int)sizeof result->detail - 1,
                 result->verdict == GP_FAILED ? record->error.message : trial.detail);
    record->stage = "closing the back end";
    gp_ctx_close(&ctx);
    record->stage = NULL;
}

static bool await_child(pid_t child, double seconds, int *status)
{
    for (double deadline = gp_now() + seconds; waitpid(child, status, WNOHANG) == 0;) {
        if (gp_now() > deadline)
            return false;
        gp_sleep(POLL_SECONDS);
    }
    return true;
}

/* What the check had found by then is kept, since a failure is often followed by a hang. */
static bool record_cut_short(gp_ctx *ctx, check_record *record, const char *how)
{
    gp_check_result *result = &record->result;
    const char *detail = how ? gp_format(ctx, "%s while %s%s%s", how, record->stage,
                                         *result->detail ? ", after: " : "", result->detail)
                             : NULL;
    if (!detail)
        return false;
    result->verdict = GP_FAILED;
    snprintf(result->detail, sizeof result->detail, "%s", detail);
    return true;
}

/* A kernel that crashes or hangs spoils its CUDA context until the process ends. */
static bool run_in_child(gp_ctx *ctx, const gp_selftest_options *options, const listed_check *entry,
                         check_record *record)
{
    pid_t parent = getpid(), child = fork();
    int status = 0;
    if (child < 0)
        return gp_fail(ctx, GP_SYSTEM_FAILED, "cannot start a process: %s", strerror(errno));
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (getppid() == parent)
            run_check(options, entry, record);
        _exit(0);
    }
    if (!await_child(child, options->timeout, &status)) {
        kill(child, SIGKILL);
        await_child(child, KILL_SECONDS, &status);
        return !record->stage ||
               record_cut_short(ctx, record, gp_format(ctx, "killed at %g s", options->timeout));
    }
    if (!record->stage)
        return true;
    return record_cut_short(ctx, record,
                            WIFSIGNALED(status)
                                ? gp_format(ctx, "crashed (%s)", strsignal(WTERMSIG(status)))
                                : gp_format(ctx, "exited with %d", WEXITSTATUS(status)));
}

static bool is_chosen(const listed_check *entry, gp_texts only)
{
    for (int i = 0; i < only.count; i++)
        if (is_named(entry, only.items[i]))
            return true;
    return !only.count;
}

static bool has_failed(const gp_check_result *results, int count, const char *name)
{
    for (int i = 0; i < count; i++)
        if (gp_same_text(results[i].name, name))
            return results[i].verdict == GP_FAILED;
    return false;
}

static void unmap_record(void *record)
{
    munmap(record, sizeof(check_record));
}

bool gp_selftest_run(gp_ctx *ctx, gp_selftest *selftest, int index)
{
    const gp_selftest_options *options = &selftest->options;
    const listed_check *entry = &selftest->checks[index];
    gp_check_result *result = &selftest->results[index];
    if (has_failed(selftest->results, index, entry->check.needs)) {
        *result = (gp_check_result){.name = entry->check.name, .verdict = GP_SKIPPED};
        snprintf(result->detail, sizeof result->detail, "needs %s, which failed",
                 entry->check.needs);
        return true;
    }
    GP_SCRATCH(scratch, ctx->error);
    check_record *record =
        mmap(NULL, sizeof *record, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (!gp_defer(&scratch, unmap_record, record == MAP_FAILED ? NULL : record))
        return false;
    double began = gp_now();
    record->stage = "opening the back end";
    if (options->in_process)
        run_check(options, entry, record);
    else if (!run_in_child(&scratch, options, entry, record))
        return false;
    *result = record->result;
    result->name = entry->check.name;
    result->seconds = gp_now() - began;
    if (index || result->device.sms)
        return true;
    return gp_fail(ctx, record->error.status ? record->error.status : GP_SYSTEM_FAILED, "%s",
                   result->detail);
}

gp_selftest *gp_selftest_open(gp_ctx *ctx, const gp_selftest_options *options)
{
    gp_selftest *selftest = GP_NEW(ctx, gp_selftest, 1);
    int count = 0;
    if (!selftest || !list_checks(ctx, &selftest->checks, &count) ||
        !(selftest->results = GP_NEW(ctx, gp_check_result, count)))
        return NULL;
    selftest->options = *options;
    for (int i = 0; i < options->only.count; i++)
        if (!names_a_check(ctx, selftest->checks, count, options->only.items[i]))
            return NULL;
    for (int i = 0; i < count; i++)
        if (is_chosen(&selftest->checks[i], options->only))
            selftest->checks[selftest->count++] = selftest->checks[i];
    return selftest;
}
