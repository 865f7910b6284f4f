/* Connects a ring's two processes, passes descriptors between them, and notices when one has gone.
 */
#include "src/runtime/ring/peer.h"

#include "models/core/number.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#define SOCKET_TYPE (SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK)
/* With its prefix, a name must fit the 108 bytes of a socket's address. */
#define LONGEST_NAME 80
/* Between attempts to reach a stage that has not begun to listen: short beside its start-up. */
#define RETRY_SECONDS 0.002
/* Keeps a far deadline within what a timeout can hold. */
#define LONGEST_POLL_SECONDS 3600

bool gp_fail_errno(gp_ctx *ctx, const char *what)
{
    return gp_fail(ctx, GP_SYSTEM_FAILED, "%s: %s", what, strerror(errno));
}

static void close_descriptor(void *descriptor)
{
    close(*(int *)descriptor);
}

bool gp_own_descriptor(gp_ctx *ctx, int descriptor, const char *what)
{
    if (descriptor < 0)
        return gp_fail_errno(ctx, what);
    int *kept = gp_copy(ctx, &descriptor, 1, sizeof descriptor);
    if (!kept)
        close(descriptor);
    return kept && gp_defer(ctx, close_descriptor, kept);
}

static void poll_until(struct pollfd *watched, int count, double deadline)
{
    double seconds = fmin(fmax(deadline - gp_now(), 0), LONGEST_POLL_SECONDS);
    struct timespec wait = {(time_t)seconds, (long)(1e9 * fmod(seconds, 1))};
    ppoll(watched, (nfds_t)count, &wait, NULL);
}

static bool in_time(gp_ctx *ctx, double deadline, const char *stage)
{
    return gp_now() < deadline || gp_fail(ctx, GP_OUT_OF_TIME, "no %s came in time", stage);
}

static bool address_of(gp_ctx *ctx, const char *name, struct sockaddr_un *address)
{
    if (!*name || strlen(name) > LONGEST_NAME)
        return gp_fail(ctx, GP_BAD_INPUT, "a name has 1 to %d bytes", LONGEST_NAME);
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    snprintf(address->sun_path + 1, sizeof address->sun_path - 1, "gpuplan-ring/%u/%s", geteuid(),
             name);
    return true;
}

/* Anyone can use an abstract name, so the kernel is asked who is there. */
static bool is_same_user(int socket, int *pid)
{
    struct ucred who = {0};
    socklen_t size = sizeof who;
    bool known = getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &who, &size) == 0;
    *pid = who.pid;
    return known && who.uid == geteuid();
}

static bool watch_process(gp_ctx *ctx, gp_peer *peer)
{
    peer->process = (int)syscall(SYS_pidfd_open, peer->pid, 0);
    return peer->process < 0 || gp_own_descriptor(ctx, peer->process, "pidfd_open");
}

