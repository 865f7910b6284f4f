/* `nvidia-smi -q -x`: identity, memory, clocks and power, but no SM count. */
#include "src/format/import/capture.h"
#include "src/format/xml/xml.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

/* The first element with this name among `node` and the siblings after it. */
static const xmlNode *find(const xmlNode *node, const char *name)
{
    while (node && (node->type != XML_ELEMENT_NODE || strcmp((const char *)node->name, name) != 0))
        node = node->next;
    return node;
}

static const xmlNode *child(const xmlNode *parent, const char *name)
{
    return parent ? find(parent->children, name) : NULL;
}

static int line_of(const xmlNode *node)
{
    return (int)xmlGetLineNo(node);
}

/* "" if the element is missing or empty. */
static const char *text_of(const xmlNode *node)
{
    const xmlChar *content = node && node->children ? node->children->content : NULL;
    return content ? (const char *)content + strspn((const char *)content, " \t\r\n") : "";
}

/* Leaves the value alone where the cell is 0, N/A or a sentence. */
static bool read_figure(gp_ctx *ctx, const xmlNode *node, const char *unit, double *value)
{
    const char *text = text_of(node);
    bool is_word = isalpha((unsigned char)*text) && strncasecmp(text, "nan", 3) != 0 &&
                   strncasecmp(text, "inf", 3) != 0;
    if (!*text || is_word || *text == '[' || strncmp(text, "0 ", 2) == 0)
        return true;
    return gp_read_quantity(ctx, text, unit, value) ||
           gp_fail_at(ctx, line_of(node), "<%s>: %s", node->name, ctx->error->message);
}

/* Drivers before 510 have no <reserved>, and leave it out of the total themselves. */
static bool read_memory(gp_ctx *ctx, const xmlNode *gpu, gp_device *facts)
{
    const xmlNode *usage = child(gpu, "fb_memory_usage");
    if (!read_figure(ctx, child(usage, "total"), "MiB", &facts->memory_mib) ||
        !read_figure(ctx, child(usage, "reserved"), "MiB", &facts->reserved_mib))
        return false;
    return !facts->memory_mib || facts->reserved_mib < facts->memory_mib ||
           gp_fail_at(ctx, line_of(usage), "no memory is left beside what is reserved");
}

/* Both the section and the limit were renamed in driver 535. */
static bool read_power_limit(gp_ctx *ctx, const xmlNode *gpu, gp_device *facts)
{
    return read_figure(ctx, child(child(gpu, "power_readings"), "power_limit"), "W",
                       &facts->tdp_w) &&
           read_figure(ctx, child(child(gpu, "gpu_power_readings"), "current_power_limit"), "W",
                       &facts->tdp_w);
}

/* SM clocks are listed for each memory clock, the fastest first. */
static bool read_clock_steps(gp_ctx *ctx, const xmlNode *gpu, gp_device *facts)
{
    static const char name[] = "supported_graphics_clock";
    const xmlNode *fastest = child(child(gpu, "supported_clocks"), "supported_mem_clock");
    double last_mhz = 0;
    for (const xmlNode *node = child(fastest, name); node; node = find(node->next, name)) {
        double mhz = last_mhz;
        if (!read_figure(ctx, node, "MHz", &mhz))
            return false;
        if (mhz == last_mhz)
            continue;
        gp_clock_step *step = GP_APPEND(ctx, facts->steps, facts->step_count);
        if (!step)
            return false;
        step->mhz = last_mhz = mhz;
    }
    return true;
}

static bool read_identity(gp_ctx *ctx, const xmlNode *gpu, gp_device *facts)
{
    const char *product = gp_clean_pasted_text(ctx, text_of(child(gpu, "product_name")));
    const char *id = text_of(child(child(gpu, "pci"), "pci_device_id"));
    if (!product || !gp_read_pci_id(ctx, id, &facts->pci_ids))
        return false;
    if (*product && strcmp(product, "N/A") != 0)
        facts->product = product;
    return facts->product || facts->pci_ids ||
           gp_fail(ctx, GP_BAD_INPUT,
                   "this GPU has no product name or PCI id; run nvidia-smi -q -x without -d");
}

static bool read_gpu(gp_ctx *ctx, const xmlNode *gpu, gp_device *facts)
{
    return read_identity(ctx, gpu, facts) && read_memory(ctx, gpu, facts) &&
           read_figure(ctx, child(child(gpu, "max_clocks"), "sm_clock"), "MHz",
                       &facts->boost_mhz) &&
           read_power_limit(ctx, gpu, facts) && read_clock_steps(ctx, gpu, facts);
}

static bool read_nvidia_smi(gp_ctx *ctx, const gp_file *file, gp_device_records *records)
{
    xmlDoc *document = gp_xml_parse(ctx, file);
    if (!document)
        return false;
    const xmlNode *log = xmlDocGetRootElement(document);
    const char *driver = text_of(child(log, "driver_version"));
    int index = 0;
    /* <attached_gpus> counts the machine's GPUs, of which -i lists only some. */
    for (const xmlNode *gpu = child(log, "gpu"); gpu; gpu = find(gpu->next, "gpu")) {
        gp_device_record *record =
            gp_device_record_add(ctx, records, file->path, line_of(gpu), index++);
        if (!record || !read_gpu(ctx, gpu, &record->facts))
            return gp_fail_in(ctx, file->path, line_of(gpu));
        record->facts.provenance.driver = isdigit((unsigned char)*driver) ? driver : NULL;
    }
    return index > 0 ||
           gp_fail(ctx, GP_BAD_INPUT, "%s:%d: no GPU is listed", file->path, line_of(log));
}

const gp_device_importer gp_nvidia_smi_importer = {.xml_root = "nvidia_smi_log",
                                                   .read = read_nvidia_smi};
