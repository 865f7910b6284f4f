#include "src/format/picture/svg.h"

#include "src/format/io/glyph.h"

#include <math.h>
#include <stdarg.h>

enum { SERIES_COLOURS = 8, LONGEST_TEXT = 4096 };

/* Of small text, in pixels, and generous so that labels never spill. */
#define CHARACTER_WIDTH 6.2

/* Fills are tints of Okabe and Ito's colour-blind-safe palette, light enough for dark labels. */
static const char figure_style[] =
    ":root{--paper:#fff;--text:#1c2128;--muted:#59636e;--rule:#d8dee4;--idle:#eef1f4;color-scheme:"
    "light dark}"
    "@media(prefers-color-scheme:dark){:root{--paper:#14181d;--text:#e6edf3;--muted:#9ba7b4;--rule:"
    "#363d46;--idle:#262c34}}"
    "svg{font:13px system-ui,sans-serif}text{fill:var(--text);dominant-baseline:central}"
    ".paper{fill:var(--paper)}.middle{text-anchor:middle}.end{text-anchor:end}.small{font-size:"
    "11px}"
    ".strong{font-weight:600}text.muted{fill:var(--muted)}text.ink{fill:#111;pointer-events:none}"
    ".s0{--fill:#7cc4ee;--line:#2b8fd0}.s1{--fill:#f3b84d;--line:#cf8500}.s2{--fill:#5cc9a7;--line:"
    "#009e73}"
    ".s3{--fill:#e0a3c5;--line:#c4619a}.s4{--fill:#f09563;--line:#d55e00}.s5{--fill:#b4a9ee;--line:"
    "#8271dd}"
    ".s6{--fill:#efe562;--line:#a39a10}.s7{--fill:#b9c2cb;--line:#7d8894}"
    ".idle{--fill:var(--idle);--line:var(--rule)}.plain{--fill:var(--muted);--line:var(--muted)}"
    ".box{fill:var(--fill)}.mark{fill:var(--line);stroke:var(--paper);stroke-width:.6}"
    ".curve{fill:none;stroke:var(--line);stroke-width:1.8}.rule{stroke:var(--muted)}.faint{stroke:"
    "var(--rule)}";

static const char page_style[] =
    "body{background:var(--paper);color:var(--text);font:15px/1.5 "
    "system-ui,sans-serif;max-width:1000px;"
    "margin:2em auto;padding:0 "
    "1em;overflow-wrap:anywhere}h1{font-size:1.5em;margin-bottom:.2em}h2{font-size:1.1em;margin-"
    "top:2em}"
    "svg{max-width:100%;height:auto}.scroll{overflow:auto;max-height:80vh}"
    "table{border-collapse:collapse;font-size:13px;font-variant-numeric:tabular-nums;overflow-wrap:"
    "normal}"
    "th,td{padding:.25em .7em;text-align:left;border-bottom:1px solid var(--rule)}"
    "th{position:sticky;top:0;background:var(--paper)}.right{text-align:right}li,small{color:var(--"
    "muted)}";

void gp_print_escaped(FILE *stream, const char *text)
{
    for (gp_glyph glyph; *text; text += glyph.bytes) {
        glyph = gp_glyph_at(text);
        if (glyph.code < 0)
            fputs("&#xFFFD;", stream);
        else if (glyph.code < ' ')
            fputc(' ', stream);
        else if (strchr("<>&\"'", *text))
            fprintf(stream, "&#%d;", glyph.code);
        else
            fwrite(text, 1, (size_t)glyph.bytes, stream);
    }
}

GP_PRINTF(3, 0)
static void finish_element(const gp_svg *svg, const char *tag, const char *format,
                           va_list arguments)
{
    char text[LONGEST_TEXT];
    vsnprintf(text, sizeof text, format, arguments);
    gp_print_escaped(svg->stream, text);
    fprintf(svg->stream, "</%s>\n", tag);
}

void gp_page_element(const gp_svg *svg, const char *tag, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fprintf(svg->stream, "<%s>", tag);
    finish_element(svg, tag, format, arguments);
    va_end(arguments);
}

void gp_page_open(gp_svg *svg, const char *title)
{
    svg->in_page = true;
    fputs("<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
          "<meta name=\"viewport\" content=\"width=device-width,initial-scale=1\">\n"
          "<link rel=\"icon\" href=\"data:,\">\n",
          svg->stream);
    gp_page_element(svg, "title", "%s", title);
    fprintf(svg->stream, "<style>%s%s</style>\n</head>\n<body>\n", figure_style, page_style);
    gp_page_element(svg, "h1", "%s", title);
}

void gp_page_close(const gp_svg *svg)
{
    fputs("</body>\n</html>\n", svg->stream);
}

