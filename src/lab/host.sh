#!/bin/sh
# The first process of one lab host, in that host's own namespaces.
set -eu
name=$1 address=$2 lab=$3

ip link set lo up
ip address add "$address/24" dev eth0
ip link set eth0 up
echo "$name" >/proc/sys/kernel/hostname 2>/dev/null || hostname "$name"

# Each host has its own disk, in memory: a slow fsync would cause elections.
mount -t tmpfs -o mode=755 tmpfs /var/lib
# A server that is killed leaves its shared memory behind, which must go with the lab.
[ ! -d /dev/shm ] || mount -t tmpfs tmpfs /dev/shm
# sshd needs its own user, and root without the machine's shell start-up files or lock.
mount --bind "$lab/passwd" /etc/passwd
[ ! -e /etc/shadow ] || mount --bind "$lab/shadow" /etc/shadow

# sshd comes back if it is killed, as under a service manager. Waiting also reaps orphans.
while :; do
    "$lab/bin/sshd" -D -e -f "$lab/sshd_config" -h "$lab/$name.key" \
        -o "PidFile $lab/$name.pid" || true
    sleep 0.5
done
