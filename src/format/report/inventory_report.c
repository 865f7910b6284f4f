#include "src/format/inventory.h"
#include "src/format/report/report.h"

bool gp_report_inventory(gp_sheet *sheet, const void *subject)
{
    static const char *const headings[] = {"node", ">GPUs",         "device",      ">MHz", ">MiB",
                                           ">W",   "MIG instances", "not planned", NULL};
    const gp_inventory *inventory = subject;
    gp_text_table table = gp_text_open(sheet->ctx, headings);
    int cards = 0, available = 0;
    for (const gp_inventory_node *node = inventory->nodes;
         node < inventory->nodes + inventory->node_count; node++) {
        available += !node->unavailable;
        for (int i = 0; i == 0 || i < node->group_count; i++) {
            gp_card_group group =
                node->group_count ? node->groups[i] : (gp_card_group){.device = ""};
            const double figures[] = {group.boost_mhz, group.memory_mib, group.tdp_w};
            cards += node->unavailable ? 0 : group.count;
            gp_text_cell(&table, "%s", i ? "" : node->name);
            gp_text_figure(&table, group.count ? (double)group.count : NAN);
            gp_text_cell(&table, "%s", group.device ? group.device : group.device_file);
            for (int figure = 0; figure < GP_LENGTH(figures); figure++)
                gp_text_figure(&table, figures[figure] ? figures[figure] : NAN);
            gp_text_cell(&table, "%s", group.mig ? group.mig : "");
            gp_text_cell(&table, "%s", node->unavailable && !i ? node->unavailable : "");
        }
    }
    gp_sheet_title(sheet, "Inventory: %d of %d nodes available, with %d GPUs", available,
                   inventory->node_count, cards);
    return gp_sheet_table(sheet, &table);
}
