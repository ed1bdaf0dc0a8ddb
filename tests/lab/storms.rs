//! Flaps on real servers, and the outages that do not cause one.

use super::*;

fn storm(scenario: &str) {
    let (_alone, workdir) = (alone(), WorkDir::new());
    let (output, summary) = judged(&workdir, scenario, 1);
    output.says("imitates hashicorp/raft#524").says("cannot test the fix");
    let (stability, flap) =
        (&summary["checks"]["stability"], &summary["checks"]["stability"]["flaps"][0]);
    assert!(flap["losses"].as_u64().unwrap() >= 10, "{flap}");
    assert_eq!(flap["suspect"]["name"], summary["faults"][0]["nodes"][0]);
    assert_eq!(summary["checks"]["linearizability"]["verdict"], "pass");
    // Every win but the last was lost, and `judged` has held the wins against the logs.
    assert_eq!(stability["losses"].as_u64().unwrap() + 1, stability["elections"]);
    assert_eq!(
        workdir.run("timeline b/nodes --json").exits(1).json()["elections"],
        stability["elections"]
    );
    assert_eq!(
        workdir.browse("b/report.html").matches(r#"class="mark leader" style"#).count(),
        stability["elections"]
    );
}

#[test]
#[ignore = "nightly"]
fn consuls_rejoin_storm() {
    storm("consul-rejoin-storm");
}

#[test]
#[ignore = "nightly"]
fn nomads_rejoin_storm() {
    storm("nomad-rejoin-storm");
}

fn plain_outage(scenario: &str) {
    let (_alone, workdir) = (alone(), WorkDir::new());
    let (output, summary) = judged(&workdir, scenario, 0);
    let node = summary["faults"][0]["nodes"][0].as_str().unwrap();
    for system in summary["systems"].as_object().unwrap().values() {
        let stability = &system["checks"]["stability"];
        assert!(stability["needless_losses"].as_u64() > Some(0), "{}", output.stdout);
        let steps: Vec<&Value> = list(&stability["diagnoses"])
            .iter()
            .flat_map(|diagnosis| list(&diagnosis["evidence"]))
            .collect();
        for told in [
            "inflated its term".to_owned(),
            format!("removed {node}"),
            format!("added {node} back as a non-voter"),
            "stepped down".to_owned(),
        ] {
            let step = steps
                .iter()
                .find(|step| step["text"].as_str().unwrap().contains(&told))
                .unwrap_or_else(|| panic!("no {told} in {}", output.stdout));
            let log = workdir.read(&format!("b/{}", step["source"]["file"].as_str().unwrap()));
            assert_eq!(
                log.lines()
                    .nth(step["source"]["line"].as_u64().unwrap() as usize - 1)
                    .unwrap()
                    .trim(),
                step["source"]["text"]
            );
        }
    }
    assert!(!output.says("warning: ").stdout.contains("#524"));
}

#[test]
#[ignore = "nightly"]
fn consul_loses_a_leader_to_a_plain_outage() {
    plain_outage("consul-follower-outage");
}

#[test]
#[ignore = "nightly"]
fn nomad_loses_a_leader_to_a_plain_outage() {
    plain_outage("nomad-follower-outage");
}

#[test]
#[ignore = "nightly"]
fn both_lose_a_leader_to_one_outage() {
    plain_outage("consul-nomad-follower-outage");
}

#[test]
#[ignore = "nightly"]
fn a_blinking_link_makes_etcd_flap() {
    let (_alone, workdir) = (alone(), WorkDir::new());
    let (_, summary) = judged(&workdir, "etcd-blinking-link", 1);
    let flap = &summary["checks"]["stability"]["flaps"][0];
    assert_eq!(
        (&flap["pattern"], &flap["suspect"]["name"]),
        (&"blinking-link".into(), &summary["faults"][0]["nodes"][0])
    );
}

#[test]
#[ignore = "nightly"]
fn but_not_with_pre_vote() {
    let (_alone, workdir) = (alone(), WorkDir::new());
    let (_, summary) = judged(&workdir, "etcd-blinking-link --set system.config.pre-vote=true", 0);
    assert_eq!(summary["checks"]["stability"]["needless_losses"], 0);
}
