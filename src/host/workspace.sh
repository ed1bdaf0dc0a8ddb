# shellcheck shell=sh disable=SC2154
# These functions and those of process.sh precede every script that a run sends to a host.
# $run is the run's folder there.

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
    for folder in "$run"/*/; do stop "$(basename "$folder")" KILL || return 1; done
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
