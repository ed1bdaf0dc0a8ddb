//! The check `availability`, and whether the clients reached the servers at all.

use std::ops::Range;

use serde_json::json;

use crate::edited::{Bundle, Request, SECOND};

const NO_LEADER: (&str, &str) = ("fail", "503 etcdserver: no leader");
const OWN_ERROR: (&str, &str) = ("fail", "something went wrong");
const HUNG: (&str, &str) = ("info", "the client gave no reply in time");
const WON: &str = "log = [{ pattern = 'became leader at term', means = 'won' }]";

type Error = (&'static str, &'static str);

fn failing(seconds: Range<f64>, error: Error) -> impl Fn(&Request) -> Option<Error> {
    move |request| seconds.contains(&request.second).then_some(error)
}

fn without_n3(bundle: Bundle) -> Bundle {
    bundle.with_fault(30..60, "n3 killed", json!({"stops": ["n3"]}))
}

#[test]
fn a_majority_that_takes_no_write_for_too_long_fails_with_the_faults_and_the_commonest_line() {
    let bundle = without_n3(Bundle::new().with_traffic(failing(30.0..50.0, NO_LEADER)));
    let origin: String = bundle.0.json("b/run.json")["origin"].as_str().unwrap().into();
    let at_40_seconds =
        origin.parse::<jiff::Timestamp>().unwrap() + jiff::SignedDuration::from_secs(40);
    let line = |peer| {
        format!(
            "{}\n",
            json!({"level": "warn", "ts": at_40_seconds, "msg": format!("no vote from {peer}")})
        )
    };
    bundle.0.edit("b/nodes/n2/server.log", |log| log + &line(1) + &line(3));
    bundle
        .is_judged(1, &["unavailable"])
        .says("etcd 3.4.23 took no write for 20.2 s while a majority was up.")
        .says("from 29.8 s to 50 s")
        .says(r#"It came after "overlay down on n2" and "n3 killed""#)
        .says("logged most, 2 times (nodes/n2/server.log:")
        .says("| no vote from 1");
    assert_eq!(bundle.summary()["checks"]["availability"]["verdict"], "fail");
    assert!(bundle.0.read("b/junit.xml").contains(r#"<testcase name="etcd availability""#));
}

#[test]
fn a_shorter_gap_or_a_longer_limit_passes() {
    let short = without_n3(Bundle::new().with_traffic(failing(30.0..44.0, NO_LEADER)));
    short.is_judged(0, &[]).says("up to 14.2 s without a write while a majority was up (limit");
    let patient = without_n3(Bundle::new().with_traffic(failing(30.0..50.0, NO_LEADER))).manifest(
        |manifest| manifest["systems"][0]["stability"]["available_within"] = "25s".into(),
    );
    patient.is_judged(0, &[]);
}

#[test]
fn time_without_a_connected_majority_does_not_count() {
    let down = || Bundle::new().with_traffic(failing(30.0..65.0, NO_LEADER));
    let cuts = json!([["n1", "n2"], ["n2", "n3"], ["n3", "n1"]]);
    down().with_fault(30..60, "two killed", json!({"stops": ["n2", "n3"]})).is_judged(0, &[]);
    down().with_fault(30..60, "all cut", json!({"cuts": cuts})).is_judged(0, &[]);
    down().with_fault(30..45, "all cut", json!({"cuts": cuts})).is_judged(1, &["unavailable"]);
    let mild = json!({"cuts": cuts, "partial": true, "loss_percent": 1});
    down().with_fault(30..60, "a little loss", mild).is_judged(1, &["unavailable"]);
}

#[test]
fn writes_to_a_node_that_is_cut_off_prove_nothing_against_the_others() {
    let only_n3_is_written = |line: &mut serde_json::Value| {
        let is_away = (30 * SECOND..60 * SECOND).contains(&line["time"].as_i64().unwrap_or(0));
        if is_away && line["f"] == "write" {
            line["node"] = "n3".into();
        }
        true
    };
    let writes_fail =
        |request: &Request| failing(30.0..60.0, NO_LEADER)(request).filter(|_| request.is_write);
    let bundle = || without_n3(Bundle::new().with_traffic(writes_fail));
    bundle().is_judged(1, &["unavailable"]);
    bundle().rewrite("history.jsonl", only_n3_is_written).is_judged(0, &[]);
}

#[test]
fn a_stalled_controller_is_named_and_is_not_the_systems_downtime() {
    let stall = json!({"time": 65 * SECOND, "event": "stall", "host": null, "length": 34 * SECOND});
    let bundle = Bundle::new()
        .with_traffic(failing(30.0..66.0, ("info", "timeout")))
        .insert("observations.jsonl", [stall]);
    bundle
        .is_judged(0, &[])
        .says("The controller did not run for 34 s")
        .says("up to 2.2 s without a write while a majority was up, not counting stalls")
        .says("No write succeeded from 29.8 s to 66 s. Only 2.2 s of that counts");
    assert!(bundle.summary()["figures"]["unavailable"].as_i64() < Some(3 * SECOND));
}

#[test]
fn clients_that_fail_from_before_a_fault_until_after_it_leave_the_run_unknown() {
    let errors = [
        OWN_ERROR,
        HUNG,
        ("fail", "the client gave no reply in time"),
        ("fail", "cannot connect: refused"),
    ];
    for error in errors {
        for seconds in [25.0..65.0, 29.0..61.0] {
            let bundle = Bundle::new().of_own_system(WON).with_traffic(failing(seconds, error));
            without_n3(bundle).is_judged(2, &["unreached"]).says(error.1);
        }
    }
}

#[test]
fn a_fault_that_no_request_met_leaves_the_run_unknown() {
    let bundle = || {
        Bundle::new().with_traffic(|_| None).with_fault(
            30..36,
            "n3 killed",
            json!({"stops": ["n3"]}),
        )
    };
    let without = |seconds: Range<i64>| {
        let span = seconds.start * SECOND..seconds.end * SECOND;
        let writes_stay = move |line: &mut serde_json::Value| {
            if span.contains(&line["time"].as_i64().unwrap_or(0)) && line["type"] == "ok" {
                line["type"] = if line["f"] == "write" { "info" } else { "fail" }.into();
                line["error"] = "cannot connect: refused".into();
            }
            true
        };
        bundle().rewrite("history.jsonl", writes_stay)
    };
    bundle().is_judged(0, &[]);
    without(30..37)
        .is_judged(2, &["unreached"])
        .says("reached a server during the fault \"n3 killed\"");
    without(25..30).is_judged(2, &["unreached"]).says("just before the fault");
}

#[test]
fn a_programs_errors_are_the_systems_once_a_fault_explains_them() {
    let bundle =
        |seconds, error| Bundle::new().of_own_system(WON).with_traffic(failing(seconds, error));
    let majority_killed = json!({"stops": ["n2", "n3"]});
    bundle(30.0..38.0, OWN_ERROR)
        .with_fault(30..36, "two killed", majority_killed.clone())
        .is_judged(0, &[]);
    bundle(30.0..70.0, OWN_ERROR)
        .with_fault(30..36, "two killed", majority_killed)
        .is_judged(1, &["unavailable"]);
    without_n3(bundle(30.0..61.0, HUNG))
        .is_judged(2, &["unreached"])
        .says("had to be started again");
}

#[test]
fn a_client_that_is_broken_for_most_of_a_fault_leaves_the_run_unknown() {
    let bundle =
        |seconds| Bundle::new().of_own_system(WON).with_traffic(failing(seconds, OWN_ERROR));
    let n3_killed =
        |bundle: Bundle| bundle.with_fault(30..44, "n3 killed", json!({"stops": ["n3"]}));
    n3_killed(bundle(31.0..44.0)).is_judged(2, &["unreached"]);
    n3_killed(bundle(31.0..35.0)).is_judged(0, &[]);
    let leader_paused = json!({"stops": ["n1"]});
    bundle(30.0..44.0).with_fault(30..44, "n1 paused", leader_paused).is_judged(0, &[]);
}

#[test]
fn a_servers_errors_from_before_a_fault_do_not_test_it() {
    let forbidden = ("fail", "403 permission denied");
    let n3_killed =
        |bundle: Bundle| bundle.with_fault(30..36, "n3 killed", json!({"stops": ["n3"]}));
    n3_killed(Bundle::new().with_traffic(failing(26.0..37.0, forbidden)))
        .is_judged(2, &["unreached"])
        .says("403 permission denied");
    let writes_fail =
        |request: &Request| failing(26.0..37.0, forbidden)(request).filter(|_| request.is_write);
    n3_killed(Bundle::new().with_traffic(writes_fail)).is_judged(2, &["unreached"]);
    n3_killed(Bundle::new().with_traffic(failing(30.0..37.0, NO_LEADER))).is_judged(0, &[]);
}

#[test]
fn a_node_that_clients_could_not_talk_to_leaves_the_run_unknown() {
    let refusing = |seconds: Range<f64>| {
        Bundle::new().with_traffic(|request| {
            failing(seconds.clone(), ("fail", "cannot connect: refused"))(request)
                .filter(|_| request.node == "n1")
        })
    };
    refusing(20.0..85.0).is_judged(2, &["unreached"]).says("requests to n1 were never sent");
    refusing(20.0..30.0).is_judged(0, &[]);
}

#[test]
fn a_program_that_never_works_again_beside_a_steady_leader_is_not_the_systems_outage() {
    let bundle = Bundle::new().of_own_system(WON).with_traffic(failing(30.0..90.0, OWN_ERROR));
    let bundle = bundle.with_fault(30..36, "two killed", json!({"stops": ["n2", "n3"]}));
    bundle.0.run("report b").exits(2).says("may be the clients' doing");
}

#[test]
fn one_long_request_does_not_show_an_outage() {
    let write_at_30_hangs = |line: &mut serde_json::Value| {
        let time = line["time"].as_i64().unwrap_or(0);
        if line["value"] == 300 && line["type"] == "info" {
            line["time"] = (50 * SECOND - 1).into();
            return true;
        }
        !(30 * SECOND + 1..50 * SECOND).contains(&time)
    };
    let bundle = Bundle::new().with_traffic(failing(30.0..50.0, ("info", "timeout")));
    let bundle = bundle.rewrite("history.jsonl", write_at_30_hangs);
    without_n3(bundle).is_judged(2, &["unreached"]).says("Lower workload.timeout");
}

#[test]
fn clients_that_give_up_before_a_delayed_write_can_end_show_no_outage() {
    let delayed = |seconds: i64, error: Error| {
        let cuts = json!([["n1", "n3"], ["n2", "n3"]]);
        let effect = json!({"cuts": cuts, "partial": true, "longest_delay": seconds * SECOND});
        let bundle = Bundle::new().with_traffic(failing(30.0..50.0, error));
        bundle.with_fault(30..50, "bytes to n3 late", effect)
    };
    delayed(6, ("info", "timeout")).is_judged(2, &["unreached"]).says("Raise workload.timeout");
    delayed(6, NO_LEADER).is_judged(1, &["unavailable"]);
    delayed(16, ("info", "timeout")).is_judged(1, &["unavailable"]);
}

#[test]
fn a_node_that_refuses_clients_only_until_the_cluster_has_recovered_was_tested() {
    let probe = |(second, role, leader): (i64, &str, Option<&str>)| {
        json!({
            "time": second * SECOND, "event": "probe", "system": "etcd", "node": "n2",
            "role": role, "leader": leader, "term": null,
        })
    };
    let refused = |request: &Request| {
        failing(20.0..75.0, ("fail", "cannot connect: refused"))(request)
            .filter(|_| request.node == "n2")
    };
    let probes = [(20, "unobserved", None), (75, "follower", Some("n1"))].map(probe);
    let bundle = Bundle::new().with_traffic(refused).insert("observations.jsonl", probes);
    bundle.with_fault(20..24, "n2 killed", json!({"stops": ["n2"]})).is_judged(0, &[]);
}
