/* Graphviz's DOT. Its own parser, cgraph, is not used because it keeps no line numbers for nodes
 * and edges and holds its state in globals. */
#include "src/format/graph/dot_lexer.h"

#include "models/core/number.h"

enum { MOST_NESTED_SUBGRAPHS = 100 };

typedef enum { OF_GRAPH, OF_NODE, OF_EDGE } owner;

/* A task's seconds or an edge's bytes, NAN where none is given. */
typedef double amounts[OF_EDGE + 1];

typedef struct {
    double seconds;
    int stated_on;  /* the line of a statement about it alone */
    bool own_cost;  /* rather than a default */
    int last_group; /* the last set of nodes that it was counted in */
} node;

typedef struct {
    int first, end; /* in `mentions` */
} node_set;

typedef struct {
    gp_dot_lexer lexer;
    gp_graph_builder *draft;
    double gflops;
    bool any_cost, any_operations;
    node *nodes; /* by name */
    int node_count;
    int *mentions; /* the nodes named so far in the outermost statement */
    int mention_count;
    node_set *operands; /* of the edge statements under way */
    int operand_count;
    int depth, groups;
} parser;

static bool parse_statements(parser *p, const amounts outer_defaults);

static bool unexpected(parser *p, const char *wanted)
{
    const gp_dot_lexer *lexer = &p->lexer;
    if (lexer->kind == GP_DOT_END)
        return gp_graph_builder_fail(p->draft, lexer->token_line,
                                     "the file ends where %s should be", wanted);
    if (lexer->kind == GP_DOT_UNDIRECTED)
        return gp_graph_builder_fail(p->draft, lexer->token_line, "-- has no direction; write ->");
    return gp_graph_builder_fail(p->draft, lexer->token_line, "expected %s, not \"%.*s\"", wanted,
                                 GP_SPAN_SHOWN(lexer->token));
}

static bool expect(parser *p, int kind, const char *wanted)
{
    return p->lexer.kind == kind ? gp_dot_advance(&p->lexer) : unexpected(p, wanted);
}

static bool skip_any(parser *p, int kind)
{
    return p->lexer.kind != kind || gp_dot_advance(&p->lexer);
}

static bool at_keyword(const parser *p, const char *word)
{
    return p->lexer.kind == GP_DOT_WORD && gp_span_is(p->lexer.token, word);
}

static bool at_id(const parser *p)
{
    return p->lexer.kind == GP_DOT_WORD || p->lexer.kind == GP_DOT_QUOTED;
}

static bool take_id(parser *p, const char *wanted, gp_span *id)
{
    *id = p->lexer.token;
    return at_id(p) ? gp_dot_advance(&p->lexer) : unexpected(p, wanted);
}

static bool is_any(gp_span key, const char *const *words)
{
    while (*words && !gp_span_is(key, *words))
        words++;
    return *words;
}

static bool take_attribute(parser *p, owner of, gp_span key, gp_span text, int line, double *amount)
{
    static const char *const in_seconds[] = {"seconds", "runtime", "time", "duration",
                                             "cost",    "weight",  NULL};
    static const char *const in_operations[] = {"size", "flops", NULL};
    static const char *const in_bytes[] = {"size", "bytes", NULL};
    double value;
    if (of == OF_EDGE && is_any(key, in_bytes) && text.length) {
        /* SimGrid writes -1 for a dependency that carries no data. */
        if (!gp_graph_builder_number(p->draft, text, key, -INFINITY, line, &value) ||
            (value < 0 && value != -1 &&
             !gp_graph_builder_number(p->draft, text, key, 0, line, &value)))
            return false;
        *amount = fmax(value, 0);
        return true;
    }
    bool operations = is_any(key, in_operations);
    if (of != OF_NODE || !text.length || !(operations || is_any(key, in_seconds)))
        return true;
    if (!gp_graph_builder_number(p->draft, text, key, 0, line, &value))
        return false;
    value /= operations ? p->gflops * 1e9 : 1;
    if (!isnan(*amount) && *amount != value)
        return gp_graph_builder_fail(p->draft, line, "%.*s gives the task a second, different cost",
                                     GP_SPAN_SHOWN(key));
    *amount = value;
    p->any_cost = true;
    p->any_operations |= operations;
    return true;
}

