# shellcheck shell=bash disable=SC2154
# Sets the VMs up as an operator might: Consul with TLS, ACLs and gossip encryption, every port
# bound to Nebula, both under systemd. Exports CONSUL_HTTP_TOKEN and GOSSIP_KEY.
CONSUL_HTTP_TOKEN=$(cat /proc/sys/kernel/random/uuid) GOSSIP_KEY=$(openssl rand -base64 32)
export CONSUL_HTTP_TOKEN GOSSIP_KEY
certificates server.dc1.consul 2>/dev/null
"$programs/nebula-cert" ca -name theirs -out-crt nebula-ca.crt -out-key nebula-ca.key

unit() { printf '[Unit]\nAfter=%s\n[Service]\nExecStart=%s\nWorkingDirectory=/opt\nRestart=always\nRestartSec=2\n' "$1" "$2"; }
unit network.target '/opt/nebula -config nebula.yml' >nebula.service
unit nebula.service '/opt/consul agent -config-file consul.json' >consul.service

for n in 1 2 3; do
    mkdir $n
    "$programs/nebula-cert" sign -ca-crt nebula-ca.crt -ca-key nebula-ca.key -name vm$n -ip 10.99.0.$n/24 -out-crt $n/host.crt -out-key $n/host.key
    jq -n '[{port: "any", proto: "any", host: "any"}] as $any | {
        pki: {ca: "nebula-ca.crt", cert: "host.crt", key: "host.key"}, listen: {host: "0.0.0.0", port: 4242}, tun: {dev: "nebula1"},
        static_host_map: ([1, 2, 3] | map({"10.99.0.\(.)": ["10.78.0.\(.):4242"]}) | add), firewall: {inbound: $any, outbound: $any}}' >$n/nebula.yml
    # Emulated machines are slow, hence the multiplier.
    jq -n --arg own 10.99.0.$n '{
        server: true, bootstrap_expect: 3, data_dir: "/opt/data", bind_addr: $own, client_addr: $own, disable_update_check: true,
        ports: {http: -1, https: 8501}, retry_join: ["10.99.0.1", "10.99.0.2", "10.99.0.3"], retry_interval: "2s",
        performance: {raft_multiplier: 3}, encrypt: env.GOSSIP_KEY,
        ca_file: "ca.pem", cert_file: "server.pem", key_file: "server.key", verify_incoming: true, verify_outgoing: true,
        primary_datacenter: "dc1", acl: {enabled: true, default_policy: "deny", tokens: {master: env.CONSUL_HTTP_TOKEN, agent: env.CONSUL_HTTP_TOKEN}}}' >$n/consul.json
    tar -ch ca.pem server.* client.* nebula-ca.crt ./*.service -C $n . -C "$programs" consul nebula |
        on vm$n 'tar -xC /opt; cp /opt/*.service /etc/systemd/system; systemctl daemon-reload; systemctl start nebula consul' &
done
wait

consul() {
    local flags='-http-addr https://10.99.0.1:8501 -ca-file ca.pem -client-cert client.pem -client-key client.key'
    on vm1 "cd /opt; read -r CONSUL_HTTP_TOKEN; export CONSUL_HTTP_TOKEN; ./consul $1 $flags ${2:-}" <<<"$CONSUL_HTTP_TOKEN"
}
await consul 'kv put' 'theirs 1'
all_vote() { [[ $(consul 'operator raft list-peers' | grep -c true) == 3 ]]; }
await all_vote
