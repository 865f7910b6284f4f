/* A job's data on a machine. */
#ifndef GP_BACKEND_BUFFERS_H
#define GP_BACKEND_BUFFERS_H

#include "src/backend/machine.h"

typedef struct {
    gp_machine *machine;
    gp_stream *stream;
    const gp_kernel *kernel;
    gp_shape shape;
    gp_arguments arguments;
    int batch;
    int computed; /* the items, from the first, that a whole pass has covered */
    double memory_mib;
} gp_buffers;

/* Allocates them and fills every item's. */
bool gp_buffers_open(gp_ctx *ctx, gp_machine *machine, gp_stream *stream, const gp_launch_spec *job,
                     gp_buffers *buffers);
/* Puts the defaults into a submission, and refuses one that the buffers do not cover. */
bool gp_buffers_resolve(gp_ctx *ctx, const gp_buffers *buffers, gp_submission *work);
void gp_buffers_note_pass(gp_buffers *buffers, gp_submission work);
bool gp_buffers_check(gp_ctx *ctx, const gp_buffers *buffers);
bool gp_buffers_read(gp_ctx *ctx, const gp_buffers *buffers, int buffer, void *bytes);

gp_job_facts gp_facts_of(const gp_buffers *buffers, const gp_code *code);

#endif
