# Sums up the results folder that it is run in. scripts/campaign sets `backend`, and `order` to the
# names of the steps.

function say(verdict, text) {
    printf "[%s] %-6s %s\n", backend, verdict, text
}

# The targets are for a GPU, and are held only there.
function hold(what, figure, relation, target,    met) {
    met = relation == "least" ? figure >= target : figure <= target
    if (backend == "cuda")
        say(met ? "met" : "MISSED", sprintf("%s: %.4g (target: at %s %g)", what, figure, relation, target))
    else
        say("", sprintf("%s: %.4g", what, figure))
}

function attribute(line, name) {
    return match(line, " " name "=\"[^\"]*") ? substr(line, RSTART + length(name) + 3, RLENGTH - length(name) - 3) : ""
}

function spread(values,    key, low, high) {
    for (key in values) {
        if (low == "" || values[key] < low) low = values[key]
        if (values[key] > high) high = values[key]
    }
    return low == "" ? "none found" : sprintf("%.1f to %.1f MHz, %.2f%% apart", low, high, 100 * (high / low - 1))
}

function report_clocks(    line, mhz, gpc, sms, sums, counts, means, count) {
    while ((getline line <"profiles/device.xml") > 0) {
        if (line !~ /<sm /) continue
        sms[++count] = mhz = attribute(line, "fmax-mhz") + 0
        if ((gpc = attribute(line, "gpc")) != "") means[gpc] = (sums[gpc] += mhz) / ++counts[gpc]
    }
    if (count) say("", "clocks of SMs: " spread(sms) "; of GPCs: " spread(means))
}

# A row of bench/sharing.
function take_row(line,    cell, run, share, error, i) {
    split(line, cell, ",")
    run = cell[2] SUBSEP cell[3] SUBSEP cell[4]
    if (!(run in result)) runs[cell[2], cell[5]]++
    result[run] = cell[5]
    if (cell[3] > last_mix[cell[2]]) last_mix[cell[2]] = cell[3]
    if (cell[5] != "ran") return
    share = cell[10] / cell[8]
    if (cell[12] > 0)
        holds[run] = cell[13] > 0 && cell[13] <= cell[12]
    else
        shares[run] += share
    if (cell[2] != "predictions") return
    error = cell[10] > 0 ? 100 * (cell[9] / cell[10] - 1) : 100
    if (error < 0) error = -error
    for (i = ++error_count; i > 1 && errors[i - 1] > error; i--) errors[i] = errors[i - 1]
    errors[i] = error
    error_sum += error
    floors += cell[11] > 0
    floors_held += cell[11] > 0 && share >= cell[11]
}

function take_step(step,    status, line, word) {
    if ((getline status <("steps/" step ".status")) <= 0) {
        left = left " " step
        return
    }
    split(status, word, " ")
    total_seconds += word[2]
    if (word[3] != "") cards[word[3]]
    if (word[1] == "failed" || word[1] == "timed-out")
        say("FAILED", step ": " word[1] "; see steps/" step ".err")
    else if (word[1] == "ran" && step ~ /^(selftest|sanitizer|torch|frequency|task|split|live|pipeline)/)
        say("", step ": ran; see steps/" step ".out")
    if (word[1] == "ran" && step ~ /^profile-/ && (!profiled++ || word[2] > slowest_profile)) slowest_profile = word[2]
    while ((getline line <("steps/" step ".out")) > 0) {
        if (index(line, backend ",") == 1) take_row(line)
        else if (line ~ /^[Ss]kipped: /) say("", step ": " line)
        else if (line ~ /^(met   |MISSED|      ) [^ ].*: /) say(substr(line, 1, 6), substr(line, 8))
    }
}

function report_runs(experiment) {
    if (last_mix[experiment])
        say("", sprintf("%s: %d runs of %d mixes; %d more failed, and %d had no feasible plan", experiment,
                        runs[experiment, "ran"], last_mix[experiment], runs[experiment, "failed"],
                        runs[experiment, "infeasible"]))
}

function report_predictions() {
    report_runs("predictions")
    if (!error_count) return
    hold("mean error of predicted throughput, %", error_sum / error_count, "most", 2.5)
    hold("95th percentile of that error, %", errors[int(0.95 * error_count) + 1], "most", 8)
    if (floors) hold("floors held, % of " floors, 100 * floors_held / floors, "least", 99)
}

function report_throughput(    i, mix, ours, theirs, ratio, logs, count, each, what) {
    report_runs("throughput")
    for (i = 1; i <= way_count; i++) {
        logs = count = 0
        each = ""
        for (mix = 1; mix <= last_mix["throughput"]; mix++) {
            ours = shares["throughput", mix, "plan"]
            theirs = shares["throughput", mix, ways[i]]
            if (!ours || !theirs) continue
            logs += log(ratio = ours / theirs)
            count++
            each = each sprintf(" %.2f", ratio)
        }
        if (!count) continue
        what = "summed shares over " ways[i] ", geometric mean of" each
        if (ways[i] == "time-slicing") hold(what, exp(logs / count), "least", 1.92)
        else say("", sprintf("%s: %.4g", what, exp(logs / count)))
    }
}

# A plan that misses the p99, or that could not be made or run, counts as 0.
function report_service(    mix, i, run, best, rival, ours, sum, count) {
    report_runs("service")
    for (mix = 1; mix <= last_mix["service"]; mix++) {
        best = 0
        for (i = 1; i <= way_count; i++) {
            run = "service" SUBSEP mix SUBSEP ways[i]
            if (holds[run] && shares[run] > best) {
                best = shares[run]
                rival = ways[i]
            }
        }
        run = "service" SUBSEP mix SUBSEP "plan"
        ours = holds[run] ? shares[run] : 0
        say("", sprintf("service %d, best-effort share with the p99 held: plan %s, %s", mix,
                        holds[run] ? sprintf("%.3f", ours) : "does not hold it",
                        best ? sprintf("%s %.3f", rival, best) : "no alternative holds it"))
        if (best) sum += ours / best
        count += best > 0
    }
    if (count) hold("best-effort throughput over the best alternative, mean of " count, sum / count, "least", 2)
}

BEGIN {
    way_count = split("time-slicing streams priorities green-even mps", ways, " ")
    getline setting <"setting"
    print setting ": " (backend == "cuda" ? "measured on a GPU" : backend == "cpu" ? "measured on a CPU" : "simulated")
    step_count = split(order, steps, " ")
    for (s = 1; s <= step_count; s++) take_step(steps[s])
    report_clocks()
    if (profiled) hold("the slowest quick profile, seconds of the whole process", slowest_profile, "most", 5)
    report_predictions()
    report_throughput()
    report_service()
    for (card in cards) print "Card: " card
    printf "The steps so far took %.0f s.%s\n", total_seconds, left ? " Not yet run:" left : ""
}
