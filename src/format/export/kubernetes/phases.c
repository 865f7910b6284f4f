/* From one release to the next, in rounds. A round starts the replicas that have room, moves
 * traffic to them, and stops those that are in the way of others. The rest stop last. */
#include "models/core/number.h"
#include "src/format/export/kubernetes/release.h"
#include "src/format/export/kubernetes/runbook.h"
#include "src/format/export/yaml.h"
#include "src/format/io/notes.h"

#include <string.h>

typedef enum { WAITING, STAYING, LEAVING, GONE } replica_state;

typedef struct {
    int other;     /* the index of a change on the same card, or in the way for another reason */
    bool excludes; /* it must be gone first, whatever room there is */
} neighbour;

typedef struct {
    const gp_release_replica *replica;
    const gp_node *node; /* in the next release; NULL if that does not use it */
    replica_state state;
    int job;
    double load;           /* the traffic that it is known to hold; 1 for a job with no rate */
    neighbour *neighbours; /* of one that waits */
    int neighbour_count;
} change;

typedef struct {
    gp_ctx *ctx;
    const gp_release *from, *to;
    change *changes; /* the next release's replicas, and then those that leave */
    int count;
    /* For each job, what its running replicas hold, and the lesser of the two releases' traffic. */
    double *carried, *needed;
    bool *interrupted;
    const gp_node **old_nodes; /* for each of the next release's; NULL if it is new */
    bool *needs_layout;        /* the same; until the MIG manager has been told */
    json_t *live;              /* the Services, routes and claims that exist, by kind and name */
    gp_runbook runbook;
} transition;

static int node_index(const transition *t, const gp_node *node)
{
    return (int)(node - t->to->deployment->nodes);
}

static bool is_reconfigured(const transition *t, const gp_node *node, int card)
{
    return node && !t->to->deployment->options->dynamic_mig &&
           gp_needs_new_layout(t->old_nodes[node_index(t, node)], node, card);
}

/* Without a UUID to select, a pod has any of its node's instances of its profile. */
static bool takes_any_instance(const transition *t, const gp_release_replica *replica)
{
    return replica->allotment->mig_profile &&
           !(t->to->allocator == GP_DRA && replica->allotment->gpu->uuid);
}

/* Whether a running replica may be on a card whose instances are to be made anew. */
static bool may_block_layout(const transition *t, const change *c)
{
    if (!c->node || !t->needs_layout[node_index(t, c->node)])
        return false;
    const gp_node *old = t->old_nodes[node_index(t, c->node)];
    for (int i = 0; old && takes_any_instance(t, c->replica) && i < old->allotment_count; i++)
        if (gp_same_text(old->allotments[i].mig_profile, c->replica->allotment->mig_profile) &&
            is_reconfigured(t, c->node, old->allotments[i].card))
            return true;
    return is_reconfigured(t, c->node, c->replica->allotment->card);
}

static bool awaits_layout(const transition *t, const change *c)
{
    return t->needs_layout[node_index(t, c->node)] &&
           (takes_any_instance(t, c->replica) ||
            is_reconfigured(t, c->node, c->replica->allotment->card));
}

static bool share_a_card(const change *a, const change *b)
{
    for (int i = 0; a->node == b->node && i < a->replica->card_count; i++)
        for (int j = 0; j < b->replica->card_count; j++)
            if (a->replica->cards[i] == b->replica->cards[j])
                return true;
    return false;
}

/* Of two replicas on one card. Only MPS lets one start in the room that another leaves. */
static bool cannot_overlap(const transition *t, const gp_release_replica *a,
                           const gp_release_replica *b)
{
    bool same_claim = gp_same_text(gp_object_name(a->claim), gp_object_name(b->claim));
    if (a->allotment->mig_profile && b->allotment->mig_profile)
        return a->allotment->mig_start == b->allotment->mig_start ||
               (t->to->deployment->options->dynamic_mig && !same_claim);
    return !same_claim || t->to->allocator == GP_DEVICE_PLUGIN;
}

