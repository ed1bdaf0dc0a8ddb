# shellcheck shell=sh disable=SC2154
# The data disk of system $1, which a run mounts if a fault needs one, and filling that disk.
# It is in memory, or else an image: see disk_image.sh.

mount_memory_disk() {
    mkdir -p "$run/$1/data" && mount -t tmpfs -o size=1g,mode=700 keelhaul "$run/$1/data"
}

# A mount point is on another device than its parent.
has_disk() {
    [ -d "$run/$1/data" ] && [ "$(stat -c %d "$run/$1/data")" != "$(stat -c %d "$run/$1")" ]
}

unmount_disk() {
    if has_image "$1"; then
        unmount_image "$1"
    elif has_disk "$1"; then
        umount -l "$run/$1/data"
    fi
}

free_kilobytes() { df -k --output=avail "$run/$1/data" | tail -n 1 | tr -d ' '; }

# Leaves 8 MB free, so that filling the disk takes little memory.
shrink_disk() {
    has_disk "$1" || return 1
    if has_image "$1"; then
        # Blocks that are only reserved take no room in the image.
        spare=$(($(free_kilobytes "$1") - 8192))
        [ $spare -le 0 ] || fallocate -l "${spare}K" "$run/$1/data/.ballast"
    else
        used=$(df -k --output=used "$run/$1/data" | tail -n 1)
        mount -o "remount,size=$((used + 8192))k" "$run/$1/data"
    fi
}

fill_disk() {
    has_disk "$1" || return 1
    # ext4 may refuse a larger write whole, and leave some blocks free.
    dd if=/dev/zero bs=4096 >>"$run/$1/data/.ballast" 2>/dev/null || true
}

# Undoes shrink_disk and fill_disk.
free_disk() {
    has_disk "$1" || return 0
    rm -f "$run/$1/data/.ballast" || return 1
    if has_image "$1"; then
        # Otherwise a loss of power would bring the ballast back.
        sync "$run/$1/data"
    else
        mount -o remount,size=1g "$run/$1/data"
    fi
}
