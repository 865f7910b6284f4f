/* Slurm: the node's configuration, and a script of sbatch lines. */
#include "src/format/environment.h"
#include "src/format/export/targets.h"
#include "src/format/io/notes.h"

#include <string.h>

/* gres/mps is counted out evenly over a node's GPUs; at 100 each, a count is a percentage. */
enum { MPS_PER_GPU = 100 };

static bool uses_mps(const gp_deployment *deployment)
{
    return gp_deployment_any(deployment, gp_allotment_divided);
}

bool gp_slurm_accepts(gp_ctx *ctx, const gp_deployment *deployment)
{
    if (!gp_require_processes(ctx, deployment) || !gp_require_undivided_instances(ctx, deployment))
        return false;
    for (int i = 0; i < deployment->node_count; i++) {
        const gp_node *node = &deployment->nodes[i];
        int shared = 0;
        for (int j = 0; j < node->allotment_count; j++)
            shared += gp_allotment_divided(&node->allotments[j]);
        if (node->mixed_devices)
            return gp_fail(ctx, GP_BAD_INPUT,
                           "its requests would not tell one node's GPU types apart; if they are in "
                           "different nodes, give --gpus-per-node");
        if (shared > 1)
            return gp_fail(ctx, GP_BAD_INPUT,
                           "gres/mps shares only one GPU in a node at a time, and the plan shares "
                           "%d; if each is in its own node, give --gpus-per-node 1",
                           shared);
    }
    return true;
}

static const char *node_name(gp_ctx *ctx, const gp_node *node)
{
    return node->name ? node->name : gp_format(ctx, "node%d", node->number);
}

/* The node's instances with the profile of the one at `at`, or 0 unless that is the first. */
static int count_at_first(const gp_node *node, int at)
{
    int count = 0;
    for (int i = 0; i < node->allotment_count; i++) {
        bool same = strcmp(node->allotments[i].mig_profile, node->allotments[at].mig_profile) == 0;
        if (same && i < at)
            return 0;
        count += same;
    }
    return count;
}

static void print_node_gres(const gp_deployment *deployment, const gp_node *node)
{
    FILE *out = deployment->out;
    if (!deployment->rules->placed) {
        fprintf(out, "gpu:%d", node->card_count);
        if (uses_mps(deployment))
            fprintf(out, ",mps:%d", MPS_PER_GPU * node->card_count);
        return;
    }
    for (int i = 0; i < node->allotment_count; i++) {
        int count = count_at_first(node, i);
        if (count)
            fprintf(out, "%sgpu:%s:%d", i ? "," : "", node->allotments[i].mig_profile, count);
    }
}

static bool print_slurm_conf(gp_ctx *ctx, const gp_deployment *deployment)
{
    fprintf(deployment->out,
            "# slurm.conf needs:\n"
            "#   SelectType=select/cons_tres\n"
            "#   GresTypes=gpu%s\n",
            uses_mps(deployment) ? ",mps" : "");
    for (int i = 0; i < deployment->node_count; i++) {
        const char *name = node_name(ctx, &deployment->nodes[i]);
        if (!name)
            return false;
        fprintf(deployment->out, "#   NodeName=%s Gres=", name);
        print_node_gres(deployment, &deployment->nodes[i]);
        fputc('\n', deployment->out);
    }
    return true;
}

/* The driver numbers an instance's device files when it is created, so only NVML knows them. */
static bool print_mig_gres_conf(gp_ctx *ctx, const gp_deployment *deployment, const char *margin)
{
    FILE *out = deployment->out;
    fprintf(out, "%sAutoDetect=nvml\n", margin);
    fprintf(out,
            "%s# For a Slurm built without NVML, use these instead, with each instance's two\n",
            margin);
    fprintf(out, "%s# files under /dev/nvidia-caps in place of GI_FILE and CI_FILE, and set\n",
            margin);
    fprintf(out, "%s# ConstrainDevices=yes in cgroup.conf:\n", margin);
    for (int i = 0; i < deployment->node_count; i++) {
        const gp_node *node = &deployment->nodes[i];
        const char *name = node_name(ctx, node);
        if (!name)
            return false;
        for (int j = 0; j < node->allotment_count; j++)
            fprintf(out,
                    "%s#NodeName=%s Name=gpu Type=%s MultipleFiles=/dev/nvidia%d,GI_FILE,CI_FILE\n",
                    margin, name, node->allotments[j].mig_profile, node->allotments[j].card);
    }
    return true;
}

