/* Least squares over a few coefficients that may not be negative. */
#ifndef GP_CURVE_LEAST_SQUARES_H
#define GP_CURVE_LEAST_SQUARES_H

enum { GP_MOST_TERMS = 12 };

/* The normal equations, which start zeroed but for `count`. */
typedef struct {
    int count;
    double products[GP_MOST_TERMS][GP_MOST_TERMS]; /* the lower triangle */
    double moments[GP_MOST_TERMS];
} gp_least_squares;

/* Adds weight × (terms · coefficients - target)² to what is minimised. */
void gp_least_squares_add(gp_least_squares *problem, const double *terms, double target,
                          double weight);
/* Adds weight × (coefficient - target)². */
void gp_least_squares_pull(gp_least_squares *problem, int term, double target, double weight);

/* A term that no row has gets 0. */
void gp_least_squares_solve(const gp_least_squares *problem, double *coefficients);

#endif