static bool find_neighbours(transition *t, change *start)
{
    bool awaits = awaits_layout(t, start);
    for (int i = 0; i < t->count; i++) {
        const change *other = &t->changes[i];
        bool near = other != start && share_a_card(start, other);
        bool excludes =
            other->state == LEAVING &&
            ((near && cannot_overlap(t, start->replica, other->replica)) ||
             (awaits && other->node == start->node && may_block_layout(t, other)) ||
             (other->job == start->job && strcmp(other->replica->name, start->replica->name) == 0));
        if (!excludes && (!near || start->replica->allotment->mig_profile))
            continue;
        neighbour *added = GP_APPEND(t->ctx, start->neighbours, start->neighbour_count);
        if (!added)
            return false;
        *added = (neighbour){i, excludes};
    }
    return true;
}

/* Gives the number that `numbers` has for the key, after adding `next` if it has none; or -1. */
static int number_of(json_t *numbers, const char *key, int next)
{
    json_t *number = json_object_get(numbers, key);
    if (number)
        return (int)json_integer_value(number);
    return json_object_set_new(numbers, key, json_integer(next)) == 0 ? next : -1;
}

static bool describe(transition *t, json_t *jobs, const gp_release_replica *replica,
                     const gp_node *node, replica_state state, change *c)
{
    double rate = replica->partition->rate;
    *c =
        (change){replica, node, state,
                 number_of(jobs, replica->job_label, (int)json_object_size(jobs)), rate ? rate : 1};
    return c->job >= 0 || gp_fail_memory(t->ctx);
}

static bool is_kept(transition *t, const change *old, const change *next, bool *kept)
{
    const gp_allotment *before = old->replica->allotment, *after = next->replica->allotment;
    *kept = old->node == next->node && before->card == after->card &&
            before->mig_start == after->mig_start && !is_reconfigured(t, next->node, after->card);
    if (!*kept)
        return true;
    json_t *a = gp_replica_deployment(t->ctx, t->from, old->replica);
    json_t *b = gp_replica_deployment(t->ctx, t->to, next->replica);
    bool made = a && b;
    *kept = json_equal(a, b);
    json_decref(a);
    json_decref(b);
    return made || gp_fail_memory(t->ctx);
}

static bool list_changes(transition *t)
{
    json_t *jobs = gp_json_keep(t->ctx, json_object()),
           *names = gp_json_keep(t->ctx, json_object());
    if (!jobs || !names)
        return false;
    for (; t->count < t->to->replica_count; t->count++) {
        const gp_release_replica *replica = &t->to->replicas[t->count];
        change *next = &t->changes[t->count];
        if (number_of(names, replica->name, t->count) < 0 ||
            !describe(t, jobs, replica, replica->node, WAITING, next))
            return gp_fail_memory(t->ctx);
        t->needed[next->job] += next->load;
    }
    for (int i = 0; i < t->from->replica_count; i++) {
        const gp_release_replica *replica = &t->from->replicas[i];
        json_t *namesake = json_object_get(names, replica->name);
        change *old = &t->changes[t->count], *next = &t->changes[json_integer_value(namesake)];
        bool kept = false;
        if (!describe(t, jobs, replica, gp_same_node(t->to->deployment, replica->node), LEAVING,
                      old) ||
            (namesake && !is_kept(t, old, next, &kept)))
            return false;
        t->carried[old->job] += old->load;
        t->count += !kept;
        if (kept) {
            next->state = STAYING;
            next->load = fmax(next->load, old->load);
        }
    }
    for (int job = 0; job < (int)json_object_size(jobs); job++) {
        t->needed[job] = fmin(t->needed[job], t->carried[job]);
        t->carried[job] = 0;
    }
    for (const change *c = t->changes; c < t->changes + t->count; c++)
        t->carried[c->job] += c->state == WAITING ? 0 : c->load;
    return true;
}

static bool list_nodes(transition *t)
{
    const gp_deployment *deployment = t->to->deployment;
    for (int i = 0; i < deployment->node_count; i++) {
        const gp_node *node = &deployment->nodes[i];
        t->old_nodes[i] = t->from->deployment ? gp_same_node(t->from->deployment, node) : NULL;
        for (int j = 0; j < node->allotment_count; j++)
            t->needs_layout[i] |= is_reconfigured(t, node, node->allotments[j].card);
        if (t->needs_layout[i] && !node->name)
            return gp_fail(t->ctx, GP_BAD_INPUT,
                           "the phases label each node with its MIG layout, so name the plan's "
                           "nodes, in the workload or with --nodes");
    }
    return true;
}

