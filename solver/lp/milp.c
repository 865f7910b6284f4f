#include "solver/lp/milp_model.h"

#include <errno.h>
#include <limits.h>
#include <setjmp.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* The simplex method has no callback, so it runs in slices to notice the stop flag. A count of
 * steps, unlike a time, cuts at the same place on every run. */
#define SIMPLEX_SLICE_STEPS 1000
#define MOST_STEPS_PER_VARIABLE 10
#define PRUNING_TOLERANCE 1e-9
#define INTEGER_TOLERANCE 1e-6

/* GLPK keeps one environment for each thread, and a fatal error takes all its problems with it. */
static _Thread_local struct {
    unsigned number;
    int problems;
    bool ours; /* and not the host program's */
    char last_words[256];
} environment;

typedef struct {
    gp_milp *milp;
    const gp_solve_options *options;
    gp_milp_search search;
    gp_milp_result *result;
    const char *path;
    int code; /* a GLPK routine's, if it failed */
} solver_call;

static void free_environment(void)
{
    glp_free_env();
    environment.number++;
    environment.problems = 0;
    environment.ours = false;
}

static void release_problem(void *resource)
{
    gp_milp *milp = resource;
    if (!milp->problem || milp->environment != environment.number)
        return;
    glp_delete_prob(milp->problem);
    if (--environment.problems == 0 && environment.ours)
        free_environment();
}

gp_milp *gp_milp_new(gp_ctx *ctx, gp_sense sense)
{
    gp_milp *milp = GP_NEW(ctx, gp_milp, 1);
    if (!milp)
        return NULL;
    milp->ctx = ctx;
    milp->sense = sense;
    return gp_defer(ctx, release_problem, milp) ? milp : NULL;
}

static int range_type(gp_milp_range range)
{
    if (isinf(range.low))
        return isinf(range.high) ? GLP_FR : GLP_UP;
    return isinf(range.high) ? GLP_LO : range.low == range.high ? GLP_FX : GLP_DB;
}

static void copy_entries(gp_milp *milp, int column)
{
    int length = 0, last = milp->columns[column].last_entry;
    for (int e = last; e >= 0; e = milp->entries[e].previous)
        milp->sums[milp->entries[e].row] += milp->entries[e].coefficient;
    for (int e = last; e >= 0; e = milp->entries[e].previous) {
        int row = milp->entries[e].row;
        if (milp->sums[row] == 0)
            continue;
        milp->indices[++length] = row + 1;
        milp->packed[length] = milp->sums[row];
        milp->sums[row] = 0;
    }
    glp_set_mat_col(milp->problem, column + 1, length, milp->indices, milp->packed);
}

static void copy_model(gp_milp *milp)
{
    bool fresh = !milp->problem || milp->environment != environment.number;
    if (fresh) {
        milp->problem = glp_create_prob();
        milp->environment = environment.number;
        milp->solved_before = false;
        environment.problems++;
    }
    glp_prob *problem = milp->problem;
    glp_set_obj_dir(problem, milp->sense == GP_MAXIMISE ? GLP_MAX : GLP_MIN);
    if (milp->row_count > glp_get_num_rows(problem))
        glp_add_rows(problem, milp->row_count - glp_get_num_rows(problem));
    if (milp->column_count > glp_get_num_cols(problem))
        glp_add_cols(problem, milp->column_count - glp_get_num_cols(problem));
    for (int r = 0; r < milp->row_count; r++) {
        gp_milp_range range = milp->rows[r];
        glp_set_row_bnds(problem, r + 1, range_type(range), range.low, range.high);
    }
    for (int c = 0; c < milp->column_count; c++) {
        gp_milp_variable *column = &milp->columns[c];
        gp_milp_range range = column->range;
        glp_set_col_bnds(problem, c + 1, range_type(range), range.low, range.high);
        glp_set_col_kind(problem, c + 1, column->kind == GP_INTEGER ? GLP_IV : GLP_CV);
        glp_set_obj_coef(problem, c + 1, column->objective);
        if (fresh || !column->copied)
            copy_entries(milp, c);
        column->copied = true;
    }
}

