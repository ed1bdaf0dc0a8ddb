# shellcheck shell=bash disable=SC2154,SC2016
# Runs s.toml on $hosts, and kills the controller once $faults faults on disks and CPUs are
# confirmed. The faults must then expire, and `cleanup` must leave the hosts as they were.
# A function `run_first`, if there is one, is called before that run, and must leave nothing either.

# Prints each fault that shows on a host.
look() {
    for host in $hosts; do
        on "$host" 'cd /var/lib/keelhaul/run/etcd
            read -r pid _ <pid || true
            [ -e /proc/$pid ] || echo down
            ! grep -qs "^State:.T" /proc/$pid/status || echo stopped
            ! grep -qs keelhaul- /proc/$pid/cgroup || echo limited
            rm -f synced
            (dd if=/dev/zero of=data/timed bs=1 count=1 conv=fdatasync && touch synced) >/dev/null 2>&1 &
            sleep 1.5
            [ -e synced ] || echo slow' | sed "s/.*/ $host &,/" | tr -d '\n'
    done
}
nothing_shows() { [[ -z $(look) ]]; }

# Lab hosts share this machine's cgroups and loop devices with other labs, so only theirs count.
whole_snapshot() {
    # shellcheck disable=SC2086
    snapshot $hosts
    for host in $hosts; do
        on "$host" 'grep -v " /run/user/" /proc/mounts
            find /sys/fs/cgroup -maxdepth 2 -name "keelhaul-${KEELHAUL_LAB:-host}-*"
            [ -n "${KEELHAUL_LAB:-}" ] || { losetup --all; cat /sys/fs/cgroup/cgroup.subtree_control; }'
    done
}
loop_devices() {
    for host in $hosts; do
        on "$host" 'device=$(findmnt -no SOURCE /var/lib/keelhaul/run/etcd.disk/root)
            grep -H . /sys/block/${device#/dev/}/diskseq'
    done
}

whole_snapshot >before
if declare -F run_first; then run_first; fi
"$binary" run s.toml --out killed &
for id in $(seq "$faults"); do await grep -q "confirmed\",\"id\":$id" killed/faults.jsonl; done
kill -9 $!
echo "during:$(look)"
loop_devices >loops
await nothing_shows
await keelhaul cleanup
whole_snapshot | diff before -
# The kernel gives a loop device a new sequence number when it lets go of its file.
for host in $hosts; do
    if on "$host" 'grep -H . /sys/block/loop*/diskseq' | grep -xFf loops; then exit 1; fi
done