static bool link_changes(transition *t)
{
    for (change *c = t->changes; c < t->changes + t->count; c++) {
        if (c->state == STAYING && may_block_layout(t, c))
            return gp_fail(t->ctx, GP_BAD_INPUT,
                           "a card of %s gets new MIG instances, and %s, which is to keep running, "
                           "may have been scheduled on it; such a change takes --dynamic-mig, or "
                           "DRA and devices with a uuid",
                           c->node->name, c->replica->name);
        if (c->state == WAITING && !find_neighbours(t, c))
            return false;
    }
    return true;
}

static bool is_running(const change *c)
{
    return c->state == STAYING || c->state == LEAVING;
}

static int percent_of(const change *c)
{
    return c->replica->partition->percent ? c->replica->partition->percent : 100;
}

static bool can_start(const transition *t, const change *c)
{
    double memory_mib = c->replica->partition->memory_mib;
    double card_mib = c->replica->allotment->gpu->memory_mib;
    int percent = percent_of(c);
    bool waits = false;
    for (const neighbour *n = c->neighbours; n < c->neighbours + c->neighbour_count; n++) {
        const change *other = &t->changes[n->other];
        if (!is_running(other))
            continue;
        if (n->excludes)
            return false;
        waits |= other->state == LEAVING;
        percent += percent_of(other);
        memory_mib += other->replica->partition->memory_mib;
    }
    return !waits || (percent <= 100 && (!card_mib || memory_mib <= card_mib));
}

static bool is_short(const transition *t, int job, double without)
{
    return !gp_at_least(t->carried[job] - without, t->needed[job]);
}

static void stop(transition *t, change *c, json_t **stopped)
{
    c->state = GONE;
    t->carried[c->job] -= c->load;
    t->interrupted[c->job] |= is_short(t, c->job, 0);
    gp_json_push(stopped, gp_release_object(t->to, "apps/v1", "Deployment", c->replica->name,
                                            json_object()));
}

/* How many jobs would fall short if the replica's way were cleared now. One that would be left
 * with no replica outweighs all others. */
static int harm_of(const transition *t, const change *start)
{
    int harm = 0;
    for (int i = 0; i < start->neighbour_count; i++) {
        const change *other = &t->changes[start->neighbours[i].other];
        if (other->state == LEAVING && is_short(t, other->job, other->load))
            harm += gp_at_most(t->carried[other->job], other->load) ? t->count : 1;
    }
    return harm;
}

static void stop_neighbours(transition *t, const change *start, json_t **stopped)
{
    for (int i = 0; i < start->neighbour_count && !can_start(t, start); i++)
        if (t->changes[start->neighbours[i].other].state == LEAVING)
            stop(t, &t->changes[start->neighbours[i].other], stopped);
}

static bool waits_only_for_its_own_job(const transition *t, const change *start)
{
    for (int i = 0; i < start->neighbour_count; i++) {
        const change *other = &t->changes[start->neighbours[i].other];
        if (other->state == LEAVING && other->job != start->job)
            return false;
    }
    return true;
}

/* Stops what is in the way of a waiting replica and can be spared. If nothing can, and the round
 * started nothing, clears the way of the replica for which that harms least. */
static void clear_way(transition *t, bool started, json_t **stopped)
{
    const change *mildest = NULL;
    for (const change *start = t->changes; start < t->changes + t->count; start++) {
        for (int i = 0; start->state == WAITING && i < start->neighbour_count; i++) {
            change *other = &t->changes[start->neighbours[i].other];
            if (other->state == LEAVING && !is_short(t, other->job, other->load))
                stop(t, other, stopped);
        }
        if (start->state == WAITING && (!mildest || harm_of(t, start) < harm_of(t, mildest)))
            mildest = start;
    }
    if (started || json_array_size(*stopped) || !mildest)
        return;
    int least = harm_of(t, mildest);
    stop_neighbours(t, mildest, stopped);
    /* Jobs that replace their own replicas gain nothing by taking turns. */
    for (const change *start = t->changes; start < t->changes + t->count; start++)
        if (start->state == WAITING && !is_short(t, start->job, 0) &&
            waits_only_for_its_own_job(t, start) && harm_of(t, start) <= least)
            stop_neighbours(t, start, stopped);
}