static bool make_room(gp_milp *milp)
{
    int needed = gp_max(milp->row_count, milp->column_count) + 1;
    if (needed <= milp->room)
        return true;
    int room = gp_max(needed, 2 * milp->room);
    if (!(milp->solution = GP_NEW(milp->ctx, double, room)) ||
        !(milp->duals = GP_NEW(milp->ctx, double, room)) ||
        !(milp->sums = GP_NEW(milp->ctx, double, room)) ||
        !(milp->packed = GP_NEW(milp->ctx, double, room)) ||
        !(milp->indices = GP_NEW(milp->ctx, int, room)))
        return false;
    milp->room = room;
    return true;
}

/* A fatal error prints its cause, and then a line that names GLPK's source file. */
static int keep_last_words(void *unused, const char *text)
{
    (void)unused;
    if (strncmp(text, "Error detected", strlen("Error detected")) != 0)
        snprintf(environment.last_words, sizeof environment.last_words, "%.*s",
                 (int)strcspn(text, "\n"), text);
    return 1;
}

static _Noreturn void escape(void *landing)
{
    longjmp(*(jmp_buf *)landing, 1);
}

/* Runs `work` on an up-to-date copy of the model, with GLPK kept from printing and aborting. */
static bool guarded(void (*work)(solver_call *), solver_call *call)
{
    gp_ctx *ctx = call->milp->ctx;
    if (call->milp->failed || !make_room(call->milp))
        return false;
    int state = glp_init_env();
    if (state > 1)
        return gp_fail_memory(ctx);
    environment.ours |= state == 0;
    jmp_buf landing;
    if (setjmp(landing)) {
        free_environment();
        return gp_fail(ctx, GP_SYSTEM_FAILED, "GLPK failed: %s", environment.last_words);
    }
    glp_term_hook(keep_last_words, NULL);
    glp_error_hook(escape, &landing);
    copy_model(call->milp);
    work(call);
    glp_error_hook(NULL, NULL);
    glp_term_hook(NULL, NULL);
    return !call->code || gp_fail(ctx, GP_SYSTEM_FAILED, "GLPK failed with code %d", call->code);
}

static int milliseconds_left(const gp_solve_options *options)
{
    if (!options->deadline)
        return INT_MAX;
    return (int)fmin(fmax(ceil(1000 * (options->deadline - gp_now())), 1), INT_MAX - 1);
}

/* GLPK's code. On a degenerate model its simplex can go round for ever, which shows as GLP_EITLIM.
 */
static int pivot(const solver_call *call, glp_smcp *settings)
{
    const gp_milp *milp = call->milp;
    double steps_left = MOST_STEPS_PER_VARIABLE * (milp->row_count + milp->column_count + 100.0);
    int code = GLP_EITLIM;
    for (settings->it_lim = SIMPLEX_SLICE_STEPS; code == GLP_EITLIM && steps_left > 0;) {
        if (gp_search_must_end(call->options))
            return GLP_ETMLIM;
        settings->tm_lim = milliseconds_left(call->options);
        code = glp_simplex(milp->problem, settings);
        steps_left -= settings->it_lim;
        settings->it_lim += SIMPLEX_SLICE_STEPS / 10; /* lets it out of a long stall */
    }
    return code;
}

/* The primal method can stop a rounding error short of feasibility, and call that a proof. */
static bool is_barely_infeasible(glp_prob *problem)
{
    double absolute, relative;
    int where;
    glp_check_kkt(problem, GLP_SOL, GLP_KKT_PB, &absolute, &where, &relative, &where);
    return glp_get_status(problem) == GLP_NOFEAS && relative < 1e-4;
}

/* True if it ran to its end. After a failure it starts afresh unscaled, and then by the dual
 * method. */
