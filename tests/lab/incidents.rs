//! The track record in docs/incidents.md.

use super::*;

fn passes(scenario: &str) -> Value {
    let (_lock, desk) = (together(), Desk::new());
    judged(&desk, &format!("{scenario} --set stability.settle=3s"), 0).1
}

#[test]
#[ignore = "nightly"]
fn watchers_reach_the_end_through_a_removal() {
    for scenario in ["etcd-last-event", "consul-last-event"] {
        assert_eq!(passes(scenario)["checks"]["watch"]["verdict"], "pass");
    }
}

#[test]
#[ignore = "nightly"]
fn etcds_early_fixes_hold() {
    for scenario in [
        "quick-restarts",
        "lease-ids",
        "restart-ports",
        "remove-under-load",
        "cluster-version",
        "dial-timeout",
    ] {
        assert!(!list(&passes(&format!("etcd-{scenario}"))["faults"]).is_empty());
    }
}

#[test]
#[ignore = "nightly"]
fn a_deaf_follower_makes_etcd_flap_unless_it_has_pre_vote() {
    let _alone = alone();
    assert_eq!(kinds(&judged(&Desk::new(), "etcd-lossy-follower", 1).1), ["flap"]);
    let (_, summary) =
        judged(&Desk::new(), "etcd-lossy-follower --set system.config.pre-vote=true", 0);
    assert_eq!(summary["figures"]["needless_losses"], 0);
}

#[test]
#[ignore = "nightly"]
fn two_of_three_consul_servers_cannot_elect_after_a_removal() {
    let summary = passes("consul-two-crashes");
    let (second, tenures) =
        (&summary["faults"][1], list(&summary["checks"]["stability"]["tenures"]));
    let within = |tenure: &Value| {
        (second["start"].as_i64()..second["end"].as_i64()).contains(&tenure["start"].as_i64())
    };
    assert!(!tenures.iter().any(within), "{summary}");
}