static const char *key_of(gp_ctx *ctx, json_t *object)
{
    return gp_format(ctx, "%s/%s", json_string_value(json_object_get(object, "kind")),
                     gp_object_name(object));
}

/* The claims, Services and routes of the replicas, by kind and name. */
static json_t *index_objects(gp_ctx *ctx, const gp_release *release, gp_route_backend *backends,
                             int count, bool exact)
{
    json_t *objects = gp_json_keep(ctx, json_array()), *index = gp_json_keep(ctx, json_object());
    int served = 0;
    bool made = objects && index;
    for (int i = 0; made && i < count; i++) {
        json_t *claim = backends[i].replica->claim;
        made = !claim || json_array_append(objects, claim) == 0 || gp_fail_memory(ctx);
        if (backends[i].replica->partition->rate > 0)
            backends[served++] = backends[i];
    }
    made = made && gp_add_routes(ctx, release, backends, served, exact, objects);
    for (size_t i = 0; made && i < json_array_size(objects); i++) {
        json_t *object = json_array_get(objects, i);
        made = json_object_set(index, key_of(ctx, object), object) == 0 || gp_fail_memory(ctx);
    }
    return made ? index : NULL;
}

/* While a job's replicas are changing, its traffic is divided by what each of them holds. */
static json_t *wanted_objects(gp_ctx *ctx, const transition *t, bool last)
{
    gp_route_backend *backends = GP_NEW(ctx, gp_route_backend, t->count);
    bool *changing = GP_NEW(ctx, bool, t->count);
    int count = 0;
    if (!backends || !changing)
        return NULL;
    for (const change *c = t->changes; c < t->changes + t->count; c++)
        changing[c->job] |= c->state == WAITING || c->state == LEAVING;
    for (const change *c = t->changes; c < t->changes + t->count; c++)
        if (is_running(c))
            backends[count++] = (gp_route_backend){
                c->replica, changing[c->job] ? c->load : c->replica->partition->rate};
    return index_objects(ctx, t->to, backends, count, last);
}

static bool is_route(json_t *object)
{
    return gp_same_text(json_string_value(json_object_get(object, "kind")), "HTTPRoute");
}

typedef struct {
    json_t *created, *routed, *removed;
} round_objects;

/* Sorts the differences between the live objects and the wanted ones into the round's phases. */
static bool reconcile(transition *t, json_t *wanted, round_objects *round)
{
    for (void *at = json_object_iter(wanted); at; at = json_object_iter_next(wanted, at)) {
        json_t *object = json_object_iter_value(at);
        if (!json_equal(object, json_object_get(t->live, json_object_iter_key(at))))
            gp_json_push(is_route(object) ? &round->routed : &round->created, json_incref(object));
    }
    for (void *at = json_object_iter(t->live); at; at = json_object_iter_next(t->live, at)) {
        json_t *object = json_object_iter_value(at);
        if (!json_object_get(wanted, json_object_iter_key(at)))
            gp_json_push(&round->removed, json_pack("{sO sO sO}", "apiVersion",
                                                    json_object_get(object, "apiVersion"), "kind",
                                                    json_object_get(object, "kind"), "metadata",
                                                    json_object_get(object, "metadata")));
    }
    return (json_object_clear(t->live) == 0 && json_object_update(t->live, wanted) == 0) ||
           gp_fail_memory(t->ctx);
}

static bool start_replicas(transition *t, json_t **started, bool *waiting)
{
    for (change *c = t->changes; c < t->changes + t->count; c++) {
        if (c->state != WAITING || !can_start(t, c)) {
            *waiting |= c->state == WAITING;
            continue;
        }
        if (awaits_layout(t, c)) {
            t->needs_layout[node_index(t, c->node)] = false;
            if (!gp_runbook_layout(&t->runbook, c->node, gp_has_static_mig(t->to, c->node)))
                return false;
        }
        c->state = STAYING;
        t->carried[c->job] += c->load;
        gp_json_push(started, gp_replica_deployment(t->ctx, t->to, c->replica));
    }
    return true;
}

