#include "src/format/history/job_history.h"

#include "models/core/number.h"
#include "src/format/history/sacct.h"
#include "src/format/io/notes.h"
#include "src/format/table/records.h"
#include "src/format/traffic/date.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MOST_JOBS = 2000000, MOST_GPUS = 1000000 };
/* What Slurm's backfill takes for a job with no time limit. */
#define YEAR_S (365 * 86400.0)
/* Past the year 5000, so a larger time is in a finer unit. */
#define MOST_SECONDS 1e11

typedef enum {
    SUBMIT,
    ELIGIBLE,
    START,
    END,
    DURATION,
    LIMIT,
    TRES,
    USAGE,
    GPUS,
    SHARE,
    MEMORY,
    MIG,
    ID,
    NAME,
    ROLES
} column_role;

/* A role takes the first of its headings that the table has. Case and punctuation are ignored. */
static const struct {
    column_role role;
    const char *name;
    double scale; /* of a number, to seconds, MiB or a fraction; 0 if it names no unit */
} headings[] = {{SUBMIT, "submit"},
                {SUBMIT, "submit_s", 1},
                {SUBMIT, "submit_time"},
                {SUBMIT, "submit_time_s", 1},
                {SUBMIT, "submitted"},
                {SUBMIT, "creation_time"},
                {SUBMIT, "arrival"},
                {SUBMIT, "arrival_time"},
                {SUBMIT, "time_s", 1},
                {ELIGIBLE, "eligible"},
                {START, "start"},
                {START, "start_s"},
                {START, "start_time"},
                {START, "scheduled_time"},
                {END, "end"},
                {END, "end_s"},
                {END, "end_time"},
                {END, "deletion_time"},
                {DURATION, "ElapsedRaw"},
                {DURATION, "elapsed"},
                {DURATION, "duration"},
                {DURATION, "duration_s"},
                {DURATION, "duration_min", 60},
                {DURATION, "duration_h", 3600},
                {DURATION, "runtime"},
                {DURATION, "runtime_s"},
                {LIMIT, "TimelimitRaw", 60},
                {LIMIT, "time_limit_s"},
                {LIMIT, "Timelimit", 60},
                {TRES, "AllocTRES"},
                {TRES, "ReqTRES"},
                {USAGE, "TRESUsageInMax"},
                {GPUS, "gpus"},
                {GPUS, "num_gpu"},
                {GPUS, "num_gpus"},
                {GPUS, "gpu_num"},
                {GPUS, "gpu_count"},
                {SHARE, "gpu_share"},
                {SHARE, "gpu_milli", 0.001},
                {SHARE, "gpu_percent", 0.01},
                {MEMORY, "gpu_memory_mib"},
                {MEMORY, "gpu_memory_gib", 1024},
                {MEMORY, "gpu_memory_gb", 1024},
                {MIG, "mig_profile"},
                {ID, "JobIDRaw"},
                {ID, "JobID"},
                {NAME, "JobName"},
                {NAME, "job"},
                {NAME, "name"}};

typedef enum { NO_GPU, NEVER_RAN, NO_END, REPEATED, SHARDED, NO_USAGE, REMARKS } remark;
static const char *const remark_texts[REMARKS] = {
    [NO_GPU] = "jobs left out for using no GPU",
    [NEVER_RAN] = "jobs left out for never having started",
    [NO_END] = "jobs left out for having no end or duration",
    [REPEATED] = "repeated records counted once",
    [SHARDED] = "jobs with gres/shard, whose size is not recorded, taken to need a whole GPU",
    [NO_USAGE] = "jobs with no recorded usage, taken to need their whole GPU"};

typedef enum { NO_FORM, SECONDS, LOCAL_DATE, ZONED_DATE } time_form;
static const char *const form_texts[] = {"", "a number of seconds", "a date with no time zone",
                                         "a date with a time zone"};

/* A row: a job, or one of its steps. */
typedef struct {
    const char *id; /* sacct's; a step's goes on with a dot */
    gp_past_job job;
    int instances; /* MIG instances, each of which is replayed as a job; 1 for other jobs */
    bool is_step;
    double used_mib, busy_pct;
} job_record;

