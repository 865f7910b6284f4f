/* What differs between a GPU and CPU threads. All that is built on this is written once. */
#ifndef GP_BACKEND_MACHINE_H
#define GP_BACKEND_MACHINE_H

#include "kernels/queue.h"
#include "src/backend/backend.h"

typedef struct gp_machine gp_machine;
typedef struct gp_stream gp_stream; /* where launches and copies run in order */

/* A kernel, ready to launch. */
typedef struct {
    const gp_kernel *kernel;
    const gp_arguments *arguments;
    int registers, shared_bytes, blocks_per_sm;
    void *function;
    void *const *user_arguments; /* for an application's kernel, in place of `arguments` */
} gp_code;

/* The most workers that it may have on an SM. */
int gp_slots_of(const gp_code *code);

/* What a call makes is released when its context closes. */
struct gp_machine {
    gp_idset sms;
    bool is_gpu; /* the machine, and not the caller, decides where blocks land */
    bool hung;   /* something hung, so nothing that it uses may be freed or waited for */

    void *(*allocate)(gp_ctx *ctx, gp_machine *machine, size_t bytes);
    /* Zeroed host memory that copies need not stage. */
    void *(*allocate_host)(gp_ctx *ctx, gp_machine *machine, size_t bytes);
    gp_stream *(*open_stream)(gp_ctx *ctx, gp_machine *machine, bool urgent);
    /* These three may return before their work is done. */
    bool (*upload)(gp_ctx *ctx, gp_stream *stream, void *to, const void *from, size_t bytes);
    bool (*download)(gp_ctx *ctx, gp_stream *stream, void *to, const void *from, size_t bytes);
    /* `sms` are those with vacant slots. */
    bool (*launch)(gp_ctx *ctx, gp_stream *stream, const gp_code *code, gp_admission *admission,
                   uint32_t grid, gp_idset sms);
    /* When this fails, `idle` still says whether anything can be running. */
    bool (*is_idle)(gp_ctx *ctx, gp_stream *stream, bool *idle);
    /* Waits for the stream's copies. */
    bool (*flush)(gp_ctx *ctx, gp_stream *stream);
    /* Passes at most this much time. If `watchful`, it ends soon after a launch does. */
    void (*sleep)(gp_machine *machine, double seconds, bool watchful);
    /* Fills in the rest of `code`, for pinned launches. */
    bool (*load)(gp_ctx *ctx, gp_machine *machine, bool shares_sms, gp_code *code);
};

/* How long a session that is closed in mid-run waits for its kernels. */
#define GP_ABANDON_SECONDS 2.0

void gp_sleep(double seconds);
double gp_wall_clock(gp_backend *backend);
double gp_hang_seconds(const gp_session_spec *spec);
#define gp_blame(ctx, job) gp_fail_within(ctx, "job \"%s\"", (job)->name)

/* A session of persistent blocks. */
gp_session *gp_pinned_open(gp_ctx *ctx, gp_machine *machine, const gp_session_spec *spec);

#endif
