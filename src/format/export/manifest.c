#include "src/format/export/manifest.h"

#include "src/format/environment.h"
#include "src/format/export/yaml.h"
#include "src/format/io/file.h"
#include "src/format/io/notes.h"

#include <string.h>

/* A label's value may have 63 characters: two of these parts, a joint and a replica's number. */
enum { LONGEST_PART = 27, DIGEST_DIGITS = 8 };

/* A reserved domain, so that a forgotten --image cannot pull a stranger's. */
#define PLACEHOLDER_IMAGE "registry.invalid/{job}"

static bool is_lower_or_digit(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9');
}

/* The text itself if it is a short DNS label. Otherwise what is legal of it, and a digest. */
static const char *dns_label(gp_ctx *ctx, const char *text)
{
    char *label = GP_NEW(ctx, char, LONGEST_PART + 1);
    if (!label)
        return NULL;
    int length = 0;
    for (const char *at = text; *at && length < LONGEST_PART; at++) {
        char c = *at >= 'A' && *at <= 'Z' ? *at - 'A' + 'a' : *at;
        if (is_lower_or_digit(c))
            label[length++] = c;
        else if (length && label[length - 1] != '-')
            label[length++] = '-';
    }
    if (length && label[length - 1] != '-' && strcmp(label, text) == 0)
        return label;
    const char *digest = gp_file_sha256(ctx, &(gp_file){.bytes = text, .size = strlen(text)});
    label[LONGEST_PART - DIGEST_DIGITS - 1] = '\0';
    length = (int)strlen(label);
    const char *joint = length && label[length - 1] != '-' ? "-" : "";
    return digest ? gp_format(ctx, "%s%s%.*s", label, joint, DIGEST_DIGITS, digest) : NULL;
}

const char *gp_manifest_name(gp_ctx *ctx, const gp_deployment *deployment, const char *subject)
{
    const char *prefix = subject ? dns_label(ctx, deployment->name) : NULL;
    const char *label = prefix ? dns_label(ctx, subject) : NULL;
    return label ? gp_format(ctx, "%s-%s", prefix, label) : NULL;
}

static json_t *plan_labels(gp_ctx *ctx, const gp_deployment *deployment)
{
    return json_pack("{ss ss}", "app.kubernetes.io/managed-by", "gpuplan",
                     "app.kubernetes.io/part-of", dns_label(ctx, deployment->name));
}

bool gp_manifest_print(gp_ctx *ctx, const gp_deployment *deployment, const char *api_version,
                       const char *kind, const char *name, json_t *body)
{
    json_t *object = json_pack("{ss ss s{ss so}}", "apiVersion", api_version, "kind", kind,
                               "metadata", "name", name, "labels", plan_labels(ctx, deployment));
    if (json_object_update_new(object, body) != 0) {
        json_decref(object);
        object = NULL;
    }
    return gp_yaml_print(ctx, deployment->out, object, true);
}

static const char *image_of(gp_ctx *ctx, const char *pattern, const char *job_label)
{
    static const char marker[] = "{job}";
    const char *at = strstr(pattern, marker);
    if (!at)
        return pattern;
    const char *rest = image_of(ctx, at + strlen(marker), job_label);
    return rest ? gp_format(ctx, "%.*s%s%s", (int)(at - pattern), pattern, job_label, rest) : NULL;
}

static json_t *container_environment(gp_ctx *ctx, const gp_partition *partition)
{
    gp_environment environment = {0};
    json_t *list = gp_partition_environment(ctx, partition, &environment) ? json_array() : NULL;
    for (int i = 0; i < environment.count; i++)
        gp_json_push(&list, json_pack("{ss ss}", "name", environment.items[i].name, "value",
                                      environment.items[i].value));
    return list;
}

typedef struct {
    const gp_pod_recipe *recipe;
    const gp_node *node;
    const gp_allotment *allotment;
    const char *claim; /* NULL if it has none */
} pod_site;

static json_t *pod_spec(gp_ctx *ctx, const gp_deployment *deployment, const pod_site *site,
                        const gp_partition *partition, const char *job_label)
{
    const char *image = deployment->options->image;
    json_t *spec = json_pack(
        "{s[{ss ss so so}] s[{ss ss ss}]}", "containers", "name", job_label, "image",
        image_of(ctx, image ? image : PLACEHOLDER_IMAGE, job_label), "env",
        container_environment(ctx, partition), "resources",
        site->recipe->resources(site->allotment, partition, site->recipe->context), "tolerations",
        "key", "nvidia.com/gpu", "operator", "Exists", "effect", "NoSchedule");
    if (site->claim)
        gp_json_put(&spec, "resourceClaims",
                    json_pack("[{ss ss}]", "name", GP_POD_CLAIM, "resourceClaimName", site->claim));
    if (site->node->name)
        gp_json_put(&spec, "nodeSelector",
                    json_pack("{ss}", "kubernetes.io/hostname", site->node->name));
    return spec;
}

/* Replicas differ in size and rate, so each is its own Deployment. It is recreated, not rolled:
 * there is no spare partition for a second pod to start in. */
static bool print_pod(gp_ctx *outer, const gp_deployment *deployment, const pod_site *site,
                      const gp_partition *partition)
{
    GP_SCRATCH(scratch, outer->error);
    gp_ctx *ctx = &scratch;
    const char *job_label = dns_label(ctx, partition->job);
    const char *service = gp_manifest_name(ctx, deployment, partition->job);
    const char *name = service ? gp_format(ctx, "%s-%d", service, partition->replica) : NULL;
    if (!job_label || !name)
        return false;
    json_t *labels = plan_labels(ctx, deployment);
    gp_json_put(&labels, "app.kubernetes.io/name", json_string(job_label));
    gp_json_put(&labels, "app.kubernetes.io/instance", json_string(name));
    json_t *template =
        json_pack("{s{so s{ss}} so}", "metadata", "labels", labels, "annotations", "gpuplan/job",
                  partition->job, "spec", pod_spec(ctx, deployment, site, partition, job_label));
    return gp_manifest_print(ctx, deployment, "apps/v1", "Deployment", name,
                             json_pack("{s{si s{ss} s{s{ss}} so}}", "spec", "replicas", 1,
                                       "strategy", "type", "Recreate", "selector", "matchLabels",
                                       "app.kubernetes.io/instance", name, "template", template));
}

static bool print_allotment(gp_ctx *ctx, const gp_deployment *deployment, pod_site site)
{
    if (site.recipe->print_claim && site.allotment->partition_count &&
        !(site.claim = site.recipe->print_claim(ctx, deployment, site.allotment)))
        return false;
    for (int i = 0; i < site.allotment->partition_count; i++)
        if (!print_pod(ctx, deployment, &site, &site.allotment->partitions[i]))
            return false;
    return true;
}

bool gp_manifest_print_pods(gp_ctx *ctx, const gp_deployment *deployment,
                            const gp_pod_recipe *recipe)
{
    for (int i = 0; i < deployment->node_count; i++) {
        const gp_node *node = &deployment->nodes[i];
        for (int j = 0; j < node->allotment_count; j++)
            if (!print_allotment(ctx, deployment,
                                 (pod_site){recipe, node, &node->allotments[j], NULL}))
                return false;
    }
    return deployment->options->image ||
           gp_note(ctx, deployment->notes,
                   "the images are placeholders; give yours as --image 'REGISTRY/{job}:TAG'");
}
