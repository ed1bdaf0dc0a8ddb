//! The track record in docs/incidents.md.

use super::*;

fn passes(scenario: &str) -> Value {
    let (_lock, workdir) = (together(), WorkDir::new());
    judged(&workdir, &format!("{scenario} --set stability.settle=3s"), 0).1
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
fn a_lossy_follower_deposes_etcds_leader_unless_it_has_pre_vote() {
    let _alone = alone();
    let inflated_terms = |pre_vote: bool| {
        let sets = format!(
            "--set stability.flaps=warn --set stability.settle=3s --set system.config.pre-vote={pre_vote}"
        );
        let (_, summary) = judged(&WorkDir::new(), &format!("etcd-lossy-follower {sets}"), 0);
        let is_its_doing = |found: &&Value| {
            found["pattern"] == "inflated-term"
                && found["suspect"]["name"] == summary["faults"][0]["nodes"][0]
        };
        list(&summary["checks"]["stability"]["diagnoses"]).iter().filter(is_its_doing).count()
    };
    assert!(inflated_terms(false) > 0);
    assert_eq!(inflated_terms(true), 0);
}

#[test]
#[ignore = "nightly"]
fn two_of_three_consul_servers_cannot_elect_after_a_removal() {
    let _alone = alone();
    let (output, summary) = judged(&WorkDir::new(), "consul-two-crashes", 1);
    assert_eq!(kinds(&summary), ["unavailable"]);
    output.says("The line that the servers logged most");
    let cure = "--set system.config.autopilot.cleanup_dead_servers=false";
    judged(&WorkDir::new(), &format!("consul-two-crashes {cure}"), 0);
}
