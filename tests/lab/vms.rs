//! On real VMs, as a user with sudo. scripts/nightly runs these under scripts/vms.

use super::*;

fn on_vms(desk: &Desk, script: &str) -> Ran {
    assert_eq!(
        std::env::var("KEELHAUL_HOSTS").as_deref(),
        Ok("/run/keelhaul-vms/hosts.toml"),
        "run this through scripts/nightly"
    );
    let mut bash = std::process::Command::new("bash");
    bash.arg("-c")
        .arg(format!("{}\n{script}", include_str!("prelude.sh")))
        .env("binary", common::KEELHAUL)
        .current_dir(desk.path(""));
    let ran = Ran::from(bash.output().unwrap());
    println!("{}\n{}", ran.stderr, ran.stdout);
    ran
}

/// Three emulated machines share the cores, so they get a light load and a long timeout.
fn etcd_over(overlay: &str) {
    let desk = Desk::new();
    let script = format!(
        "snapshot vm1 vm2 vm3 >before
        keelhaul run etcd-follower-outage --out b --set overlay.use={overlay} --set workload.rate=10 --set system.config.election-timeout=2500
        keelhaul cleanup
        snapshot vm1 vm2 vm3 | diff before -"
    );
    on_vms(&desk, &script).exits(0).says("An inflated term");
    assert_eq!(desk.json("b/summary.json")["lab"], false);
}

#[test]
#[ignore = "nightly"]
fn etcd_over_nebula() {
    etcd_over("nebula");
}

#[test]
#[ignore = "nightly"]
fn etcd_over_wireguard() {
    etcd_over("wireguard");
}

#[test]
#[ignore = "nightly"]
fn running_consul_under_systemd() {
    let desk = Desk::new();
    desk.write(
        "s.toml",
        "[system]\nname = 'consul'\n[system.attach]\nunit = 'consul'\napi_port = 8501\nelection_timeout = '3s'\ntoken = { env = 'CONSUL_HTTP_TOKEN' }\n\
         tls = { ca = { file = 'ca.pem' }, cert = { file = 'client.pem' }, key = { file = 'client.key' } }\n\
         [overlay]\nuse = 'existing'\nunit = 'nebula'\n[nemesis]\nuse = 'follower-outage'\n[workload]\nrate = 6\nclients = 1\nmin_ok = 50",
    );
    let script = r#"
        snapshot vm1 vm2 vm3 >before
        confirmed() { await sh -c "grep -q confirmed $1/faults.jsonl || test -e $1/summary.json"; test ! -e $1/summary.json; }
        keelhaul run s.toml --yes --out b &
        confirmed b
        { cat /proc/[0-9]*/cmdline; for vm in vm1 vm2 vm3; do on $vm 'ps -eo args'; done; } >processes 2>/dev/null || true
        wait $!
        consul 'kv get' '-keys -separator=' >keys
        snapshot vm1 vm2 vm3 | diff before -
        if grep -rF -e "$CONSUL_HTTP_TOKEN" -e "$GOSSIP_KEY" -e "$(sed -n 2p client.key)" b processes; then exit 1; fi

        "$binary" run s.toml --yes --out c --set nemesis.steps.outage.duration=10s &
        confirmed c
        kill -9 $!
        away=$(jq -r 'select(.nodes).nodes[0]' c/faults.jsonl)
        on $away systemctl is-active nebula || echo "$away is away"
        # The lease is 25 s.
        sleep 30
        on $away systemctl is-active nebula
        await keelhaul cleanup s.toml
        consul 'kv get' '-keys -separator=' >>keys
        snapshot vm1 vm2 vm3 | diff before -
        for vm in vm1 vm2 vm3; do on $vm systemctl stop consul nebula; done"#;
    on_vms(&desk, &format!("{}{script}", include_str!("consul_under_systemd.sh")))
        .exits(0)
        .says(" is away");
    assert_eq!(desk.read("keys"), "theirs\ntheirs\n");
    let away = desk.json("b/summary.json")["faults"][0]["nodes"][0].take();
    assert!(
        desk.read("b/observations.jsonl")
            .contains(&format!(r#""node":{away},"role":"unobserved""#))
    );
    assert!(
        desk.read(&format!("b/nodes/{}/server.log", away.as_str().unwrap()))
            .contains("entering candidate state")
    );
}
