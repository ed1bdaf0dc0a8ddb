# shellcheck shell=sh disable=SC2154
# The lock by which one run at a time holds a host.

# Seconds since boot, which no change of the clock moves.
uptime_seconds() {
    read -r up _ </proc/uptime
    echo "${up%.*}"
}

uptime_milliseconds() {
    read -r up _ </proc/uptime
    echo "${up%.*}${up#*.}0"
}

# Whether a controller has renewed the lock in the last $1 seconds. Sets $renewed and $age.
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
