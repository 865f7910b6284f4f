/* Open addressing. glibc's and libxml2's tables slow to a crawl on a million names that differ only
 * in their last characters, which is how generators name tasks. */
#include "src/format/io/names.h"

typedef struct gp_name_slot {
    uint32_t hash;
    int count; /* the name's number plus one; 0 in a free slot */
} slot;

static uint32_t fnv_hash(gp_span name)
{
    uint32_t hash = 2166136261U;
    for (int i = 0; i < name.length; i++)
        hash = (hash ^ (unsigned char)name.text[i]) * 16777619U;
    return hash ^ hash >> 15;
}

static bool grow(gp_ctx *ctx, gp_names *names)
{
    uint32_t count = names->slot_count ? 4 * names->slot_count : 256;
    slot *slots = GP_NEW(ctx, slot, count);
    if (!slots)
        return false;
    for (uint32_t i = 0; i < names->slot_count; i++) {
        uint32_t at = names->slots[i].hash % count;
        while (names->slots[i].count && slots[at].count)
            at = (at + 1) % count;
        if (names->slots[i].count)
            slots[at] = names->slots[i];
    }
    if (names->slots)
        gp_free_early(ctx, names->slots);
    names->slots = slots;
    names->slot_count = count;
    return true;
}

int gp_name_number(gp_ctx *ctx, gp_names *names, gp_span name, int line)
{
    if (2 * (uint32_t)names->count >= names->slot_count && !grow(ctx, names))
        return -1;
    uint32_t hash = fnv_hash(name), mask = names->slot_count - 1, at = hash & mask;
    for (; names->slots[at].count; at = (at + 1) & mask) {
        if (names->slots[at].hash != hash)
            continue;
        gp_span known = names->items[names->slots[at].count - 1].span;
        if (known.length == name.length && memcmp(known.text, name.text, name.length) == 0)
            return names->slots[at].count - 1;
    }
    gp_name *item = GP_PUSH(ctx, names->items, names->count);
    if (!item)
        return -1;
    *item = (gp_name){name, line, -1};
    names->slots[at] = (slot){hash, names->count};
    return names->count - 1;
}
