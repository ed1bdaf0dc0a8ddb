//! Each workload, with its check, against the model of a correct store and of broken ones.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use proptest::prelude::{ProptestConfig, any, prop_assert_eq, proptest};
use proptest::test_runner::RngSeed;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::model_store::{Flaw, Node, State, TROUBLED_TIME};
use crate::checker::{self, IsolationLevel, Options, Report, Verdict, ViolationKind};
use crate::history::event::Event;
use crate::history::{History, ReadOptions};
use crate::ids::NodeId;
use crate::time::nanos;
use crate::workload::{Ability, Client, Profile, Session, SystemClients, WorkloadKind, self_test};

fn profile(kind: WorkloadKind) -> Profile {
    let mut profile: Profile =
        toml::from_str(include_str!("../../../workloads/register.toml")).unwrap();
    profile.kind = kind;
    profile.clients = 1.try_into().unwrap();
    profile.keys = 2.try_into().unwrap();
    profile.rate = 60.try_into().unwrap();
    profile.own_keys.insert("ttl".to_owned(), "1s".into());
    profile.own_keys.insert("stall".to_owned(), "2500ms".into());
    profile.mix.delete = 1;
    profile
}

/// Runs the workload in paused time, so that a seed always gives the same history.
fn run(kind: WorkloadKind, flaw: Option<Flaw>, seed: u64) -> Report {
    run_at(None, kind, flaw, seed)
}

fn run_at(
    isolation: Option<IsolationLevel>,
    kind: WorkloadKind,
    flaw: Option<Flaw>,
    seed: u64,
) -> Report {
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
    let lines = Arc::new(Mutex::new(Vec::new()));
    runtime.unwrap().block_on(async {
        let state = Arc::new(Mutex::new(State::new(flaw, seed)));
        let node = |index: usize| {
            let node = Node { id: NodeId::from(index), state: state.clone() };
            (format!("n{index}"), Arc::new(node) as Arc<dyn Client>)
        };
        let began = Instant::now();
        let lines = lines.clone();
        let store = SystemClients {
            system: "model".to_owned(),
            mode: "strongest".to_owned(),
            abilities: &[Ability::Delete],
            leader_only: false,
            nodes: (0..3).map(node).collect(),
            processes: Arc::default(),
            record: Arc::new(move |event: &mut Event| {
                let mut lines = lines.lock();
                event.index = lines.len() as u64;
                event.time = nanos(began.elapsed());
                lines.push(serde_json::to_string(event).unwrap());
            }),
        };
        let session =
            Session::new(Profile { isolation, ..profile(kind) }, store, CancellationToken::new());
        let stop = async {
            tokio::time::sleep(TROUBLED_TIME + Duration::from_secs(3)).await;
            session.stop();
        };
        tokio::join!(session.clone().run(seed), stop);
    });
    let text = lines.lock().join("\n");
    let history = History::read(text.as_bytes(), &ReadOptions::default()).unwrap();
    let calm = std::iter::once(0..i64::MAX).collect();
    let model = Some(kind.model(isolation));
    checker::check(&history, &Options { model, isolation, calm, ..Options::default() }).unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 12,
        rng_seed: RngSeed::Fixed(1),
        // A smaller seed does not give a simpler run.
        max_shrink_iters: 0,
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_correct_store_passes_every_workload(seed in any::<u64>()) {
        for kind in WorkloadKind::ALL {
            let report = run(kind, None, seed);
            prop_assert_eq!(report.verdict, Verdict::Pass, "{}: {:#?}", kind, report);
        }
    }
}

