/* The user's pod template, which every replica starts from. */
#ifndef GP_EXPORT_KUBERNETES_TEMPLATE_H
#define GP_EXPORT_KUBERNETES_TEMPLATE_H

#include "src/format/io/file.h"

#include <jansson.h>

typedef struct gp_pod_template {
    json_t *pod;   /* with `spec`, and perhaps `metadata` */
    int server;    /* the index of the container that gets the GPU */
    json_t *ports; /* that container's, as a Service lists them; traffic goes to the first */
} gp_pod_template;

/* Reads a Pod, a pod's spec, or an object with a pod template, such as a Deployment. With a NULL
 * file, the template has one bare container. The context owns the result. */
const gp_pod_template *gp_pod_template_read(gp_ctx *ctx, const gp_file *file);

/* A new reference to a copy of the value, in whose strings {job} is replaced. */
json_t *gp_substitute_job(gp_ctx *ctx, json_t *value, const char *job);

#endif
