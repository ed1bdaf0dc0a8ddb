//! How a fault is injected, confirmed and healed, and what happens when one of those fails.

use std::time::Duration;

use super::fake::{FakeRun, node};
use crate::host::fake::Answer;
use crate::ids::SystemId;
use crate::nemesis::controller::Request;
use crate::time::{MILLISECOND, SECOND};

const CUT_N2: &str = "fault = 'partition', target = 'n2', duration = '2s'";
/// The start of the script that undoes a host's first change.
const UNDO: &str = "undo 000000-";

#[tokio::test(start_paused = true)]
async fn a_fault_is_confirmed_by_its_effect_and_undone_on_every_host() {
    let run = FakeRun::new(3);
    run.run(&[CUT_N2]).await.unwrap();
    assert_eq!(
        run.faults()[0].evidence.as_deref(),
        Some("it dropped the servers' packets, and no probe crossed its 2 links")
    );
    for host in &run.hosts {
        assert_eq!(host.times_of("counter drop"), [Duration::ZERO]);
        assert_eq!(host.times_of(UNDO), [Duration::from_secs(2)]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_partial_fault_records_its_magnitude() {
    let run = FakeRun::new(3);
    for host in &run.hosts {
        // The delay is confirmed once, and is gone when it is looked for again.
        let mut answers = vec![Answer::exits(1, ""), Answer::prints("a ping took long")];
        host.answer_with(move |script| script.contains("took=").then(|| answers.pop())?);
    }
    run.run(&[
        "fault = 'loss', target = 'n2', duration = '1s', percent = 30",
        "fault = 'delay', target = 'n2', duration = '1s', delay = '90ms', jitter = '10ms'",
    ])
    .await
    .unwrap();
    let faults = run.faults();
    assert!(faults.iter().all(|fault| fault.effect.partial && fault.confirmed && fault.healed));
    assert_eq!(faults[0].effect.loss_percent, Some(30));
    assert_eq!(faults[1].effect.longest_delay, Some(100 * MILLISECOND));
}

#[tokio::test(start_paused = true)]
async fn a_fault_without_effect_is_held_longer_and_stays_unconfirmed() {
    let cases = [
        ("counter packets", "0", "it dropped no packet"),
        ("ping ", "64 bytes: time=1 ms", "n2 still reached"),
    ];
    for (script, answer, problem) in cases {
        let run = FakeRun::new(3);
        run.hosts.iter().for_each(|host| host.answer(script, Answer::prints(answer)));
        run.run(&[CUT_N2]).await.unwrap();
        assert_eq!(run.timeline(), ["0-12: n2 partitioned"]);
        let fault = &run.faults()[0];
        assert!(!fault.confirmed && fault.healed);
        assert!(fault.problem.as_ref().unwrap().contains(problem), "{fault:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_failed_injection_is_undone_everywhere_and_ends_the_schedule() {
    let run = FakeRun::new(3);
    run.hosts[node(3)].answer("counter drop", Answer::exits(1, "no such table"));
    let error = run.run(&[CUT_N2, CUT_N2]).await.unwrap_err();
    assert_eq!(error.to_string(), "cannot inject the fault \"n2 partitioned\"");
    assert_eq!(run.timeline(), ["0-0: n2 partitioned"]);
    assert!(run.hosts.iter().all(|host| host.times_of(UNDO) == [Duration::ZERO]));
    assert!(run.cancel.is_cancelled());
}

#[tokio::test(start_paused = true)]
async fn a_heal_outlasts_a_lost_connection() {
    let run = FakeRun::new(3);
    let mut failures = vec![Answer::connection_lost(); 4];
    run.hosts[node(1)].answer_with(move |script| script.contains(UNDO).then(|| failures.pop())?);
    run.run(&[CUT_N2]).await.unwrap();
    assert_eq!(run.faults()[0].restored, Some(4 * SECOND));
}

#[tokio::test(start_paused = true)]
async fn a_heal_that_fails_or_has_no_effect_ends_the_schedule() {
    let cases = [
        (UNDO, Answer::exits(1, "it is stuck"), "it is stuck"),
        ("ping ", Answer::prints(""), "n2 still cannot reach"),
    ];
    for (script, answer, reason) in cases {
        let run = FakeRun::new(3);
        run.hosts[node(2)].answer(script, answer);
        let error = format!("{:#}", run.run(&[CUT_N2, CUT_N2]).await.unwrap_err());
        assert!(error.starts_with("cannot heal the fault") && error.contains(reason), "{error}");
        assert_eq!(run.faults().len(), 1);
        assert!(!run.faults()[0].healed);
    }
}

#[tokio::test(start_paused = true)]
async fn cancelling_heals_at_once_but_for_a_host_that_ssh_cannot_reach() {
    for (carries_ssh, heal) in [(false, 3), (true, 60)] {
        let mut run = FakeRun::new(3);
        run.members[node(2)].carries_ssh = carries_ssh;
        let cancel = run.cancel.clone();
        run.after(3, move |_| cancel.cancel());
        let outage = "fault = 'overlay-down', target = 'n2', duration = '60s'";
        run.run(&[outage, CUT_N2]).await.unwrap();
        assert_eq!(run.timeline(), [format!("0-{heal}: overlay down on n2")]);
        assert!(run.faults()[0].healed);
        assert_eq!(run.saved_schedule().steps.len(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_killed_server_is_under_the_fault_until_its_heal_and_is_then_waited_for() {
    let run = FakeRun::new(3);
    run.state().silent = vec![node(2)];
    run.after(9, |state| state.silent.clear());
    let during_the_fault = async {
        tokio::time::sleep(Duration::from_secs(1)).await;
        run.state().under_fault.clone()
    };
    let kill = ["fault = 'kill', target = 'n2', duration = '2s'"];
    let (outcome, under_fault) = tokio::join!(run.run(&kill), during_the_fault);
    outcome.unwrap();
    assert_eq!(under_fault, [node(2)]);
    assert!(run.state().under_fault.is_empty());
    assert_eq!(run.faults()[0].restored.unwrap() / SECOND, 9);
}

#[tokio::test(start_paused = true)]
async fn a_command_is_confirmed_only_by_its_confirm_which_must_fail_once_healed() {
    let command = "fault = 'command', target = 'n2', inject = 'nap', heal = 'wake'";
    let run = FakeRun::new(3);
    run.run(&[command]).await.unwrap();
    assert!(run.faults()[0].was_not_looked_for());

    let error = run.run(&[&format!("{command}, confirm = 'true'")]).await.unwrap_err();
    assert!(format!("{error:#}").contains("still, "), "{error:#}");
}

#[tokio::test(start_paused = true)]
async fn a_removed_member_is_added_again_and_wiped_unless_its_data_is_kept() {
    for (data, wipes) in [("wiped", 1), ("kept", 0)] {
        let run = FakeRun::new(3);
        run.run(&[&format!("fault = 'remove', target = 'n3', data = '{data}'")]).await.unwrap();
        assert_eq!(run.state().changes, [(Request::Remove, node(3)), (Request::Add, node(3))]);
        let host = &run.hosts[node(3)];
        assert_eq!(host.times_of("-delete").len(), wipes);
        assert_eq!(host.times_of("join the cluster").len(), 1);
        assert!(host.times_of("start timer-").is_empty(), "no host can undo a removal by itself");
    }
}

#[tokio::test(start_paused = true)]
async fn a_cluster_that_refuses_a_handover_is_asked_again() {
    let run = FakeRun::new(3);
    run.state().refuses_requests = true;
    run.state().silent = vec![node(2)];
    run.after(3, |state| state.refuses_requests = false);
    run.run(&["fault = 'transfer', target = 'leader'"]).await.unwrap();
    let fault = &run.faults()[0];
    assert_eq!(fault.evidence.as_deref(), Some("n3 took the lead"));
    assert_eq!(fault.effect.unseats, ["n1"]);
}

#[tokio::test(start_paused = true)]
async fn a_fault_acts_on_the_process_that_it_names_or_else_on_all() {
    let verbs = [
        ("kill", "stop"),
        ("restart", "stop"),
        ("pause", "pause"),
        ("upgrade", "stop"),
        ("corrupt", "stop"),
        ("remove", "stop"),
    ];
    for (fault, verb) in verbs {
        for (key, acts_on_store) in [("", true), (", process = 'sentinel'", false)] {
            let mut run = FakeRun::new(3);
            run.environment.systems[SystemId::default()].processes.push("sentinel".to_owned());
            let step = format!("fault = '{fault}', target = 'n2', duration = '1s'{key}");
            run.run(&[&step]).await.unwrap();
            let injection = &run.hosts[node(2)].scripts()[0].text;
            assert!(injection.contains(&format!("{verb} sentinel")), "{step}");
            assert_eq!(injection.contains(&format!("{verb} store")), acts_on_store, "{step}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn several_nodes_are_struck_at_once_although_one_host_is_slow_to_prepare() {
    let run = FakeRun::new(3);
    run.hosts[node(2)].answer("start timer-", Answer::prints("").after(Duration::from_secs(3)));
    run.run(&["fault = 'kill', target = 'all'"]).await.unwrap();
    for host in &run.hosts {
        assert_eq!(host.times_of("stop store KILL"), [Duration::from_secs(3)]);
    }
}

#[tokio::test(start_paused = true)]
async fn no_node_is_struck_if_one_host_cannot_store_its_undo_script() {
    let run = FakeRun::new(3);
    run.hosts[node(2)].answer("start timer-", Answer::exits(1, "no space left"));
    run.run(&["fault = 'kill', target = 'all'"]).await.unwrap_err();
    assert!(run.hosts.iter().all(|host| host.times_of("stop store KILL").is_empty()));
}

#[tokio::test(start_paused = true)]
async fn a_slowed_node_counts_as_down_unless_the_fault_is_too_small_to_matter() {
    let cases = [
        ("fault = 'power-loss'", true),
        ("fault = 'slow-disk', latency = '20ms'", false),
        ("fault = 'slow-disk', latency = '500ms'", true),
        ("fault = 'starve', percent = 50", true),
        ("fault = 'starve', stall = '200ms'", false),
        ("fault = 'starve', stall = '200ms', every = '300ms'", true),
        ("fault = 'starve', stall = '1s'", true),
    ];
    for (keys, is_down) in cases {
        let run = FakeRun::new(3);
        run.run(&[&format!("{keys}, target = 'n2', duration = '1s'")]).await.unwrap();
        let effect = &run.faults()[0].effect;
        assert_eq!(effect.stops, ["n2"], "{keys}");
        assert_eq!(!effect.is_mild(2 * crate::time::SECOND), is_down, "{keys}");
    }
}
