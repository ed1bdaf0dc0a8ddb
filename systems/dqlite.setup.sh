# shellcheck shell=bash

# The newest dqlite needs a newer C library than Debian 12's, so that goes along too, with its loader.
fill_dqlite_bundle() {
    local unpacked=$1 packages
    mapfile -t packages < <(debian_needs testing go-dqlite)
    ((${#packages[@]}))
    debian_unpack testing "$unpacked" "${packages[@]}"
    copy_libraries "$unpacked" lib
    cp "$unpacked"/usr/bin/{dqlite,dqlite-demo} .
    # Neither program can print a version.
    debian_version "$unpacked" libdqlite0 >version
    say "dqlite is $(<version) with go-dqlite $(debian_version "$unpacked" go-dqlite), from Debian testing"
}

bundle dqlite-demo.tar "dqlite's demo server" fill_dqlite_bundle
