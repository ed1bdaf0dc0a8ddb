# shellcheck shell=sh disable=SC2154
# Starting, pausing and ending the processes of a run. Each has a name, and a folder $run/NAME.
#
# A server's children may leave its process group, as PostgreSQL's do, and may outlive their
# parent. To find them all, the server is given a mark that they inherit: a random number as its
# limit on file locks, which Linux shows in /proc and does not enforce. A variable would not do,
# because many servers overwrite their environment to set their title in `ps`, and a cgroup cannot
# be made in most containers. The server and all that it started are its "family".

# Sets $state and $born from a line of /proc/PID/stat.
parse_stat() {
    # shellcheck disable=SC2086
    set -- ${1##*) }
    state=$1 born=${20}
}

# Whether the run's process $1 is running, and sets $pid.
# The time at which it started guards against an id that has been used again.
alive() {
    read -r stat_at_start 2>/dev/null <"$run/$1/pid" || return 1
    pid=${stat_at_start%% *}
    read -r stat_now 2>/dev/null <"/proc/$pid/stat" || return 1
    parse_stat "$stat_at_start"
    born_at_start=$born
    parse_stat "$stat_now"
    [ "$born" = "$born_at_start" ] && [ "$state" != Z ]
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

# Prints the id of every process whose file /proc/PID/$1 has a line that matches $2.
processes_where() {
    grep -lsE "$2" /proc/[0-9]*/"$1" | cut -d/ -f3
}

# Prints the ids of the living members of the family of process $1. A timer has no mark, and so no
# family: what its undo script starts is meant to outlive it.
family() (
    read -r mark 2>/dev/null <"$run/$1/mark" || exit 0
    marked=$(processes_where limits "^Max file locks +$mark ")
    found='' candidates=$marked
    if alive "$1"; then candidates="$candidates $pid"; fi
    while :; do
        parents=''
        for member in $candidates; do
            case "$found " in *" $member "*) continue ;; esac
            found="$found $member" parents="$parents|$member"
        done
        [ -n "$parents" ] || break
        candidates=$(processes_where status "^PPid:[[:space:]]+(${parents#|})\$")
    done
    for member in $found; do
        # `su` and `sudo` reset limits. Marking such a child again lets it be found as an orphan.
        echo "$marked" | grep -qx "$member" ||
            prlimit --pid "$member" --locks="$mark:" 2>/dev/null || true
        if grep -qsE '^State:[[:space:]]+[^ZX[:space:]]' "/proc/$member/status"; then
            echo "$member"
        fi
    done
)

# Sends signal $2 to the family and the process group of process $1.
signal_family() {
    # The family is listed first, because a child's parent is unknown once the parent has died.
    members=$(family "$1")
    if alive "$1"; then members="-$pid $members"; fi
    # shellcheck disable=SC2086
    [ -z "$members" ] || kill -s "$2" -- $members 2>/dev/null || true
}

family_is_gone() { [ -z "$(family "$1")" ]; }

# Whether no member of the family of process $1 can run. A member that waits for the disk shows
# SIGSTOP as pending (0x40000), and stops before it runs any more of its own code.
family_is_paused() {
    stopped='^(State:[[:space:]]+[TtZX]|ShdPnd:.*[4-7c-f][0-9a-f]{4}$)'
    for member in $(family "$1"); do
        grep -qsE "$stopped" "/proc/$member/status" || [ ! -e "/proc/$member" ] || return 1
    done
}

# Sends signal $2 to the family of process $1 until the function $3 succeeds, for up to 5 seconds.
# Once is not enough, since a member may fork between the listing and the signal.
signal_until() {
    for _ in $(seq 50); do
        signal_family "$1" "$2"
        if "$3" "$1"; then return; fi
        sleep 0.1
    done
    echo "SIG$2 did not take effect on all of $1. Its processes are: $(family "$1" | tr '\n' ' ')"
    return 1
}

kill_family() { family_is_gone "$1" || signal_until "$1" KILL family_is_gone; }
pause() { alive "$1" && signal_until "$1" STOP family_is_paused; }
pause_group() { ! alive "$1" || kill -s STOP -- "-$pid"; }
resume() { signal_family "$1" CONT; }

# Runs $run/$1/command in a session of its own. Its parent waits for it, kills what it left
# running, and then records its exit status.
start() {
    if alive "$1"; then return; fi
    # The parent of the last start may still be killing the family, and must not hit the new one.
    if [ -e "$run/$1/mark" ] && [ -e "$run/$1/pid" ]; then
        await 500 test -e "$run/$1/exit" || kill_family "$1" || return 1
    fi
    rm -f "$run/$1/pid" "$run/$1/exit"
    # shellcheck disable=SC2016
    launcher='
        if read -r mark <mark; then prlimit --pid $$ --locks="$mark:" 2>>log; fi
        cat /proc/$$/stat >pid.new && mv pid.new pid && exec sh ./command >>log 2>&1'
    # shellcheck disable=SC2016
    parent='
        setsid sh -c "$1"
        status=$?
        if [ -e mark ]; then
            read -r pid _ <pid && kill -s KILL -- "-$pid"
            sh ./kill-family
        fi
        echo $status >exit'
    (cd "$run/$1" && exec setsid sh -c "$parent" sh "$launcher") </dev/null >/dev/null 2>&1 9>&- &
    await 1000 test -e "$run/$1/pid"
}

# Ends process $1 with signal $2, and with KILL if that takes more than $3 seconds, or 3.
# It fails if any of the family is left.
stop() {
    if [ "$2" != KILL ] && alive "$1"; then
        # Only the process group is asked to end, so that a server can stop its children in its own
        # order. Listing the family marks any child that has lost the mark.
        family "$1" >/dev/null
        kill -s "$2" -- "-$pid" 2>/dev/null || true
        await $((${3:-3} * 100)) test -e "$run/$1/exit" || true
    fi
    if alive "$1"; then
        signal_family "$1" KILL
        await 500 test -e "$run/$1/exit" || ! alive "$1" || return 1
    fi
    kill_family "$1"
}
