/* The connection between a ring's two stages: a Unix socket with an abstract name, which leaves no
 * file behind. Deadlines are on gp_now's clock. Descriptors close with their context. */
#ifndef GP_RUNTIME_RING_PEER_H
#define GP_RUNTIME_RING_PEER_H

#include "models/core/context.h"

typedef struct {
    int socket;
    /* Its children may inherit the socket and outlive it, so the process is watched too. -1 where
     * the kernel cannot, as across PID namespaces. */
    int process;
    int pid;
} gp_peer;

/* Fails with errno, and `what` before it, if `descriptor` is negative. */
bool gp_own_descriptor(gp_ctx *ctx, int descriptor, const char *what);
bool gp_fail_errno(gp_ctx *ctx, const char *what);

bool gp_peer_accept(gp_ctx *ctx, const char *name, double deadline, gp_peer *peer);
bool gp_peer_connect(gp_ctx *ctx, const char *name, double deadline, gp_peer *peer);
bool gp_peer_pair(gp_ctx *ctx, gp_peer *one, gp_ctx *other_ctx, gp_peer *other);

bool gp_peer_send_descriptor(gp_ctx *ctx, const gp_peer *peer, int descriptor);
bool gp_peer_receive_descriptor(gp_ctx *ctx, const gp_peer *peer, double deadline, int *descriptor);

void gp_peer_wake(const gp_peer *peer);
/* Until it is woken or the deadline passes. False once the peer has gone. */
bool gp_peer_sleep(const gp_peer *peer, double deadline);

#endif