typedef struct {
    gp_ctx *ctx;
    gp_table table;
    int columns[ROLES];
    double scales[ROLES];
    bool by_usage;
    gp_date_order order;
    time_form form;
    int form_line, row;
    struct {
        int count, line;
    } remarks[REMARKS];
    job_record *records;
    int record_count;
} history_reader;

static bool has(const history_reader *self, column_role role)
{
    return self->columns[role] >= 0;
}

static const char *cell(const history_reader *self, column_role role)
{
    return gp_table_cell(&self->table, self->row, self->columns[role]);
}

static bool blame(const history_reader *self, column_role role)
{
    gp_table_blame(self->ctx, &self->table, self->row, self->columns[role]);
    return false;
}

#define refuse(self, role, ...)                                                                    \
    (gp_set_error((self)->ctx, GP_BAD_INPUT, __VA_ARGS__), blame(self, role))

static void add_remark(history_reader *self, remark kind, int line)
{
    if (!self->remarks[kind].count++ || line < self->remarks[kind].line)
        self->remarks[kind].line = line;
}

static bool is_blank(const char *text)
{
    static const char *const words[] = {"", "unknown", "none", "n/a", "null", "nan"};
    for (int i = 0; i < GP_LENGTH(words); i++)
        if (strcasecmp(text, words[i]) == 0)
            return true;
    return false;
}

/* NAN for a blank, as for the two below. */
static bool read_amount(const history_reader *self, column_role role, double *value)
{
    *value = NAN;
    if (is_blank(cell(self, role)))
        return true;
    if (!gp_record_amount(self->ctx, &self->table, self->row, self->columns[role], value))
        return false;
    *value *= self->scales[role] ? self->scales[role] : 1;
    return true;
}

static bool read_time(history_reader *self, column_role role, double *seconds)
{
    const char *text = cell(self, role);
    time_form form = SECONDS;
    *seconds = NAN;
    if (is_blank(text))
        return true;
    const char *dot = strchr(text, '.');
    bool is_number = !strpbrk(text + 1, ":/-") && (!dot || dot == strrchr(text, '.')) &&
                     !text[strspn(text, "0123456789.,+-eE '\xc2\xa0\xe2\x80\xaf")];
    if (is_number || !isnan(gp_table_figure(&self->table, self->row, self->columns[role]))) {
        if (!read_amount(self, role, seconds))
            return false;
    } else {
        gp_date date;
        if (!gp_date_parse(self->ctx, text, &self->order, &date))
            return blame(self, role);
        *seconds = date.seconds;
        form = date.has_zone ? ZONED_DATE : LOCAL_DATE;
    }
    if (*seconds > MOST_SECONDS)
        return refuse(self, role, "%.80s is too large to be in seconds", text);
    if (!self->form) {
        self->form = form;
        self->form_line = self->table.rows[self->row].line;
    }
    return form == self->form || refuse(self, role, "%.80s is %s, and line %d has %s", text,
                                        form_texts[form], self->form_line, form_texts[self->form]);
}

static bool read_duration(const history_reader *self, column_role role, double *seconds)
{
    const char *text = cell(self, role);
    if (!strchr(text, ':')) {
        if (!read_amount(self, role, seconds))
            return false;
    } else if (!gp_parse_elapsed(text, has(self, TRES), seconds)) {
        return refuse(self, role, "\"%.80s\" is not a duration such as 01:30:00 or 2-01:30:00",
                      text);
    }
    return !(*seconds > MOST_SECONDS) ||
           refuse(self, role, "%.80s is too large to be in seconds", text);
}

static bool read_limit(const history_reader *self, double *seconds)
{
    const char *text = cell(self, LIMIT);
    *seconds = YEAR_S;
    return strcasecmp(text, "UNLIMITED") == 0 || strcasecmp(text, "INVALID") == 0 ||
           strncasecmp(text, "Partition", strlen("Partition")) == 0 ||
           read_duration(self, LIMIT, seconds);
}

/* Without --parsable, sacct cuts a long value short and ends it with a plus. */
static bool refuse_cut(const history_reader *self, column_role role)
{
    return refuse(self, role, "sacct cut \"%.80s\" short; run it with --parsable2",
                  cell(self, role));
}

