/* An application on libgpuplan-rt under a controller, against the stand-in driver. */
#include "gpuplan/rt.h"
#include "models/core/number.h"
#include "src/executor/selftest/application.h"
#include "src/runtime/channel.h"
#include "tests/driver/stand_in.h"
#include "tests/support/support.h"

#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

enum { SMS = 8, BLOCKS = 96, PATIENCE_SECONDS = 20 };

typedef struct {
    gpuplan_rt_kernel *kernel;
    atomic_bool stop;
    atomic_int launches;
    int faults;
} client;

static client clients[2];

/* Boards are named after the plan's bytes, so each test's plan is made unlike any other. */
static gpuplan_rt *open_application(const char *edit)
{
    gpuplan_rt *rt;
    use_stand_in("");
    write_text("d.xml", "<device version='1' name='d%d' sms='%d' boost-mhz='1000'/>", getpid(),
               SMS);
    write_text("p.csv", "sms,throughput\n1,10\n4,40\n8,80\n");
    write_text("w.xml",
               "<workload version='1' objective='fairness'><gpu device='d.xml'/>"
               "<job name='a' profile='p.csv'/><job name='b' profile='p.csv'/></workload>");
    write_text("pinned.ptx", "%s", gp_counting_ptx(test_ctx));
    shell_expect(0, "gpuplan plan w.xml -o plan.xml && sed -i '%s' plan.xml", edit);
    ck_assert_msg(!gpuplan_rt_open("plan.xml", 0, 0, &rt) &&
                      !gpuplan_rt_load(rt, "a", "pinned.ptx", "count_blocks", &clients[0].kernel) &&
                      !gpuplan_rt_load(rt, "b", "pinned.ptx", "count_blocks", &clients[1].kernel),
                  "%s", gpuplan_rt_error());
    return rt;
}

/* A bit for each SM on which a block ran. */
static unsigned launch(client *self)
{
    uint32_t words[BLOCKS] = {0}, *address = words;
    gpuplan_rt_launch_spec spec = {
        .grid = {BLOCKS}, .block = {32}, .arguments = (void *[]){&address}, .argument_count = 1};
    unsigned sms = 0;
    self->faults += gpuplan_rt_launch(self->kernel, &spec) != GPUPLAN_RT_OK;
    for (int block = 0; block < BLOCKS; block++) {
        self->faults += words[block] % GP_SM_WEIGHT != 1;
        sms |= 1u << words[block] / GP_SM_WEIGHT;
    }
    self->launches++;
    return sms;
}

static void launch_until_on(client *self, unsigned sms)
{
    for (double until = gp_now() + PATIENCE_SECONDS; !(launch(self) & sms);)
        ck_assert(gp_now() < until);
}

static gp_channel *create_board(gp_ctx *ctx)
{
    gp_file plan;
    assert_ok(gp_file_read(ctx, "plan.xml", &plan));
    gp_channel *channel = gp_channel_create(ctx, gp_channel_name(ctx, &plan, 0));
    assert_ok(channel);
    channel->data->moves_sms = true;
    return channel;
}

TEST(control_lends_an_idle_jobs_sms_and_ends_with_the_application)
{
    gpuplan_rt *rt = open_application("");
    ck_assert_uint_eq(launch(&clients[0]) & 0xf0, 0);
    shell_expect(0, "(gpuplan control plan.xml --json --metrics m.prom >out.json; echo $? >s && mv "
                    "s status) >/dev/null 2>&1 &");
    launch_until_on(&clients[0], 0xf0);
    assert_contains(shell_expect(2, "gpuplan control plan.xml"), "another gpuplan control");
    ck_assert_int_eq(gpuplan_rt_offer(rt, "b", 5), GPUPLAN_RT_OK);
    ck_assert_int_eq(gpuplan_rt_offer(rt, "b", NAN), GPUPLAN_RT_BAD_INPUT);
    launch(&clients[1]);
    gpuplan_rt_close(rt);
    ck_assert_str_eq(shell_expect(0, "until [ -e status ]; do sleep 0.02; done; cat status"),
                     "0\n");
    json_t *timeline = shell_json("cat out.json");
    ck_assert_double_eq(number_at(timeline, "tracks.1.offered"), 5);
    ck_assert_double_eq(number_at(timeline, "tracks.1.done"), 1);
    assert_contains(read_text("m.prom"),
                    "gpuplan_job_waiting_items{name=\"b\",gpu=\"0\",replica=\"0\"} 4\n");
    ck_assert_int_eq(clients[0].faults + clients[1].faults, 0);
    assert_contains(shell_expect(5, "gpuplan control plan.xml --wait 0"), "no application");
}
END_TEST

TEST(the_plan_holds_again_once_the_controller_has_gone)
{
    gpuplan_rt *rt = open_application("");
    gp_ctx ctx = gp_ctx_open(test_ctx->error);
    gp_channel_data *channel = create_board(&ctx)->data;
    for (int sm = 0; sm < SMS; sm++)
        channel->owners[sm] = channel->borrowers[sm] = sm < SMS / 2;
    channel->ready = true;
    launch_until_on(&clients[0], 0xf0);
    gp_ctx_close(&ctx);
    launch_until_on(&clients[0], 0x0f);
    ck_assert_uint_eq(launch(&clients[0]) & 0xf0, 0);
    gpuplan_rt_close(rt);
}
END_TEST

static void *keep_launching(void *argument)
{
    client *self = argument;
    while (!self->stop)
        launch(self);
    return NULL;
}

TEST(sms_that_are_taken_in_mid_launch_lose_and_repeat_no_block)
{
    gpuplan_rt *rt = open_application("");
    gp_ctx ctx = gp_ctx_open(test_ctx->error);
    gp_channel *channel = create_board(&ctx);
    pthread_t threads[2];
    unsigned seed = 1;
    channel->data->ready = true;
    while (!gp_channel_has_peer(channel))
        launch(&clients[0]);
    int enough = clients[0].launches + 40;
    for (int i = 0; i < 2; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, keep_launching, &clients[i]), 0);
    for (int move = 0; move < 1000 || clients[0].launches < enough; move++) {
        for (int sm = 0; sm < SMS; sm++) {
            channel->data->owners[sm] = rand_r(&seed) % 2;
            channel->data->borrowers[sm] = rand_r(&seed) % 3 - 1;
        }
        usleep(200);
    }
    for (int i = 0; i < 2; i++) {
        clients[i].stop = true;
        pthread_join(threads[i], NULL);
        ck_assert_int_eq(clients[i].faults, 0);
    }
    gpuplan_rt_close(rt);
    gp_ctx_close(&ctx);
}
END_TEST

TEST(an_application_shares_sms_and_keeps_to_its_quota)
{
    gpuplan_rt *rt =
        open_application("s/sm-ids=\"[^\"]*\"/sm-ids=\"0-3\" blocks-per-sm=\"1\" quota=\"50\"/");
    double began = gp_now();
    for (int i = 0; i < 16; i++)
        ck_assert_uint_eq(launch(&clients[0]) & 0xf0, 0);
    /* The first launch and five that were carried over are free. No machine can be too slow for
     * this. */
    ck_assert_double_ge(gp_now() - began, 0.199);
    ck_assert_uint_eq(launch(&clients[1]) & 0xf0, 0);
    ck_assert_int_eq(clients[0].faults + clients[1].faults, 0);
    gpuplan_rt_close(rt);
}
END_TEST
