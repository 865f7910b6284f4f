/* Buffers between two processes, through a ring and through loopback UDP. The producer writes and
 * the consumer reads every byte, and each path runs at the best of several depths.
 * Usage: ring [cuda|cpu [MIB]], where MIB is what one trial passes. */
#include "bench/runtime/ring.h"

#include "bench/support/harness.h"
#include "models/core/number.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    REPEATS = 5,
    GPU_REPEATS = 1,
    CPU_MIB = 1024,
    GPU_MIB = 2048,
    MOST_MIB = 65536,
    PATIENCE_S = 60,
    MOST_HELD = 32
};

/* In memory that the stages share with the benchmark. */
static struct {
    pthread_barrier_t together;
    struct {
        double at[2], cpu_seconds[2];
    } stages[2];
} * clocks;
static int own_stage;

void stage_mark(void)
{
    static int marks;
    if (!marks)
        pthread_barrier_wait(&clocks->together);
    clocks->stages[own_stage].at[marks] = gp_now();
    clocks->stages[own_stage].cpu_seconds[marks++] = (double)clock() / CLOCKS_PER_SEC;
}

static void require_ring(int result)
{
    bench_require(!result || gp_fail(bench_ctx, GP_SYSTEM_FAILED, "%s", gpuplan_rt_error()));
}

/* A GPU is given half the ring at a time, so that one wait for its stream serves many buffers. */
static void work_ring(const trial *chosen, gpuplan_ring *ring, bool produces)
{
    gpuplan_ring_buffer held[MOST_HELD];
    int most = chosen->on_gpu ? chosen->depth / 2 : 1;
    stage_mark();
    for (int first = 0; first < chosen->count; first += most) {
        int count = gp_min(most, chosen->count - first);
        for (int i = 0; i < count; i++) {
            require_ring(gpuplan_ring_acquire(ring, PATIENCE_S, &held[i]));
            if (produces)
                stage_produce(held[i].data, first + i);
            else
                stage_consume(held[i].data, first + i);
        }
        for (int i = 0; i < count; i++)
            require_ring(gpuplan_ring_release(ring, &held[i], stage_stream()));
    }
    stage_mark();
}

static void ring_send(const trial *chosen)
{
    gpuplan_ring_spec spec = {chosen->bytes, chosen->depth, chosen->on_gpu ? 0 : GPUPLAN_RING_HOST};
    gpuplan_ring *ring;
    require_ring(gpuplan_ring_create(chosen->name, &spec, PATIENCE_S, &ring));
    work_ring(chosen, ring, true);
    require_ring(gpuplan_ring_finish(ring, PATIENCE_S));
}

static void ring_receive(const trial *chosen)
{
    gpuplan_ring *ring;
    require_ring(
        gpuplan_ring_join(chosen->name, chosen->on_gpu ? 0 : GPUPLAN_RING_HOST, PATIENCE_S, &ring));
    work_ring(chosen, ring, false);
}

typedef struct {
    void (*stages[2])(const trial *);
    bool over_udp;
    int depths[4];
} path;

typedef struct {
    double gbs, gb_per_cpu_second;
    int depth;
} speed;

static void run_stages(const path *way, const trial *chosen)
{
    pid_t children[2];
    fflush(stdout);
    for (own_stage = 0; own_stage < 2; own_stage++) {
        if ((children[own_stage] = fork()))
            continue;
        alarm(PATIENCE_S);
        stage_open(chosen);
        way->stages[own_stage](chosen);
        if (own_stage)
            stage_check(chosen->count - 1);
        _exit(0);
    }
    for (int left = 2, status = 0; left; left--) {
        pid_t ended = wait(&status), other = children[ended == children[0]];
        if (ended > 0 && !status)
            continue;
        if (left == 2 && other > 0)
            kill(other, SIGKILL);
        bench_require(gp_fail(bench_ctx, GP_SYSTEM_FAILED, "a stage failed"));
    }
}

