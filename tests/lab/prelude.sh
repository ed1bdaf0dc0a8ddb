# shellcheck shell=bash disable=SC2154,SC2016,SC2034
# For the scripts that tests run beside lab hosts or VMs. Takes $binary.
set -eu
lab=$(dirname "$KEELHAUL_HOSTS")
programs=${KEELHAUL_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/keelhaul}/bin
export PATH=$PATH:/usr/sbin:/sbin

keelhaul() { "$binary" "$@"; }

# on HOST COMMAND, as root
on() {
    local to=root@10.77.0.${1#n} command=${*:2}
    [[ $1 == n* ]] || to=tester@10.78.0.${1#vm} command="sudo sh -ec ${command@Q}"
    ssh -F none -i "$lab/client.key" -o UserKnownHostsFile="$lab/known_hosts" "$to" "$command"
}

await() {
    local end=$((SECONDS + 240))
    until "$@" 2>/dev/null; do
        ((SECONDS < end)) || { echo "gave up on: $*" && exit 99; }
        sleep 0.1
    done
}

# What a run must leave as it found it, on each host named.
snapshot() {
    for host; do
        on "$host" 'set +e; nft list ruleset; ip route; ip -6 route | grep -v fe80; ip -brief -4 address; ls -A /var/lib
            ! command -v systemctl >/dev/null || systemctl is-active consul nebula ssh 2>/dev/null
            for process in /proc/[0-9]*; do
                case $(readlink $process/cwd $process/exe) in *keelhaul/run* | *keelhaul/bin*) echo "ours: $(cat $process/comm)" ;; esac
            done'
    done
}

# A CA, a server's certificate for the name $1, and a client's. Their keys are not PKCS#8.
certificates() {
    for who in ca server client; do openssl ecparam -name prime256v1 -genkey -noout -out $who.key; done
    openssl req -x509 -key ca.key -subj /CN=ca -out ca.pem
    for who in server client; do
        openssl req -x509 -key $who.key -CA ca.pem -CAkey ca.key -subj /O=$who -out $who.pem \
            -addext "subjectAltName=DNS:$1,IP:10.99.0.1,IP:10.99.0.2,IP:10.99.0.3" -addext basicConstraints=CA:FALSE
    done
}

# Fails unless host $1 answers over SSH that it has no route to address $2.
has_no_route() {
    local answer
    answer=$(on "$1" "ip route get $2 2>&1 || true") || return
    echo "$answer"
    [[ $answer == 'RTNETLINK answers: '@(No route to host|Network is unreachable) ]]
}
