#include "src/format/table/words.h"

#include "models/core/context.h"

#include <ctype.h>
#include <string.h>

#define R GP_ROLE

enum { LONGEST_WORD = 24 };

/* Each spelling stands between spaces. MB and GB of a GPU mostly mean MiB and GiB, which also errs
 * on the safe side. */
static const struct {
    gp_word word;
    const char *spellings;
} vocabulary[] = {
    {{0},
     " gpu device cuda nvidia of the in at num number n no count size used usage use measured "
     "achieved actual active thread current consumption graphics core profile instance name th "
     "value overall 1 "},
    {{R(LATENCY)}, " latency latencies lat rtt "},
    {{R(LATENCY) | R(AMBIGUOUS)}, " ttft tpot itl tbt delay "},
    {{R(TIME)}, " time times runtime walltime wall t "},
    {{R(TIME) | R(AMBIGUOUS)}, " duration elapsed "},
    {{R(THROUGHPUT)}, " throughput throughputs tput thpt thrpt thruput goodput "},
    {{R(PERIODIC), 1e3}, " qps rps fps ips sps "},
    {{R(PERIODIC), 6e4}, " qpm rpm "},
    {{R(PERIODIC), 3.6e6}, " hourly "},
    {{R(PERIODIC), 8.64e7}, " daily "},
    {{R(PERIODIC) | R(SUBITEM), 1e3}, " tps "},
    {{R(PERIODIC) | R(SUBITEM), 6e4}, " tpm "},
    {{R(RATE)}, " rate "},
    {{R(MEMORY)}, " memory mem vram gmem fb framebuffer footprint "},
    {{R(MEMORY) | R(AMBIGUOUS)}, " ram rss "},
    {{R(DRAM)}, " dram hbm "},
    {{R(L2)}, " l2 "},
    {{R(BANDWIDTH)}, " bandwidth bw "},
    {{R(POWER)}, " power pwr wattage "},
    {{R(POWER) | R(WATT_UNIT), 1}, " watt watts "},
    {{R(CLOCK)}, " clock clocks clk sclk freq frequency "},
    {{R(BATCH)}, " batch bs bsz minibatch "},
    {{R(BATCH) | R(AMBIGUOUS)}, " mbs "},
    {{R(BATCH) | R(AMBIGUOUS) | R(WHOLE_BATCH)}, " batches "},
    {{R(SM)}, " sm sms multiprocessors "},
    {{R(MPS)}, " mps "},
    {{R(MIG)}, " mig slice slices gpcs "},
    {{R(PROCS)}, " procs processes nproc "},
    {{R(CONCURRENCY)}, " concurrency concurrent clients "},

    {{R(TIME_UNIT), 1e-6}, " ns nsec nanos nanosecond nanoseconds "},
    {{R(TIME_UNIT), 1e-3}, " us usec usecs micros microsecond microseconds "},
    {{R(TIME_UNIT), 1}, " ms msec msecs millis millisec millisecond milliseconds "},
    {{R(TIME_UNIT), 1e3}, " s sec secs second seconds "},
    {{R(TIME_UNIT), 6e4}, " mins minute minutes "},
    {{R(TIME_UNIT), 3.6e6}, " h hr hour hours "},
    {{R(TIME_UNIT), 8.64e7}, " day days "},
    {{R(BYTE_UNIT), 1.0 / (1 << 20)}, " b byte bytes "},
    {{R(BYTE_UNIT), 1.0 / 1024}, " kb kib ki kbytes kilobytes "},
    {{R(BYTE_UNIT), 1}, " mb mib mi mbytes megabytes "},
    {{R(BYTE_UNIT), 1024}, " gb gib gi gbytes gigabytes "},
    {{R(BYTE_UNIT), 1 << 20}, " tb tib "},
    {{R(WATT_UNIT), 1e-6}, " uw microwatts "},
    {{R(WATT_UNIT), 1e-3}, " mw milliwatts "},
    {{R(WATT_UNIT), 1}, " w "},
    {{R(WATT_UNIT), 1e3}, " kw kilowatts "},
    {{R(HERTZ_UNIT), 1e-6}, " hz "},
    {{R(HERTZ_UNIT), 1e-3}, " khz "},
    {{R(HERTZ_UNIT), 1}, " mhz "},
    {{R(HERTZ_UNIT), 1e3}, " ghz "},
    {{R(BYTE_RATE_UNIT), 1}, " gbs gbps "},
    {{R(PERCENT)}, " % pct percent percentage "},
    {{R(MULTIPLE), 1e3}, " k thousand thousands "},
    {{R(MULTIPLE), 1e6}, " million millions "},
    {{R(MULTIPLE) | R(AMBIGUOUS), 1}, " m g x e bit bits gbit mbit "},
    {{R(PER)}, " / per "},

    {{R(ITEM)},
     " item items img imgs image images sample samples frame frames req reqs requests queries "
     "infer inferences inf examples sentences sequences ops "},
    {{R(ITEM) | R(WHOLE_BATCH)}, " steps iters iterations "},
    {{R(STEP) | R(WHOLE_BATCH)}, " step it iter iteration "},
    {{R(STEP)}, " inference service kernel exec execution response request query e2e "},
    {{R(SUBITEM)}, " token tokens tok toks flop flops gflop gflops tflop tflops "},
    {{R(PROCESS)}, " process proc worker client "},

    {{R(MEAN)}, " mean avg average "},
    {{R(MEDIAN)}, " median med 50 "},
    {{R(TAIL), 90}, " 90 "},
    {{R(TAIL), 95}, " 95 "},
    {{R(TAIL), 99}, " 99 tail "},
    {{R(TAIL), 99.9}, " 999 "},
    {{R(PERCENTILE)}, " p percentile "},
    {{R(LOWEST), 6e4}, " min "}, /* a minute, after "per" */
    {{R(LOWEST)}, " minimum lowest best "},
    {{R(HIGHEST)}, " max maximum peak highest worst "},
    {{R(TOTAL)}, " total sum aggregate "},

    {{R(BOARD)}, " board card draw "},
    {{R(IDLE)}, " idle "},
    {{R(ABOVE)}, " above over dynamic "},
    {{R(OFFERED)}, " offered arrival arrivals target load requested "},
    {{R(UTILISATION)}, " util utilization utilisation "},
    {{R(OTHER)},
     " std stdev stddev sd dev deviation var variance err error errors stderr cv ci jitter "
     "limit cap budget slo sla timeout threshold deadline free available avail capacity "
     "cpu host system disk file swap shared video base boost default "
     "queue queueing queuing wait network warmup cold startup init compile setup "
     "start timestamp epoch id idx index ratio speedup relative normalized normalised norm "
     "efficiency delta diff temp temperature type state mode "
     "sigma iqr mad range spread increase decrease gain drop change improvement slowdown saved "
     "saving savings loss fan sampling node psu "},
    /* A part of the figure, or one that was not measured on this job. */
    {{R(AMBIGUOUS)},
     " overhead activation activations cache kv weight weights preprocess preprocessing "
     "postprocess postprocessing first launch h2d d2h baseline reference expected theoretical "},
    /* Cards whose first letter would be read as a unit or a time. */
    {{R(UNKNOWN)}, " t4 h20 h100 h200 h800 b100 b200 b300 gb200 gb300 l40s "}};

