/* Stepping through UTF-8 text by what it shows. */
#ifndef GP_FORMAT_IO_GLYPH_H
#define GP_FORMAT_IO_GLYPH_H

#include <libxml/xmlstring.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

typedef struct {
    int code;  /* -1 for a byte that is not UTF-8 */
    int bytes; /* at least 1 */
    int width; /* in a terminal's columns */
} gp_glyph;

static inline gp_glyph gp_glyph_at(const char *text)
{
    int bytes = (int)strnlen(text, 4);
    int code = xmlGetUTF8Char((const unsigned char *)text, &bytes);
    return code < 0 ? (gp_glyph){-1, 1, 1} : (gp_glyph){code, bytes, abs(wcwidth(code))};
}

#endif
