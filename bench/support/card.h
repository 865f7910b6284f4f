/* For benchmarks that are meant for a GPU, and can be tried on the other back ends. */
#ifndef GP_BENCH_SUPPORT_CARD_H
#define GP_BENCH_SUPPORT_CARD_H

#include "src/backend/open.h"

/* `name` is cuda, cpu or sim, which simulates an H100. */
gp_backend_choice bench_choose(const char *name);
/* With no such back end here, reports a skip and exits with 77. */
gp_backend *bench_open(gp_backend_choice choice);

#endif