/* Every node has the same number of GPUs, so one file serves them all. */
static bool print_gres_conf(gp_ctx *ctx, const gp_deployment *deployment, const char *margin)
{
    if (deployment->rules->placed)
        return print_mig_gres_conf(ctx, deployment, margin);
    int cards = deployment->nodes[0].card_count;
    if (cards == 1)
        fprintf(deployment->out, "%sName=gpu File=/dev/nvidia0\n", margin);
    else
        fprintf(deployment->out, "%sName=gpu File=/dev/nvidia[0-%d]\n", margin, cards - 1);
    if (uses_mps(deployment))
        fprintf(deployment->out, "%sName=mps Count=%d\n", margin, MPS_PER_GPU * cards);
    return true;
}

bool gp_slurm_gres_print(gp_ctx *ctx, const gp_deployment *deployment)
{
    fputs("# gres.conf, written by gpuplan export.\n", deployment->out);
    return print_slurm_conf(ctx, deployment) && print_gres_conf(ctx, deployment, "");
}

/* The variables are set inside the job, since Slurm overwrites the MPS percentage with the whole
 * partition's, and the limit holds for each process. */
static bool print_sbatch(gp_ctx *ctx, FILE *out, const gp_node *node, const gp_allotment *allotment,
                         const gp_partition *partition)
{
    GP_SCRATCH(scratch, ctx->error);
    gp_shell_partition quoted;
    if (!gp_quote_partition(&scratch, partition, &quoted))
        return false;
    fprintf(out, "sbatch --job-name=%s", quoted.job);
    if (node->name)
        fprintf(out, " --nodelist=%s", node->name);
    if (allotment->mig_profile)
        fprintf(out, " --gres=gpu:%s:1", allotment->mig_profile);
    else if (gp_allotment_divided(allotment))
        fprintf(out, " --gres=mps:%d", partition->percent);
    else
        fputs(" --gres=gpu:1", out);
    /* The values are numbers, which double quotes leave alone. */
    fprintf(out, " \"$@\" --wrap=\"export %s; $command\"\n", quoted.assignments);
    return true;
}

bool gp_slurm_print(gp_ctx *ctx, const gp_deployment *deployment)
{
    FILE *out = deployment->out;
    if ((uses_mps(deployment) || deployment->mixed_devices) &&
        !gp_require_node_names(ctx, deployment,
                               "each job must go to the GPU that it was planned on"))
        return false;
    fputs("#!/bin/sh\n# Written by gpuplan export: a job for each partition.\n", out);
    if (!print_slurm_conf(ctx, deployment))
        return false;
    fputs("# gres.conf needs:\n", out);
    if (!print_gres_conf(ctx, deployment, "#   "))
        return false;
    fputs("set -eu\n"
          "command=${1:?\"usage: sh $0 COMMAND [SBATCH-OPTION...]; every job runs COMMAND, which "
          "can read SLURM_JOB_NAME\"}\n"
          "shift\n",
          out);
    for (const gp_node *node = deployment->nodes; node < deployment->nodes + deployment->node_count;
         node++)
        for (int i = 0; i < node->allotment_count; i++)
            for (int j = 0; j < node->allotments[i].partition_count; j++)
                if (!print_sbatch(ctx, out, node, &node->allotments[i],
                                  &node->allotments[i].partitions[j]))
                    return false;
    return gp_note_mig_duties(ctx, deployment, false) &&
           (!uses_mps(deployment) ||
            gp_note(ctx, deployment->notes,
                    "Slurm starts no MPS daemon, and the limits need one: set a Prolog such as "
                    "Slurm's etc/prolog.example"));
}