static bool is_cut(const char *text)
{
    return *text && text[strlen(text) - 1] == '+';
}

static bool read_tres(const history_reader *self, column_role role, gp_gpu_tres *tres)
{
    if (is_cut(cell(self, role)))
        return refuse_cut(self, role);
    return gp_parse_tres(self->ctx, cell(self, role), tres) || blame(self, role);
}

static bool set_gpus(const history_reader *self, column_role role, double gpus, job_record *record)
{
    if (gpus > MOST_GPUS || (gpus > 1 && gpus != floor(gpus)))
        return refuse(self, role, "%g GPUs is neither a part of one nor a whole number up to %d",
                      gpus, MOST_GPUS);
    record->job.gpus = (int)ceil(gpus);
    record->job.share = fmin(gpus, 1);
    if (record->job.mig_slices && gpus) {
        record->instances = record->job.gpus;
        record->job.gpus = 1;
        record->job.share = 0;
    }
    return true;
}

static bool read_slurm_need(history_reader *self, job_record *record)
{
    enum { MPS_PER_GPU = 100 };
    gp_gpu_tres tres;
    if (!read_tres(self, TRES, &tres))
        return false;
    record->job.mig_slices = tres.mig_slices;
    record->job.mig_gb = tres.mig_gb;
    if (tres.shards && !tres.gpus) {
        add_remark(self, SHARDED, record->job.line);
        tres.gpus = 1;
    }
    return set_gpus(self, TRES, tres.gpus ? tres.gpus : fmin(1, tres.mps / MPS_PER_GPU), record);
}

static bool read_table_need(const history_reader *self, job_record *record)
{
    gp_past_job *job = &record->job;
    double gpus, share, memory_mib;
    if (!read_amount(self, GPUS, &gpus) || !read_amount(self, SHARE, &share) ||
        !read_amount(self, MEMORY, &memory_mib))
        return false;
    if (!is_blank(cell(self, MIG)) &&
        !gp_mig_name_size(cell(self, MIG), &job->mig_slices, &job->mig_gb))
        return refuse(self, MIG, "\"%.80s\" is not such as 3g.40gb", cell(self, MIG));
    if (share > 1)
        return refuse(self, SHARE, "%.80s is more than one GPU", cell(self, SHARE));
    job->memory_mib = isnan(memory_mib) ? 0 : memory_mib;
    if (!isnan(gpus))
        return set_gpus(self, GPUS, gpus == 1 && share > 0 ? share : gpus, record);
    if (!isnan(share) || job->mig_slices)
        return set_gpus(self, SHARE, job->mig_slices ? 1 : share, record);
    job->gpus = memory_mib > 0;
    return !isnan(memory_mib) ||
           refuse(self, GPUS, "the job has no GPU need; write 0 for one that uses no GPU");
}

/* The duration is NAN for a job that has not ended. */
static bool read_times(history_reader *self, gp_past_job *job, bool *started)
{
    double eligible, start, end;
    if (!read_time(self, SUBMIT, &job->submit_s) || !read_time(self, ELIGIBLE, &eligible) ||
        !read_time(self, START, &start) || !read_duration(self, DURATION, &job->duration_s) ||
        !read_limit(self, &job->limit_s))
        return false;
    if (isnan(job->submit_s))
        return refuse(self, SUBMIT, "it is blank");
    /* Until then it waited for a dependency or a hold, and not for a GPU. */
    job->submit_s = fmax(job->submit_s, eligible);
    *started = !has(self, START) || !isnan(start);
    if (*started && isnan(job->duration_s) && has(self, START)) {
        if (!read_time(self, END, &end))
            return false;
        if (end < start)
            return refuse(self, END, "the job ends before it starts");
        job->duration_s = end - start;
    }
    job->limit_s = fmax(job->limit_s, job->duration_s);
    return true;
}

