//! The runner, with a shell script in the place of `keelhaul run`.

use std::path::Path;
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::child::RunCommand;
use super::trial::{Destination, Trial};
use super::{Exit, Runner, RunnerSettings, StopReason, TrialError, TrialResult};
use crate::analysis::Outcome;
use crate::analysis::runs::Run;
use crate::bundle::{Bundle, SUMMARY};
use crate::scenario::known::Known;

/// Called as `--out BUNDLE -- SCENARIO`, this runs the "scenario" as a script in the bundle.
const FAKE_RUN: &str = r#"mkdir -p "$2" && cd "$2" && eval "$4""#;
/// Ends with 130 at SIGTERM, as a run does after healing, or else with 1 after 30 seconds.
const WAIT_FOR_STOP: &str =
    "trap 'exit 130' TERM; touch ../../waiting; for i in $(seq 600); do sleep 0.05; done; exit 1";
const AWAIT_OTHER_TRIAL: &str =
    "for i in $(seq 600); do [ -e ../../waiting ] && break; sleep 0.05; done";

fn runner<'a>(
    jobs: usize,
    stop_at_failure_unless: Option<&'a [Known]>,
    interrupt: &CancellationToken,
) -> Runner<'a, usize> {
    let command = RunCommand {
        program: "sh".into(),
        arguments: ["-c", FAKE_RUN, "sh"].map(String::from).into(),
        captures_output: true,
        risks_agreed: false,
    };
    let jobs = jobs.try_into().unwrap();
    let settings = RunnerSettings { command, jobs, stop_at_failure_unless };
    Runner::with_interrupt(settings, tokio::runtime::Runtime::new().unwrap(), interrupt.clone())
}

fn dated_trial(results: &Path, script: &str) -> Trial {
    let destination = Destination::Dated { results: results.to_owned(), name: "fake".to_owned() };
    Trial { scenario: script.to_owned(), overrides: Vec::new(), seed: None, destination }
}

/// Gives the result of each script that was run, in the order of the scripts.
fn run_all(runner: &mut Runner<usize>, results: &Path, scripts: &[&str]) -> Vec<TrialResult> {
    let mut trials = scripts.iter().map(|script| dated_trial(results, script)).enumerate();
    let mut ended = Vec::new();
    while let Some((index, result)) = runner.next_result(|| trials.next()) {
        ended.push((index, result.unwrap()));
    }
    ended.sort_by_key(|(index, _)| *index);
    ended.into_iter().map(|(_, result)| result).collect()
}

