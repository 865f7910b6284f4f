/* Asynchronous gradient descent on the task runtime against alternating least squares, in time to
 * the same error on held-out ratings. Both use every core, and each gets its best settings from a
 * sweep. Usage: factorisation [RATINGS] */
#include "bench/support/harness.h"
#include "kernels/tasks/ratings.h"
#include "models/core/number.h"
#include "src/runtime/tasks/run.h"

#include <stdio.h>
#include <stdlib.h>

enum { MOST_SWEEPS = 12, MOST_EPOCHS = 24 };
/* The error to reach, over the best that ALS ever reaches. */
static const double margins[] = {1.10, 1.05, 1.02};

typedef struct {
    uint32_t other;
    float value;
} entry;

/* Each user's ratings, then each item's. */
typedef struct {
    int *first;
    entry *entries;
} rating_rows;

static rating_rows index_ratings(const gp_ratings *ratings)
{
    int rows = ratings->users + ratings->items, count = ratings->training_count;
    rating_rows index = {GP_NEW(bench_ctx, int, rows + 1), GP_NEW(bench_ctx, entry, 2 * count)};
    bench_require(index.first && index.entries);
    for (const gp_rating *r = ratings->training; r < ratings->training + count; r++) {
        index.first[r->user]++;
        index.first[r->item]++;
    }
    for (int row = 0; row < rows; row++)
        index.first[row + 1] += index.first[row];
    for (const gp_rating *r = ratings->training; r < ratings->training + count; r++) {
        index.entries[--index.first[r->user]] = (entry){r->item, r->value};
        index.entries[--index.first[r->item]] = (entry){r->user, r->value};
    }
    return index;
}

/* Solves in place, from the lower triangle of a positive definite matrix. */
static void cholesky_solve(float matrix[GP_RANK][GP_RANK], float *x)
{
    for (int i = 0; i < GP_RANK; i++) {
        for (int j = 0; j <= i; j++) {
            float sum = matrix[i][j];
            for (int k = 0; k < j; k++)
                sum -= matrix[i][k] * matrix[j][k];
            matrix[i][j] = i == j ? 1 / sqrtf(sum) : sum * matrix[j][j];
        }
        for (int k = 0; k < i; k++)
            x[i] -= matrix[i][k] * x[k];
        x[i] *= matrix[i][i];
    }
    for (int i = GP_RANK - 1; i >= 0; i--) {
        for (int k = i + 1; k < GP_RANK; k++)
            x[i] -= matrix[k][i] * x[k];
        x[i] *= matrix[i][i];
    }
}

/* Only the lower triangle is summed, in vectors of four. */
static void solve_row(const rating_rows *index, gp_factors *factors, int row, float regularisation)
{
    float gram[GP_RANK][GP_RANK] = {{0}}, x[GP_RANK] = {0};
    for (int e = index->first[row]; e < index->first[row + 1]; e++) {
        float other[GP_RANK];
        memcpy(other, &factors[index->entries[e].other], sizeof other);
#pragma GCC unroll 16
        for (int i = 0; i < GP_RANK; i++)
#pragma GCC unroll 16
            for (int j = 0; j < (i / 4 + 1) * 4; j++)
                gram[i][j] += other[i] * other[j];
#pragma GCC unroll 16
        for (int i = 0; i < GP_RANK; i++)
            x[i] += index->entries[e].value * other[i];
    }
    for (int i = 0; i < GP_RANK; i++)
        gram[i][i] += regularisation;
    cholesky_solve(gram, x);
    memcpy(&factors[row], x, sizeof x);
}

typedef struct {
    double seconds, error;
} point;

