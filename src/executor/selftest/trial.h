/* What the self-test's checks are made of. */
#ifndef GP_SELFTEST_TRIAL_H
#define GP_SELFTEST_TRIAL_H

#include "src/backend/backend.h"

#define GP_TRIAL_JOBS 4

typedef struct {
    gp_ctx *ctx; /* closed after the check */
    gp_backend *backend;
    bool small;
    int gpu;
    const gp_kernel *kernel; /* that the check is about, where there is one */
    double hang_seconds;     /* as in gp_session_spec */
    const char **stage; /* is kept pointing at a literal that says what it is doing; may be NULL */

    gp_session *session;
    int job_count;
    gp_proof proofs[GP_TRIAL_JOBS];
    char detail[256];
    bool skipped;
} gp_trial;

typedef struct {
    const char *name;
    bool (*run)(gp_trial *trial);
    const char *needs; /* an earlier check, after whose failure this one would only fail alike */
} gp_check;

#define GP_PINNING_CHECK "pin-all-sms"

/* Each ends with a zeroed check. */
extern const gp_check gp_pinning_checks[], gp_plain_checks[], gp_application_checks[];
bool gp_check_kernel(gp_trial *trial);

bool gp_trial_is_on(const gp_trial *trial, const char *backend);

/* These say what was found or why nothing was tried, and are true. */
bool gp_trial_note(gp_trial *trial, const char *format, ...) GP_PRINTF(2, 3);
bool gp_trial_skip(gp_trial *trial, const char *reason);
#define GP_EXPECT(trial, condition, ...)                                                           \
    ((condition) || gp_fail((trial)->ctx, GP_CHECK_FAILED, __VA_ARGS__))

void gp_trial_enter(const gp_trial *trial, const char *stage);
/* A job with no kernel runs gp_relay_probe. */
bool gp_trial_open(gp_trial *trial, gp_session_spec spec);
/* Gives a job the device's SMs from position `first` to before `end`, every `stride`th. */
bool gp_trial_give(gp_trial *trial, int job, int first, int end, int stride, gp_share share);
/* Runs until the time has passed and each of the first `count` jobs has got further, and gives
 * their items per second. These may be of a part of a pass, and so only rough. */
bool gp_trial_rates(gp_trial *trial, double seconds, int count, double *rates);
/* Times one launch of the first job. */
bool gp_trial_launch(gp_trial *trial, int batch, double *seconds);
/* Stops, which proves where the blocks ran, and checks every job's output. */
bool gp_trial_finish(gp_trial *trial);
/* Starts, warms up, times whole passes of the first `count` jobs, and finishes. */
bool gp_trial_measure(gp_trial *trial, int count, double *rates);
/* Measures the trial's kernel alone on every SM, in a session of its own. */
bool gp_trial_kernel(const gp_trial *trial, gp_sharing sharing, double *rate, gp_job_facts *facts);

#endif
