# shellcheck shell=bash
# Bash completion for gpuplan. It reads --help, so it never falls behind the program.
_gpuplan() {
    local program=$1 word=$2 previous=$3 command=${COMP_WORDS[1]} offers=
    if ((COMP_CWORD == 1)); then
        offers=$("$program" --help | sed -n 's/^  \([a-z][a-z-]*\)  *[A-Z].*/\1/p')
    elif [[ $word == -* ]]; then
        offers=$("$program" "$command" --help 2>/dev/null | sed -n 's/^  ... \(--[a-z0-9-]*\).*/\1/p')
    elif [[ $previous == --device ]]; then
        offers=$("$program" show --catalogue | sed '1d; s/ .*//')
    elif [[ $previous == --kernel ]]; then
        offers=$("$program" profile --list)
    elif [[ $previous == --* ]]; then
        offers=$("$program" "$command" --help 2>/dev/null | grep -F -- "$previous " |
            sed -n 's/ ([^)]*)$//; s/.*: \(.*\) or /\1 /p' | tr -d ,)
    fi
    read -r -d '' -a COMPREPLY <<<"$(compgen -W "$offers" -- "$word")" || true
}
complete -o default -F _gpuplan gpuplan
