#include "bench/support/card.h"

#include "bench/support/harness.h"

#include <stdio.h>
#include <stdlib.h>

gp_backend_choice bench_choose(const char *name)
{
    gp_backend_choice choice = {.gpu = -1};
    const gp_field kind =
        GP_FIELD(gp_backend_choice, kind, "backend", CHOICE, .choices = gp_backend_names);
    bench_require(gp_field_parse(bench_ctx, &kind, name, &choice));
    choice.device = choice.kind == GP_BACKEND_SIM ? "h100-sxm" : NULL;
    return choice;
}

gp_backend *bench_open(gp_backend_choice choice)
{
    /* A run that is stopped must leave what it has found. */
    setvbuf(stdout, NULL, _IOLBF, 0);
    gp_backend *backend = gp_backend_open(bench_ctx, &choice, NULL);
    if (!backend) {
        printf("skipped: %s\n", bench_ctx->error->message);
        exit(77);
    }
    return backend;
}
