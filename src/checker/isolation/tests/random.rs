//! The checker against brute force, on small random histories.

use std::collections::HashSet;

use fastrand::Rng;
use strum::VariantArray;

use super::brute_force::{self, KEYS, State};
use super::support::{End, Step, Transaction, check_text, json_lines};
use crate::checker::{IsolationLevel, ModelKind, Report, ViolationKind};

/// `ISOLATION_CASES` asks for a longer run.
fn cases() -> u64 {
    std::env::var("ISOLATION_CASES").map_or(3_000, |cases| cases.parse().unwrap())
}

/// Transactions that commit in some order and read from old states, now and then damaged.
fn random_history(rng: &mut Rng) -> Vec<Transaction> {
    let mut states = vec![State::default()];
    let mut transactions = Vec::new();
    let mut values = 1..;
    let staleness = rng.usize(0..=4);
    let reads_one_snapshot = rng.u8(..4) > 0;
    for _ in 0..rng.usize(2..=6) {
        let latest = states[states.len() - 1].clone();
        let oldest = states.len().saturating_sub(1 + staleness);
        let mut snapshot = rng.usize(oldest..states.len());
        let mut own = latest.clone();
        let mut steps = Vec::new();
        for _ in 0..rng.usize(1..=4) {
            let key = rng.usize(..KEYS);
            if !reads_one_snapshot {
                snapshot = rng.usize(oldest..states.len());
            }
            if rng.bool() {
                let value = values.next().unwrap();
                own[key].push(value);
                steps.push(Step::Write(key, value));
            } else {
                let source = if own[key] == latest[key] { &states[snapshot] } else { &own };
                steps.push(Step::Read(key, source[key].clone()));
            }
        }
        let end = [End::Fail, End::Info].get(rng.usize(..12)).copied().unwrap_or(End::Ok);
        if end == End::Ok || rng.u8(..3) < if end == End::Info { 2 } else { 1 } {
            states.push(own);
        }
        transactions.push(Transaction { process: 0, call: 0, ret: 0, end, steps });
    }
    if rng.u8(..3) == 0 {
        damage_a_read(rng, &mut transactions, &states[states.len() - 1]);
    }
    schedule(rng, &mut transactions);
    transactions
}

fn damage_a_read(rng: &mut Rng, transactions: &mut [Transaction], last_state: &State) {
    let steps = transactions.iter_mut().flat_map(|transaction| &mut transaction.steps);
    let reads: Vec<_> = steps.filter(|step| matches!(step, Step::Read(..))).collect();
    let Some(Step::Read(key, list)) = rng.choice(reads) else { return };
    match rng.u8(..6) {
        0 => rng.shuffle(list),
        1 => list.push(rng.u32(1..8)),
        2 if !list.is_empty() => drop(list.remove(rng.usize(..list.len()))),
        _ => *list = last_state[*key][..rng.usize(..=last_state[*key].len())].to_vec(),
    }
}

/// Gives the transactions to three clients, in the order of their commits or in another.
fn schedule(rng: &mut Rng, transactions: &mut [Transaction]) {
    if rng.bool() {
        rng.shuffle(transactions);
    }
    let mut running: [Option<usize>; 3] = [None; 3];
    let mut started = 0;
    for moment in 0.. {
        let process = rng.usize(..running.len());
        if let Some(at) = running[process].take() {
            transactions[at].ret = moment;
        } else if let Some(transaction) = transactions.get_mut(started) {
            transaction.process = process;
            transaction.call = moment;
            running[process] = Some(started);
            started += 1;
        } else if running.iter().all(Option::is_none) {
            break;
        }
    }
}

/// Calls `compare` with each level, the checker's report and the answer of brute force.
fn compare_all(model: ModelKind, mut compare: impl FnMut(IsolationLevel, &Report, bool, &str)) {
    for seed in 0..cases() {
        let transactions = random_history(&mut Rng::with_seed(seed));
        let text = json_lines(&transactions, model);
        let report = check_text(&text, Some(model), IsolationLevel::StrictSerializable);
        if report.reasons.iter().any(|reason| reason.contains("nothing to check")) {
            continue;
        }
        for story in report.violations.iter().filter_map(|violation| violation.anomaly.as_ref()) {
            let starts: HashSet<u64> = story.cycle.iter().map(|edge| edge.from).collect();
            assert_eq!(starts.len(), story.cycle.len(), "a cycle repeats itself, seed {seed}");
            let mut neighbours = story.cycle.iter().zip(story.cycle.iter().cycle().skip(1));
            assert!(neighbours.all(|(edge, next)| edge.to == next.from), "seed {seed}");
        }
        for &level in IsolationLevel::VARIANTS {
            let is_valid = brute_force::allows(&transactions, model, level);
            compare(level, &report, is_valid, &format!("{level}, seed {seed}:\n{text}"));
        }
    }
}

#[test]
fn list_append_allows_a_level_exactly_when_some_execution_does() {
    let mut kinds = HashSet::new();
    let mut answers = HashSet::new();
    compare_all(ModelKind::ListAppend, |level, report, is_valid, case| {
        let isolation = report.isolation.as_ref().unwrap();
        assert_eq!(isolation.allowed.contains(&level), is_valid, "{case}");
        assert_eq!(isolation.not_allowed.contains(&level), !is_valid, "{case}");
        kinds.extend(report.violations.iter().map(|violation| violation.kind));
        answers.insert(isolation.allowed.len());
    });
    // Three levels would part repeatable read from serializable.
    assert_eq!(answers, HashSet::from([0, 1, 2, 4, 5, 6]));
    use ViolationKind::*;
    let common = [G1a, G1b, G1c, GSingle, G2Item, LostUpdate, Internal, IncompatibleOrder];
    assert!(common.iter().all(|kind| kinds.contains(kind)), "{kinds:?}");
}

#[test]
fn rw_register_rules_out_no_level_that_some_execution_keeps() {
    let mut invalid = 0;
    let mut found = 0;
    compare_all(ModelKind::RwRegister, |level, report, is_valid, case| {
        let is_ruled_out = report.isolation.as_ref().unwrap().not_allowed.contains(&level);
        assert!(!(is_valid && is_ruled_out), "{case}");
        invalid += usize::from(!is_valid);
        found += usize::from(is_ruled_out);
    });
    println!("rw-register found {found} of {invalid}");
    assert!(found * 10 >= invalid * 9, "only {found} of {invalid} were found");
}
