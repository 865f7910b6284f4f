/* `nvidia-smi -L`: only product names, so the catalogue supplies every figure. */
#include "src/format/import/capture.h"

#include <stdio.h>
#include <string.h>

#define UUID_MARK "(UUID: GPU-"

/* GPU 0: NVIDIA H200 (UUID: GPU-5e1f...). The lines of MIG instances say nothing of the card. */
static bool read_gpu_list(gp_ctx *ctx, const gp_file *file, gp_device_records *records)
{
    gp_lines lines;
    if (!gp_lines_open(ctx, file, &lines))
        return false;
    for (char *line; (line = gp_lines_next(&lines));) {
        char *end = strcasestr(line, UUID_MARK);
        int index, name_at = 0;
        if (!end)
            continue;
        while (end > line && strchr(" \t", end[-1]))
            end--;
        *end = '\0';
        if (sscanf(line, "%*[GPUgpu] %4d : %n", &index, &name_at) != 1 || !name_at ||
            !line[name_at])
            return gp_fail(ctx, GP_BAD_INPUT, "%s:%d: this is not a whole line of nvidia-smi -L",
                           file->path, lines.number);
        gp_device_record *record =
            gp_device_record_add(ctx, records, file->path, lines.number, index);
        if (!record)
            return gp_fail_in(ctx, file->path, lines.number);
        record->facts.product = line + name_at;
    }
    return true;
}

const gp_device_importer gp_gpu_list_importer = {.marks = (const char *const[]){UUID_MARK, NULL},
                                                 .read = read_gpu_list};
