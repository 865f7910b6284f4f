/* The disjunctive MILP for a small graph. It has a binary for each task and SM, and for each
 * ordered pair of unrelated tasks one that says the first ends before the second starts. Time is in
 * units of the best makespan known, and the model asks only for schedules that beat it by the gap,
 * so that "infeasible" is the proof. */
#include "solver/graph/exact.h"

#include "solver/lp/milp.h"

#include <stdint.h>

typedef struct {
    const gp_dag *dag;
    gp_milp *milp;
    int sms;
    double unit, limit;
    int makespan, starts, places;            /* the first column of each kind */
    uint64_t ancestors[GP_MOST_EXACT_TASKS]; /* a bit for each task */
    double heads[GP_MOST_EXACT_TASKS], tails[GP_MOST_EXACT_TASKS];
} model;

static int place(const model *m, int task, int sm)
{
    return m->places + task * m->sms + sm;
}

static double length(const model *m, int task, int sm)
{
    return m->dag->work[task] / m->dag->speed[sm] / m->unit;
}

static void find_heads(const model *m, const gp_dag *dag, double *margins)
{
    for (int i = 0; i < dag->tasks; i++)
        GP_EACH_ARC (input, dag->inputs, dag->order[i])
            margins[dag->order[i]] =
                gp_later(margins[dag->order[i]], margins[input->task] + length(m, input->task, 0));
}

/* A row for: column - end of task >= least. */
static int add_after(const model *m, int task, int column, double least)
{
    int row = gp_milp_row(m->milp, least, INFINITY);
    gp_milp_add(m->milp, row, column, 1);
    gp_milp_add(m->milp, row, m->starts + task, -1);
    for (int sm = 0; sm < m->sms; sm++)
        gp_milp_add(m->milp, row, place(m, task, sm), -length(m, task, sm));
    return row;
}

static void add_columns(model *m, double bound)
{
    const gp_dag *dag = m->dag;
    m->makespan = gp_milp_column(m->milp, GP_CONTINUOUS, bound / m->unit, m->limit, 1);
    m->starts = m->makespan + 1;
    m->places = m->starts + dag->tasks;
    for (int t = 0; t < dag->tasks; t++)
        gp_milp_column(m->milp, GP_CONTINUOUS, m->heads[t], 1, 0);
    for (int t = 0; t < dag->tasks; t++) {
        for (int sm = 0, first_alike = 0; sm < m->sms; sm++) {
            /* Equal SMs can be numbered in the order of their first tasks. */
            first_alike = dag->speed[sm] == dag->speed[first_alike] ? first_alike : sm;
            bool allowed =
                sm - first_alike <= t && m->heads[t] + length(m, t, sm) + m->tails[t] <= m->limit;
            gp_milp_column(m->milp, GP_INTEGER, 0, allowed, 0);
        }
    }
}

static void add_edge(const model *m, int from, int to, double delay)
{
    if (delay == 0) {
        add_after(m, from, m->starts + to, 0);
        return;
    }
    int apart = gp_milp_column(m->milp, GP_CONTINUOUS, 0, 1, 0);
    gp_milp_add(m->milp, add_after(m, from, m->starts + to, 0), apart, -gp_sooner(delay, 1));
    for (int sm = 0; sm < m->sms; sm++) {
        int row = gp_milp_row(m->milp, 0, INFINITY);
        gp_milp_add(m->milp, row, apart, 1);
        gp_milp_add(m->milp, row, place(m, from, sm), -1);
        gp_milp_add(m->milp, row, place(m, to, sm), 1);
    }
}

static int add_order(const model *m, int first, int second)
{
    /* The most by which the first can end after the second starts. */
    double overlap = gp_later(0, m->limit - m->tails[first] - m->heads[second]);
    bool fits =
        length(m, first, 0) + length(m, second, 0) <= m->limit - m->heads[first] - m->tails[second];
    int ordered = gp_milp_column(m->milp, GP_INTEGER, 0, fits, 0);
    gp_milp_add(m->milp, add_after(m, first, m->starts + second, -overlap), ordered, -overlap);
    return ordered;
}

