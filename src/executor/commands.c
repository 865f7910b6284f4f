#include "src/executor/commands.h"

#include "models/core/number.h"
#include "src/executor/output.h"
#include "src/executor/process.h"
#include "src/executor/watchdog.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#define SENSOR_POLL_SECONDS 0.1

/* One of a job's processes, through all its runs. */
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
    gp_watchdog watchdog;
} worker;

struct gp_commands {
    gp_ctx *ctx;
    gp_host *host;
    gp_patience patience;
    worker *workers; /* each job's are together */
    struct pollfd *polls;
    int count;
    bool warm;
    double counts_from, sensors_polled;
    double power_sum_w; /* of the readings since the rewind */
    int power_readings;
};

static void reap(const gp_commands *commands, worker *self)
{
    gp_process_reap(&self->process);
    if (!commands->host->memory_mib)
        self->job->peak_mib = fmax(self->job->peak_mib, self->process.peak_mib);
}

static void stop_all(void *subject)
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

static bool add_workers(gp_ctx *ctx, gp_commands *commands, gp_command_job *job)
{
    worker prototype = {.job = job};
    gp_batch *batches = GP_NEW(ctx, gp_batch, job->procs);
    if (!batches || (job->program.pattern &&
                     !(prototype.output.pattern = gp_pattern_compile(ctx, job->program.pattern))))
        return false;
    if (job->load.count &&
        !(prototype.service = gp_service_new(ctx, job->load, job->procs, job->queue, job->seed)))
        return false;
    if (prototype.service)
        gp_service_link(prototype.service, job->links);
    if (job->program.directory && access(job->program.directory, X_OK) != 0)
        return gp_fail(ctx, GP_BAD_INPUT, "its directory %s: %s", job->program.directory,
                       strerror(errno));
    for (int i = 0; i < job->procs; i++) {
        prototype.index = i;
        prototype.taken = &batches[i];
        if (prototype.service && !(batches[i].items = GP_NEW(ctx, gp_item, job->batch)))
            return false;
        commands->workers[commands->count++] = prototype;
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
    commands->ctx = ctx;
    commands->host = host;
    commands->patience = patience;
    for (int j = 0; j < count; j++)
        if (!add_workers(ctx, commands, &jobs[j])) {
            gp_prefix_error(ctx, "job \"%s\"", jobs[j].name);
            return NULL;
        }
    return gp_defer(ctx, stop_all, commands) ? commands : NULL;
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
static bool start_if_due(gp_ctx *ctx, const gp_commands *commands, worker *self, double now,
                         double *wake)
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

static bool count_figure(const gp_commands *commands, worker *self, double work, double weight)
{
    gp_silence gap = {self->since, gp_now()};
    bool in_window = gap.from >= commands->counts_from;
    if (in_window) {
        self->work += work;
        self->weight += weight;
    }
    self->since = gap.to;
    /* A program that keeps running spends the time before its first figure on starting. */
    if (!self->process.keeper || gap.from != self->process.started)
        gp_watchdog_learn(&self->watchdog, gap.to - gap.from);
    /* A timed run's figure already holds all of its time. */
    bool accounted = in_window && !self->job->program.pattern;
    return !commands->warm || accounted || gp_watchdog_record(commands->ctx, &self->watchdog, gap);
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
        return count_figure(commands, self, self->output.latest, 1);
    }
    if (self->taken->count == 0)
        return count_figure(commands, self, job->batch, process->ended - process->started);
    gp_watchdog_learn(&self->watchdog, process->ended - process->started);
    gp_service_finish(self->service, self->taken, process->ended);
    return true;
}

static bool read_output(gp_ctx *ctx, const gp_commands *commands, worker *self)
{
    char bytes[4096];
    gp_output *output = &self->output;
    ssize_t size = TEMP_FAILURE_RETRY(read(self->process.output, bytes, sizeof bytes));
    if (!(size > 0 ? gp_output_feed(ctx, output, bytes, size)
                   : gp_output_feed(ctx, output, "\n", 1)))
        return false;
    if (output->matches > 0 && !self->job->program.repeats) {
        if (!count_figure(commands, self, output->sum, output->matches))
            return false;
        output->sum = output->matches = 0;
    }
    return size > 0 || end_run(ctx, commands, self);
}

static void poll_sensors(gp_commands *commands, double now)
{
    if (now < commands->sensors_polled + SENSOR_POLL_SECONDS)
        return;
    commands->sensors_polled = now;
    if (commands->warm && commands->host->power_w) {
        commands->power_sum_w += commands->host->power_w(commands->host);
        commands->power_readings++;
    }
    for (worker *each = commands->workers; each < commands->workers + commands->count; each++)
        if (each->process.keeper && commands->host->memory_mib)
            each->job->peak_mib =
                fmax(each->job->peak_mib,
                     commands->host->memory_mib(commands->host, each->process.keeper));
}

bool gp_commands_advance(gp_ctx *ctx, gp_commands *commands, double seconds)
{
    double now = gp_now(), wake = now + fmin(seconds, SENSOR_POLL_SECONDS);
    for (int i = 0; i < commands->count; i++) {
        worker *each = &commands->workers[i];
        if (!start_if_due(ctx, commands, each, now, &wake))
            return gp_fail_within(ctx, "job \"%s\"", each->job->name);
        commands->polls[i] =
            (struct pollfd){each->process.keeper ? each->process.output : -1, POLLIN, 0};
    }
    struct timespec wait = {.tv_nsec = (long)(1e9 * fmax(0, wake - gp_now()))};
    ppoll(commands->polls, (nfds_t)commands->count, &wait, NULL);
    if (commands->patience.interrupt && *commands->patience.interrupt)
        return gp_fail(ctx, GP_SYSTEM_FAILED, "interrupted");
    for (int i = 0; i < commands->count; i++)
        if (commands->polls[i].revents && !read_output(ctx, commands, &commands->workers[i]))
            return gp_fail_within(ctx, "job \"%s\"", commands->workers[i].job->name);
    poll_sensors(commands, gp_now());
    return true;
}

bool gp_commands_has_figures(const gp_commands *commands)
{
    for (const worker *each = commands->workers; each < commands->workers + commands->count; each++)
        if (each->weight == 0 && !(each->service && commands->warm))
            return false;
    return true;
}

static gp_silence current_silence(const worker *self, double now)
{
    return (gp_silence){self->process.keeper ? self->since : now, now};
}

static double hung_seconds(const worker *self, double now)
{
    double silent = now - current_silence(self, now).from;
    return silent > gp_watchdog_hang_seconds(&self->watchdog) ? silent : 0;
}

bool gp_commands_can_close(const gp_commands *commands, double at)
{
    double now = gp_now();
    for (const worker *each = commands->workers; each < commands->workers + commands->count;
         each++) {
        bool measured = each->weight > 0 || each->service;
        bool alive = current_silence(each, now).from >= at;
        if (!(measured && alive) && !hung_seconds(each, now))
            return false;
    }
    return true;
}

double gp_commands_hung_seconds(const gp_commands *commands, int job)
{
    const gp_command_job *wanted = commands->workers->job + job;
    double now = gp_now(), longest = 0;
    for (const worker *each = commands->workers; each < commands->workers + commands->count; each++)
        if (each->job == wanted)
            longest = fmax(longest, hung_seconds(each, now));
    return longest;
}

double gp_commands_power_w(const gp_commands *commands)
{
    return commands->power_readings ? commands->power_sum_w / commands->power_readings : NAN;
}

/* The part of the time since the rewind in which it was not stalled. */
static double working_fraction(const gp_commands *commands, const worker *self)
{
    double now = gp_now(), opened = commands->counts_from;
    if (!commands->warm)
        return 1;
    return 1 - gp_watchdog_stalled(&self->watchdog, opened, current_silence(self, now)) /
                   (now - opened);
}

void gp_commands_rewind(gp_commands *commands)
{
    commands->warm = true;
    commands->counts_from = gp_now();
    commands->sensors_polled = 0;
    for (worker *each = commands->workers; each < commands->workers + commands->count; each++) {
        each->work = each->weight = 0;
        if (each->service)
            gp_service_restart(each->service, commands->counts_from);
    }
}

void gp_commands_read(gp_commands *commands, gp_service_progress *readings)
{
    for (worker *each = commands->workers; each < commands->workers + commands->count; readings++) {
        const gp_command_job *job = each->job;
        *readings = each->service ? gp_service_read(each->service, gp_now(), each->taken)
                                  : (gp_service_progress){0};
        for (int i = 0; i < job->procs; i++, each++) {
            if (!each->service && each->work > 0) {
                readings->throughput +=
                    each->work / each->weight * working_fraction(commands, each);
                readings->capacity = readings->throughput;
                readings->latency_ms =
                    gp_batch_reciprocal(job->batch, job->procs, readings->throughput);
            }
            each->work = each->weight = 0;
        }
    }
}