void gp_svg_open(const gp_svg *svg, double width, double height, const char *title)
{
    fprintf(svg->stream,
            "<svg %swidth=\"%.0f\" height=\"%.0f\" viewBox=\"0 0 %.0f %.0f\" role=\"img\">\n",
            svg->in_page ? "" : "xmlns=\"http://www.w3.org/2000/svg\" ", width, height, width,
            height);
    gp_page_element(svg, "title", "%s", title);
    if (!svg->in_page)
        fprintf(svg->stream,
                "<style>%s</style>\n<rect class=\"paper\" width=\"100%%\" height=\"100%%\"/>\n",
                figure_style);
}

void gp_svg_close(const gp_svg *svg)
{
    fputs("</svg>\n", svg->stream);
}

void gp_svg_text(const gp_svg *svg, double x, double y, const char *style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fprintf(svg->stream, "<text x=\"%.1f\" y=\"%.1f\" class=\"%s\">", x, y, style);
    finish_element(svg, "text", format, arguments);
    va_end(arguments);
}

gp_clipped gp_clip_text(const char *text, double width)
{
    gp_clipped clipped = {""};
    size_t length = strlen(text), at = 0, before_last = 0;

    for (double used = 0; at < length;) {
        gp_glyph glyph = gp_glyph_at(text + at);
        used += CHARACTER_WIDTH * glyph.width;
        if (used > width || at + 8 > sizeof clipped.text) {
            if (before_last)
                snprintf(clipped.text, sizeof clipped.text, "%.*s…", (int)before_last, text);
            return clipped;
        }
        before_last = at;
        at += (size_t)glyph.bytes;
    }
    memcpy(clipped.text, text, length + 1);
    return clipped;
}

void gp_svg_label(const gp_svg *svg, gp_box box, const char *style, const char *text)
{
    gp_clipped clipped = gp_clip_text(text, box.width - 2);
    char styles[128];
    snprintf(styles, sizeof styles, GP_SMALL " " GP_MIDDLE " %s", style);
    if (*clipped.text && box.height >= 9)
        gp_svg_text(svg, box.x + box.width / 2, box.y + box.height / 2, styles, "%s", clipped.text);
}

static void open_shape(const gp_svg *svg, const char *tag, const char *role, int series)
{
    fprintf(svg->stream, "<%s class=\"%s ", tag, role);
    if (series < 0)
        fputs(series == GP_SERIES_IDLE ? "idle\"" : "plain\"", svg->stream);
    else
        fprintf(svg->stream, "s%d\"", series % SERIES_COLOURS);
}

void gp_svg_rect(const gp_svg *svg, gp_box box, int series, const char *tooltip)
{
    open_shape(svg, "rect", "box", series);
    fprintf(svg->stream, " x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\" rx=\"2\">", box.x,
            box.y, fmax(box.width, 0.5), fmax(box.height, 0.5));
    if (tooltip)
        gp_page_element(svg, "title", "%s", tooltip);
    fputs("</rect>\n", svg->stream);
}

void gp_svg_rule(const gp_svg *svg, double x1, double y1, double x2, double y2, bool faint)
{
    fprintf(svg->stream, "<line class=\"%s\" x1=\"%.1f\" y1=\"%.1f\" x2=\"%.1f\" y2=\"%.1f\"/>\n",
            faint ? "faint" : "rule", x1, y1, x2, y2);
}

void gp_svg_marker(const gp_svg *svg, double x, double y, double radius, int series)
{
    /* Circle, square, triangle, diamond, and a triangle on its point. */
    static const struct {
        int corners;
        double first_degrees, stretch;
    } shapes[] = {{12, 0, 1}, {4, 45, 1.25}, {3, -90, 1.45}, {4, 0, 1.3}, {3, 90, 1.45}};
    int shape = series < 0 ? 0 : series % GP_LENGTH(shapes);
    open_shape(svg, "polygon", "mark", series);
    fputs(" points=\"", svg->stream);
    radius *= shapes[shape].stretch;
    for (int i = 0; i < shapes[shape].corners; i++) {
        double angle =
            (shapes[shape].first_degrees + 360.0 * i / shapes[shape].corners) * M_PI / 180;
        fprintf(svg->stream, "%.1f,%.1f ", x + radius * cos(angle), y + radius * sin(angle));
    }
    fputs("\"/>\n", svg->stream);
}

void gp_svg_line(const gp_svg *svg, const double *xy, int count, int series)
{
    static const char *const dashes[] = {"none", "7 3", "2 3"};
    open_shape(svg, "polyline", "curve", series);
    fprintf(svg->stream, " stroke-dasharray=\"%s\" points=\"",
            dashes[series < 0 ? 0 : series % GP_LENGTH(dashes)]);
    for (int i = 0; i < count; i++)
        fprintf(svg->stream, "%.1f,%.1f ", xy[2 * i], xy[2 * i + 1]);
    fputs("\"/>\n", svg->stream);
}

void gp_svg_key(const gp_svg *svg, double x, double y, int series, const char *name)
{
    gp_svg_line(svg, (double[]){x, y, x + 26, y}, 2, series);
    gp_svg_marker(svg, x + 13, y, 3.5, series);
    gp_svg_text(svg, x + 32, y, GP_SMALL, "%s", name);
}
