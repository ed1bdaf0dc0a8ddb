# shellcheck shell=sh disable=SC2154
# Moving the host's clock, and moving it back.

# Prints how many milliseconds the clock is from where it would be had no fault moved it.
# The clock less the uptime is the moment of the boot, which changes only when the clock is set.
clock_shift() {
    # Each boot has its own record, because a reboot resets the uptime and sets the clock afresh.
    read -r boot </proc/sys/kernel/random/boot_id
    now=$(date +%s%3N) && read -r up _ </proc/uptime
    booted_by_clock=$((now - ${up%.*}${up#*.}0))
    [ -e "$run/booted.$boot" ] || echo $booted_by_clock >"$run/booted.$boot"
    read -r booted <"$run/booted.$boot"
    echo $((booted_by_clock - booted))
}

# Sets the clock so that clock_shift is $1. Every log gets a line with the marker $2 and that
# shift, by which the times of its later lines can be corrected.
shift_clock() {
    by=$(($1 - $(clock_shift))) sign=+
    [ $by -ge 0 ] || by=$((-by)) sign=-
    date -s "now $sign$((by / 1000)).$(printf %03d $((by % 1000))) seconds" >/dev/null
    for log in "$run"/*/log; do [ ! -e "$log" ] || echo "$(date -u +%FT%TZ) $2 $1" >>"$log"; done
}
