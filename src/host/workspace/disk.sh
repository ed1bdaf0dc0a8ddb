# shellcheck shell=sh disable=SC2154
# A data disk in memory for process $1, which a run mounts if a fault is going to fill it.

mount_disk() {
    mkdir -p "$run/$1/data" && mount -t tmpfs -o size=1g,mode=700 keelhaul "$run/$1/data"
}

# A mount point is on another device than its parent.
has_disk() {
    [ -d "$run/$1/data" ] && [ "$(stat -c %d "$run/$1/data")" != "$(stat -c %d "$run/$1")" ]
}

unmount_disk() { ! has_disk "$1" || umount -l "$run/$1/data"; }

free_kilobytes() { df -k --output=avail "$run/$1/data" | tail -n 1 | tr -d ' '; }

# Leaves 8 MB free, so that filling the disk takes little memory.
shrink_disk() {
    has_disk "$1" || return 1
    used=$(df -k --output=used "$run/$1/data" | tail -n 1)
    mount -o "remount,size=$((used + 8192))k" "$run/$1/data"
}

fill_disk() {
    has_disk "$1" || return 1
    cat /dev/zero >>"$run/$1/data/.ballast" 2>/dev/null || true
}

# Undoes shrink_disk and fill_disk.
free_disk() {
    has_disk "$1" || return 0
    rm -f "$run/$1/data/.ballast" && mount -o remount,size=1g "$run/$1/data"
}
