/* Tries every feature of a back end. */
#ifndef GP_SELFTEST_SELFTEST_H
#define GP_SELFTEST_SELFTEST_H

#include "src/backend/open.h"

#define GP_DEFAULT_CHECK_SECONDS 30

typedef enum { GP_FAILED, GP_PASSED, GP_SKIPPED } gp_check_verdict;

/* What a check's process says of its back end; all empty if it did not get that far. */
typedef struct {
    char name[128], product[256], uuid[64], driver[64];
    int sms;
} gp_tested_device;

/* It holds its own texts, since another process fills it in. */
typedef struct {
    const char *name;
    gp_check_verdict verdict;
    char detail[1024]; /* what was found, or what went wrong */
    double seconds;
    gp_tested_device device;
} gp_check_result;

typedef struct {
    gp_backend_choice backend;
    gp_texts only;   /* the starts of the names of the checks to run; none for all */
    bool small;      /* the CPU's problem sizes, on any back end */
    double timeout;  /* seconds for each check */
    bool in_process; /* with no child processes, and so with no limit on a driver call */
} gp_selftest_options;

typedef struct {
    gp_selftest_options options;
    struct gp_listed_check *checks; /* those that were chosen */
    gp_check_result *results;       /* one for each */
    int count;
} gp_selftest;

gp_selftest *gp_selftest_open(gp_ctx *ctx, const gp_selftest_options *options);
/* Call it for each index in turn. A check that fails is a result, and not an error, unless the
 * first cannot open the back end. CUDA does not survive a fork, so the caller must not have used
 * it. */
bool gp_selftest_run(gp_ctx *ctx, gp_selftest *selftest, int index);

#endif
