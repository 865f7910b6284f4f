/* The baseline: buffers over loopback UDP, in the largest datagrams, many to a system call, and
 * received straight into place. The receiver grants credit, so none is dropped or sent twice. */
#include "bench/runtime/ring.h"
#include "bench/support/harness.h"
#include "models/core/number.h"

#include <arpa/inet.h>
#include <errno.h>
#include <string.h>
#include <sys/socket.h>

enum { LARGEST_DATAGRAM = 65472, MOST_AT_ONCE = 64, SOCKET_BYTES = 16 << 20, SILENCE_S = 20 };
enum { SENDER, RECEIVER };

static void require(bool succeeded)
{
    bench_require(succeeded || gp_fail(bench_ctx, GP_SYSTEM_FAILED, "UDP: %s", strerror(errno)));
}

int udp_open(trial *chosen)
{
    struct sockaddr_in addresses[2];
    int granted = SOCKET_BYTES;
    for (int end = SENDER; end <= RECEIVER; end++) {
        int own = chosen->sockets[end] = socket(AF_INET, SOCK_DGRAM, 0);
        socklen_t size = sizeof *addresses, int_size = sizeof granted;
        addresses[end] = (struct sockaddr_in){AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
        require(own >= 0 && !bind(own, (struct sockaddr *)&addresses[end], size) &&
                !getsockname(own, (struct sockaddr *)&addresses[end], &size) &&
                !setsockopt(own, SOL_SOCKET, SO_RCVBUF, &(int){SOCKET_BYTES}, int_size) &&
                !setsockopt(own, SOL_SOCKET, SO_SNDBUF, &(int){SOCKET_BYTES}, int_size) &&
                !setsockopt(own, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){SILENCE_S, 0},
                            sizeof(struct timeval)) &&
                !getsockopt(own, SOL_SOCKET, SO_RCVBUF, &granted, &int_size));
    }
    for (int end = SENDER; end <= RECEIVER; end++)
        require(
            !connect(chosen->sockets[end], (struct sockaddr *)&addresses[!end], sizeof *addresses));
    /* The kernel charges its own overheads to the same limit, and gives memory back in lumps. */
    return gp_max(granted / (LARGEST_DATAGRAM * 3 / 2), 1);
}

typedef struct {
    struct mmsghdr messages[MOST_AT_ONCE];
    struct iovec parts[MOST_AT_ONCE];
} volley;

static int datagrams_in(size_t bytes)
{
    return (int)((bytes + LARGEST_DATAGRAM - 1) / LARGEST_DATAGRAM);
}

/* Describes up to `most` of a buffer's datagrams from `first` on, and gives their number. */
static unsigned aim(volley *next, char *buffer, size_t bytes, int first, int most)
{
    int count = gp_min(gp_min(most, MOST_AT_ONCE), datagrams_in(bytes) - first);
    for (int i = 0; i < count; i++) {
        size_t offset = (size_t)(first + i) * LARGEST_DATAGRAM, left = bytes - offset;
        next->parts[i].iov_base = buffer + offset;
        next->parts[i].iov_len = left < LARGEST_DATAGRAM ? left : LARGEST_DATAGRAM;
        next->messages[i] =
            (struct mmsghdr){.msg_hdr = {.msg_iov = &next->parts[i], .msg_iovlen = 1}};
    }
    return count;
}

/* A GPU fills or drains one buffer while the other is on the wire. A CPU keeps to one, which stays
 * in its cache. */
static void open_buffers(const trial *chosen, char **buffers)
{
    buffers[0] = stage_host_buffer();
    buffers[1] = chosen->on_gpu ? stage_host_buffer() : buffers[0];
}

void udp_send(const trial *chosen)
{
    int own = chosen->sockets[SENDER], sent = 0, answered = 0, ahead = chosen->on_gpu;
    char *buffers[2];
    volley next;
    open_buffers(chosen, buffers);
    stage_mark();
    if (ahead)
        stage_produce_on_host(buffers[0], 0);
    for (int sequence = 0; sequence < chosen->count; sequence++) {
        stage_wait();
        stage_produce_on_host(buffers[(sequence + ahead) % 2], sequence + ahead);
        for (int first = 0, count; first < datagrams_in(chosen->bytes); first += count) {
            while (sent - answered >= chosen->depth)
                require(recv(own, &answered, sizeof answered, 0) == sizeof answered);
            unsigned room = aim(&next, buffers[sequence % 2], chosen->bytes, first,
                                chosen->depth - (sent - answered));
            require((count = sendmmsg(own, next.messages, room, 0)) > 0);
            sent += count;
        }
    }
    stage_mark();
}

void udp_receive(const trial *chosen)
{
    int own = chosen->sockets[RECEIVER], received = 0, answered = 0;
    int stride = gp_max(chosen->depth / 4, 1);
    char *buffers[2];
    volley next;
    open_buffers(chosen, buffers);
    stage_mark();
    for (int sequence = 0; sequence < chosen->count; sequence++) {
        for (int first = 0, count; first < datagrams_in(chosen->bytes); first += count) {
            unsigned room = aim(&next, buffers[sequence % 2], chosen->bytes, first, stride);
            require((count = recvmmsg(own, next.messages, room, MSG_WAITFORONE, NULL)) > 0);
            if ((received += count) - answered < stride)
                continue;
            answered = received;
            require(send(own, &answered, sizeof answered, 0) == sizeof answered);
        }
        stage_wait();
        stage_consume_on_host(buffers[sequence % 2], sequence);
    }
    stage_wait();
    stage_mark();
}