static bool find_word(const char *letters, size_t length, gp_word *word)
{
    char key[LONGEST_WORD + 3] = " ";
    if (length > LONGEST_WORD)
        return false;
    for (size_t i = 0; i < length; i++)
        key[i + 1] = (char)tolower((unsigned char)letters[i]);
    key[length + 1] = ' ';
    for (int i = 0; i < GP_LENGTH(vocabulary); i++) {
        if (strstr(vocabulary[i].spellings, key)) {
            *word = vocabulary[i].word;
            return true;
        }
    }
    return false;
}

/* A run of letters as known words of two letters or more, longest first. Gives their count, or 0.
 */
static int split_run(const char *letters, size_t length, gp_word *words)
{
    int count = 0;
    for (size_t at = 0, taken; at < length; at += taken) {
        taken = length - at;
        while (taken > 1 &&
               (taken + 1 == length - at || !find_word(letters + at, taken, &words[count])))
            taken--;
        if (taken < 2)
            return 0;
        count++;
    }
    return count;
}

/* A word such as "batching" or "overclock" speaks of a quantity, though not plainly. */
static gp_word unknown_word(const char *letters, size_t length)
{
    static const struct {
        const char *stem;
        gp_roles role;
    } stems[] = {{"latenc", R(LATENCY)}, {"throughput", R(THROUGHPUT)}, {"memory", R(MEMORY)},
                 {"power", R(POWER)},    {"clock", R(CLOCK)},           {"batch", R(BATCH)}};
    if (isdigit((unsigned char)*letters))
        return (gp_word){R(NUMBER)};
    char word[GP_MOST_WORDS + 1] = "";
    memcpy(word, letters, length);
    for (int i = 0; i < GP_LENGTH(stems); i++)
        if (strcasestr(word, stems[i].stem))
            return (gp_word){stems[i].role | R(AMBIGUOUS)};
    return (gp_word){R(UNKNOWN)};
}

