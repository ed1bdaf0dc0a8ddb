//! Testing a cluster that was already running: etcd with client certificates, on a second network
//! that stands for the user's overlay, with every port bound to that.

use super::*;

const CLUSTER: &str = r#"
    certificates etcd.example 2>/dev/null
    for n in 1 2 3; do
        on n$n "ip link add ov0 link eth0 type macvlan mode bridge; ip address add 10.99.0.$n/24 dev ov0; ip link set ov0 up
            ip route add 10.98.0.0/24 dev ov0; ip route add default via 10.77.0.254; sysctl -qw net.ipv4.conf.all.arp_ignore=1; cd /var/lib
            setsid $programs/etcd --name e$n --logger zap --initial-cluster e1=http://10.99.0.1:2380,e2=http://10.99.0.2:2380,e3=http://10.99.0.3:2380 \
                --listen-peer-urls http://10.99.0.$n:2380 --initial-advertise-peer-urls http://10.99.0.$n:2380 \
                --listen-client-urls https://10.99.0.$n:12379 --advertise-client-urls https://10.99.0.$n:12379 \
                --cert-file $PWD/server.pem --key-file $PWD/server.key --trusted-ca-file $PWD/ca.pem --client-cert-auth >'etcd 1.log' 2>&1 &"
    done
    api() { on n1 "curl -sSf -m 5 --cacert $PWD/ca.pem --cert $PWD/client.pem --key $PWD/client.key https://10.99.0.1:12379/v3/kv/$1 -d '$2'"; }
    await api put '{"key":"dGhlaXJz","value":"eA=="}' >/dev/null
    keys() { api range '{"key":"AA==","range_end":"AA==","keys_only":true}' | jq -c '[.kvs[].key | @base64d]'; }
    CLIENT_KEY=$(cat client.key); export CLIENT_KEY CA=$PWD/ca.pem
    snapshot n1 n2 n3 >before
"#;

fn workdir() -> WorkDir {
    let workdir = WorkDir::new();
    let tls = "ca = { env = 'CA' }, cert = { file = 'client.pem' }, key = { env = 'CLIENT_KEY' }, server_name = 'etcd.example'";
    workdir.write(
        "s.toml",
        format!(
            "[system]\nname = 'etcd'\n[system.attach]\nlog = '/var/lib/etcd *.log'\napi_port = 12379\ntls = {{ {tls} }}\n\
             [overlay]\nuse = 'existing'\ninterface = 'ov0'\n[nemesis]\nuse = 'follower-outage'\n[workload]\nrate = 60"
        ),
    );
    workdir
}