#[test]
fn each_flaw_is_found_and_named() {
    use ViolationKind::*;
    let cases: [(WorkloadKind, Flaw, &[ViolationKind]); 18] = [
        (WorkloadKind::Set, Flaw::ForgetsWrites, &[LostWrite]),
        (WorkloadKind::Set, Flaw::AppliesRefusedWrites, &[FailedWriteSeen]),
        (WorkloadKind::Set, Flaw::InventsKeys, &[UnwrittenValue]),
        (WorkloadKind::Set, Flaw::ReplicaLacksKeys, &[Diverged]),
        (WorkloadKind::Watch, Flaw::ForgetsWrites, &[MissedEvent]),
        (WorkloadKind::Watch, Flaw::WatchSkipsChanges, &[MissedEvent]),
        (WorkloadKind::Watch, Flaw::WatchRepeatsChanges, &[EventOutOfOrder]),
        (WorkloadKind::Watch, Flaw::WatchMissesDeletions, &[MissedEvent, MissedFinalState]),
        (WorkloadKind::Watch, Flaw::ReadsGarbage, &[UnwrittenValue]),
        (WorkloadKind::Lease, Flaw::LeasesEndEarly, &[EarlyExpiry, UnknownLease]),
        (WorkloadKind::Lease, Flaw::LeasesNeverEnd, &[LateExpiry]),
        (WorkloadKind::Lease, Flaw::NodeDeniesLeases, &[UnknownLease]),
        (WorkloadKind::Lease, Flaw::ReadsGarbage, &[UnwrittenValue]),
        (WorkloadKind::Lock, Flaw::IgnoresFencing, &[DoubleAcquire]),
        (WorkloadKind::Lock, Flaw::SharesLocks, &[DoubleAcquire]),
        (WorkloadKind::Lock, Flaw::ReadsGarbage, &[UnwrittenValue]),
        (WorkloadKind::Register, Flaw::ReadsGarbage, &[UnwrittenValue]),
        (WorkloadKind::Txn, Flaw::ReadsGarbage, &[NoOrder]),
    ];
    for (kind, flaw, expected) in cases {
        // Only a store that streams every change, as with an even seed, promises each of them.
        let needs_stream = kind == WorkloadKind::Watch && flaw != Flaw::WatchMissesDeletions;
        for seed in (0..4).map(|nth| if needs_stream { 2 * nth } else { nth }) {
            let report = run(kind, Some(flaw), seed);
            let found: Vec<ViolationKind> =
                report.violations.iter().map(|violation| violation.kind).collect();
            assert!(
                !found.is_empty() && found.iter().all(|kind| expected.contains(kind)),
                "{kind} with {flaw:?}, seed {seed}: {found:?}, {:?}",
                report.reasons
            );
        }
    }
}

#[test]
fn broken_transactions_break_the_bank_and_rule_out_snapshot_isolation() {
    let level = Some(IsolationLevel::SnapshotIsolation);
    for flaw in [Flaw::IgnoresGuards, Flaw::CommitsFirstWriteOnly] {
        for seed in 0..3 {
            let bank = run_at(level, WorkloadKind::Bank, Some(flaw), seed);
            let found: Vec<_> = bank.violations.iter().map(|violation| violation.kind).collect();
            assert_eq!(found, [ViolationKind::WrongTotal], "{flaw:?}, seed {seed}");
            let append = run_at(level, WorkloadKind::Append, Some(flaw), seed);
            assert_eq!(append.verdict, Verdict::Fail, "{flaw:?}, seed {seed}");
        }
    }
}

#[test]
fn lagging_snapshots_are_serializable_but_not_strictly() {
    for seed in 0..3 {
        let verdict =
            |level, kind| run_at(Some(level), kind, Some(Flaw::SnapshotsLag), seed).verdict;
        assert_eq!(verdict(IsolationLevel::Serializable, WorkloadKind::Append), Verdict::Pass);
        assert_eq!(verdict(IsolationLevel::Serializable, WorkloadKind::Bank), Verdict::Pass);
        assert_eq!(
            verdict(IsolationLevel::StrictSerializable, WorkloadKind::Append),
            Verdict::Fail
        );
    }
}

#[test]
fn with_a_level_plain_transactions_are_judged_by_it() {
    let report = run_at(Some(IsolationLevel::Serializable), WorkloadKind::Txn, None, 1);
    assert_eq!((report.model, report.verdict), (checker::ModelKind::RwRegister, Verdict::Pass));
}

#[tokio::test(start_paused = true)]
async fn the_self_test_catches_a_client_that_commits_part_of_a_transaction() {
    let test = async |kind, flaw| {
        let node = Node { id: NodeId::FIRST, state: Arc::new(Mutex::new(State::new(flaw, 1))) };
        let subject = self_test::NodeClients {
            strongest: &node,
            chosen: &node,
            abilities: &[],
            profile: &profile(kind),
            tries_every_workload: false,
        };
        self_test::run(&subject, "k").await.map_err(|error| error.to_string())
    };
    for (kind, said) in [
        (WorkloadKind::Append, "the reads of a transaction gave [[],[],[9,8,6]], not [[7],[],"),
        (WorkloadKind::Bank, "two accounts after a transfer held [2,5], not [2,8]"),
    ] {
        assert_eq!(test(kind, None).await, Ok(()));
        let mismatches = test(kind, Some(Flaw::CommitsFirstWriteOnly)).await.unwrap_err();
        assert!(mismatches.starts_with(said), "{mismatches}");
    }
}
