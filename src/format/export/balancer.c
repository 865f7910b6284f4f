/* HAProxy and nginx: each service's traffic, divided among its replicas as the plan divides it. A
 * request's Host names the service, so no address changes its meaning when a plan does. */
#include "models/core/number.h"
#include "src/format/export/launch.h"
#include "src/format/export/targets.h"
#include "src/format/io/notes.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { LISTEN_PORT = 8000, LONGEST_LABEL = 63 };
/* HAProxy allows no more. nginx has no such limit, and this gives four digits. */
enum { HAPROXY_MOST_WEIGHT = 256, NGINX_MOST_WEIGHT = 10000 };
/* Rounding that overloads a queue by more than this fraction is worth a note. */
#define NOTED_OVERLOAD 0.02

/* One queue of a replica. */
typedef struct {
    char service[LONGEST_LABEL + 1];
    const char *job, *host;
    int replica, queue, port;
    double rate;
    int weight;
} endpoint;

typedef struct {
    endpoint *items;
    int count;
} endpoints;

static bool has_rate(const gp_allotment *allotment)
{
    for (int i = 0; i < allotment->partition_count; i++)
        if (allotment->partitions[i].rate)
            return true;
    return false;
}

bool gp_balancer_accepts(gp_ctx *ctx, const gp_deployment *deployment)
{
    return gp_require_processes(ctx, deployment) &&
           (gp_deployment_any(deployment, has_rate) ||
            gp_fail(ctx, GP_BAD_INPUT, "it divides traffic, and no job has a rate"));
}

/* The job's name as the first label of a host name. */
static void name_service(endpoint *each)
{
    snprintf(each->service, sizeof each->service, "%s", *each->job ? each->job : "-");
    for (char *at = each->service; *at; at++)
        *at = isalnum((unsigned char)*at) ? (char)tolower((unsigned char)*at) : '-';
}

static bool add_endpoints(gp_ctx *ctx, const gp_node *node, endpoints *all)
{
    GP_SCRATCH(scratch, ctx->error);
    gp_launches launches;
    if (!gp_launches_of(&scratch, node, &launches))
        return false;
    for (const gp_launch *launch = launches.items; launch < launches.items + launches.count;
         launch++) {
        const gp_partition *partition = launch->partition;
        if (partition->rate && !launch->port_count)
            return gp_fail(ctx, GP_BAD_INPUT,
                           "one node has more replicas than ports; give --gpus-per-node");
        for (int queue = 0; queue < launch->port_count; queue++) {
            endpoint *each = GP_PUSH(ctx, all->items, all->count);
            if (!each)
                return false;
            *each = (endpoint){.job = partition->job,
                               .host = node->name ? node->name : "127.0.0.1",
                               .replica = partition->replica,
                               .queue = queue,
                               .port = launch->port + queue,
                               .rate = partition->rate / launch->port_count};
            name_service(each);
        }
    }
    return true;
}

static int by_service(const void *a, const void *b)
{
    const endpoint *left = a, *right = b;
    int order = strcmp(left->service, right->service);
    if (order)
        return order;
    return left->replica != right->replica ? GP_ORDER(left->replica, right->replica)
                                           : GP_ORDER(left->queue, right->queue);
}

/* Gives the most that a queue's traffic then exceeds its planned rate, as a fraction. */
static double round_weights(endpoints service, int heaviest)
{
    double most_rate = 0, rates = 0, weights = 0, overload = 0;
    for (int i = 0; i < service.count; i++)
        most_rate = fmax(most_rate, service.items[i].rate);
    for (endpoint *each = service.items; each < service.items + service.count; each++) {
        each->weight = gp_max(1, (int)lround(heaviest * each->rate / most_rate));
        rates += each->rate;
        weights += each->weight;
    }
    for (const endpoint *each = service.items; each < service.items + service.count; each++)
        overload = fmax(overload, each->weight / weights * rates / each->rate - 1);
    return overload;
}

/* Tries the largest scales, and keeps the one that overloads least. */
static double set_weights(endpoints service, int most_weight)
{
    int best = most_weight;
    double least = INFINITY;
    for (int scale = most_weight; scale > most_weight - HAPROXY_MOST_WEIGHT && least > 0; scale--) {
        double overload = round_weights(service, scale);
        if (overload < least - GP_PRECISION) {
            least = overload;
            best = scale;
        }
    }
    return round_weights(service, best);
}

