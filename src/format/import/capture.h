/* What NVIDIA's tools print about a machine's GPUs. Each tool gives only some of the facts. */
#ifndef GP_IMPORT_CAPTURE_H
#define GP_IMPORT_CAPTURE_H

#include "src/format/import/import.h"
#include "src/format/io/file.h"

/* One GPU, as one file lists it. */
typedef struct {
    const char *path;
    int line;
    const char *host; /* NULL unless the file names it */
    int index;
    gp_device facts;      /* unfinished: its SMs are uniform_sms and boost_mhz */
    bool reserve_unknown; /* its memory may include a reserved part that the file does not give */
} gp_device_record;

typedef struct {
    gp_device_record *items;
    int count;
} gp_device_records;

#define GP_MAX_DEVICE_RECORDS 1024

/* Appends a GPU with no facts yet. */
gp_device_record *gp_device_record_add(gp_ctx *ctx, gp_device_records *records, const char *path,
                                       int line, int index);

/* A tool whose output describes GPUs. Lists end with NULL, and match in either letter case. */
typedef struct {
    const char *xml_root;        /* if it prints XML; otherwise it is read as UTF-8 text */
    const char *const *marks;    /* its text holds one of these */
    const char *const *not_with; /* and none of these; may be NULL */
    bool fills_file;             /* otherwise it skips lines that are not its own */
    /* Appends the GPUs in the file. */
    bool (*read)(gp_ctx *ctx, const gp_file *file, gp_device_records *records);
} gp_device_importer;

extern const gp_device_importer gp_nvidia_smi_importer, gp_device_query_importer,
    gp_mig_listing_importer, gp_gpu_list_importer, gp_query_gpu_importer;

/* For one that reads text. */
bool gp_importer_knows(const gp_device_importer *importer, const gp_file *text);

/* Runs each importer that knows the file, which may hold the output of several commands. Appends
 * nothing if none does. `xml_root` is NULL for text. */
bool gp_read_device_records(gp_ctx *ctx, const gp_file *file, const char *xml_root,
                            gp_device_records *records);

/* The one device that all the records describe, completed from the catalogue. */
gp_device *gp_assemble_device(gp_ctx *ctx, gp_device_records records,
                              const gp_import_options *options, gp_texts *notes);

/* Makes a listing's MIG profiles whole, with what `base` (which may be NULL) knows of them. */
bool gp_complete_mig_profiles(gp_ctx *ctx, gp_device *listed, const gp_device *base,
                              gp_texts *notes);
/* The length of a profile's name without a suffix such as +me. */
int gp_mig_plain_length(const char *name);

/* A copy without the colour codes and no-break spaces that come from a terminal or a web page. */
char *gp_clean_pasted_text(gp_ctx *ctx, const char *text);

/* Walks such a copy a line at a time. */
typedef struct {
    char *rest;
    int number;
} gp_lines;
bool gp_lines_open(gp_ctx *ctx, const gp_file *text, gp_lines *lines);
/* Without blanks at either end; NULL after the last. */
char *gp_lines_next(gp_lines *lines);

/* Far above any GPU's figures in the units that these tools print. */
#define GP_LARGEST_QUANTITY 2e9

/* As 0x233010DE. Leaves `id` alone if the text is no PCI id, and is false only with no memory. */
bool gp_read_pci_id(gp_ctx *ctx, const char *text, const char **id);
/* Reads the number above 0 that starts a text such as "1410 MHz", and checks the word after it. */
bool gp_read_quantity(gp_ctx *ctx, const char *text, const char *unit, double *value);

#endif
