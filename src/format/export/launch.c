#include "src/format/export/launch.h"

#include "src/format/environment.h"

#include <string.h>

/* Above the ports that services usually take, and below Linux's ephemeral range. */
enum { FIRST_PORT = 20000, LAST_PORT = 32767 };

static bool add_card(gp_ctx *ctx, gp_launch *launch, int card)
{
    int *added = GP_APPEND(ctx, launch->cards, launch->card_count);
    if (added)
        *added = card;
    return added != NULL;
}

static bool find_cards(gp_ctx *ctx, const gp_node *node, gp_launch *launch)
{
    const gp_partition *first = launch->partition;
    if (!add_card(ctx, launch, launch->allotment->card))
        return false;
    for (const gp_allotment *other = launch->allotment + 1;
         launch->card_count < first->gpus && other < node->allotments + node->allotment_count;
         other++)
        if (other->continues && other->partitions->replica == first->replica &&
            strcmp(other->partitions->job, first->job) == 0 && !add_card(ctx, launch, other->card))
            return false;
    return launch->card_count >= first->gpus ||
           gp_fail_at(ctx, first->line, "job \"%s\": a replica takes %d GPUs, and its node has %d",
                      first->job, first->gpus, launch->card_count);
}

static bool quote(gp_ctx *ctx, gp_launch *launch)
{
    gp_environment environment = {0};
    if (!gp_server_environment(ctx, launch->partition, &environment) ||
        (launch->port_count && !gp_environment_add(ctx, &environment, "GPUPLAN_PORT",
                                                   gp_format(ctx, "%d", launch->port))))
        return false;
    const char *text = "";
    for (int i = 0; text && i < environment.count; i++) {
        const char *value = gp_shell_word(ctx, environment.items[i].value);
        text = value ? gp_format(ctx, "%s%s%s=%s", text, i ? " " : "", environment.items[i].name,
                                 value)
                     : NULL;
    }
    launch->assignments = text;
    return text && (launch->job = gp_shell_word(ctx, launch->partition->job));
}

bool gp_launches_of(gp_ctx *ctx, const gp_node *node, gp_launches *launches)
{
    int port = FIRST_PORT;
    *launches = (gp_launches){0};
    for (const gp_allotment *allotment = node->allotments;
         allotment < node->allotments + node->allotment_count; allotment++) {
        for (int i = 0; !allotment->continues && i < allotment->partition_count; i++) {
            const gp_partition *partition = &allotment->partitions[i];
            gp_launch *launch = GP_APPEND(ctx, launches->items, launches->count);
            if (!launch)
                return false;
            int queues = gp_partition_clients(partition);
            *launch = (gp_launch){allotment, partition, .port = port};
            /* Only a plan that leaves its nodes unstated has more replicas in one than ports. */
            if (partition->rate && port + queues - 1 <= LAST_PORT)
                launch->port_count = queues;
            port += launch->port_count;
            if (!find_cards(ctx, node, launch) || !quote(ctx, launch))
                return false;
        }
    }
    return true;
}