bool gp_peer_accept(gp_ctx *ctx, const char *name, double deadline, gp_peer *peer)
{
    GP_SCRATCH(scratch, ctx->error);
    struct sockaddr_un address;
    int door = socket(AF_UNIX, SOCKET_TYPE, 0);
    if (!gp_own_descriptor(&scratch, door, "socket") || !address_of(ctx, name, &address))
        return false;
    if (bind(door, (struct sockaddr *)&address, sizeof address) != 0 || listen(door, 1) != 0)
        return errno == EADDRINUSE
                   ? gp_fail(ctx, GP_BAD_INPUT, "another writer is waiting under this name")
                   : gp_fail_errno(ctx, "bind");
    do {
        poll_until(&(struct pollfd){door, POLLIN, 0}, 1, deadline);
        peer->socket = accept4(door, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (peer->socket < 0 && errno != EAGAIN)
            return gp_fail_errno(ctx, "accept");
        if (peer->socket < 0)
            continue;
        if (is_same_user(peer->socket, &peer->pid))
            return gp_own_descriptor(ctx, peer->socket, "accept") && watch_process(ctx, peer);
        close(peer->socket);
    } while (in_time(ctx, deadline, "reader"));
    return false;
}

bool gp_peer_connect(gp_ctx *ctx, const char *name, double deadline, gp_peer *peer)
{
    struct sockaddr_un address;
    peer->socket = socket(AF_UNIX, SOCKET_TYPE, 0);
    if (!gp_own_descriptor(ctx, peer->socket, "socket") || !address_of(ctx, name, &address))
        return false;
    while (connect(peer->socket, (struct sockaddr *)&address, sizeof address) != 0) {
        if (errno != ECONNREFUSED && errno != EAGAIN)
            return gp_fail_errno(ctx, "connect");
        if (!in_time(ctx, deadline, "writer"))
            return false;
        poll_until(NULL, 0, fmin(deadline, gp_now() + RETRY_SECONDS));
    }
    if (!is_same_user(peer->socket, &peer->pid))
        return gp_fail(ctx, GP_SYSTEM_FAILED, "another user's process holds this name");
    return watch_process(ctx, peer);
}

bool gp_peer_pair(gp_ctx *ctx, gp_peer *one, gp_ctx *other_ctx, gp_peer *other)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCKET_TYPE, 0, ends) != 0)
        return gp_fail_errno(ctx, "socketpair");
    *one = (gp_peer){ends[0], -1, getpid()};
    *other = (gp_peer){ends[1], -1, getpid()};
    bool owned = gp_own_descriptor(ctx, ends[0], "socketpair");
    return gp_own_descriptor(other_ctx, ends[1], "socketpair") && owned;
}

/* One byte, which carries one descriptor. */
typedef struct {
    char byte;
    struct iovec part;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
} parcel;

static struct msghdr message_of(parcel *contents)
{
    *contents = (parcel){.part = {&contents->byte, 1}};
    return (struct msghdr){.msg_iov = &contents->part,
                           .msg_iovlen = 1,
                           .msg_control = contents->control,
                           .msg_controllen = sizeof contents->control};
}

bool gp_peer_send_descriptor(gp_ctx *ctx, const gp_peer *peer, int descriptor)
{
    parcel contents;
    struct msghdr message = message_of(&contents);
    struct cmsghdr *rights = (struct cmsghdr *)contents.control;
    *rights = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof descriptor), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(rights), &descriptor, sizeof descriptor);
    return sendmsg(peer->socket, &message, MSG_NOSIGNAL) == 1 ||
           gp_fail_errno(ctx, "the reader left as the ring was made");
}

bool gp_peer_receive_descriptor(gp_ctx *ctx, const gp_peer *peer, double deadline, int *descriptor)
{
    parcel contents;
    struct msghdr message = message_of(&contents);
    ssize_t size;
    while ((size = recvmsg(peer->socket, &message, MSG_CMSG_CLOEXEC)) < 0 && errno == EAGAIN) {
        if (!in_time(ctx, deadline, "ring"))
            return false;
        poll_until(&(struct pollfd){peer->socket, POLLIN, 0}, 1, deadline);
    }
    const struct cmsghdr *rights = size == 1 ? CMSG_FIRSTHDR(&message) : NULL;
    if (!rights)
        return gp_fail(ctx, GP_SYSTEM_FAILED, "the writer failed, or took another reader");
    memcpy(descriptor, CMSG_DATA(rights), sizeof *descriptor);
    return gp_own_descriptor(ctx, *descriptor, "recvmsg");
}

void gp_peer_wake(const gp_peer *peer)
{
    send(peer->socket, "", 1, MSG_NOSIGNAL);
}

bool gp_peer_sleep(const gp_peer *peer, double deadline)
{
    struct pollfd watched[] = {{peer->socket, POLLIN, 0}, {peer->process, POLLIN, 0}};
    char byte;
    poll_until(watched, GP_LENGTH(watched), deadline);
    if (watched[0].revents & POLLIN)
        recv(peer->socket, &byte, 1, 0);
    return !(watched[0].revents & (POLLHUP | POLLERR)) && !watched[1].revents;
}
