#!/bin/sh
# Usage: rounds.sh PAIRS SECONDS RECORDER LOOP...
# Runs the loops side by side through rounds with and without the recorder. RECORDER and each LOOP are command lines.
# For each round and loop it prints: the loop's number, "true" if the round was recorded, and the loop's JSON.
# It is a script so that the lab's guest can run it too.
set -eu
pairs=$1 round_s=$2 recorder=$3
shift 3
folder=$(mktemp -d) pids=
# shellcheck disable=SC2086 # It is a list of numbers.
signal() { kill "-$1" $pids; }
trap 'signal TERM || true; wait; rm -r "$folder"' EXIT
trap 'exit 1' HUP INT TERM

loops=$(seq $#)
for loop in $loops; do
    : >"$folder/$loop"
    sh -c "exec $1" >"$folder/$loop" &
    pids="$pids $!"
    shift
done

line_count=1
await_lines() {
    for loop in $loops; do
        while [ "$(wc -l <"$folder/$loop")" -lt $line_count ]; do
            for pid in $pids; do kill -0 "$pid" || exit; done
            sleep 0.05
        done
    done
}

# A recorded round lasts from the recorder's start to its exit.
play() {
    command="sleep $round_s"
    if "$1"; then command="$recorder --duration ${round_s}s"; fi
    line_count=$((line_count + 1))
    # The loops watch the CPU clock of whoever starts the round.
    (signal USR1 && await_lines && eval "exec $command") 2>"$folder/log" || { cat "$folder/log" >&2 && exit 1; }
    line_count=$((line_count + 1))
    signal USR2
    await_lines
}

await_lines
# Uncounted: an emulator translates each piece of code when it first runs.
play true
for number in $(seq 0 $((2 * pairs - 1))); do
    # In the order ABBA, so that a steady drift of the machine's speed cancels.
    case $((number % 4)) in 1 | 2) is_recorded=true ;; *) is_recorded=false ;; esac
    play $is_recorded
    for loop in $loops; do
        echo "$loop $is_recorded $(tail -n 1 "$folder/$loop")"
    done
done
