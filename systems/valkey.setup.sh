# shellcheck shell=bash

valkey_from_makers() {
    local version=$2 site=${KEELHAUL_MIRROR:+$KEELHAUL_MIRROR/valkey} name
    name=valkey-$version-jammy-$(uname -m | sed s/aarch64/arm64/)
    download_checked "${site:-https://download.valkey.io/releases}" "$name.tar.gz" "$name.tar.gz.sha256" &&
        tar -xzf "$name.tar.gz" --strip-components 2 "$name/bin/valkey-server"
}

# Sentinel is the same program. It needs OpenSSL 3 on the hosts.
release valkey-server 9.1.0 valkey_from_makers