static bool parse_attributes(parser *p, owner of, double *amount)
{
    *amount = NAN;
    while (p->lexer.kind == '[') {
        if (!gp_dot_advance(&p->lexer))
            return false;
        while (p->lexer.kind != ']') {
            gp_span key, text;
            int line = p->lexer.token_line;
            if (!take_id(p, "an attribute or ]", &key) || !expect(p, '=', "=") ||
                !take_id(p, "a value", &text) || !take_attribute(p, of, key, text, line, amount) ||
                !skip_any(p, ';') || !skip_any(p, ','))
                return false;
        }
        if (!gp_dot_advance(&p->lexer))
            return false;
    }
    return true;
}

static bool mention(parser *p, gp_span name, int line, const amounts defaults)
{
    gp_ctx *scratch = p->draft->scratch;
    int number = gp_graph_builder_name(p->draft, name, line);
    int *slot = number < 0 ? NULL : GP_PUSH(scratch, p->mentions, p->mention_count);
    if (!slot)
        return false;
    *slot = number;
    if (number == p->node_count) {
        node *added = GP_PUSH(scratch, p->nodes, p->node_count);
        if (!added)
            return false;
        added->seconds = defaults[OF_NODE];
    }
    gp_span port;
    while (p->lexer.kind == ':')
        if (!gp_dot_advance(&p->lexer) || !take_id(p, "a port", &port))
            return false;
    return true;
}

static bool parse_subgraph(parser *p, const amounts defaults)
{
    if (at_keyword(p, "subgraph") &&
        (!gp_dot_advance(&p->lexer) || (at_id(p) && !gp_dot_advance(&p->lexer))))
        return false;
    if (++p->depth > MOST_NESTED_SUBGRAPHS)
        return gp_graph_builder_fail(p->draft, p->lexer.token_line,
                                     "subgraphs may nest at most %d deep", MOST_NESTED_SUBGRAPHS);
    int kept = p->mention_count;
    if (!parse_statements(p, defaults))
        return false;
    p->depth--;
    p->groups++;
    for (int i = kept; i < p->mention_count; i++) {
        node *member = &p->nodes[p->mentions[i]];
        if (member->last_group != p->groups)
            p->mentions[kept++] = p->mentions[i];
        member->last_group = p->groups;
    }
    p->mention_count = kept;
    return true;
}

static bool parse_node_list(parser *p, const amounts defaults)
{
    for (;;) {
        gp_span name;
        int line = p->lexer.token_line;
        if (!take_id(p, "a task", &name))
            return false;
        if (p->lexer.kind == '=') /* an attribute of the graph */
            return gp_dot_advance(&p->lexer) && take_id(p, "a value", &name);
        if (!mention(p, name, line, defaults))
            return false;
        if (p->lexer.kind != ',')
            return true;
        if (!gp_dot_advance(&p->lexer))
            return false;
    }
}

static bool state_nodes(parser *p, node_set set, int line)
{
    double seconds;
    if (!parse_attributes(p, OF_NODE, &seconds))
        return false;
    for (int i = set.first; i < set.end; i++) {
        node *stated = &p->nodes[p->mentions[i]];
        if (!isnan(seconds) && stated->own_cost && stated->seconds != seconds)
            return gp_graph_builder_fail(
                p->draft, line, "task \"%.*s\" has another cost on line %d",
                GP_SPAN_SHOWN(p->draft->names.items[p->mentions[i]].span), stated->stated_on);
        if (!stated->own_cost)
            stated->stated_on = line;
        if (!isnan(seconds)) {
            stated->seconds = seconds;
            stated->own_cost = true;
        }
    }
    return true;
}

static bool join_sets(parser *p, node_set from, node_set to, double bytes, int line)
{
    if ((double)(from.end - from.first) * (to.end - to.first) >
        GP_MOST_DRAFT_EDGES - p->draft->graph->edge_count)
        return gp_graph_builder_refuse_edges(p->draft, line);
    for (int i = from.first; i < from.end; i++)
        for (int j = to.first; j < to.end; j++)
            if (!gp_graph_builder_edge(p->draft, p->mentions[i], p->mentions[j], bytes, line))
                return false;
    return true;
}

static bool parse_nodes_or_edges(parser *p, const amounts defaults)
{
    int first = p->operand_count, line = p->lexer.token_line;
    for (bool more = true; more;) {
        int first_mention = p->mention_count;
        bool grouped = p->lexer.kind == '{' || at_keyword(p, "subgraph");
        if (!(grouped ? parse_subgraph(p, defaults) : parse_node_list(p, defaults)))
            return false;
        node_set set = {first_mention, p->mention_count};
        more = p->lexer.kind == GP_DOT_ARROW;
        if (!more && p->operand_count == first)
            return (grouped && p->lexer.kind != '[') || state_nodes(p, set, line);
        node_set *slot = GP_PUSH(p->draft->scratch, p->operands, p->operand_count);
        if (!slot || !skip_any(p, GP_DOT_ARROW))
            return false;
        *slot = set;
    }
    double bytes;
    if (!parse_attributes(p, OF_EDGE, &bytes))
        return false;
    for (int i = first; i + 1 < p->operand_count; i++)
        if (!join_sets(p, p->operands[i], p->operands[i + 1],
                       isnan(bytes) ? defaults[OF_EDGE] : bytes, line))
            return false;
    p->operand_count = first;
    return true;
}