static bool read_row(history_reader *self)
{
    int line = self->table.rows[self->row].line;
    job_record record = {.id = has(self, TRES) ? cell(self, ID) : "",
                         .job = {.name = cell(self, NAME), .line = line},
                         .instances = 1};
    gp_gpu_tres usage = {0};
    record.is_step = strchr(record.id, '.') != NULL;
    if (has(self, TRES) && !*record.id)
        return refuse(self, ID, "it is blank");
    if (!record.is_step && is_cut(record.id))
        return refuse_cut(self, ID);
    if (self->by_usage && !read_tres(self, USAGE, &usage))
        return false;
    record.used_mib = usage.memory_mib;
    record.busy_pct = usage.busy_pct;
    if (!record.is_step) {
        bool started;
        if (!read_times(self, &record.job, &started) ||
            !(has(self, TRES) ? read_slurm_need(self, &record) : read_table_need(self, &record)))
            return false;
        started &= !has(self, TRES) || *cell(self, TRES);
        if (!started || !record.job.gpus || isnan(record.job.duration_s)) {
            add_remark(self, !started ? NEVER_RAN : !record.job.gpus ? NO_GPU : NO_END, line);
            return true;
        }
    }
    self->records[self->record_count++] = record;
    return true;
}

static int compare_job_ids(const job_record *left, const job_record *right)
{
    size_t length = strcspn(left->id, "."), other = strcspn(right->id, ".");
    return length != other ? GP_ORDER(length, other) : memcmp(left->id, right->id, length);
}

/* A job's steps come before it, and of repeated records the longest comes first. */
static int by_id(const void *a, const void *b)
{
    const job_record *left = a, *right = b;
    int order = compare_job_ids(left, right);
    if (order || left->is_step != right->is_step)
        return order ? order : GP_ORDER(right->is_step, left->is_step);
    if (left->job.submit_s != right->job.submit_s)
        return GP_ORDER(left->job.submit_s, right->job.submit_s);
    order = GP_ORDER(right->job.duration_s, left->job.duration_s);
    return order ? order : GP_ORDER(left->job.line, right->job.line);
}

/* Gives each job its steps' usage, and drops the steps. Reports of adjoining periods both list a
 * job that spans them, so repeats go too. */
static void merge_records(history_reader *self)
{
    job_record *records = self->records, previous = {.id = ""};
    int kept = 0;
    qsort(records, (size_t)self->record_count, sizeof *records, by_id);
    for (int i = 0; i < self->record_count; i++) {
        job_record record = records[i];
        bool same = compare_job_ids(&record, &previous) == 0;
        bool repeats = same && !previous.is_step && record.job.submit_s == previous.job.submit_s;
        record.used_mib = fmax(record.used_mib, same ? previous.used_mib : 0);
        record.busy_pct = fmax(record.busy_pct, same ? previous.busy_pct : 0);
        previous = record;
        if (repeats)
            add_remark(self, REPEATED, record.job.line);
        else if (!record.is_step)
            records[kept++] = record;
    }
    self->record_count = kept;
}

static void apply_usage(history_reader *self, job_record *record)
{
    if (record->job.gpus > 1 || record->job.share < 1)
        return;
    if (!record->used_mib || !record->busy_pct) {
        add_remark(self, NO_USAGE, record->job.line);
        return;
    }
    record->job.share = fmin(1, record->busy_pct / 100);
    record->job.memory_mib = record->used_mib;
}

static int by_submit_time(const void *a, const void *b)
{
    const gp_past_job *left = a, *right = b;
    int order = GP_ORDER(left->submit_s, right->submit_s);
    return order ? order : GP_ORDER(left->line, right->line);
}

static bool list_jobs(history_reader *self, gp_job_history *history)
{
    const char *path = self->table.path;
    job_record *end = self->records + self->record_count;
    int count = 0;
    for (const job_record *record = self->records; record < end; record++)
        if ((count += record->instances) > MOST_JOBS)
            return gp_fail(self->ctx, GP_BAD_INPUT, "%s:%d: more jobs than the limit of %d", path,
                           record->job.line, MOST_JOBS);
    if (!count)
        return gp_fail(self->ctx, GP_BAD_INPUT, "%s:%d: no job ran on a GPU%s", path,
                       self->table.header.line,
                       has(self, TRES) ? "; Slurm records GPUs only where AccountingStorageTRES "
                                         "lists gres/gpu"
                                       : "");
    *history = (gp_job_history){GP_NEW(self->ctx, gp_past_job, count)};
    if (!history->jobs)
        return false;
    for (job_record *record = self->records; record < end; record++) {
        if (self->by_usage)
            apply_usage(self, record);
        for (int i = 0; i < record->instances; i++)
            history->jobs[history->count++] = record->job;
    }
    qsort(history->jobs, (size_t)count, sizeof *history->jobs, by_submit_time);
    return true;
}

