/* Generalised iterative scaling, with Nesterov's momentum and adaptive restarts. */
#include "solver/fleet/master/smoothed_master.h"

/* In temperatures. A column that is less profitable is not used at all. */
#define LEAST_EXPONENT (-16)
#define MOST_EXPONENT 600
/* A row that nothing covers moves as if it were covered this much. */
#define LEAST_COVER 1e-3
/* In temperatures: how far one solve may lower a job's payment. A pool that is too small to cover
 * the jobs in many ways would otherwise send them far astray. */
#define TRUST_REGION 10
/* In cards' scores. A larger payment may move further in proportion. */
#define USUAL_PAYMENT 0.25
/* Measured costs, in nanoseconds. */
enum { PART_WORK = 2, USED_COLUMN_WORK = 20, ROW_WORK = 20 };

typedef struct {
    double demand, low, high; /* the last two limit its dual */
    double cover;
    double stiffness;  /* the cover, with each column weighted by the sum of its coefficients */
    double last, next; /* its dual without momentum */
} master_row;

static void describe_rows(const gp_column_pool *pool, const gp_smoothing *request, master_row *rows)
{
    const gp_model *model = pool->inventory->model;
    for (int i = 0; i <= gp_count_row(pool); i++) {
        double dual = pool->duals[i], low = i == gp_count_row(pool) ? -INFINITY : 0,
               high = INFINITY;
        if (i < model->workload->job_count) {
            /* A service may be given more than it needs, so it is paid no more than its score. */
            double rate = model->workload->jobs[i].rate;
            if (rate || pool->goal.objective != GP_THROUGHPUT)
                high = gp_score_per_throughput(model, pool->goal, i) * rate;
            double reach = TRUST_REGION * request->temperature;
            low = fmin(dual - reach * fmax(1, fabs(dual) / (USUAL_PAYMENT * request->scale)), high);
        }
        double demand = pool->demands[i];
        rows[i] = (master_row){demand, demand ? low : dual, demand ? high : dual, .last = dual};
    }
}

double gp_column_uses(const gp_column_pool *pool, const gp_card_column *column, double temperature)
{
    double exponent = gp_column_profit(pool, column) / temperature;
    return exponent < LEAST_EXPONENT ? 0 : exp(exponent < MOST_EXPONENT ? exponent : MOST_EXPONENT);
}

static double sum_covers(const gp_column_pool *pool, double temperature, master_row *rows)
{
    double work = PART_WORK * (double)pool->part_count;
    master_row *all = &rows[gp_count_row(pool)];
    for (master_row *row = rows; row <= all; row++)
        row->cover = row->stiffness = 0;
    for (const gp_card_column *column = pool->columns; column < pool->columns + pool->column_count;
         column++) {
        double uses = gp_column_uses(pool, column, temperature);
        if (!uses)
            continue;
        const gp_served_part *parts = pool->parts + column->first;
        double size = 1 + (all->demand > 0);
        for (int i = 0; i < column->count; i++)
            size += parts[i].part;
        for (int i = 0; i < column->count; i++) {
            rows[parts[i].job].cover += uses * parts[i].part;
            rows[parts[i].job].stiffness += uses * parts[i].part * size;
        }
        rows[gp_type_row(pool, column->type)].cover += uses;
        rows[gp_type_row(pool, column->type)].stiffness += uses * size;
        all->cover += uses;
        all->stiffness += uses * size;
        work += USED_COLUMN_WORK;
    }
    return work + ROW_WORK * (double)gp_count_row(pool);
}

static void scale_rows(const gp_column_pool *pool, const gp_smoothing *request, master_row *rows)
{
    master_row *types = &rows[gp_type_row(pool, 0)], *all = &rows[gp_count_row(pool)];
    double stock = 0, worth = 0;
    for (const master_row *row = types; row < all; row++)
        stock += row->demand;
    /* With no objective, the whole stock is stretched to what is in use. */
    double stretch = pool->goal.objective || !all->cover ? 1 : all->cover / stock;
    for (master_row *row = rows; row <= all; row++) {
        double demand = row->demand * (row >= types ? stretch : 1);
        double size = row->cover > 0 ? row->stiffness / row->cover : 1;
        double excess = demand > 0 ? log(fmax(row->cover / demand, LEAST_COVER)) : 0;
        row->next =
            fmin(fmax(pool->duals[row - rows] + request->temperature * excess / size, row->low),
                 row->high);
        worth += row >= types && row < all ? row->demand * row->next : 0;
    }
    for (master_row *row = types; row < all && !pool->goal.objective; row++)
        row->next = worth > 0 ? row->next * request->scale * stock / worth : request->scale;
}

bool gp_solve_smoothed_master(gp_column_pool *pool, gp_smoothing request, double *work)
{
    GP_SCRATCH(scratch, pool->ctx->error);
    int count = gp_count_row(pool) + 1;
    master_row *rows = GP_NEW(&scratch, master_row, count);
    if (!rows)
        return false;
    describe_rows(pool, &request, rows);
    for (int iteration = 0, run = 0; iteration < request.iterations; iteration++) {
        *work += sum_covers(pool, request.temperature, rows);
        scale_rows(pool, &request, rows);
        double agreement = 0;
        for (int i = 0; i < count; i++)
            agreement +=
                rows[i].demand * (rows[i].next - pool->duals[i]) * (rows[i].next - rows[i].last);
        run = agreement > 0 && iteration + 1 < request.iterations ? run + 1 : 0;
        double momentum = run / (run + 3.0);
        for (int i = 0; i < count; i++) {
            pool->duals[i] = rows[i].next + momentum * (rows[i].next - rows[i].last);
            rows[i].last = rows[i].next;
        }
    }
    return true;
}

double gp_highest_profit(const gp_column_pool *pool)
{
    double highest = pool->column_count ? -INFINITY : 0;
    for (int i = 0; i < pool->column_count; i++)
        highest = fmax(highest, gp_column_profit(pool, &pool->columns[i]));
    return highest;
}
