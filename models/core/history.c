#include "models/core/history.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

bool gp_mig_name_size(const char *name, int *slices, int *gb)
{
    enum { LARGEST = 100000 };
    for (const char *at = name; *at; at++) {
        if (!isdigit((unsigned char)*at) || (at > name && isalnum((unsigned char)at[-1])))
            continue;
        char *end;
        long count = strtol(at, &end, 10);
        if (count < 1 || count > LARGEST || strncasecmp(end, "g.", 2) != 0)
            continue;
        long size = strtol(end + 2, &end, 10);
        *slices = (int)count;
        *gb = size > 0 && size <= LARGEST && strncasecmp(end, "gb", 2) == 0 ? (int)size : 0;
        return true;
    }
    return false;
}