static bool parse_statement(parser *p, amounts defaults)
{
    static const char *const keywords[] = {"graph", "node", "edge"};
    for (owner of = OF_GRAPH; of <= OF_EDGE; of++) {
        double amount;
        if (!at_keyword(p, keywords[of]))
            continue;
        if (!gp_dot_advance(&p->lexer) || (p->lexer.kind != '[' && !unexpected(p, "[")) ||
            !parse_attributes(p, of, &amount))
            return false;
        defaults[of] = isnan(amount) ? defaults[of] : amount;
        return true;
    }
    return parse_nodes_or_edges(p, defaults);
}

static bool parse_statements(parser *p, const amounts outer_defaults)
{
    amounts defaults;
    memcpy(defaults, outer_defaults, sizeof defaults);
    if (!expect(p, '{', "{"))
        return false;
    while (p->lexer.kind != '}') {
        if (p->lexer.kind == GP_DOT_END)
            return unexpected(p, "}");
        if (p->depth == 0)
            p->mention_count = 0;
        if ((p->lexer.kind != ';' && !parse_statement(p, defaults)) || !skip_any(p, ';'))
            return false;
    }
    return gp_dot_advance(&p->lexer);
}

/* DOT makes a node of any name on an edge. Where tasks have costs, one with none is a mistake,
 * except for the root and end that SimGrid leaves unstated. */
static bool define_tasks(parser *p)
{
    for (int i = 0; i < p->node_count; i++) {
        const gp_name *name = &p->draft->names.items[i];
        double seconds = p->any_cost ? p->nodes[i].seconds : 1;
        int line = p->nodes[i].stated_on;
        if (isnan(seconds) && (gp_span_is(name->span, "root") || gp_span_is(name->span, "end")))
            seconds = 0;
        if (isnan(seconds) && line)
            return gp_graph_builder_fail(p->draft, line,
                                         "task \"%.*s\" has no cost; give it seconds or size",
                                         GP_SPAN_SHOWN(name->span));
        if (!isnan(seconds) &&
            !gp_graph_builder_task(p->draft, i, seconds, line ? line : name->line))
            return false;
    }
    gp_graph *graph = p->draft->graph;
    if (!p->any_cost)
        graph->note = "no task has a cost, so each takes 1 s";
    if (p->any_operations)
        graph->note = gp_format(p->draft->ctx, "sizes are operations, at %s GFLOP/s on each SM",
                                gp_real_digits(p->gflops).text);
    return !p->any_operations || graph->note;
}

/* Each arrow is an edge at least, and counting them costs no memory. */
static bool count_arrows(gp_graph_builder *draft, const gp_file *text)
{
    int arrows = 0;
    for (const char *at = text->bytes; (at = strstr(at, "->")); at++)
        if (++arrows > GP_MOST_DRAFT_EDGES)
            return gp_graph_builder_refuse_edges(draft, gp_file_line(text, at));
    return true;
}

bool gp_dot_read(gp_graph_builder *draft, const gp_file *text, double gflops)
{
    parser p = {.lexer = {draft, text->bytes, text->bytes + text->size, .line = 1},
                .draft = draft,
                .gflops = gflops};
    if (!gp_dot_advance(&p.lexer) || (at_keyword(&p, "strict") && !gp_dot_advance(&p.lexer)))
        return false;
    if (at_keyword(&p, "graph"))
        return gp_graph_builder_fail(draft, p.lexer.token_line,
                                     "this graph is undirected; dependencies need a digraph");
    if (!at_keyword(&p, "digraph"))
        return unexpected(&p, "a DOT digraph, WfCommons JSON or gpuplan's XML");
    return count_arrows(draft, text) && gp_dot_advance(&p.lexer) &&
           (!at_id(&p) || gp_dot_advance(&p.lexer)) &&
           parse_statements(&p, (amounts){NAN, NAN, 0}) && skip_any(&p, ';') &&
           expect(&p, GP_DOT_END, "the end of the file") && define_tasks(&p) &&
           gp_graph_builder_finish(draft);
}
