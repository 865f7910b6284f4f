#include "src/format/graph/dot_lexer.h"

static void move_to(gp_dot_lexer *lexer, const char *place)
{
    for (; lexer->at < place; lexer->at++)
        lexer->line += lexer->at[0] == '\n' || (lexer->at[0] == '\r' && lexer->at[1] != '\n');
}

static bool skip_blanks(gp_dot_lexer *lexer)
{
    for (;;) {
        const char *at = lexer->at;
        if (*at == ' ' || (*at >= '\t' && *at <= '\r')) {
            move_to(lexer, at + 1);
        } else if (*at == '#' || (at[0] == '/' && at[1] == '/')) {
            lexer->at += strcspn(at, "\r\n");
        } else if (at[0] == '/' && at[1] == '*') {
            const char *close = strstr(at + 2, "*/");
            if (!close)
                return gp_graph_builder_fail(lexer->draft, lexer->line, "this comment never ends");
            move_to(lexer, close + 2);
        } else {
            return true;
        }
    }
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_word_character(char c)
{
    return is_digit(c) || ((c | ' ') >= 'a' && (c | ' ') <= 'z') || c == '_' || c == '.' ||
           (unsigned char)c >= 0x80;
}

/* DOT wants quotes around 1e-3, but people leave them out. */
static void read_word(gp_dot_lexer *lexer)
{
    const char *start = lexer->at, *at = start + 1;
    bool numeral = is_digit(*start) || *start == '-' || *start == '.';
    while (is_word_character(*at) ||
           (numeral && (*at == '-' || *at == '+') && (at[-1] | ' ') == 'e' && is_digit(at[1])))
        at++;
    lexer->token = (gp_span){start, (int)(at - start)};
    lexer->at = at;
}

/* Moves past strings joined by +, and gives the length of their text. `text` may be NULL. */
static int scan_quoted(gp_dot_lexer *lexer, char *text, bool *verbatim)
{
    for (int length = 0;; *verbatim = false) {
        const char *at = lexer->at + 1;
        for (; at < lexer->end && *at != '"'; at++) {
            if (*at == '\\' && (at[1] == '\n' || at[1] == '\r' || at[1] == '"')) {
                *verbatim = false;
                at += 1 + (at[1] == '\r' && at[2] == '\n');
                if (*at != '"')
                    continue;
            } else if (*at == '\\' && at[1] == '\\') {
                if (text)
                    text[length] = *at;
                length++;
                at++;
            }
            if (text)
                text[length] = *at;
            length++;
        }
        if (at == lexer->end) {
            gp_graph_builder_fail(lexer->draft, lexer->line, "this quotation never ends");
            return -1;
        }
        move_to(lexer, at + 1);
        if (!skip_blanks(lexer))
            return -1;
        const char *next =
            *lexer->at == '+' ? lexer->at + 1 + strspn(lexer->at + 1, " \t\r\n") : "";
        if (*next != '"')
            return length;
        move_to(lexer, next);
    }
}

static bool read_quoted(gp_dot_lexer *lexer)
{
    gp_dot_lexer again = *lexer;
    bool verbatim = true;
    lexer->token = (gp_span){again.at + 1, scan_quoted(lexer, NULL, &verbatim)};
    if (lexer->token.length < 0 || verbatim)
        return lexer->token.length >= 0;
    char *text = GP_NEW(lexer->draft->scratch, char, lexer->token.length + 1);
    lexer->token.text = text;
    return text && scan_quoted(&again, text, &verbatim) >= 0;
}

static bool read_html(gp_dot_lexer *lexer)
{
    const char *at = lexer->at + 1;
    for (int depth = 1; depth; at++) {
        if (at == lexer->end)
            return gp_graph_builder_fail(lexer->draft, lexer->line, "this < is never closed");
        depth += (*at == '<') - (*at == '>');
    }
    lexer->token = (gp_span){lexer->at + 1, (int)(at - lexer->at) - 2};
    move_to(lexer, at);
    return true;
}

bool gp_dot_advance(gp_dot_lexer *lexer)
{
    if (!skip_blanks(lexer))
        return false;
    const char *at = lexer->at;
    lexer->token_line = lexer->line;
    if (*at == '"' || *at == '<') {
        lexer->kind = GP_DOT_QUOTED;
        return *at == '"' ? read_quoted(lexer) : read_html(lexer);
    }
    if (is_word_character(*at) || (*at == '-' && (is_digit(at[1]) || at[1] == '.'))) {
        lexer->kind = GP_DOT_WORD;
        read_word(lexer);
        return true;
    }
    bool joins = *at == '-' && (at[1] == '>' || at[1] == '-');
    lexer->kind = at == lexer->end ? GP_DOT_END
                  : !joins         ? *at
                  : at[1] == '>'   ? GP_DOT_ARROW
                                   : GP_DOT_UNDIRECTED;
    lexer->token = (gp_span){at, (at < lexer->end) + joins};
    lexer->at += lexer->token.length;
    return true;
}
