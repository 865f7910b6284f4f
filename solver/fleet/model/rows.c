/* A shared room has a row for its units, one for its memory and one for its MPS clients. Each has
 * three more that count large tenants: no room holds two that are over a half, three over a third,
 * or four over a quarter. */
#include "solver/fleet/model/covering.h"

enum { MEASURES = GP_ROOM_ROWS / 3 };

int gp_room_row_count(const gp_room_kind *room)
{
    if (!room->shared)
        return 1;
    return MEASURES * (1 + (isfinite(room->memory_mib) != 0) + (room->clients > 0));
}

static int measure(int row, double fraction, gp_row_term *terms)
{
    int count = 0;
    if (fraction > 0)
        terms[count++] = (gp_row_term){row, fraction};
    for (int most = 1; most < MEASURES; most++) {
        int parts = (int)((most + 1) * fraction * (1 - GP_PRECISION));
        if (parts)
            terms[count++] = (gp_row_term){row + most, (double)gp_min(parts, most) / most};
    }
    return count;
}

int gp_candidate_uses(const gp_covering *covering, const gp_candidate *candidate,
                      gp_row_term *terms)
{
    const gp_room_kind *room = &covering->room_kinds[candidate->room];
    const gp_card_kind *card = &covering->card_kinds[room->card_kind];
    int count = 0;
    if (room->shared) {
        count += measure(room->first_row, (double)candidate->units / room->budget, terms);
        count += measure(room->first_row + MEASURES, candidate->memory_mib / room->memory_mib,
                         terms + count);
        if (room->clients)
            count += measure(room->first_row + gp_room_row_count(room) - MEASURES,
                             (double)candidate->clients / room->clients, terms + count);
    } else {
        terms[count++] = (gp_row_term){room->first_row, 1};
    }
    if (card->power_row >= 0)
        terms[count++] = (gp_row_term){card->power_row, candidate->power_w / card->power_w};
    for (int i = 0; candidate->setting.gpus && i < count; i++)
        terms[i].amount *= candidate->setting.gpus;
    return count;
}

int gp_layout_supplies(const gp_covering *covering, int card_kind, int layout, gp_row_term *terms)
{
    const gp_card_kind *card = &covering->card_kinds[card_kind];
    int count = 0;
    for (int shape = 0; shape < card->layouts->shape_count; shape++) {
        const gp_room_kind *room = &covering->room_kinds[card->first_room + shape];
        int rooms = gp_layout_rooms(card->layouts, layout, shape);
        for (int row = 0; rooms && row < gp_room_row_count(room); row++)
            terms[count++] = (gp_row_term){room->first_row + row, rooms};
    }
    if (card->power_row >= 0)
        terms[count++] = (gp_row_term){card->power_row, 1};
    return count;
}

static double price_of(const gp_row_term *terms, int count, const double *prices)
{
    double price = 0;
    for (int i = 0; i < count; i++)
        price += terms[i].amount * prices[terms[i].row];
    return price;
}

void gp_covering_price(const gp_covering *covering, int job, const double *prices)
{
    gp_row_term terms[GP_MAX_TERMS];
    gp_candidate *candidates = covering->jobs[job].candidates;
    for (gp_candidate *candidate = candidates; candidate < candidates + covering->jobs[job].count;
         candidate++)
        candidate->price = price_of(terms, gp_candidate_uses(covering, candidate, terms), prices);
}

double gp_card_worth(const gp_covering *covering, int card_kind, const double *prices)
{
    const gp_layouts *layouts = covering->card_kinds[card_kind].layouts;
    gp_row_term terms[GP_MAX_TERMS];
    double worth = 0;
    for (int i = 0; i < layouts->full_count; i++) {
        int count = gp_layout_supplies(covering, card_kind, layouts->full[i], terms);
        worth = fmax(worth, price_of(terms, count, prices));
    }
    return worth;
}