static bool run_simplex(solver_call *call)
{
    static const int methods[] = {GLP_PRIMAL, GLP_PRIMAL, GLP_DUALP};
    glp_prob *problem = call->milp->problem;
    glp_smcp settings;
    glp_init_smcp(&settings);
    settings.msg_lev = GLP_MSG_OFF;
    if (!call->milp->solved_before)
        glp_scale_prob(problem, GLP_SF_AUTO);
    call->milp->solved_before = true;
    int code = 0;
    for (int try = 0; try < GP_LENGTH(methods); try++) {
        settings.meth = methods[try];
        code = pivot(call, &settings);
        if (code == 0 && settings.meth == GLP_PRIMAL && is_barely_infeasible(problem)) {
            settings.meth = GLP_DUALP;
            code = pivot(call, &settings);
        }
        if (code == 0 || code == GLP_ETMLIM)
            return code == 0;
        glp_unscale_prob(problem);
        glp_std_basis(problem);
    }
    call->code = code;
    return false;
}

static double no_bound(const gp_milp *milp)
{
    return milp->sense == GP_MAXIMISE ? INFINITY : -INFINITY;
}

static void solve_relaxation(solver_call *call)
{
    gp_milp *milp = call->milp;
    gp_milp_result *result = call->result;
    *result = (gp_milp_result){.outcome = GP_MILP_UNDECIDED, .value = NAN, .bound = no_bound(milp)};
    if (!run_simplex(call))
        return;
    int status = glp_get_status(milp->problem);
    if (status != GLP_OPT) {
        result->outcome = status == GLP_UNBND ? GP_MILP_UNBOUNDED : GP_MILP_INFEASIBLE;
        return;
    }
    for (int c = 0; c < milp->column_count; c++)
        milp->solution[c] = glp_get_col_prim(milp->problem, c + 1);
    for (int r = 0; r < milp->row_count; r++)
        milp->duals[r] = glp_get_row_dual(milp->problem, r + 1);
    double value = glp_get_obj_val(milp->problem);
    *result = (gp_milp_result){GP_MILP_OPTIMAL, value, value, milp->solution, milp->duals, 0};
}

static bool better(const gp_milp *milp, double a, double b)
{
    return milp->sense == GP_MAXIMISE ? a > b : a < b;
}

static void steer_search(glp_tree *tree, void *argument)
{
    solver_call *call = argument;
    gp_milp *milp = call->milp;
    if (glp_ios_reason(tree) == GLP_IHEUR && call->search.start) {
        memcpy(milp->packed + 1, call->search.start, sizeof(double) * milp->column_count);
        glp_ios_heur_sol(tree, milp->packed);
        call->search.start = NULL;
    }
    bool enough = false;
    if (glp_ios_reason(tree) == GLP_ISELECT) {
        double bound = glp_ios_node_bound(tree, glp_ios_best_node(tree));
        if (better(milp, call->result->bound, bound))
            call->result->bound = bound;
        double value = glp_mip_obj_val(milp->problem);
        enough = (++call->result->nodes > call->search.node_limit && call->search.node_limit) ||
                 (glp_mip_status(milp->problem) == GLP_FEAS &&
                  fabs(call->result->bound - value) <= call->options->gap * fabs(value));
    }
    if (enough || gp_search_must_end(call->options))
        glp_ios_terminate(tree);
}

/* True if the tree was searched to its end. */
static bool branch_and_bound(solver_call *call)
{
    gp_milp *milp = call->milp;
    glp_iocp settings;
    glp_init_iocp(&settings);
    settings.msg_lev = GLP_MSG_OFF;
    settings.tm_lim = milliseconds_left(call->options);
    settings.tol_obj = PRUNING_TOLERANCE;
    settings.tol_int = INTEGER_TOLERANCE;
    settings.cb_func = steer_search;
    settings.cb_info = call;
    int code = glp_intopt(milp->problem, &settings);
    if (code != GLP_ESTOP && code != GLP_ETMLIM && code != GLP_EFAIL)
        call->code = code;
    int status = glp_mip_status(milp->problem);
    if (status == GLP_OPT || status == GLP_FEAS) {
        for (int c = 0; c < milp->column_count; c++)
            milp->solution[c] = glp_mip_col_val(milp->problem, c + 1);
        call->result->columns = milp->solution;
        call->result->value = gp_milp_value(milp, milp->solution);
    }
    return code == 0;
}

