#include "src/format/load.h"
#include "src/format/table/table.h"
#include "tests/support/support.h"

static gp_profile *profile_from(const char *text)
{
    write_text("t.csv", "%s", text);
    return gp_profile_load(test_ctx, &(gp_profile_source){.path = "t.csv"});
}

static const char *const savings[] = {
    "sms,throughput\n1,12.5\n2,1234\n",
    "\xef\xbb\xbfsms,throughput\r\n1,12.5\r\n2,1234",
    "sms,throughput\r1,12.5\r2,1234\r",
    "sep=;\nsms;throughput\n1;12,5\n2;1.234\n",
    "SMs\tThroughput\n1\t12,5\n2\t1 234\n",
    "Throughput,,\nin May\n\n sms , throughput ,\n,,\n 1 ,\" 12.5 \",\n# a\n2,\"1,234\",\n",
    "throughput,note,sms\n1.234e3,\"two\nlines\",2.0\n\"12,5\",,1\n",
    "sms,throughput\n1,12.5\nsms,throughput\n2,1234\n",
    "sms,latency ms\n1,80\n2,0.81037277147\n",
    "# sms,throughput\n1,12.5\n\xef\xbb\xbfSMs,Throughput\n2,1234\n",
    "SMs,Throughput (req/s),Latency (ms)\n1,12.5,80\n2,1234,2\n",
    "sms,throughput\n1,12\n1,12.5\n1,900\n2,1234\n3,\n",
};

TEST_LOOP(a_table_reads_alike_however_it_was_saved, GP_LENGTH(savings))
{
    const gp_profile *profile = profile_from(savings[_i]);
    assert_ok(profile);
    ck_assert_int_eq(profile->point_count, 2);
    ck_assert_int_eq(profile->points[1].size[GP_UNIT_SMS], 2);
    assert_near(profile->points[0].throughput, 12.5, 1e-9);
    assert_near(profile->points[1].throughput, 1234, 1e-9);
}

static const char *const bad_tables[][2] = {
    {"sms,throughput\n1,\"1,234\"\n", "t.csv:2: throughput: 1,234 could be 1234 or 1.234"},
    {"sms;throughput\n1;850\n2;1.234\n", "t.csv:3: throughput: 1.234 could be"},
    {"sms,throughput\n1,12,5\n", "t.csv:2: the row has more cells than the header"},
    {"sms,throughput\n1,nan\n", "\"nan\" is not a finite number"},
    {"sms,throughput\n1,50%\n", "\"50%\" is not a finite number"},
    {"sms,throughput\n\n1,-3\n", "t.csv:3: throughput"},
    {"sms,throughput\n1,-0.5\n", "only 0 and -1"},
    {"sms,throughput\n1,5\n2", "t.csv:3: the file ends in the middle of a row"},
    {"sms,throughput\n1,\"5\n2,6\n", "t.csv:2: a quotation mark is never closed"},
    {"sms,throughput,Throughput\n1,2,3\n", "two columns are named"},
    {"sms,percent,throughput\n1,2,3\n", "exactly one of sms, percent and slices"},
    {"sms,throughput\n", "no rows"},
    {"1,5\n2,6\n", "no header row"},
    {"sms,throughput,gpus\n1,12.500,\"0,1\"\n2,24.000,\"0,1\"\n",
     "t.csv:2: throughput: 12.500 could be"},
    {"sms\tthroughput\tcuda\n1\t12,345\t11.8\n2\t24,125\t11.8\n",
     "t.csv:2: throughput: 12,345 could be"},
    {"sms,throughput\n1,5\nsms,batch,throughput\n2,1,9\n",
     "t.csv:1: this header differs from that of line 3"},
    {"sms,batch,throughput\n1,8,5\n2,,9\n", "t.csv:3: batch: it is blank"},
};

