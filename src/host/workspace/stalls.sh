# shellcheck shell=sh disable=SC2154
# Pausing processes again and again, from a process of the run that does only that.

# For ever pauses the processes that follow for $1 seconds, and lets them run for $2 seconds.
# In the current folder, `stalled-at` is there during a stall and `length` tells of the last one.
stall_repeatedly() {
    stall=$1 rest=$2
    shift 2
    while :; do
        all_paused=true
        for process; do pause "$process" || all_paused=false; done
        began=$(uptime_milliseconds)
        if $all_paused; then echo "$began" >stalled-at; fi
        sleep "$stall"
        if $all_paused; then echo $(($(uptime_milliseconds) - began)) >length; fi
        rm -f stalled-at
        for process; do resume "$process"; done
        sleep "$rest"
    done
}

# Succeeds once process $1, which runs stall_repeatedly, has ended a stall or is $2 ms into one.
has_stalled() {
    if ! read -r length 2>/dev/null <"$run/$1/length"; then
        read -r began 2>/dev/null <"$run/$1/stalled-at" || return 1
        length=$(($(uptime_milliseconds) - began))
        [ $length -ge "$2" ] || return 1
    fi
    echo "the kernel showed it stopped, and it stayed so for $length ms"
}
