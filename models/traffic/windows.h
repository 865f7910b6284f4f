/* The two ways in which a replay finds each window's p99. */
#ifndef GP_TRAFFIC_WINDOWS_H
#define GP_TRAFFIC_WINDOWS_H

#include "models/traffic/replay.h"

typedef struct {
    const gp_deployed_service *service;
    const gp_traffic *traffic;
    double part; /* of the traffic that the replicas get */
    gp_replay_detail detail;
    gp_window *windows;
    int window_count;
} gp_replay_task;

/* Each sets p99_ms in every window, or leaves 0 in one that is known to hold. */

/* A log: every request is sent through the queues. */
bool gp_simulate_windows(gp_ctx *ctx, const gp_replay_task *task);
/* Rates: the queue model at each step, on top of the backlog that overload leaves. */
bool gp_predict_windows(gp_ctx *ctx, const gp_replay_task *task);

#endif
