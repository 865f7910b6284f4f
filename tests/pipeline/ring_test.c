#include "tests/driver/stand_in.h"
#include "tests/support/support.h"

#include <gpuplan/ring.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { BYTES = 5000, SLOTS = 3, PATIENCE_S = 60 };

#define assert_ring(call, expected)                                                                \
    ck_assert_msg((call) == (expected), "%s: %s", #call, gpuplan_rt_error())
#define assert_done(call) assert_ring(call, GPUPLAN_RT_OK)

/* The stand-in's GPU memory is the host's, so the same code can fill and check both kinds. */
static gpuplan_ring_spec spec_for(int on_gpu)
{
    if (on_gpu)
        use_stand_in("");
    return (gpuplan_ring_spec){BYTES, SLOTS, on_gpu ? 0 : GPUPLAN_RING_HOST};
}

static const char *own_name(const char *suffix)
{
    return gp_format(test_ctx, "test %d %s", getpid(), suffix);
}

static int write_one(gpuplan_ring *ring, double timeout_s)
{
    gpuplan_ring_buffer buffer;
    int result = gpuplan_ring_acquire(ring, timeout_s, &buffer);
    if (result != GPUPLAN_RT_OK)
        return result;
    buffer.bytes -= buffer.sequence % 100;
    memset(buffer.data, (int)(buffer.sequence % 251), buffer.bytes);
    return gpuplan_ring_release(ring, &buffer, NULL);
}

/* Gives the result that ended the stream. */
static int read_all(gpuplan_ring *ring, int *count)
{
    gpuplan_ring_buffer buffer;
    int result;
    for (*count = 0; (result = gpuplan_ring_acquire(ring, PATIENCE_S, &buffer)) == 0; ++*count) {
        const unsigned char *bytes = buffer.data;
        if ((int)buffer.sequence != *count || (int)buffer.bytes != BYTES - *count % 100 ||
            bytes[0] != *count % 251 || memcmp(bytes, bytes + 1, buffer.bytes - 1) != 0 ||
            gpuplan_ring_release(ring, &buffer, NULL) != GPUPLAN_RT_OK)
            return GPUPLAN_RT_CHECK_FAILED;
    }
    return result;
}

enum { STREAM_LENGTH = 2000 };

static void *write_stream(void *ring)
{
    for (int i = 0; i < STREAM_LENGTH; i++)
        if (write_one(ring, PATIENCE_S) != GPUPLAN_RT_OK)
            return NULL;
    return gpuplan_ring_finish(ring, PATIENCE_S) == GPUPLAN_RT_OK ? ring : NULL;
}

static gpuplan_ring *create_or_exit(const char *name, const gpuplan_ring_spec *spec)
{
    gpuplan_ring *ring;
    if (gpuplan_ring_create(name, spec, PATIENCE_S, &ring) != GPUPLAN_RT_OK)
        _exit(1);
    return ring;
}

static void assert_nothing_is_held(void)
{
    need_proc();
    const char *held = shell("ls -l /proc/%d/fd; cat /proc/%d/maps", getpid(), getpid()).out;
    assert_contains(held, "[stack]");
    ck_assert_msg(!strstr(held, "gpuplan-ring") && !strstr(held, "pidfd"), "%.2000s", held);
}

TEST_LOOP(buffers_pass_in_order_between_processes, 2)
{
    gpuplan_ring_spec spec = spec_for(_i);
    const char *name = own_name("stream");
    pid_t child = fork();
    if (!child)
        _exit(!write_stream(create_or_exit(name, &spec)));
    gpuplan_ring *reader;
    int count, status;
    assert_done(gpuplan_ring_join(name, spec.device, PATIENCE_S, &reader));
    assert_ring(read_all(reader, &count), GPUPLAN_RING_ENDED);
    gpuplan_ring_close(reader);
    ck_assert(count == STREAM_LENGTH && waitpid(child, &status, 0) == child && status == 0);
    assert_nothing_is_held();
}

TEST_LOOP(buffers_pass_in_order_between_threads, 2)
{
    gpuplan_ring_spec spec = spec_for(_i);
    gpuplan_ring *writer, *reader;
    pthread_t thread;
    void *finished;
    int count;
    assert_done(gpuplan_ring_pair(&spec, &writer, &reader));
    ck_assert(pthread_create(&thread, NULL, write_stream, writer) == 0);
    assert_ring(read_all(reader, &count), GPUPLAN_RING_ENDED);
    ck_assert(pthread_join(thread, &finished) == 0 && finished && count == STREAM_LENGTH);
    gpuplan_ring_close(writer);
    gpuplan_ring_close(reader);
}

TEST_LOOP(a_full_ring_holds_the_writer_back_and_nothing_is_copied, 2)
{
    gpuplan_ring_spec spec = spec_for(_i);
    gpuplan_ring *writer, *reader;
    gpuplan_ring_buffer written, read;
    assert_done(gpuplan_ring_pair(&spec, &writer, &reader));
    assert_ring(gpuplan_ring_acquire(reader, 0, &read), GPUPLAN_RING_TIMED_OUT);
    assert_done(gpuplan_ring_acquire(writer, 0, &written));
    assert_done(gpuplan_ring_release(writer, &written, NULL));
    for (int i = 1; i < SLOTS; i++)
        assert_done(write_one(writer, 0));
    assert_done(gpuplan_ring_acquire(reader, 0, &read));
    *(char *)written.data = 'x';
    ck_assert(*(char *)read.data == 'x');
    assert_ring(write_one(writer, 0.01), GPUPLAN_RING_TIMED_OUT);
    assert_done(gpuplan_ring_release(reader, &read, NULL));
    assert_done(write_one(writer, 0));
    gpuplan_ring_close(reader);
    assert_ring(gpuplan_ring_finish(writer, PATIENCE_S), GPUPLAN_RING_BROKEN);
    assert_contains(gpuplan_rt_error(), "closed it early after 1 buffers");
    gpuplan_ring_close(writer);
}

/* The killed writer leaves a child that still has its socket, until `gate` closes. */
TEST_LOOP(a_killed_writer_is_reported_after_what_it_sent, 2)
{
    gpuplan_ring_spec spec = spec_for(_i);
    const char *name = own_name("killed");
    int gate[2], count;
    ck_assert(pipe(gate) == 0);
    pid_t child = fork();
    if (!child) {
        gpuplan_ring *writer = create_or_exit(name, &spec);
        gpuplan_ring_buffer unsent;
        close(gate[1]);
        for (int i = 0; i < 10; i++)
            write_one(writer, PATIENCE_S);
        gpuplan_ring_acquire(writer, PATIENCE_S, &unsent);
        if (!fork())
            _exit((int)read(gate[0], &count, 1));
        raise(SIGKILL);
    }
    gpuplan_ring *reader;
    assert_done(gpuplan_ring_join(name, spec.device, PATIENCE_S, &reader));
    assert_ring(read_all(reader, &count), GPUPLAN_RING_BROKEN);
    assert_contains(gpuplan_rt_error(),
                    gp_format(test_ctx, "its writer, process %d, died after 10 buffers", child));
    gpuplan_ring_close(reader);
    ck_assert(count == 10 && close(gate[1]) == 0 && waitpid(child, NULL, 0) == child);
    assert_nothing_is_held();
}

TEST(a_killed_middle_stage_frees_both_neighbours)
{
    gpuplan_ring_spec spec = spec_for(false);
    const char *first = own_name("in"), *second = own_name("out");
    gpuplan_ring *writer, *reader;
    pid_t child = fork();
    if (!child) {
        gpuplan_ring_join(first, spec.device, PATIENCE_S, &reader);
        create_or_exit(second, &spec);
        _exit((int)sleep(PATIENCE_S));
    }
    assert_done(gpuplan_ring_create(first, &spec, PATIENCE_S, &writer));
    assert_done(gpuplan_ring_join(second, spec.device, PATIENCE_S, &reader));
    for (int i = 0; i < SLOTS; i++)
        assert_done(write_one(writer, 0));
    kill(child, SIGKILL);
    int count;
    assert_ring(write_one(writer, GPUPLAN_RING_FOREVER), GPUPLAN_RING_BROKEN);
    assert_contains(gpuplan_rt_error(), "its reader");
    assert_ring(read_all(reader, &count), GPUPLAN_RING_BROKEN);
    gpuplan_ring_close(writer);
    gpuplan_ring_close(reader);
    ck_assert(waitpid(child, NULL, 0) == child);
    assert_nothing_is_held();
}

TEST(misuse_is_refused)
{
    gpuplan_ring_spec spec = spec_for(false), empty = {BYTES, 0, GPUPLAN_RING_HOST};
    gpuplan_ring *writer, *reader;
    gpuplan_ring_buffer held[SLOTS + 1];
    assert_ring(gpuplan_ring_pair(&empty, &writer, &reader), GPUPLAN_RT_BAD_INPUT);
    assert_ring(gpuplan_ring_create("", &spec, 0, &writer), GPUPLAN_RT_BAD_INPUT);
    assert_ring(gpuplan_ring_create(own_name("a"), &spec, 0, &writer), GPUPLAN_RING_TIMED_OUT);
    assert_ring(gpuplan_ring_join(own_name("a"), 0, 0.01, &reader), GPUPLAN_RING_TIMED_OUT);
    ck_assert(!writer && !reader);
    assert_done(gpuplan_ring_pair(&spec, &writer, &reader));
    for (int i = 0; i <= SLOTS; i++)
        assert_ring(gpuplan_ring_acquire(writer, GPUPLAN_RING_FOREVER, &held[i]),
                    i < SLOTS ? GPUPLAN_RT_OK : GPUPLAN_RT_BAD_INPUT);
    assert_ring(gpuplan_ring_release(writer, &held[1], NULL), GPUPLAN_RT_BAD_INPUT);
    held[0].bytes++;
    assert_ring(gpuplan_ring_release(writer, &held[0], NULL), GPUPLAN_RT_BAD_INPUT);
    assert_ring(gpuplan_ring_finish(reader, 0), GPUPLAN_RT_BAD_INPUT);
    gpuplan_ring_close(writer);
    assert_ring(gpuplan_ring_acquire(reader, 0, held), GPUPLAN_RING_BROKEN);
    gpuplan_ring_close(reader);
    assert_nothing_is_held();
}

TEST(each_failed_driver_call_is_an_error_and_leaks_nothing)
{
    stand_in_controls *driver = use_stand_in("");
    gpuplan_ring_spec spec = {BYTES, SLOTS, 0};
    gpuplan_ring *writer, *reader;
    int result = GPUPLAN_RT_OK, call = 0;
    do {
        driver->fail_in = call++;
        result = gpuplan_ring_pair(&spec, &writer, &reader);
        if (result == GPUPLAN_RT_OK)
            result = write_one(writer, 0);
        ck_assert_int_eq(result,
                         call == 1 || driver->fail_in ? GPUPLAN_RT_OK : GPUPLAN_RT_DEVICE_FAILED);
        gpuplan_ring_close(writer);
        gpuplan_ring_close(reader);
        ck_assert_int_eq(driver->live_objects, 0);
    } while (!driver->fail_in);
    ck_assert_int_gt(call, 15);
    assert_nothing_is_held();
}