static void add_exclusion(const model *m, int a, int b)
{
    int orders[] = {add_order(m, a, b), add_order(m, b, a)};
    for (int sm = 0; sm < m->sms; sm++) {
        int row = gp_milp_row(m->milp, -1, INFINITY);
        gp_milp_add(m->milp, row, orders[0], 1);
        gp_milp_add(m->milp, row, orders[1], 1);
        gp_milp_add(m->milp, row, place(m, a, sm), -1);
        gp_milp_add(m->milp, row, place(m, b, sm), -1);
    }
}

/* On each SM, the tasks whose heads and tails are at least these fit between them. */
static void add_loads(const model *m, double head, double tail)
{
    for (int sm = 0; sm < m->sms; sm++) {
        int row = gp_milp_row(m->milp, head + tail, INFINITY);
        gp_milp_add(m->milp, row, m->makespan, 1);
        for (int t = 0; t < m->dag->tasks; t++)
            if (m->heads[t] >= head && m->tails[t] >= tail)
                gp_milp_add(m->milp, row, place(m, t, sm), -length(m, t, sm));
    }
}

static void add_rows(model *m)
{
    const gp_dag *dag = m->dag;
    add_loads(m, 0, 0);
    for (int i = 0; i < dag->tasks; i++) {
        int task = dag->order[i], once = gp_milp_row(m->milp, 1, 1);
        for (int sm = 0; sm < m->sms; sm++)
            gp_milp_add(m->milp, once, place(m, task, sm), 1);
        add_after(m, task, m->makespan, m->tails[task]);
        add_loads(m, m->heads[task], m->tails[task]);
        GP_EACH_ARC (input, dag->inputs, task) {
            add_edge(m, input->task, task, input->delay / m->unit);
            m->ancestors[task] |= m->ancestors[input->task] | (uint64_t)1 << input->task;
        }
        for (int j = 0; j < i; j++)
            if (!(m->ancestors[task] >> dag->order[j] & 1))
                add_exclusion(m, dag->order[j], task);
    }
}

/* The solver's times hold only to its tolerance, so they serve to order the tasks, no more. */
static bool take_solution(gp_ctx *ctx, const model *m, const double *columns, gp_timing *best)
{
    const gp_dag *dag = m->dag;
    gp_timing found;
    if (!gp_timing_make(ctx, dag, &found))
        return false;
    for (int i = 0; i < dag->tasks; i++) {
        int task = dag->order[i];
        for (int sm = 0; sm < m->sms; sm++)
            if (columns[place(m, task, sm)] > 0.5)
                found.sm[task] = sm;
        found.start[task] = columns[m->starts + task];
        GP_EACH_ARC (input, dag->inputs, task)
            found.start[task] = gp_later(found.start[task], found.end[input->task]);
        found.end[task] = found.start[task] + length(m, task, found.sm[task]);
    }
    if (!gp_timing_tighten(ctx, dag, &found))
        return false;
    if (found.makespan < best->makespan)
        gp_timing_copy(dag, &found, best);
    return true;
}

bool gp_dag_solve_exactly(gp_ctx *ctx, const gp_dag *dag, const gp_solve_options *options,
                          int node_limit, gp_timing *best, double *bound)
{
    /* Below this, GLPK's tolerances would pass the known schedule off as a better one. */
    const double least_step = 1e-5;
    GP_SCRATCH(scratch, ctx->error);
    model m = {.dag = dag,
               .milp = gp_milp_new(&scratch, GP_MINIMISE),
               .sms = gp_min(dag->sms, dag->tasks),
               .unit = best->makespan,
               .limit = 1 - gp_later(options->gap / 2, least_step)};
    if (!m.milp || *bound >= m.limit * m.unit)
        return m.milp;
    gp_dag reversed = gp_dag_reversed(dag);
    find_heads(&m, dag, m.heads);
    find_heads(&m, &reversed, m.tails);
    add_columns(&m, *bound);
    add_rows(&m);

    gp_solve_options within_gap = *options;
    within_gap.gap /= 2;
    gp_milp_result result;
    if (!gp_milp_solve(m.milp, &within_gap, &(gp_milp_search){.node_limit = node_limit}, &result))
        return false;
    double proven = result.outcome == GP_MILP_INFEASIBLE ? m.limit : result.bound;
    *bound = gp_later(*bound, gp_sooner(proven, m.limit) * m.unit);
    return !result.columns || take_solution(&scratch, &m, result.columns, best);
}