/* "kreq" and "kqps" are thousands, but "mtok" may be millions or thousandths. */
static int split_prefix(const char *letters, size_t length, gp_word *words)
{
    bool counts = length > 2 && find_word(letters + 1, length - 1, &words[1]) &&
                  words[1].roles & (R(ITEM) | R(SUBITEM) | R(PERIODIC));
    return counts && find_word(letters, 1, words) && words->roles & R(MULTIPLE) ? 2 : 0;
}

/* Whether a word may end before text[at]: as in "memUsed", "GPUMemory" and "p99". */
static bool is_boundary(const unsigned char *text, size_t at)
{
    return !isalnum(text[at]) || !isalnum(text[at - 1]) ||
           !isdigit(text[at]) != !isdigit(text[at - 1]) ||
           (isupper(text[at]) && (islower(text[at - 1]) || islower(text[at + 1])));
}

/* Reads the word or words at the start of the text, and gives their length. */
static size_t take_word(const char *text, gp_word *words, int *count)
{
    const unsigned char *bytes = (const unsigned char *)text;
    size_t end = 1, first_piece = 1;
    /* No known word has more pieces than "e2e". */
    for (int pieces = 1; isalnum(*bytes) && isalnum(bytes[end]); end++)
        if (is_boundary(bytes, end) && ++pieces > 3)
            break;
    for (; end > 0; end--) {
        if (!is_boundary(bytes, end))
            continue;
        first_piece = end;
        if (find_word(text, end, &words[*count])) {
            ++*count;
            return end;
        }
    }
    bool may_split = isalpha(*bytes) && first_piece <= LONGEST_WORD;
    int found = may_split ? split_run(text, first_piece, &words[*count]) : 0;
    if (!found)
        found = split_prefix(text, first_piece, &words[*count]);
    if (!found)
        words[*count] = unknown_word(text, first_piece);
    *count += found ? found : 1;
    return first_piece;
}

int gp_split_words(const char *text, gp_word words[GP_MOST_WORDS])
{
    char ascii[GP_MOST_WORDS + 1] = "";
    for (int length = 0; *text && length < GP_MOST_WORDS; text++) {
        bool is_micro = !strncmp(text, "\xc2\xb5", 2) || !strncmp(text, "\xce\xbc", 2);
        ascii[length++] = (char)(is_micro ? 'u' : (unsigned char)*text < 0x80 ? *text : ' ');
        text += is_micro;
    }
    int count = 0;
    for (const char *at = ascii; *at;)
        at += isalnum((unsigned char)*at) || strchr("%/", *at) ? take_word(at, words, &count) : 1;
    return count;
}