typedef struct {
    const char *head;
    void (*print_service)(FILE *out, endpoints service);
    int most_weight;
} balancer;

static bool print_services(gp_ctx *ctx, const gp_deployment *deployment, const balancer *kind)
{
    endpoints all = {0};
    if (!gp_require_node_names(ctx, deployment, "a balancer needs each replica's host"))
        return false;
    for (int i = 0; i < deployment->node_count; i++)
        if (!add_endpoints(ctx, &deployment->nodes[i], &all))
            return false;
    if (!all.items)
        return gp_fail(ctx, GP_BAD_INPUT, "no replica has a rate");
    qsort(all.items, (size_t)all.count, sizeof *all.items, by_service);
    fputs(
        "# Written by gpuplan export. A request's Host, up to its first dot, names the service.\n",
        deployment->out);
    fprintf(deployment->out, "%s", kind->head);
    double worst = 0;
    const char *worst_job = NULL;
    for (int first = 0, end = 0; first < all.count; first = end) {
        const endpoint *own = &all.items[first];
        for (; end < all.count && strcmp(all.items[end].service, own->service) == 0; end++)
            if (strcmp(all.items[end].job, own->job) != 0)
                return gp_fail(ctx, GP_BAD_INPUT,
                               "the jobs \"%s\" and \"%s\" would both be the host %s; rename one",
                               own->job, all.items[end].job, own->service);
        endpoints service = {all.items + first, end - first};
        double overload = set_weights(service, kind->most_weight);
        if (overload > worst) {
            worst = overload;
            worst_job = own->job;
        }
        kind->print_service(deployment->out, service);
    }
    return worst <= NOTED_OVERLOAD ||
           gp_note(ctx, deployment->notes,
                   "whole weights up to %d send a replica of \"%s\" %.0f%% more than its rate; "
                   "nginx's are finer, and equal-replicas needs none",
                   kind->most_weight, worst_job, 100 * worst);
}

static void print_haproxy_service(FILE *out, endpoints service)
{
    fprintf(out, "\nbackend gpuplan-%s\n    balance roundrobin\n", service.items->service);
    for (const endpoint *each = service.items; each < service.items + service.count; each++)
        fprintf(out, "    server replica%d-%d %s:%d weight %d check\n", each->replica, each->queue,
                each->host, each->port, each->weight);
}

bool gp_haproxy_print(gp_ctx *ctx, const gp_deployment *deployment)
{
    balancer haproxy = {
        gp_format(ctx,
                  "defaults\n"
                  "    mode http\n"
                  "    option redispatch\n"
                  "    timeout connect 5s\n"
                  "    timeout client 5m\n"
                  "    timeout server 5m\n"
                  "\n"
                  "frontend gpuplan\n"
                  "    bind :%d\n"
                  "    use_backend gpuplan-%%[req.hdr(host),lower,field(1,:),field(1,.)]\n",
                  LISTEN_PORT),
        print_haproxy_service, HAPROXY_MOST_WEIGHT};
    return haproxy.head && print_services(ctx, deployment, &haproxy);
}

/* Each worker takes its turns in proportion, so the workers need no shared zone. */
static void print_nginx_service(FILE *out, endpoints service)
{
    const char *name = service.items->service;
    fprintf(out, "\nupstream gpuplan-%s {\n", name);
    for (const endpoint *each = service.items; each < service.items + service.count; each++)
        fprintf(out, "    server %s:%d weight=%d;\n", each->host, each->port, each->weight);
    fprintf(out,
            "    keepalive 32;\n"
            "}\n"
            "server {\n"
            "    listen %d;\n"
            "    server_name ~^%s(\\.|$);\n"
            "    client_max_body_size 0;\n"
            "    location / {\n"
            "        proxy_pass http://gpuplan-%s;\n"
            "        proxy_http_version 1.1;\n"
            "        proxy_set_header Connection \"\";\n"
            "        proxy_set_header Host $host;\n"
            "        proxy_buffering off;\n"
            "    }\n"
            "}\n",
            LISTEN_PORT, name, name);
}

bool gp_nginx_print(gp_ctx *ctx, const gp_deployment *deployment)
{
    balancer nginx = {gp_format(ctx,
                                "# Include it in the http block.\n"
                                "server {\n"
                                "    listen %d default_server;\n"
                                "    return 404;\n"
                                "}\n",
                                LISTEN_PORT),
                      print_nginx_service, NGINX_MOST_WEIGHT};
    return nginx.head && print_services(ctx, deployment, &nginx);
}
