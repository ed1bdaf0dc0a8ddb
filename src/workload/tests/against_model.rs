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
use crate::workload::{Ability, Client, Profile, Session, SystemClients, WorkloadKind};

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
