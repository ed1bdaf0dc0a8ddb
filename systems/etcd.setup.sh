# shellcheck shell=bash

etcd_from_makers() {
    local version=$2 site=${KEELHAUL_MIRROR:+$KEELHAUL_MIRROR/etcd} archive
    archive=etcd-v$version-linux-$(go_architecture).tar.gz
    download_checked "${site:-https://github.com/etcd-io/etcd/releases/download}/v$version" "$archive" SHA256SUMS &&
        tar -xzf "$archive" --strip-components 1
}

# The default, which is all that the quickstart needs.
machines_package etcd-server etcd

if wants_all_servers; then
    # Where the rolling upgrade starts.
    release etcd 3.4.3 etcd_from_makers
    debian_programs testing newest etcd-server etcd
fi
