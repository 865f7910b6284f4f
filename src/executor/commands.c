#include "src/executor/commands.h"

#include "models/core/number.h"
#include "src/executor/output.h"
#include "src/executor/process.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#define MEMORY_POLL_SECONDS 0.1

/* The place of one of a job's processes. */
typedef struct {
    gp_command_job *job;
    gp_service *service; /* NULL if it always has work */
    int index;           /* among the job's processes */
    gp_batch *taken;
    gp_process process;
    gp_output output;
    double since; /* when the figure now in the making began */
    /* Its throughput in this window is work / weight. */
    double work, weight;
} worker;

struct gp_commands {
    gp_host *host;
    gp_patience patience;
    worker *workers; /* each job's are together */
    struct pollfd *polls;
    int count;
    bool warm;
    double counts_from, memory_polled;
};

static void reap(const gp_commands *commands, worker *self)
{
    gp_process_reap(&self->process);
    if (!commands->host->memory_mib)
        self->job->peak_mib = fmax(self->job->peak_mib, self->process.peak_mib);
}

static void dismiss_all(void *subject)
{
    gp_commands *commands = subject;
    for (worker *each = commands->workers; each < commands->workers + commands->count; each++)
        if (each->process.keeper && commands->host->detach)
            commands->host->detach(commands->host, each->process.keeper);
    for (int i = 0; i < commands->count; i++)
        gp_process_dismiss(&commands->workers[i].process);
    for (int i = 0; i < commands->count; i++)
        reap(commands, &commands->workers[i]);
}

static bool hire(gp_ctx *ctx, gp_commands *commands, gp_command_job *job)
{
    worker model = {.job = job};
    gp_batch *batches = GP_NEW(ctx, gp_batch, job->procs);
    if (!batches || (job->program.pattern &&
                     !(model.output.pattern = gp_pattern_compile(ctx, job->program.pattern))))
        return false;
    if (job->load.count &&
        !(model.service = gp_service_new(ctx, job->load, job->procs, job->queue, job->seed)))
        return false;
    if (model.service)
        gp_service_link(model.service, job->links);
    if (job->program.directory && access(job->program.directory, X_OK) != 0)
        return gp_fail(ctx, GP_BAD_INPUT, "its directory %s: %s", job->program.directory,
                       strerror(errno));
    for (int i = 0; i < job->procs; i++) {
        model.index = i;
        model.taken = &batches[i];
        if (model.service && !(batches[i].items = GP_NEW(ctx, gp_item, job->batch)))
            return false;
        commands->workers[commands->count++] = model;
    }
    return true;
}

gp_commands *gp_commands_open(gp_ctx *ctx, gp_host *host, gp_command_job *jobs, int count,
                              gp_patience patience)
{
    int processes = 0;
    for (int j = 0; j < count; j++)
        processes += jobs[j].procs;
    gp_commands *commands = GP_NEW(ctx, gp_commands, 1);
    if (!commands || !(commands->workers = GP_NEW(ctx, worker, processes)) ||
        !(commands->polls = GP_NEW(ctx, struct pollfd, processes)))
        return NULL;
    commands->host = host;
    commands->patience = patience;
    for (int j = 0; j < count; j++)
        if (!hire(ctx, commands, &jobs[j])) {
            gp_prefix_error(ctx, "job \"%s\"", jobs[j].name);
            return NULL;
        }
    return gp_defer(ctx, dismiss_all, commands) ? commands : NULL;
}

static bool start_run(gp_ctx *ctx, worker *self, int batch)
{
    GP_SCRATCH(scratch, ctx->error);
    gp_confinement confinement = self->job->confinement;
    gp_environment *variables = &confinement.environment;
    confinement.directory = self->job->program.directory;
    variables->items = gp_copy(&scratch, variables->items, variables->count, sizeof(gp_variable));
    /* Its output is a terminal only so that lines come at once, and may have to be a pipe. */
    if (!variables->items || !gp_environment_add(&scratch, variables, "PYTHONUNBUFFERED", "1") ||
        !gp_environment_add(&scratch, variables, "TERM", "dumb") ||
        !gp_environment_add(&scratch, variables, "NO_COLOR", "1") ||
        !gp_environment_add(&scratch, variables, "GPUPLAN_BATCH", gp_format(&scratch, "%d", batch)))
        return false;
    char *argv[] = {"/bin/sh", "-c", (char *)self->job->program.command, NULL};
    self->output = (gp_output){.pattern = self->output.pattern};
    if (!gp_process_start(ctx, argv, &confinement, &self->process))
        return false;
    self->since = self->process.started;
    return true;
}

/* Starts a run if there is work for one, and brings `wake` forward to when there will be. */
static bool employ(gp_ctx *ctx, const gp_commands *commands, worker *self, double now, double *wake)
{
    if (self->process.keeper)
        return now - self->since < commands->patience.timeout ||
               gp_fail(ctx, GP_SYSTEM_FAILED,
                       "it gave no figure in %g s, so it has hung or needs a longer --timeout",
                       commands->patience.timeout);
    if (!self->service || !commands->warm)
        return start_run(ctx, self, self->job->batch);
    if (gp_service_take(self->service, self->index, now, self->job->batch, self->taken))
        return start_run(ctx, self, self->taken->count);
    *wake = fmin(*wake, gp_service_next(self->service, self->index));
    return true;
}

static void count_figure(const gp_commands *commands, worker *self, double work, double weight)
{
    if (self->since >= commands->counts_from) {
        self->work += work;
        self->weight += weight;
    }
    self->since = gp_now();
}