static void solve_integers(solver_call *call)
{
    gp_milp *milp = call->milp;
    gp_milp_result *result = call->result;
    if (call->search.start && !gp_milp_satisfied(milp, call->search.start))
        call->search.start = NULL;
    const double *start = call->search.start;
    solve_relaxation(call);
    result->columns = result->duals = NULL;
    result->value = NAN;
    if (result->outcome == GP_MILP_UNBOUNDED)
        return;
    bool complete = result->outcome == GP_MILP_INFEASIBLE ||
                    (result->outcome == GP_MILP_OPTIMAL && branch_and_bound(call));
    if (start && (!result->columns || better(milp, gp_milp_value(milp, start), result->value))) {
        result->columns = memcpy(milp->solution, start, sizeof(double) * milp->column_count);
        result->value = gp_milp_value(milp, start);
    }
    if (!result->columns) {
        result->outcome = complete ? GP_MILP_INFEASIBLE : GP_MILP_UNDECIDED;
        return;
    }
    if (complete || better(milp, result->value, result->bound))
        result->bound = result->value;
    bool closed = fabs(result->bound - result->value) <= call->options->gap * fabs(result->value);
    result->outcome = closed ? GP_MILP_OPTIMAL : GP_MILP_FEASIBLE;
}

bool gp_milp_solve_lp(gp_milp *milp, const gp_solve_options *options, gp_milp_result *result)
{
    solver_call call = {.milp = milp, .options = options, .result = result};
    return guarded(solve_relaxation, &call);
}

bool gp_milp_solve(gp_milp *milp, const gp_solve_options *options, const gp_milp_search *search,
                   gp_milp_result *result)
{
    GP_SCRATCH(scratch, milp->ctx->error);
    solver_call call = {.milp = milp, .options = options, .result = result};
    if (search)
        call.search = *search;
    /* The start may be the last solution, which the solve writes over. */
    if (call.search.start && !(call.search.start = gp_copy(&scratch, call.search.start,
                                                           milp->column_count, sizeof(double))))
        return false;
    return guarded(solve_integers, &call);
}

static void write_lp(solver_call *call)
{
    gp_milp *milp = call->milp;
    for (int r = 0; r < milp->row_count; r++)
        glp_set_row_name(milp->problem, r + 1, milp->rows[r].name);
    for (int c = 0; c < milp->column_count; c++)
        glp_set_col_name(milp->problem, c + 1, milp->columns[c].range.name);
    call->code = glp_write_lp(milp->problem, NULL, call->path);
}

/* GLPK writes only to a path, so it is given that of a file in memory. */
char *gp_milp_lp_text(gp_milp *milp)
{
    if (access("/proc/self/fd", F_OK) != 0) {
        gp_set_error(milp->ctx, GP_SYSTEM_FAILED, "cannot export the model: /proc is not mounted");
        return NULL;
    }
    int file = memfd_create("lp", MFD_CLOEXEC);
    if (file < 0) {
        gp_set_error(milp->ctx, GP_SYSTEM_FAILED, "cannot export the model: %s", strerror(errno));
        return NULL;
    }
    solver_call call = {.milp = milp, .path = gp_format(milp->ctx, "/proc/self/fd/%d", file)};
    off_t size = call.path && guarded(write_lp, &call) ? lseek(file, 0, SEEK_END) : -1;
    char *text = size < 0 ? NULL : GP_NEW(milp->ctx, char, size + 1);
    if (text && pread(file, text, size, 0) != size) {
        gp_set_error(milp->ctx, GP_SYSTEM_FAILED, "cannot export the model: %s", strerror(errno));
        text = NULL;
    }
    close(file);
    return text;
}
