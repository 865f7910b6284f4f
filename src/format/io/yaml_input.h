/* YAML documents in, through libyaml. */
#ifndef GP_FORMAT_IO_YAML_INPUT_H
#define GP_FORMAT_IO_YAML_INPUT_H

#include "models/core/context.h"

#include <yaml.h>

/* libyaml's time grows with the square of the depth. */
enum { GP_YAML_MOST_BYTES = 1 << 20, GP_YAML_MOST_DEPTH = 32 };

typedef struct {
    yaml_parser_t *parser;
    int first_line; /* of the text, in the file that holds it */
} gp_yaml_input;

/* Refuses text that is not YAML, or is nested too deeply. */
bool gp_yaml_open(gp_ctx *ctx, const char *text, int first_line, gp_yaml_input *input);
/* After the last document comes one with no root node. */
yaml_document_t *gp_yaml_next(gp_ctx *ctx, const gp_yaml_input *input);

#endif
