/* Numbers as spreadsheets show them: either decimal mark, and grouped thousands. The C library
 * reads only the forms of a locale that is installed and named, and cannot report an ambiguity. */
#ifndef GP_FORMAT_IO_DECIMAL_H
#define GP_FORMAT_IO_DECIMAL_H

#include "models/core/context.h"

/* What a file shows of its decimal mark, which settles numbers such as 1,234. */
typedef struct {
    bool point, comma;    /* some number can be read only with this mark */
    bool comma_is_likely; /* enough that 1.234 is not taken as it stands */
} gp_decimal_marks;

void gp_decimal_note(gp_decimal_marks *marks, const char *text);
/* A number that the marks leave ambiguous is bad input. */
bool gp_decimal_parse(gp_ctx *ctx, const gp_decimal_marks *marks, const char *text, size_t length,
                      double *value);

#endif
