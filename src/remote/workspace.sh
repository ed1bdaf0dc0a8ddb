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

# Runs $run/$1/command in a session of its own, under a parent that records how it ends
# and, for a server, ends what it left running.
start() {
    if alive "$1"; then return; fi
    rm -f "$run/$1/pid" "$run/$1/exit"
    # shellcheck disable=SC2016
    (cd "$run/$1" && exec setsid sh -c '
        setsid sh -c "cat /proc/\$\$/stat >pid.new && mv pid.new pid && exec sh ./command >>log 2>&1"
        status=$?
        [ ! -d data ] || { read -r pid _ <pid && kill -s KILL -- "-$pid"; }
        echo $status >exit') </dev/null >/dev/null 2>&1 9>&- &
    await 1000 test -e "$run/$1/pid"
}

# Ends process $1 with signal $2, and with KILL if that takes more than $3 seconds, or 3.
stop() {
    alive "$1" || return 0
    kill -s "$2" -- "-$pid" 2>/dev/null || true
    await $((${3:-3} * 100)) test -e "$run/$1/exit" && return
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

# The data disk of process $1, where a run gives it one of its own.
mount_disk() {
    mkdir -p "$run/$1/data" && mount -t tmpfs -o size=1g,mode=700 keelhaul "$run/$1/data"
}
has_disk() { [ "$(stat -c %d "$run/$1/data" 2>/dev/null)" != "$(stat -c %d "$run/$1")" ] && [ -d "$run/$1/data" ]; }
unmount_disk() { ! has_disk "$1" || umount -l "$run/$1/data"; }
free_kilobytes() { df -k --output=avail "$run/$1/data" | tail -n 1 | tr -d ' '; }
shrink_disk() {
    has_disk "$1" || return 1
    mount -o "remount,size=$(($(df -k --output=used "$run/$1/data" | tail -n 1) + 8192))k" "$run/$1/data"
}
fill_disk() { has_disk "$1" && { cat /dev/zero >>"$run/$1/data/.ballast" 2>/dev/null || true; }; }
free_disk() { ! has_disk "$1" || { rm -f "$run/$1/data/.ballast" && mount -o remount,size=1g "$run/$1/data"; }; }

# How many milliseconds the clock is from where it would be had no fault moved it.
clock_shift() {
    # After a reboot the time since boot says nothing, and the clock has been set afresh.
    read -r boot </proc/sys/kernel/random/boot_id
    now=$(date +%s%3N) && read -r up _ </proc/uptime
    now=$((now - ${up%.*}${up#*.}0))
    [ -e "$run/booted.$boot" ] || echo $now >"$run/booted.$boot"
    read -r booted <"$run/booted.$boot"
    echo $((now - booted))
}

# Sets that to $1, and writes $2 and $1 into every log, whose times can then be corrected.
shift_clock() {
    by=$(($1 - $(clock_shift))) sign=+
    [ $by -ge 0 ] || by=$((-by)) sign=-
    date -s "now $sign$((by / 1000)).$(printf %03d $((by % 1000))) seconds" >/dev/null
    for log in "$run"/*/log; do [ ! -e "$log" ] || echo "$(date -u +%FT%TZ) $2 $1" >>"$log"; done
}
