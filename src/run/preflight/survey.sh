# shellcheck shell=sh disable=SC2154
# Describes a host, a fact a line, and changes nothing. Takes $dir and $tools.
say() { printf '%s %s\n' "$@"; }
each() { sed "s/^/$1 /"; }
has() { command -v "$1" >/dev/null; }
# Prints one line of JSON or, where this iproute2 has none to give, a line of text for each entry.
ask_ip() {
    json=$(ip -j "$@" 2>/dev/null | tr -d '\n')
    case $json in
    '['*) printf '%s\n' "$json" ;;
    *) ip -o "$@" ;;
    esac
}

echo
say kernel "$(uname -r)"
say architecture "$(uname -m)"
say connection "${KEELHAUL_SSH:-}"
say boot "$(cat /proc/sys/kernel/random/boot_id 2>/dev/null)"
say zone "$(date +%z)"
for tool in $tools; do has "$tool" || say missing "$tool"; done

[ ! -c /dev/net/tun ] || say feature tun
if [ -d /sys/module/wireguard ] || modprobe --dry-run wireguard 2>/dev/null; then
    say feature wireguard
fi

folder=$dir
while [ ! -d "$folder" ]; do folder=$(dirname "$folder"); done
df -Pk "$folder" | sed 1d | each disk
findmnt --noheadings --output OPTIONS --target "$folder" 2>/dev/null | each mount

if has ip; then
    ask_ip address show up | each address
    ask_ip route show table all | each route
    # Only asks the routing table: nothing is sent.
    ask_ip route get 192.0.2.1 2>/dev/null | each outward
fi
! has ss || ss -Hlntu | each socket
cat /proc/[0-9]*/comm 2>/dev/null | sort -u | each process

# logind is asked, because its defaults differ between distributions.
# It makes this folder as it starts.
if [ -d /run/systemd/sessions ]; then
    for setting in KillUserProcesses KillOnlyUsers KillExcludeUsers; do
        timeout 5 busctl get-property org.freedesktop.login1 /org/freedesktop/login1 \
            org.freedesktop.login1.Manager $setting 2>/dev/null | each $setting
    done
    say logind present
fi
