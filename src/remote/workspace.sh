# shellcheck shell=sh disable=SC2154
# Functions that precede every script that a run sends to a host. $run is the run's folder there.

# Sets $state and $born from a line of /proc/PID/stat.
parse_stat() {
    # shellcheck disable=SC2086
    set -- ${1##*) }
    state=$1 born=${20}
}

# Whether process $1 of ours runs; sets $pid. Its start time guards against a reused id.
alive() {
    { read -r ours <"$run/$1/pid" && pid=${ours%% *} && read -r now <"/proc/$pid/stat"; } 2>/dev/null || return 1
    parse_stat "$ours" && ours=$born && parse_stat "$now"
    [ "$born" = "$ours" ] && [ "$state" != Z ]
}

# Waits up to $1 hundredths of a second for a command to succeed.
await() {
    tries=$1
    shift
    until "$@"; do
        [ $((tries -= 1)) -gt 0 ] || return 1
        sleep 0.01
    done
}

# Runs $run/$1/command in a session of its own, under a parent that records how it ends.
start() {
    if alive "$1"; then return; fi
    rm -f "$run/$1/pid" "$run/$1/exit"
    # shellcheck disable=SC2016
    (cd "$run/$1" && exec setsid sh -c '
        setsid sh -c "cat /proc/\$\$/stat >pid.new && mv pid.new pid && exec sh ./command >>log 2>&1"
        echo $? >exit') </dev/null >/dev/null 2>&1 9>&- &
    await 1000 test -e "$run/$1/pid"
}

# Ends process $1 with signal $2, and with KILL if that takes more than 3 s.
stop() {
    alive "$1" || return 0
    kill -s "$2" -- "-$pid" 2>/dev/null || true
    await 300 test -e "$run/$1/exit" && return
    alive "$1" || return 0
    kill -s KILL -- "-$pid" 2>/dev/null || true
    await 500 test -e "$run/$1/exit" || ! alive "$1"
}

# Undoes change $1 now. Its script removes itself when it succeeds, and until then its timer stays.
undo() {
    [ ! -e "$run/undo/$1" ] || sh "$run/undo/$1" || [ ! -e "$run/undo/$1" ] || return 1
    stop "timer-$1" KILL
}

# Undoes every change, the last first, and removes the run's folder if all went well.
undo_all() {
    changes='' failed=''
    for change in "$run"/undo/*; do changes="${change##*/} $changes"; done
    for change in $changes; do
        [ "$change" = '*' ] || undo "$change" || failed="$failed $change"
    done
    [ -z "$failed" ] || { echo "could not undo:$failed" && return 1; }
    for folder in "$run"/*/; do stop "$(basename "$folder")" KILL; done
    rm -rf "$run"
}

# Seconds since boot, which no change of the clock moves.
uptime_seconds() {
    read -r up _ </proc/uptime
    echo "${up%.*}"
}

# Whether a controller has renewed its hold on this host in the last $1 seconds.
held() {
    read -r renewed 2>/dev/null <"$run/renewed" || return 1
    age=$(($(uptime_seconds) - renewed))
    [ "$age" -ge 0 ] && [ "$age" -lt "$1" ]
}

# Whether the run with token $1 has this host. One that was suspended may have lost it.
owned_by() {
    read -r owner 2>/dev/null <"$run/owner" && [ "$owner" = "$1" ]
}

renew() {
    uptime_seconds >"$run/renewed.new" && mv "$run/renewed.new" "$run/renewed"
}