/* A point after each half-sweep. */
static void alternate(const gp_ratings *ratings, const rating_rows *index, float regularisation,
                      point *points)
{
    int edges[] = {0, (int)ratings->users, (int)(ratings->users + ratings->items)};
    gp_factors *factors = gp_copy(bench_ctx, ratings->start, edges[2], sizeof *factors);
    bench_require(factors);
    double seconds = 0;
    for (int half = 0; half < 2 * MOST_SWEEPS; half++) {
        double began = gp_now();
#pragma omp parallel for schedule(dynamic, 16)
        for (int row = edges[half % 2]; row < edges[half % 2 + 1]; row++)
            solve_row(index, factors, row, regularisation);
        seconds += gp_now() - began;
        points[half] = (point){seconds, gp_ratings_error(ratings, factors)};
    }
}

static point descend(gp_backend *cpu, const gp_ratings *ratings, gp_descent descent)
{
    GP_SCRATCH(ctx, bench_ctx->error);
    gp_task_program *program = gp_factorisation_program(&ctx, ratings, descent);
    gp_factors *factors = GP_NEW(&ctx, gp_factors, ratings->users + ratings->items);
    gp_task_run run = {GP_BY_DATA, .hang_seconds = 600, .results[GP_FACTORS_BUFFER] = factors};
    gp_task_outcome outcome;
    bench_require(program && factors);
    program->check = NULL;
    bench_require(gp_tasks_run(&ctx, cpu, program, &run, &outcome));
    return (point){outcome.seconds, gp_ratings_error(ratings, factors)};
}

static double time_to(const point *points, int count, double error)
{
    double best = INFINITY;
    for (int i = 0; i < count; i++)
        best = points[i].error <= error ? fmin(best, points[i].seconds) : best;
    return best;
}

int main(int argc, char **argv)
{
    static const float penalties[] = {0.5F, 1, 2, 4, 8}, steps[] = {0.06F, 0.1F, 0.14F},
                       decays[] = {0.3F, 0.8F};
    static const int epochs[] = {2, 3, 4, 5, 6, 8, 12, 16, MOST_EPOCHS};
    gp_ratings ratings;
    gp_backend *cpu = gp_cpu_open(bench_ctx);
    bench_require(
        cpu &&
        gp_ratings_make(bench_ctx, argc > 1 ? (int)strtol(argv[1], NULL, 10) : 2000000, &ratings));
    rating_rows index = index_ratings(&ratings);

    point als[GP_LENGTH(penalties) * 2 * MOST_SWEEPS];
    point sgd[GP_LENGTH(steps) * GP_LENGTH(decays) * GP_LENGTH(epochs)];
    double least = INFINITY;
    for (int i = 0; i < GP_LENGTH(penalties); i++)
        alternate(&ratings, &index, penalties[i], als + i * 2 * MOST_SWEEPS);
    for (int i = 0; i < GP_LENGTH(als); i++)
        least = fmin(least, als[i].error);
    gp_descent descent = {.stripes = 4 * cpu->device->sm_count, .regularisation = 0.02F};
    for (int i = 0; i < GP_LENGTH(sgd); i++) {
        descent.epochs = epochs[i % GP_LENGTH(epochs)];
        descent.step = steps[i / GP_LENGTH(epochs) % GP_LENGTH(steps)];
        descent.decay = decays[i / GP_LENGTH(epochs) / GP_LENGTH(steps)];
        sgd[i] = descend(cpu, &ratings, descent);
    }

    printf("Measured on %d cores of %s: %d synthetic ratings with noise of %g, rank %d.\n"
           "ALS reaches %.4f at best. Sorting the ratings is left out of both times.\n"
           "error   ALS s  descent s  ratio\n",
           cpu->device->sm_count, cpu->device->product, ratings.training_count, GP_RATING_NOISE,
           GP_RANK, least);
    for (int i = 0; i < GP_LENGTH(margins); i++) {
        double theirs = time_to(als, GP_LENGTH(als), least * margins[i]);
        double ours = time_to(sgd, GP_LENGTH(sgd), least * margins[i]);
        printf("%.4f %6.3f %10.3f %6.2f\n", least * margins[i], theirs, ours, theirs / ours);
    }
    return bench_finish();
}