/* A spreadsheet that has lost a date's format shows days since 1900, which would pass for seconds.
 */
static bool check_not_in_days(const history_reader *self, const gp_job_history *history)
{
    enum { YEAR_2000 = 36526, YEAR_2100 = 73051 };
    const gp_past_job *first = history->jobs, *last = first + history->count - 1;
    return self->scales[SUBMIT] || first->submit_s < YEAR_2000 || last->submit_s > YEAR_2100 ||
           gp_fail(self->ctx, GP_BAD_INPUT,
                   "%s:%d: the submit time %.9g may be a spreadsheet's count of days; format the "
                   "column as dates, or name it submit_s if it is in seconds",
                   self->table.path, first->line, first->submit_s);
}

static const char *missing_column(const history_reader *self)
{
    if (!has(self, SUBMIT))
        return "submit time: Submit from sacct, or submit";
    if (!has(self, DURATION) && !(has(self, START) && has(self, END)))
        return "duration: Elapsed from sacct, duration_s, or both start and end";
    if (!has(self, TRES) && !has(self, GPUS) && !has(self, SHARE) && !has(self, MEMORY) &&
        !has(self, MIG))
        return "GPU need: AllocTRES from sacct, gpus, gpu_share, gpu_memory_mib or mig_profile";
    if (has(self, TRES) && !has(self, ID))
        return "JobID, which tells jobs from their steps";
    return self->by_usage && !has(self, USAGE) ? "usage: TRESUsageInMax from sacct" : NULL;
}

static bool open_table(history_reader *self, const gp_file *file)
{
    const char *names[GP_LENGTH(headings) + 1] = {0};
    for (int i = 0; i < GP_LENGTH(headings); i++)
        names[i] = headings[i].name;
    gp_file text;
    if (!gp_sacct_as_table(self->ctx, file, &text) ||
        !gp_table_read(self->ctx, &text, names, &self->table))
        return false;
    for (int role = 0; role < ROLES; role++)
        self->columns[role] = -1;
    for (int i = 0; i < GP_LENGTH(headings); i++) {
        column_role role = headings[i].role;
        if (has(self, role))
            continue;
        self->columns[role] = gp_table_column(&self->table, names[i]);
        self->scales[role] = headings[i].scale;
    }
    const char *missing = missing_column(self);
    return !missing || gp_fail(self->ctx, GP_BAD_INPUT, "%s:%d: no column gives the %s", file->path,
                               self->table.header.line, missing);
}

/* A later date, such as 25/01/2024, may show how to read 01/02/2024. */
static void find_date_order(history_reader *self)
{
    gp_error ignored = {0};
    GP_SCRATCH(trial, &ignored);
    for (self->row = 0; self->row < self->table.row_count && !self->order; self->row++)
        if (strchr(cell(self, SUBMIT), '/'))
            gp_date_parse(&trial, cell(self, SUBMIT), &self->order, &(gp_date){0});
}

bool gp_job_history_read(gp_ctx *ctx, const gp_file *file, bool by_usage, gp_job_history *history,
                         gp_texts *notes)
{
    GP_SCRATCH(scratch, ctx->error);
    history_reader self = {.ctx = ctx, .by_usage = by_usage};
    if (!open_table(&self, file) ||
        !(self.records = GP_NEW(&scratch, job_record, self.table.row_count + 1)))
        return false;
    find_date_order(&self);
    for (self.row = 0; self.row < self.table.row_count; self.row++)
        if (!read_row(&self))
            return false;
    if (has(&self, TRES))
        merge_records(&self);
    if (!list_jobs(&self, history) || !check_not_in_days(&self, history))
        return false;
    for (int i = 0; i < REMARKS; i++)
        if (self.remarks[i].count &&
            !gp_note(ctx, notes, "%s: %d, the first on line %d", remark_texts[i],
                     self.remarks[i].count, self.remarks[i].line))
            return false;
    return true;
}
