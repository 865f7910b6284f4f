/* The tokens of Graphviz's DOT language. */
#ifndef GP_FORMAT_GRAPH_DOT_LEXER_H
#define GP_FORMAT_GRAPH_DOT_LEXER_H

#include "src/format/graph/builder.h"

/* Any other token is a single character, and its own kind. */
enum { GP_DOT_END = 256, GP_DOT_WORD, GP_DOT_QUOTED, GP_DOT_ARROW, GP_DOT_UNDIRECTED };

typedef struct {
    gp_graph_builder *draft;
    const char *at, *end; /* there is a NUL at `end` */
    int line;             /* of `at` */

    int kind;
    gp_span token;
    int token_line;
} gp_dot_lexer;

bool gp_dot_advance(gp_dot_lexer *lexer);

#endif
