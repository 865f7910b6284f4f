/* Picking a back end from the command line. */
#ifndef GP_BACKEND_OPEN_H
#define GP_BACKEND_OPEN_H

#include "src/backend/backend.h"
#include "src/format/io/field.h"

typedef enum { GP_BACKEND_CUDA, GP_BACKEND_CPU, GP_BACKEND_SIM } gp_backend_kind;
extern const char *const gp_backend_names[];

typedef struct {
    gp_backend_kind kind;
    const char *device; /* what sim simulates: a path or a catalogue name */
    int gpu;            /* cuda's ordinal; -1 if it was not given */
} gp_backend_choice;

/* The options of a command whose `type` has a gp_backend_choice named `backend`. */
/* clang-format off */
#define GP_BACKEND_OPTIONS(type) \
    GP_FIELD(type, backend.kind, "backend", CHOICE, .help = "Where work runs", .choices = gp_backend_names), \
    GP_FIELD(type, backend.device, "device", TEXT, .help = "The device file or catalogue name that sim simulates", .placeholder = "DEVICE", .may_name_file = true), \
    GP_FIELD(type, backend.gpu, "gpu", INT, .help = "Which of the visible GPUs cuda uses", .absent = -1)
/* clang-format on */

/* sim simulates the chosen device, or else `simulated`, which may be NULL. */
gp_backend *gp_backend_open(gp_ctx *ctx, const gp_backend_choice *choice,
                            const gp_device *simulated);

/* For a file of figures that the back end produced. */
gp_provenance gp_backend_provenance(const gp_backend *backend, const char *method);

/* `count` of the device's SMs, from place `first` of gp_spread_order. */
bool gp_sm_range(gp_ctx *ctx, const gp_device *device, int first, int count, gp_idset *sms);

#endif