/// A script that leaves the summary of a failed run.
fn failing_script(folder: &Path) -> String {
    let bundle = Bundle { folder: folder.to_owned() };
    Run::not_made(&bundle, "fake", "It broke.".to_owned()).unwrap();
    let summary = bundle.path(SUMMARY);
    format!(r#"sed 's/"error"/"fail"/' '{}' > {SUMMARY}; exit 1"#, summary.display())
}

#[test]
fn a_run_that_leaves_no_summary_gets_one_and_stops_nothing() {
    let results = tempfile::tempdir().unwrap();
    let mut runner = runner(1, Some(&[]), &CancellationToken::new());
    let ended = run_all(&mut runner, results.path(), &["echo oops >&2; exit 3", "exit 254"]);
    assert_eq!([ended[0].exit(), ended[1].exit()], [Exit::HarnessError, Exit::BadInput]);
    assert_eq!(ended[0].stderr, "oops\n");
    assert!(ended[0].own_summary().is_none());
    assert_eq!(Run::read(&ended[0].bundle.folder).unwrap().verdict, Outcome::Error);
    assert_eq!(runner.stop_reason(), None);
}

#[test]
fn a_failure_stops_the_runner_only_if_that_was_asked_for() {
    let results = tempfile::tempdir().unwrap();
    let fails = failing_script(results.path());
    let mut stopping = runner(1, Some(&[]), &CancellationToken::new());
    assert_eq!(run_all(&mut stopping, results.path(), &[&fails, "true"]).len(), 1);
    assert_eq!(stopping.stop_reason(), Some(StopReason::Failure));

    let mut going_on = runner(1, None, &CancellationToken::new());
    assert_eq!(run_all(&mut going_on, results.path(), &[&fails, "true"]).len(), 2);
}

#[test]
fn a_run_that_leaves_something_behind_ends_the_runs_beside_it_and_after_it() {
    let results = tempfile::tempdir().unwrap();
    let event = r#"{"time":1,"event":"left-behind","what":"a rule on n1","cleanup":"tidy up"}"#;
    let leaves = format!("{AWAIT_OTHER_TRIAL}; echo '{event}' > observations.jsonl");
    let mut runner = runner(2, None, &CancellationToken::new());
    let ended = run_all(&mut runner, results.path(), &[&leaves, WAIT_FOR_STOP, "true"]);
    assert_eq!(ended.len(), 2);
    assert_eq!(ended[1].exit(), Exit::Interrupted);
    assert_eq!(runner.stop_reason(), Some(StopReason::LeftBehind));
    assert_eq!(runner.left_behind()[0].to_string(), "left behind: a rule on n1. Run: tidy up");
}

#[test]
fn an_interruption_lets_the_run_end_by_itself_and_starts_no_other() {
    let results = tempfile::tempdir().unwrap();
    let interrupt = CancellationToken::new();
    let mut runner = runner(1, None, &interrupt);
    let ended = std::thread::scope(|scope| {
        scope.spawn(|| {
            let deadline = Instant::now() + Duration::from_secs(30);
            while !results.path().join("waiting").exists() && Instant::now() < deadline {
                std::thread::sleep(Duration::from_millis(10));
            }
            interrupt.cancel();
        });
        run_all(&mut runner, results.path(), &[WAIT_FOR_STOP, "true"])
    });
    assert_eq!(ended.len(), 1);
    assert!(ended[0].was_stopped);
    assert_eq!(ended[0].exit(), Exit::Interrupted);
    assert_eq!(runner.stop_reason(), Some(StopReason::Interrupted));
}

#[test]
fn a_trial_is_asked_for_only_when_it_can_start() {
    let results = tempfile::tempdir().unwrap();
    let mut runner = runner(2, None, &CancellationToken::new());
    let mut asked = 0;
    for expected in [2, 3, 4] {
        let endless_trials = || {
            asked += 1;
            Some((asked, dated_trial(results.path(), "true")))
        };
        assert!(runner.next_result(endless_trials).is_some());
        assert_eq!(asked, expected);
    }
    assert!(runner.next_result(|| None).is_some());
    assert!(runner.next_result(|| None).is_none());
}

#[test]
fn an_unfinished_attempt_is_set_aside_before_the_next() {
    let folder = tempfile::tempdir().unwrap();
    let mut runner = runner(1, None, &CancellationToken::new());
    for attempt in ["first", "second", "third"] {
        let destination = Destination::Resumable {
            bundle: folder.path().join("run"),
            unfinished: folder.path().join("unfinished"),
        };
        let script = format!("touch {attempt}");
        let mut trial = Some((0, Trial { destination, ..dated_trial(folder.path(), &script) }));
        let (_, result) = runner.next_result(|| trial.take()).unwrap();
        assert!(result.unwrap().summary.is_none());
    }
    for file in ["unfinished/run.1/first", "unfinished/run.2/second", "run/third"] {
        assert!(folder.path().join(file).exists(), "{file}");
    }
}

#[test]
fn a_folder_that_cannot_be_made_is_the_result_of_its_trial() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut runner = runner(1, None, &CancellationToken::new());
    let ended = runner.next_result(|| Some((7, dated_trial(file.path(), "true"))));
    assert!(matches!(ended, Some((7, Err(TrialError::Folder(_))))));
}
