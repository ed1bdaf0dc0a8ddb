//! Steps that wait for an event with `when`.

use std::time::Duration;

use super::fake::{FakeRun, node};
use crate::host::fake::Answer;
use crate::nemesis::fixtures::schedule;
use crate::time::MILLISECOND;

/// Has the server of node `number` log `text` so many seconds from now.
fn log_after(run: &FakeRun, seconds: u64, number: usize, text: &'static str) {
    run.after(seconds, move |state| state.logs[node(number)] += text);
}

/// Each fault's nodes, with the tenth of a second in which it started.
fn strikes(run: &FakeRun) -> Vec<String> {
    let faults = run.faults().into_iter();
    let tenths = |start| (start / (100 * MILLISECOND)) as f64 / 10.0;
    faults.map(|fault| format!("{} at {}", fault.nodes.join(" "), tenths(fault.start))).collect()
}

#[tokio::test(start_paused = true)]
async fn an_election_strikes_the_new_leader_before_probes_see_it_and_during_the_last_fault() {
    let run = FakeRun::new(3);
    run.state().logs[node(1)] += "won long ago\n";
    log_after(&run, 2, 2, "campaigns\n");
    log_after(&run, 3, 3, "won\n");
    run.run(&[
        "fault = 'pause', target = 'leader', duration = '10s'",
        "fault = 'kill', target = 'leader', when = 'elected'",
    ])
    .await
    .unwrap();
    assert_eq!(strikes(&run), ["n1 at 0", "n3 at 3"]);
    assert!(run.faults().iter().all(|fault| fault.healed));
}

#[tokio::test(start_paused = true)]
async fn a_rising_term_can_strike_the_candidate() {
    let run = FakeRun::new(3);
    log_after(&run, 1, 3, "all is well\n");
    log_after(&run, 2, 2, "campaigns\n");
    run.run(&["fault = 'kill', target = ['trigger', 'leader'], when = 'term-rises'"])
        .await
        .unwrap();
    assert_eq!(strikes(&run), ["n2 n1 at 2"]);
}

#[tokio::test(start_paused = true)]
async fn an_event_counts_if_it_comes_while_the_last_fault_is_being_injected() {
    let run = FakeRun::new(3);
    run.hosts[node(1)].answer("stop store TERM", Answer::prints("").after(Duration::from_secs(2)));
    log_after(&run, 1, 2, "won\n");
    run.run(&[
        "fault = 'restart', target = 'leader'",
        "fault = 'kill', target = 'trigger', when = 'elected'",
    ])
    .await
    .unwrap();
    assert_eq!(strikes(&run), ["n1 at 0", "n2 at 2"]);
}

#[tokio::test(start_paused = true)]
async fn a_pattern_matches_whole_new_lines_of_the_nodes_that_it_names() {
    let run = FakeRun::new(3);
    log_after(&run, 1, 2, "saved 1\n");
    log_after(&run, 3, 1, "saved 2\n");
    log_after(&run, 4, 2, "not saved 3\nsaved ");
    log_after(&run, 5, 2, "4\n");
    let kill = r"fault = 'kill', target = 'n3', when = { log = '^saved \d*$', on = 'follower' }";
    run.run(&["wait = '2s'", kill]).await.unwrap();
    assert_eq!(strikes(&run), ["n3 at 5"]);
}

#[tokio::test(start_paused = true)]
async fn a_watch_outlasts_a_lost_connection() {
    let run = FakeRun::new(3);
    let mut failures = vec![Answer::connection_lost(); 4];
    run.hosts[node(2)]
        .answer_with(move |script| script.contains("tail").then(|| failures.pop())?);
    log_after(&run, 1, 2, "won\n");
    run.run(&["fault = 'kill', target = 'trigger', when = 'elected'"]).await.unwrap();
    assert_eq!(strikes(&run), ["n2 at 2"]);
}

#[tokio::test(start_paused = true)]
async fn a_confirmation_triggers_in_every_pass_and_in_the_saved_schedule() {
    let mut written = schedule(&[
        "name = 'nap', fault = 'pause', target = 'n1', duration = '5s'",
        "fault = 'kill', target = 'n2', when = { confirmed = 'nap' }, within = '9s'",
        "until = 'healthy'",
    ]);
    written.repeat = 2.try_into().ok();
    for _ in 0..2 {
        let run = FakeRun::new(3);
        let slow_to_confirm = Answer::prints("stopped").after(Duration::from_secs(2));
        run.hosts[node(1)].answer("family_is_paused", slow_to_confirm);
        run.run_schedule(&written, 1).await.unwrap();
        assert_eq!(strikes(&run), ["n1 at 0", "n2 at 2", "n1 at 5", "n2 at 7"]);
        written = run.saved_schedule();
    }
}

#[tokio::test(start_paused = true)]
async fn a_trigger_that_never_comes_is_a_skipped_step_and_the_schedule_goes_on() {
    let run = FakeRun::new(3);
    run.run(&[
        "name = 'first', fault = 'kill', target = 'n1', when = 'elected', within = '3s'",
        "fault = 'kill', target = 'n2', when = { confirmed = 'first' }",
        "fault = 'kill', target = 'n3'",
    ])
    .await
    .unwrap();
    let expected = [
        "kill: it was to strike when a leader is elected, and that did not happen within 3 s",
        "kill: it was to strike when the fault of the step first is confirmed, and that step was \
         skipped",
    ];
    assert_eq!(run.complaints(), expected);
    assert_eq!(strikes(&run), ["n3 at 3"]);
}

#[tokio::test(start_paused = true)]
async fn cancelling_ends_the_wait_for_a_trigger_without_complaint() {
    let run = FakeRun::new(3);
    let cancel = run.cancel.clone();
    run.after(1, move |_| cancel.cancel());
    run.run(&["fault = 'kill', target = 'n1', when = 'elected'"]).await.unwrap();
    assert!(run.complaints().is_empty() && run.faults().is_empty());
}
