/* The devices that come with gpuplan. */
#ifndef GP_FORMAT_CATALOGUE_H
#define GP_FORMAT_CATALOGUE_H

#include "models/core/workload.h"
#include "src/format/io/field.h"
#include "src/format/io/file.h"

/* Whether `name`, as a table or a profile gives it, means this device: its own name, its product
 * name, or the family that its name begins with, such as v100 for v100-sxm2. NVIDIA or Tesla may
 * stand before each. */
bool gp_device_answers_to(const gp_device *device, const char *name);

/* Sorted. */
bool gp_catalogue_names(gp_ctx *ctx, gp_texts *names);

/* Whether there is one of this name; if so, its XML. */
bool gp_catalogue_entry(const char *name, gp_file *file);

/* `reference` is a catalogue name, or a path as it stands in the file `holder` (NULL for the
 * command line). `input` may be NULL. */
gp_device *gp_device_load(gp_ctx *ctx, const char *holder, const char *reference, gp_input *input);

#endif
