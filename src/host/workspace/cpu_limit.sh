# shellcheck shell=sh disable=SC2154
# Limiting processes to a share of a CPU, with a cgroup of version 1 or 2.
#
# The cgroup is made at the top of the hierarchy, since version 2 allows no limit beneath a cgroup
# that holds processes. A lab's hosts share the machine's hierarchy, so the name of each of their
# cgroups holds $KEELHAUL_LAB, by which the lab finds them when it ends.

# Sets $cgroups to where the hierarchy with the CPU controller is mounted, and $cgroup_version.
find_cpu_cgroups() {
    cgroup_version=1
    cgroups=$(findmnt -nf -t cgroup -O cpu -o TARGET) && return
    cgroup_version=2
    cgroups=$(findmnt -nf -t cgroup2 -o TARGET) && grep -qw cpu "$cgroups/cgroup.controllers"
}

cpu_controller_is_on() {
    [ "$cgroup_version" = 1 ] || grep -qw cpu "$cgroups/cgroup.subtree_control"
}

# Changes nothing. A container's top cgroup, which has a type, cannot turn the controller on.
can_limit_cpu() {
    find_cpu_cgroups && [ -w "$cgroups" ] || return 1
    [ "$cgroup_version" = 2 ] || [ -e "$cgroups/cpu.cfs_quota_us" ] || return 1
    cpu_controller_is_on || [ ! -e "$cgroups/cgroup.type" ]
}

# Sets $group to the folder of the cgroup that this host has for the limit named $1.
find_limit() {
    find_cpu_cgroups
    read -r token <"$run/owner"
    group=$cgroups/keelhaul-${KEELHAUL_LAB:-host}-$token-$1
}

# Makes the limit named $1, of $2 percent of one CPU.
make_cpu_limit() {
    find_limit "$1"
    mkdir "$group"
    if ! cpu_controller_is_on; then
        # This empty cgroup tells whoever removes the last limit to turn the controller off again.
        mkdir -p "$cgroups/keelhaul.turned-cpu-on"
        echo +cpu >"$cgroups/cgroup.subtree_control"
    fi
    if [ "$cgroup_version" = 1 ]; then
        echo 100000 >"$group/cpu.cfs_period_us"
        echo "${2}000" >"$group/cpu.cfs_quota_us"
    else
        echo "${2}000 100000" >"$group/cpu.max"
    fi
}

# Prints the folder of the CPU cgroup that the process with id $1 is in.
cgroup_of() {
    line='^0::'
    [ "$cgroup_version" = 2 ] || line='^[0-9]+:([^:]*,)?cpu(,[^:]*)?:'
    path=$(grep -E "$line" "/proc/$1/cgroup" | cut -d: -f3-)
    # A container may have only its own branch of the hierarchy mounted.
    branch=$(findmnt -nf -o FSROOT --mountpoint "$cgroups")
    echo "$cgroups${path#"${branch%/}"}"
}

# Puts the family of process $2 under the limit named $1.
put_under_cpu_limit() {
    find_limit "$1"
    alive "$2" || { echo "$2 is not running" && return 1; }
    [ -e "$run/$1.origin" ] || cgroup_of "$pid" >"$run/$1.origin"
    # The second pass finds a child that was forked during the first. A member may have ended.
    for _ in 1 2; do
        for member in $(family "$2"); do
            echo "$member" 2>/dev/null >"$group/cgroup.procs" || [ ! -e "/proc/$member" ]
        done
    done
}

# Succeeds once the limit named $1 has kept its processes waiting.
cpu_limit_was_reached() {
    find_limit "$1"
    periods=$(sed -n 's/^nr_periods //p' "$group/cpu.stat")
    throttled=$(sed -n 's/^nr_throttled //p' "$group/cpu.stat")
    if [ "$throttled" = 0 ]; then
        echo "because it used less than its share. Lower \`percent\`, or raise the workload's rate"
        return 1
    fi
    echo "the kernel held it back in $throttled of $periods periods of 100 ms"
}

# Moves all that is in $group back to the cgroup $1, or to the top if that is gone, and removes it.
dissolve_group() {
    while read -r member; do
        { echo "$member" >"$1/cgroup.procs" || echo "$member" >"$cgroups/cgroup.procs"; } || true
    done 2>/dev/null <"$group/cgroup.procs"
    rmdir "$group" 2>/dev/null || [ ! -d "$group" ]
}

remove_cpu_limit() {
    find_limit "$1"
    if [ -d "$group" ]; then
        origin=$(cat "$run/$1.origin" 2>/dev/null) || origin=$cgroups
        await 500 dissolve_group "$origin" || { echo "cannot remove $group" && return 1; }
    fi
    restore_cpu_controller
}

restore_cpu_controller() {
    [ -d "$cgroups/keelhaul.turned-cpu-on" ] || return 0
    for other in "$cgroups"/keelhaul-*; do [ ! -d "$other" ] || return 0; done
    # The kernel refuses if something else has begun to use the controller, which then stays on.
    echo -cpu 2>/dev/null >"$cgroups/cgroup.subtree_control" || true
    rmdir "$cgroups/keelhaul.turned-cpu-on" 2>/dev/null || true
}

# For a lab that has ended. The kernel may take a while to kill what was in its cgroups.
remove_lab_cpu_limits() {
    find_cpu_cgroups || return 0
    for group in "$cgroups/keelhaul-$KEELHAUL_LAB"-*; do
        [ ! -d "$group" ] || await 3000 dissolve_group "$cgroups"
    done
    restore_cpu_controller
}
