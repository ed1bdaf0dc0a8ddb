# shellcheck shell=sh disable=SC2154
# A data disk for system $1 that is ext4 in an image file, so that it can be slowed or lose power.
#
# The folder $run/$1.disk holds the image and its mount point, `root`. The server's data is a folder
# within that, so the server sees none of the files by which a fault is confirmed.
# The loop device and disk_server.pl both end by themselves once nothing has the disk mounted.

make_image() {
    disk=$run/$1.disk
    mkdir -p "$disk/root" "$disk/content" "$run/$1/data"
    chmod 700 "$disk"
    mkdir -m 700 "$disk/content/data"
    echo synced >"$disk/content/synced"
    truncate -s 1G "$disk/image"
    # A new image reads as zeros, so its tables need not be written.
    mkfs.ext4 -q -F -b 4096 -m 0 -E lazy_itable_init=1,lazy_journal_init=1,nodiscard \
        -d "$disk/content" "$disk/image"
}

has_image() { [ -e "$run/$1.disk/image" ]; }

mount_image() {
    disk=$run/$1.disk
    # These options keep ext4 from writing early what nobody has synced.
    options=loop,noinit_itable,noatime,noauto_da_alloc,commit=3600
    # A host's mke2fs.conf could otherwise have its kernel panic when this disk fails.
    options=$options,errors=remount-ro
    if [ -e "$disk/disk_server.pl" ]; then
        serve_image "$1" || return 1
        mount -t ext4 -o $options "$disk/served" "$disk/root" || return 1
        # From here on only the loop device holds the served file.
        umount -l "$disk/served" || return 1
    else
        mount -t ext4 -o $options "$disk/image" "$disk/root" || return 1
    fi
    mount --bind "$disk/root/data" "$run/$1/data"
}

# Has disk_server.pl serve the image as the file `served`.
serve_image() {
    : >"$disk/served"
    # If all of a container is killed at once, the last process to go unmounts the disk. Were that
    # the server, it would wait for its own reply. So it holds the mount namespace open as a file,
    # which the kernel lets go of only when it has closed /dev/fuse too.
    cat >"$disk/command" <<'END'
set -e
exec <>/dev/fuse 4</proc/self/ns/mnt
mount -i -t fuse -o fd=0,rootmode=100000,user_id=0,group_id=0 keelhaul "$PWD/served"
: >is-served
exec perl ./disk_server.pl
END
    rm -f "$disk/is-served"
    start "$1.disk" || return 1
    await 1000 test -e "$disk/is-served" || { cat "$disk/log" && return 1; }
}

# Whether no loop device and no server is left of the image. While one is, ext4 still has the
# old state in memory, and the next mount would find that state.
image_is_released() { ! alive "$1.disk" && [ -z "$(losetup -j "$run/$1.disk/image")" ]; }

unmount_image() {
    has_image "$1" || return 0
    rm -f "$run/$1.disk/slow"
    # A mount whose disk has failed cannot be examined, so each is unmounted without asking.
    for point in "$1/data" "$1.disk/root" "$1.disk/served"; do
        umount -l "$run/$point" 2>/dev/null || true
    done
    await 1000 image_is_released "$1" && return
    echo "something still has a file open in $run/$1/data. End it"
    return 1
}

# Has one sync in each $3 milliseconds take $2 milliseconds, and starts to time a sync.
slow_disk() {
    disk=$run/$1.disk
    alive "$1.disk" || { echo "the disk's server has ended: $(cat "$disk/log")" && return 1; }
    echo "$2 $3" >"$disk/slow.new"
    mv "$disk/slow.new" "$disk/slow"
    start_timed_sync "$1"
}

restore_disk_speed() { rm -f "$run/$1.disk/slow"; }

# Syncs a file in the background. The file `timed-sync` holds when that began, and then dd's report.
start_timed_sync() {
    report=$run/$1.disk/timed-sync
    rm -f "$report"
    uptime_milliseconds >"$report"
    LC_ALL=C dd if=/dev/zero of="$run/$1.disk/root/timed" bs=4096 count=1 conv=fdatasync,notrunc \
        </dev/null >>"$report" 2>&1 9>&- &
}

# Succeeds if the timed sync took $2 milliseconds or more, or has by now waited that long.
# If it was quicker, another is started for the next call to look at.
sync_is_slow() {
    report=$run/$1.disk/timed-sync
    read -r began <"$report"
    if [ "$(wc -l <"$report")" = 1 ]; then
        waited=$(($(uptime_milliseconds) - began))
        echo "a sync there was still waiting after $waited ms"
        # The uptime is coarse, and dd takes time to start, so a short wait shows nothing.
        [ $waited -ge "$2" ] && [ $waited -ge 1000 ]
        return
    fi
    if grep -q '^dd: ' "$report"; then grep '^dd: ' "$report" && return 1; fi
    seconds=$(sed -n 's/.* copied, \(.*\) s, .*/\1/p' "$report")
    took=$(perl -e 'printf "%.0f", 1000 * shift' "$seconds")
    echo "a sync there took $took ms"
    [ "$took" -lt "$2" ] || return 0
    start_timed_sync "$1"
    return 1
}

checksum_data() { (cd "$run/$1/data" && find . -type f -exec cksum {} +); }

# Stops the disk dead, with nothing more written to it. The servers must be paused first, or they
# would see their writes fail, which no server does when its power goes.
cut_power() {
    disk=$run/$1.disk
    checksum_data "$1" >"$disk/before"
    echo unsynced >"$disk/root/unsynced"
    # The request is EXT4_IOC_SHUTDOWN, and 2 has it leave the journal unwritten. It would stop any
    # ext4, so it is sent only through a file that exists on no disk but this one.
    perl -e 'open my $file, "<", shift or die "the data disk is not mounted: $!\n";
        ioctl $file, 0x8004587D, my $how = pack "L", 2 or die "cannot stop the disk: $!\n"' \
        "$disk/root/synced"
}

# Mounts the disk afresh, which replays its journal as a boot would.
restore_power() { unmount_image "$1" && mount_image "$1"; }

# Succeeds if a write from just before the cut is gone, and a synced one is kept.
lost_only_unsynced() {
    disk=$run/$1.disk
    [ -s "$disk/root/synced" ] || { echo 'because a synced file is gone' && return 1; }
    [ ! -s "$disk/root/unsynced" ] || { echo 'because an unsynced write was kept' && return 1; }
    checksum_data "$1" >"$disk/after"
    changed=$(grep -cvxFf "$disk/after" "$disk/before") || true
    echo "an unsynced write was gone, and $changed of its $(wc -l <"$disk/before") files lost data"
}