static bool add_round(transition *t, bool *waiting)
{
    GP_SCRATCH(scratch, t->ctx->error);
    json_t *started = json_array();
    round_objects round = {json_array(), json_array(), json_array()};
    *waiting = false;
    bool made = start_replicas(t, &started, waiting);
    if (*waiting)
        clear_way(t, json_array_size(started) > 0, &round.removed);
    for (change *c = t->changes; !*waiting && c < t->changes + t->count; c++)
        if (c->state == LEAVING)
            stop(t, c, &round.removed);
    json_t *wanted = made ? wanted_objects(&scratch, t, !*waiting) : NULL;
    made = wanted && reconcile(t, wanted, &round) &&
           (json_array_extend(round.created, started) == 0 || gp_fail_memory(t->ctx)) &&
           gp_runbook_add(&t->runbook, "start", round.created) &&
           gp_runbook_add(&t->runbook, "route", round.routed) &&
           gp_runbook_add(&t->runbook, "stop", round.removed);
    json_decref(started);
    json_decref(round.created);
    json_decref(round.routed);
    json_decref(round.removed);
    return made;
}

static bool list_live_objects(transition *t)
{
    const gp_release *from = t->from;
    gp_route_backend *backends = GP_NEW(t->ctx, gp_route_backend, from->replica_count);
    for (int i = 0; backends && i < from->replica_count; i++)
        backends[i] = (gp_route_backend){&from->replicas[i], from->replicas[i].partition->rate};
    return backends && (t->live = index_objects(t->ctx, from, backends, from->replica_count, true));
}

static bool configure_operator(transition *t)
{
    json_t *maps = gp_json_keep(t->ctx, gp_operator_config_maps(t->ctx, t->to));
    json_t *before = gp_json_keep(
        t->ctx, t->from->deployment ? gp_operator_config_maps(t->ctx, t->from) : json_array());
    return maps && before &&
           (json_equal(maps, before) || gp_runbook_add(&t->runbook, "configure", maps));
}

/* Their layouts are no longer in the MIG manager's ConfigMap. */
static bool release_nodes(transition *t)
{
    const gp_deployment *old = t->from->deployment;
    for (int i = 0; old && i < old->node_count; i++) {
        const gp_node *node = &old->nodes[i];
        if (node->name && gp_has_static_mig(t->from, node) &&
            !gp_same_node(t->to->deployment, node) && !gp_runbook_layout(&t->runbook, node, false))
            return false;
    }
    return true;
}

static bool add_notes(transition *t)
{
    gp_texts *notes = t->to->deployment->notes;
    bool lowered = false;
    for (int i = 0; i < t->from->replica_count; i++)
        lowered |= t->from->replicas[i].allotment->gpu->clock_count > 0;
    for (const change *c = t->changes; c < t->changes + t->count; c++) {
        if (t->interrupted[c->job] &&
            !gp_note(
                t->ctx, notes,
                "job \"%s\" is short of replicas, and may fail requests, from a stop until a "
                "start that needs its place; a larger --within, or a spare GPU, may avoid that",
                c->replica->partition->job))
            return false;
        t->interrupted[c->job] = false;
    }
    return !lowered || gp_note(t->ctx, notes,
                               "the running plan lowers clocks: export this one --to clocks too");
}

bool gp_plan_phases(gp_ctx *ctx, const gp_release *from, const gp_release *to,
                    gp_exported *exported)
{
    static const gp_release nothing = {0};
    from = from ? from : &nothing;
    int most = from->replica_count + to->replica_count, nodes = to->deployment->node_count;
    transition t = {.ctx = ctx,
                    .from = from,
                    .to = to,
                    .changes = GP_NEW(ctx, change, most),
                    .carried = GP_NEW(ctx, double, most),
                    .needed = GP_NEW(ctx, double, most),
                    .interrupted = GP_NEW(ctx, bool, most),
                    .old_nodes = GP_NEW(ctx, const gp_node *, nodes),
                    .needs_layout = GP_NEW(ctx, bool, nodes),
                    .runbook = {.ctx = ctx, .release = to, .exported = exported}};
    if (!t.changes || !t.carried || !t.needed || !t.interrupted || !t.old_nodes ||
        !t.needs_layout || !list_nodes(&t) || !list_changes(&t) || !link_changes(&t) ||
        !list_live_objects(&t) || !configure_operator(&t))
        return false;
    for (bool waiting = true; waiting;)
        if (!add_round(&t, &waiting))
            return false;
    return release_nodes(&t) && add_notes(&t) && gp_runbook_finish(&t.runbook);
}
