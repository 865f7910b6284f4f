#include "src/format/io/yaml_input.h"

#include <string.h>

static void release_parser(void *parser)
{
    yaml_parser_delete(parser);
}

static void release_document(void *document)
{
    yaml_document_delete(document);
}

static bool open_parser(gp_ctx *ctx, const char *text, int first_line, gp_yaml_input *input)
{
    yaml_parser_t *parser = GP_NEW(ctx, yaml_parser_t, 1);
    if (!parser || !gp_defer(ctx, release_parser, yaml_parser_initialize(parser) ? parser : NULL))
        return false;
    yaml_parser_set_input_string(parser, (const unsigned char *)text, strlen(text));
    *input = (gp_yaml_input){parser, first_line};
    return true;
}

static bool fail_to_parse(gp_ctx *ctx, const gp_yaml_input *input)
{
    const yaml_parser_t *parser = input->parser;
    if (parser->error == YAML_MEMORY_ERROR || !parser->problem)
        return gp_fail_memory(ctx);
    return gp_fail_at(ctx, input->first_line + (int)parser->problem_mark.line, "bad YAML: %s",
                      parser->problem);
}

static bool check_depth(gp_ctx *ctx, const char *text, int first_line)
{
    GP_SCRATCH(scratch, ctx->error);
    gp_yaml_input input;
    if (!open_parser(&scratch, text, first_line, &input))
        return false;
    yaml_event_type_t type = YAML_NO_EVENT;
    for (int depth = 0; type != YAML_STREAM_END_EVENT;) {
        yaml_event_t event;
        if (!yaml_parser_parse(input.parser, &event))
            return fail_to_parse(ctx, &input);
        type = event.type;
        int line = first_line + (int)event.start_mark.line;
        yaml_event_delete(&event);
        depth += type == YAML_SEQUENCE_START_EVENT || type == YAML_MAPPING_START_EVENT;
        depth -= type == YAML_SEQUENCE_END_EVENT || type == YAML_MAPPING_END_EVENT;
        if (depth > GP_YAML_MOST_DEPTH)
            return gp_fail_at(ctx, line, "nested deeper than the limit of %d", GP_YAML_MOST_DEPTH);
    }
    return true;
}

bool gp_yaml_open(gp_ctx *ctx, const char *text, int first_line, gp_yaml_input *input)
{
    return check_depth(ctx, text, first_line) && open_parser(ctx, text, first_line, input);
}

yaml_document_t *gp_yaml_next(gp_ctx *ctx, const gp_yaml_input *input)
{
    yaml_document_t *document = GP_NEW(ctx, yaml_document_t, 1);
    bool loaded = document &&
                  (yaml_parser_load(input->parser, document) || fail_to_parse(ctx, input)) &&
                  gp_defer(ctx, release_document, document);
    return loaded ? document : NULL;
}