TEST_LOOP(a_bad_or_ambiguous_table_names_the_cause, GP_LENGTH(bad_tables))
{
    assert_fails(profile_from(bad_tables[_i][0]), GP_BAD_INPUT, bad_tables[_i][1]);
}

TEST(utf16_from_a_spreadsheet_is_read)
{
    shell_expect(0,
                 "printf 'sms\\tthroughput\\r\\n4\\t7.5\\r\\n' | iconv -f UTF-8 -t UTF-16 >t.txt");
    const gp_profile *profile = gp_profile_load(test_ctx, &(gp_profile_source){.path = "t.txt"});
    assert_ok(profile);
    ck_assert_double_eq(profile->points[0].throughput, 7.5);
}

TEST(zero_and_minus_one_mark_settings_that_cannot_run)
{
    const gp_profile *profile = profile_from("sms,latency_ms\n1,0\n2,-1\n3,4\n");
    assert_ok(profile);
    ck_assert(profile->points[0].throughput == 0 && profile->points[1].throughput == 0);
    ck_assert_double_eq(profile->points[2].throughput, 250);
}

TEST(written_cells_stay_text)
{
    FILE *file = fopen("out.csv", "w");
    gp_table_print_row(file, (const char *[]){"=1+1", "-3.5", "a,\"b\"", " @x", "plain"}, 5);
    fclose(file);
    ck_assert_str_eq(read_text("out.csv"), "\"'=1+1\",-3.5,\"a,\"\"b\"\"\",\"' @x\",plain\n");
}

TEST(a_percentage_may_have_a_fraction)
{
    write_text("t.csv", "percent;throughput\n12,5;100\n13;90\n37,5;280\n100;600\n");
    json_t *answer = shell_json("gpuplan predict t.csv --percent 12.5 --json");
    ck_assert(number_at(answer, "throughput") == 100 && number_at(answer, "percent") == 12.5);
    shell_expect(0, "gpuplan import t.csv -o t.xml");
    answer = shell_json("gpuplan predict t.xml --sms 15 --device t4 --json");
    ck_assert(number_at(answer, "throughput") == 280 && json_is_integer(json_at(answer, "sms")));
    shell_expect(0, "gpuplan plan --device t4 a=t.xml b=t.csv -o p.xml && gpuplan check p.xml");
    assert_fails(profile_from("percent,throughput\n0.5,1\n"), GP_BAD_INPUT, "at least 1");
    assert_fails(profile_from("sms,throughput\n1.5,1\n"), GP_BAD_INPUT, "not a whole number");
}

TEST(rows_of_a_model_are_never_lost_or_read_by_another_tables_columns)
{
    write_text("t.csv",
               "model,sms,batch,throughput\na,4,1,5\nmodel,batch,sms,throughput\nb,1,8,9\n");
    assert_contains(shell_expect(2, "gpuplan show t.csv --model b"),
                    "t.csv:3: this header differs");
    write_text("t.csv", "model,sms,throughput\na,1,5\n,2,9\nb,1,3\n,2,4\n");
    assert_contains(shell_expect(2, "gpuplan show t.csv --model a"), "t.csv:3: model: it is blank");
}

static const char *const labelled_with_units[] = {
    "sms,latency_s,memory_gb,Power (W),DRAM (%),Processes\n1,0.25,1.5,30,40%,2\n",
    "sms,latencyMs,Memory [MiB],power_w,dram_pct,procs\n1,250,1536,30,40,2\n",
    "sms,Latency (us),Memory (MB),power w,DRAM %,procs\n1,250000,1536,30,40,2\n"};

TEST_LOOP(a_figure_under_a_heading_with_its_unit_still_binds, GP_LENGTH(labelled_with_units))
{
    const gp_profile *profile = profile_from(labelled_with_units[_i]);
    assert_ok(profile);
    const gp_point *point = profile->points;
    ck_assert(point->latency_ms == 250 && point->memory_mib == 1536 && point->power_w == 30);
    ck_assert(point->dram_pct == 40 && point->procs == 2);
}
