/* What the two paths of the ring's benchmark share: the stages' own work. */
#ifndef GP_BENCH_RUNTIME_RING_H
#define GP_BENCH_RUNTIME_RING_H

#include <gpuplan/ring.h>
#include <stdbool.h>

typedef struct {
    bool on_gpu;
    size_t bytes;
    int count;     /* of buffers to pass */
    int depth;     /* the ring's slots, or the datagrams that may be unanswered */
    char name[40]; /* of the ring */
    int sockets[2];
} trial;

/* Each stage is a process, and calls this first. */
void stage_open(const trial *chosen);
/* Both stages call this when they are ready, and again when they are done. */
void stage_mark(void);
gpuplan_rt_stream stage_stream(void);

/* Write or read every byte of a buffer, where the stage works: on a GPU, by queueing the work. */
void stage_produce(void *buffer, int sequence);
void stage_consume(const void *buffer, int sequence);
/* The same for a buffer from stage_host_buffer, which on a GPU adds the copy over the bus. */
void *stage_host_buffer(void);
void stage_produce_on_host(void *buffer, int sequence);
void stage_consume_on_host(const void *buffer, int sequence);
void stage_wait(void);
/* Fails unless the last buffer that a GPU consumed was this one. */
void stage_check(int sequence);

/* Two sockets on 127.0.0.1 that are connected to each other. Gives the deepest safe window. */
int udp_open(trial *chosen);
void udp_send(const trial *chosen);
void udp_receive(const trial *chosen);

#endif
