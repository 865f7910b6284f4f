/* The columns that say whether a request or a run succeeded. */
#ifndef GP_TABLE_STATUS_H
#define GP_TABLE_STATUS_H

#include "src/format/table/table.h"

typedef enum {
    GP_ROW_SUCCEEDED, /* or the table does not say */
    GP_ROW_UNCLEAR,   /* it has a status or an error that is not known to mean either */
    GP_ROW_FAILED
} gp_row_status;

enum { GP_STATUS_HEADINGS = 16 };

/* Each heading's column, or -1. */
typedef struct {
    int columns[GP_STATUS_HEADINGS];
} gp_status_columns;

gp_status_columns gp_find_status_columns(const gp_table *table);
/* So that they are not named as ignored. */
void gp_set_aside_status(gp_table *table, const gp_status_columns *found);
/* The worst that any of the columns says. */
gp_row_status gp_status_of_row(const gp_table *table, const gp_status_columns *found, int row);

#endif