static speed run_trial(const path *way, trial chosen, int depth)
{
    chosen.depth = way->over_udp ? gp_min(depth, udp_open(&chosen)) : depth;
    run_stages(way, &chosen);
    double gb = (double)chosen.bytes * chosen.count / 1e9, cpu_seconds = 0;
    for (int i = 0; i < 2; i++) {
        cpu_seconds += clocks->stages[i].cpu_seconds[1] - clocks->stages[i].cpu_seconds[0];
        if (way->over_udp)
            close(chosen.sockets[i]);
    }
    return (speed){gb / (clocks->stages[1].at[1] - clocks->stages[0].at[0]), gb / cpu_seconds,
                   chosen.depth};
}

static speed best_speed(const path *way, trial chosen)
{
    /* Each trial starts two processes, and a GPU context takes far longer to make than it runs. */
    int repeats = chosen.on_gpu ? GPU_REPEATS : REPEATS;
    speed best = {0};
    for (int i = 0; i < GP_LENGTH(way->depths); i++) {
        double gbs[REPEATS], per_cpu_second[REPEATS];
        speed each = {0};
        if (!way->over_udp && way->depths[i] > chosen.count / 2 && i > 0)
            break;
        for (int repeat = 0; repeat < repeats; repeat++) {
            each = run_trial(way, chosen, way->depths[i]);
            gbs[repeat] = each.gbs;
            per_cpu_second[repeat] = each.gb_per_cpu_second;
        }
        each = (speed){gp_median(gbs, repeats), gp_median(per_cpu_second, repeats), each.depth};
        if (each.gbs > best.gbs)
            best = each;
    }
    return best;
}

static void open_clocks(void)
{
    pthread_barrierattr_t shared;
    clocks = mmap(NULL, sizeof *clocks, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    bench_require(clocks != MAP_FAILED || gp_fail_memory(bench_ctx));
    pthread_barrierattr_init(&shared);
    pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(&clocks->together, &shared, 2);
}

int main(int argc, char **argv)
{
    static const path ring = {{ring_send, ring_receive}, false, {2, 4, 16, 2 * MOST_HELD}};
    static const path udp = {{udp_send, udp_receive}, true, {8, 16, 40, 160}};
    static const int sizes_kib[] = {64, 1024, 16384};
    trial chosen = {.on_gpu = argc > 1 && strcmp(argv[1], "cuda") == 0};
    if (argc > 1 && strcmp(argv[1], "sim") == 0) {
        puts("SKIP: the simulator passes no buffers");
        return 77;
    }
    long mib = argc > 2 ? strtol(argv[2], NULL, 10) : chosen.on_gpu ? GPU_MIB : CPU_MIB;
    bench_require(((argc < 2 || chosen.on_gpu || strcmp(argv[1], "cpu") == 0) && mib >= 1 &&
                   mib <= MOST_MIB) ||
                  gp_fail(bench_ctx, GP_BAD_INPUT, "usage: ring [cuda|cpu [1..%d]]", MOST_MIB));
    snprintf(chosen.name, sizeof chosen.name, "benchmark %d", getpid());
    open_clocks();
    printf("Measured on %s buffers.\n%9s %9s %5s %9s %6s %6s %15s\n",
           chosen.on_gpu ? "GPU" : "host", "KiB", "ring GB/s", "slots", "UDP GB/s", "window",
           "ratio", "per CPU second");
    double ratios[GP_LENGTH(sizes_kib)];
    for (int i = 0; i < GP_LENGTH(sizes_kib); i++) {
        chosen.bytes = (size_t)sizes_kib[i] << 10;
        chosen.count = gp_max((int)(mib * 1024 / sizes_kib[i]), 2);
        speed ours = best_speed(&ring, chosen), theirs = best_speed(&udp, chosen);
        ratios[i] = ours.gbs / theirs.gbs;
        printf("%9d %9.2f %5d %9.2f %6d %6.2f %15.2f\n", sizes_kib[i], ours.gbs, ours.depth,
               theirs.gbs, theirs.depth, ratios[i],
               ours.gb_per_cpu_second / theirs.gb_per_cpu_second);
    }
    bench_at_least("throughput over UDP's at 1 MiB", ratios[1], chosen.on_gpu ? 12 : 2);
    return bench_finish();
}
