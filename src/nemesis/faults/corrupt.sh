# shellcheck shell=sh
# The ways in which `corrupt` damages files. Each runs in the server's data folder, and prints
# what it did if that changed anything.

# A server may allocate a file at its full size and fill it with zeros. So what has been written is
# measured by counting the bytes that are not zero.
written_bytes() { tr -d '\000' <"$1" | wc -c; }

truncate_at() { truncate -s "$2" "$1"; }

overwrite_at() {
    printf '%04096d' 7 | dd of="$1" bs=4096 seek="$2" oflag=seek_bytes conv=notrunc status=none
}

# Applies the function $2 to the file $1, in the middle of what has been written.
damage_from_middle() {
    middle=$(($(written_bytes "$1") / 2))
    before=$(cksum <"$1")
    "$2" "$1" $middle
    [ "$before" = "$(cksum <"$1")" ] || echo "$1 changed from byte $middle"
}

# Flips the lowest bit of $2 bytes of the file $1, spread evenly over those that are not zero.
flip_bits() {
    before=$(cksum <"$1")
    step=$(($(written_bytes "$1") / $2))
    [ $step -gt 0 ] || step=1
    # Each byte that is not zero becomes an x, and grep prints the offset of every x.
    offsets=$(LC_ALL=C tr '\000\001-\377' '\n[x*]' <"$1" | LC_ALL=C grep -ob x |
        sed -n "$((step / 2 + 1))~${step}s/:x//p" | head -n "$2")
    for offset in $offsets; do
        byte=$(od -An -tu1 -j "$offset" -N 1 "$1")
        printf %b "\\0$(printf %o $((byte ^ 1)))" |
            dd of="$1" bs=1 seek="$offset" conv=notrunc status=none
    done
    [ "$before" != "$(cksum <"$1")" ] || return 0
    first=$(echo "$offsets" | head -n 1)
    echo "$1 changed in $(echo "$offsets" | wc -l) of its bytes, first in byte $first"
}

# Copies the files $2... into the new folder $1, under the same paths.
copy_files() {
    copies=$1
    shift
    mkdir -m 700 "$copies"
    for file; do
        # A running server may delete a file at any moment.
        [ ! -f "$file" ] || cp -p --parents -- "$file" "$copies" || [ ! -e "$file" ]
    done
}

checksums() { find . -type f -exec cksum {} + | sort; }

# Replaces the files $2... with those that copy_files put into the folder $1, and removes that.
restore_files() {
    copies=$1 data=$PWD
    shift
    before=$(checksums)
    for file; do [ ! -f "$file" ] || rm -- "$file"; done
    restored=$(cd "$copies" && find . -type f -exec cp -p --parents -t "$data" {} + -printf '%P ')
    rm -r "$copies"
    [ "$before" = "$(checksums)" ] || echo "${restored}changed back to an older copy"
}