#[test]
fn a_running_cluster_is_tested_only_with_consent_and_left_as_it_was() {
    let (_alone, workdir) = (alone(), workdir());
    // A renamed copy of the system's file attaches as the built-in one does in the other tests.
    copies::write_copy(&workdir, "etcd", "copy");
    workdir.edit("s.toml", |text| text.replacen("name = 'etcd'", "use = 'copy.toml'", 1));
    let script = r#"
        keelhaul run s.toml </dev/null || echo "no consent: $?"
        keelhaul run s.toml --yes --nodes root@10.77.0.1,root@10.77.0.2 --key $lab/client.key --ssh-config config || echo "two of three: $?"
        keelhaul run s.toml --yes --set overlay.interface=eth0 || echo "wrong network: $?"
        keelhaul run s.toml --yes --out b --set nemesis.steps.0.wait=1s --set nemesis.steps.outage.duration=8s --set stability.settle=3s \
            --set 'overlay.stop=ip -4 address flush dev ov0' \
            --set 'overlay.start=n=$(uname -n); ip address add 10.99.0.${n#n}/24 dev ov0; ip route add 10.98.0.0/24 dev ov0' &
        await grep -q confirmed b/faults.jsonl
        has_no_route "$(jq -r 'select(.nodes).nodes[0]' b/faults.jsonl)" 10.98.0.1
        wait $!
        keys; snapshot n1 n2 n3 | diff before -
        ! grep -r 'PRIVATE KEY' b"#;
    let output = in_lab(
        &workdir,
        &format!("echo UserKnownHostsFile $lab/known_hosts >config\n{CLUSTER}{script}"),
    )
    .exits(0);
    let output = output
        .says("a storm of elections can outlast the run")
        .says("everything else that uses the overlay")
        .says("no consent: 254");
    output
        .says("knows 3 voters, and there are 2 hosts")
        .says("two of three: 255")
        .says("a fault would miss it")
        .says("wrong network: 254")
        .says("\n[\"theirs\"]\n");

    let (summary, probes) = (workdir.json("b/summary.json"), workdir.read("b/observations.jsonl"));
    let (stability, away) =
        (&summary["checks"]["stability"], summary["faults"][0]["nodes"][0].as_str().unwrap());
    assert!(probes.contains(&format!(r#""node":"{away}","role":"unobserved""#)));
    assert!(
        stability["tenures"][0]["start"].is_null()
            && stability["diagnoses"][0]["suspect"]["name"] == away,
        "{stability}"
    );
    // Only its log can have told this: its API was gone.
    assert!(
        stability["diagnoses"][0]["evidence"].to_string().contains(&format!("{away} had called"))
    );
}

#[test]
#[ignore = "nightly"]
fn nothing_more_is_injected_after_a_flap_and_a_sick_cluster_is_refused() {
    let (_alone, workdir) = (alone(), workdir());
    let script = r#"
        keelhaul run s.toml --yes --out b --set nemesis.use=blinking-link --set nemesis.steps.blink.repeat=100 \
            --set stability.flap_losses=2 --set stability.settle=2s || echo "flap: $?"
        on n3 'nft "add table inet t { chain in { type filter hook input priority 0; ip saddr != 10.99.0.3 ip saddr 10.99.0.0/24 drop; }; }"'
        keelhaul run s.toml --yes --out c || echo "sick: $?""#;
    in_lab(&workdir, &format!("{CLUSTER}{script}"))
        .exits(0)
        .says("no more will be injected")
        .says("to recover: ")
        .says("flap: 1")
        .says("sick: 255");
    assert!(list(&workdir.json("b/summary.json")["faults"]).len() < 10);
    assert!(list(&workdir.json("c/summary.json")["faults"]).is_empty());
}

#[test]
fn an_outage_that_cuts_ssh_too_ends_by_itself_and_cleanup_takes_a_dead_runs_keys() {
    let (_alone, workdir) = (alone(), workdir());
    let script = r#"
        ip address add 10.99.0.254/24 dev lab
        sed s/10.77/10.99/ $lab/known_hosts >known; sed 's/10.77/10.99/; s|^known_hosts.*|known_hosts = "known"|' $KEELHAUL_HOSTS >hosts.toml
        flags="--hosts hosts.toml --yes --set nemesis.steps.0.wait=1s --set nemesis.steps.outage.duration=5s --set stability.settle=2s"
        commands=(--set 'overlay.stop=ip link set ov0 down' --set 'overlay.start=ip link set ov0 up && ip route add 10.98.0.0/24 dev ov0')
        keelhaul run s.toml --out b $flags "${commands[@]}"
        snapshot n1 n2 n3 | diff before -

        "$binary" run s.toml --out c $flags &
        await grep -q confirmed c/faults.jsonl
        kill -9 $!
        sleep 8
        for n in 1 2 3; do ping -c 1 -w 3 10.99.0.$n >/dev/null; done
        await api range '{"key":"AA=="}' >/dev/null; keys | grep -c keelhaul/run-
        keelhaul cleanup s.toml --hosts hosts.toml --force
        keys; snapshot n1 n2 n3 | diff before -"#;
    in_lab(&workdir, &format!("{CLUSTER}{script}"))
        .exits(0)
        .says("SSH itself goes over the overlay")
        .says("\n[\"theirs\"]\n");
}

#[test]
fn a_scenario_that_attaches_holds_no_secret_and_needs_what_it_names() {
    let workdir = workdir();
    let run = |sets: &str| {
        workdir
            .run(&format!(
                "run s.toml --nodes a.example,b.example --ssh-config none --dry-run {sets}"
            ))
            .exits(254)
    };
    run("").says("the variable CA is not set");
    run("--set system.attach.token=hunter2").says("a scenario holds no secret");
    run("--set system.version=3.4.23").says("nothing is deployed");
    workdir.run("run s.toml").exits(254).says("name them with --hosts");
}
