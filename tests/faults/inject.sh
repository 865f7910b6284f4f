# shellcheck shell=sh
# What the tests of injected faults share. A spread of FAULT_TRIES chances is taken for each command,
# or with 0 all of them. FAULT_ONLY is a shell pattern that picks commands.
# shellcheck source=tests/script.sh
. "$GPUPLAN_SOURCE/tests/script.sh"
# shellcheck source=tests/faults/inputs.sh
. "$GPUPLAN_SOURCE/tests/faults/inputs.sh"
# shellcheck source=tests/faults/commands.sh
. "$GPUPLAN_SOURCE/tests/faults/commands.sh"
PATH=$GPUPLAN_BUILD/tests/faults:$PATH
export LD_LIBRARY_PATH="$GPUPLAN_BUILD/tests/driver/.libs"
# LD_PRELOAD cannot take a path that holds spaces.
cp "$GPUPLAN_BUILD/tests/faults/.libs/injector.so" .
tries=${FAULT_TRIES:-${tries:-6}}
problems=0 injected=0 refused=0

has_stand_in() {
    [ -e "$LD_LIBRARY_PATH/libcuda.so.1" ]
}

is_chosen() {
    # shellcheck disable=SC2254
    case $* in ${FAULT_ONLY:-*}) ;; *) false ;; esac
}

problem() {
    echo "PROBLEM: $command: $*: $(tail -n 2 message)"
    [ "$FAULT" != allocation ] || echo "    at $(sed 's|.*/||; s/\[.*//' stack | tr '\n' ' ')"
    problems=$((problems + 1))
}

# under FAULT NUMBER COMMAND...: runs it over old outputs, and sets status, chances and unfreed.
under() {
    for output in $outputs; do
        echo old >"$output"
    done
    echo 0 0 >report
    FAULT=$1 FAULT_AT=$2
    shift 2
    status=0
    FAULT=$FAULT FAULT_AT=$FAULT_AT LD_PRELOAD=./injector.so "$@" >printed 2>message || status=$?
    read -r chances unfreed <report
}

# rehearse VARIATION COMMAND...: finds the outputs, and keeps the usual ones.
rehearse() {
    variation=$1
    shift
    command=$* outputs=
    rm -rf out* usual inputs
    under '' 0 "$@"
    [ "$status" -eq 0 ] || fail "$command: $(cat message)"
    outputs=$(find . -path './out*' -type f)
    mkdir usual
    # shellcheck disable=SC2086
    cp --parents printed $outputs usual
}

is_old() {
    read -r line <"$1" && [ "$line" = old ]
}

ending_of() {
    tail -n 1 "$1" | tr -d '0-9.e+-'
}

is_usual() {
    if [ "$variation" = exact ]; then
        cmp -s "usual/$1" "$1"
    else
        [ "$1" = printed ] || [ "$(ending_of "usual/$1")" = "$(ending_of "$1")" ]
    fi
}

has_message() {
    while read -r line; do
        case $line in 'gpuplan: '?*) return ;; esac
    done <message
    false
}

# check_files WHEN: outputs are as usual, or after a failure old, and no draft is left.
check_files() {
    for output in $outputs; do
        { [ "$status" -ne 0 ] && is_old "$output"; } || is_usual "$output" ||
            problem "$1 gives another $output"
    done
    for draft in .gpuplan-* out*/.gpuplan-*; do
        if [ -e "$draft" ]; then
            [ "$FAULT" = kill ] || problem "$1 leaves $draft"
            rm "$draft"
        fi
    done
    [ ! -e out.xml.partial ] || rm out.xml.partial
}

check_ending() {
    case $FAULT:$status:$variation in
    interrupt:0:*) ;;
    interrupt:4:* | interrupt:130:* | kill:137:*) return ;;
    # glibc's loader ends the process itself if some allocations within dlopen fail.
    allocation:127:*)
        grep -q ld-linux stack || problem "$1 gives status 127"
        return
        ;;
    *:0:*) is_usual printed || problem "$1 gives another result" ;;
    *:5:* | *:1:verdict) has_message || problem "$1 gives no message" ;;
    *) problem "$1 gives status $status" ;;
    esac
    [ "$unfreed" -le "$kept_by_libraries" ] || problem "$1 gives a leak"
}

# inject FAULT COMMAND...: after a rehearsal, the command must survive that fault at each chance.
inject() {
    fault=$1
    shift
    under "$fault" 0 "$@"
    total=$chances kept_by_libraries=$unfreed
    step=$((tries ? total / tries + 1 : 1))
    for number in $(seq $((step / 2 + 1)) $step "$total"); do
        under "$fault" "$number" "$@"
        injected=$((injected + 1)) refused=$((refused + (status != 0)))
        check_ending "$fault $number"
        check_files "$fault $number"
    done
    echo "$command: $fault, $total chances"
}

conclude() {
    echo "$injected faults were injected, and $refused of them ended the command"
    [ "$refused" -gt 0 ] || fail "no fault had any effect"
    [ "$problems" -eq 0 ] || fail "$problems problems"
}