static bool judge_exit(gp_ctx *ctx, const worker *self)
{
    const gp_command_job *job = self->job;
    const gp_process *process = &self->process;
    const char *said = self->output.last_line, *lead_in = *said ? "; its last words: " : "";
    double seconds = process->ended - process->started;
    bool not_found = process->status == 126 || process->status == 127;
    if (process->status > 128 && process->status < 128 + SIGRTMIN)
        return gp_fail(ctx, GP_SYSTEM_FAILED, "it was ended by a signal, with status %d (%s)%s%s",
                       process->status, strsignal(process->status - 128), lead_in, said);
    if (process->status != 0)
        return gp_fail(ctx, not_found ? GP_BAD_INPUT : GP_SYSTEM_FAILED,
                       "it exited early, with status %d%s%s", process->status, lead_in, said);
    if (job->program.pattern && !job->program.repeats && !job->may_repeat)
        return gp_fail(ctx, GP_CHECK_FAILED,
                       "it exited early, after %.3g s; if it should be started again, give the job "
                       "its command, its pattern and repeats=\"true\"",
                       seconds);
    if (job->program.pattern && self->output.matches == 0 && self->since == process->started)
        return gp_fail(ctx, GP_BAD_INPUT, "it exited with no line that matches \"%s\"%s%s",
                       job->program.pattern, lead_in, said);
    if (seconds < job->shortest_run && self->taken->count == 0)
        return gp_fail(ctx, GP_CHECK_FAILED,
                       "it exited early, after %.3g s, far sooner than when it was profiled%s%s",
                       seconds, lead_in, said);
    return true;
}

static bool end_run(gp_ctx *ctx, const gp_commands *commands, worker *self)
{
    gp_command_job *job = self->job;
    gp_process *process = &self->process;
    reap(commands, self);
    if (!judge_exit(ctx, self))
        return false;
    if (job->program.pattern) {
        job->program.repeats = true;
        count_figure(commands, self, self->output.latest, 1);
    } else if (self->taken->count > 0) {
        gp_service_finish(self->service, self->taken, process->ended);
    } else {
        count_figure(commands, self, job->batch, process->ended - process->started);
    }
    return true;
}

static bool listen_to(gp_ctx *ctx, const gp_commands *commands, worker *self)
{
    char bytes[4096];
    gp_output *output = &self->output;
    ssize_t size = TEMP_FAILURE_RETRY(read(self->process.output, bytes, sizeof bytes));
    if (!(size > 0 ? gp_output_feed(ctx, output, bytes, size)
                   : gp_output_feed(ctx, output, "\n", 1)))
        return false;
    if (output->matches > 0 && !self->job->program.repeats) {
        count_figure(commands, self, output->sum, output->matches);
        output->sum = output->matches = 0;
    }
    return size > 0 || end_run(ctx, commands, self);
}

static void poll_memory(gp_commands *commands, double now)
{
    if (!commands->host->memory_mib || now < commands->memory_polled + MEMORY_POLL_SECONDS)
        return;
    commands->memory_polled = now;
    for (worker *each = commands->workers; each < commands->workers + commands->count; each++)
        if (each->process.keeper)
            each->job->peak_mib =
                fmax(each->job->peak_mib,
                     commands->host->memory_mib(commands->host, each->process.keeper));
}

bool gp_commands_advance(gp_ctx *ctx, gp_commands *commands, double seconds)
{
    double now = gp_now(), wake = now + fmin(seconds, MEMORY_POLL_SECONDS);
    for (int i = 0; i < commands->count; i++) {
        worker *each = &commands->workers[i];
        if (!employ(ctx, commands, each, now, &wake))
            return gp_fail_within(ctx, "job \"%s\"", each->job->name);
        commands->polls[i] =
            (struct pollfd){each->process.keeper ? each->process.output : -1, POLLIN, 0};
    }
    struct timespec wait = {.tv_nsec = (long)(1e9 * fmax(0, wake - gp_now()))};
    ppoll(commands->polls, (nfds_t)commands->count, &wait, NULL);
    if (commands->patience.interrupt && *commands->patience.interrupt)
        return gp_fail(ctx, GP_SYSTEM_FAILED, "interrupted");
    for (int i = 0; i < commands->count; i++)
        if (commands->polls[i].revents && !listen_to(ctx, commands, &commands->workers[i]))
            return gp_fail_within(ctx, "job \"%s\"", commands->workers[i].job->name);
    poll_memory(commands, gp_now());
    return true;
}

bool gp_commands_has_figures(const gp_commands *commands)
{
    for (const worker *each = commands->workers; each < commands->workers + commands->count; each++)
        if (each->weight == 0 && !(each->service && commands->warm))
            return false;
    return true;
}

void gp_commands_rewind(gp_commands *commands)
{
    commands->warm = true;
    commands->counts_from = gp_now();
    for (worker *each = commands->workers; each < commands->workers + commands->count; each++) {
        each->work = each->weight = 0;
        if (each->service)
            gp_service_restart(each->service, commands->counts_from);
    }
}

void gp_commands_read(gp_commands *commands, gp_reading *readings)
{
    for (worker *each = commands->workers; each < commands->workers + commands->count; readings++) {
        const gp_command_job *job = each->job;
        *readings =
            each->service ? gp_service_read(each->service, gp_now(), each->taken) : (gp_reading){0};
        for (int i = 0; i < job->procs; i++, each++) {
            if (!each->service && each->work > 0) {
                readings->capacity = readings->throughput += each->work / each->weight;
                readings->latency_ms =
                    gp_batch_reciprocal(job->batch, job->procs, readings->throughput);
            }
            each->work = each->weight = 0;
        }
    }
}
