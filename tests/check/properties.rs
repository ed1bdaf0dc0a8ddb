//! Seeded random histories of every model, from text to verdict, against brute force.
//! `PROPERTY_CASES` raises their number.

use std::cell::Cell;

use fastrand::Rng;
use keelhaul::checker::{ModelKind, Verdict, ViolationKind};
use proptest::prelude::{Strategy, any, proptest};
use serde_json::{Value, json};

use crate::simulate::{Lie, Shape};
use crate::{check, check_with, seeded_cases, simulated};

/// Two registers. All models but one use only the first, and "" is an absent key.
type Store = [String; 2];

#[derive(Clone, Debug)]
enum Action {
    Read(String),
    Write(String),
    Cas(String, String),
    /// What it expected, and what it saw if the store tells.
    Mismatch(String, Option<String>),
    Append(String),
    /// Whether each step writes, its register and its value.
    Txn(Vec<(bool, usize, String)>),
}

#[derive(Clone, Debug)]
struct Call {
    call: u32,
    ret: Option<u32>,
    action: Action,
}

fn step(store: &Store, action: &Action) -> Option<Store> {
    let mut after = store.clone();
    match action {
        Action::Read(seen) | Action::Cas(seen, _) if *seen != store[0] => return None,
        Action::Mismatch(old, _) if *old == store[0] => return None,
        Action::Mismatch(_, Some(seen)) if *seen != store[0] => return None,
        Action::Read(_) | Action::Mismatch(..) => {}
        Action::Write(new) | Action::Cas(_, new) => after[0].clone_from(new),
        Action::Append(tail) => after[0] += tail,
        Action::Txn(steps) => {
            for (is_write, register, value) in steps {
                (*is_write || after[*register] == *value).then_some(())?;
                after[*register].clone_from(value);
            }
        }
    }
    Some(after)
}

fn brute_force(calls: &[&Call], store: &Store) -> bool {
    let Some(due) = calls.iter().filter_map(|call| call.ret).min() else { return true };
    (0..calls.len()).filter(|&at| calls[at].call <= due).any(|at| {
        let rest = [&calls[..at], &calls[at + 1..]].concat();
        step(store, &calls[at].action).is_some_and(|store| brute_force(&rest, &store))
    })
}

/// An action that sees `store`. Repeating values include "", which deletes, and ones that can be
/// split in several ways.
fn action(rng: &mut Rng, model: ModelKind, new: String, store: &Store, past: &Store) -> Action {
    let held = store[0].clone();
    let expected = past[0].clone();
    match (model, rng.u8(..9)) {
        (ModelKind::Mutex, _) if held.is_empty() => Action::Cas(held, "held".into()),
        (ModelKind::Mutex, _) => Action::Cas(held, String::new()),
        (ModelKind::MultiRegister, _) => {
            let mut store = store.clone();
            let count = rng.usize(1..=3);
            let access = |_| {
                let is_write = rng.bool();
                let register = rng.usize(..2);
                if is_write {
                    store[register] = if rng.bool() { new.clone() } else { format!("{new}b") };
                }
                (is_write, register, store[register].clone())
            };
            Action::Txn((0..count).map(access).collect())
        }
        (_, 0..3) => Action::Read(held),
        (_, 3) => Action::Write(new),
        (ModelKind::Kv, 4..8) => Action::Append(new),
        (_, 4) => Action::Write(new),
        _ if held == expected || rng.bool() => Action::Cas(held, new),
        _ => Action::Mismatch(expected, rng.bool().then_some(held)),
    }
}

/// A correct run, but for the calls that now and then act on a past state.
fn random(rng: &mut Rng, model: ModelKind) -> Vec<Call> {
    let is_unique = rng.bool();
    let spread = rng.u32(1..6);
    let timeouts = rng.f32() * 0.3;
    let mut stores = vec![Store::default()];
    let call = |moment: u32| {
        let repeating = ["", "a", "b", "ab"][rng.usize(..4)];
        let new = if is_unique { format!("{moment};") } else { repeating.into() };
        let mut store = &stores[stores.len() - 1];
        let mut past = &stores[rng.usize(..stores.len())];
        if rng.u8(..3) == 0 {
            std::mem::swap(&mut store, &mut past);
        }
        let mut action = action(rng, model, new, store, past);
        let after = step(store, &action).unwrap();
        let times_out = moment > 0 && after != *store && rng.f32() < timeouts;
        if let (true, Action::Txn(steps)) = (times_out, &mut action) {
            steps.retain(|step| step.0);
        }
        if after != *store && (!times_out || rng.bool()) {
            stores.push(after);
        }
        let ret = (!times_out).then_some(moment + 8 + rng.u32(..spread));
        Call { call: moment + 8 - rng.u32(..spread), ret, action }
    };
    (0..8).map(call).collect()
}

fn record(process: usize, call: &Call, model: ModelKind) -> Value {
    let spell = |text: &String| if text.is_empty() { Value::Null } else { json!(text) };
    let (f, value) = match &call.action {
        Action::Cas(old, _) if model == ModelKind::Mutex => {
            (if old.is_empty() { "acquire" } else { "release" }, Value::Null)
        }
        Action::Read(seen) if model == ModelKind::Kv => ("get", json!(seen)),
        Action::Read(seen) => ("read", spell(seen)),
        Action::Write(new) => (if new.is_empty() { "delete" } else { "write" }, spell(new)),
        Action::Cas(old, new) => ("cas", json!([spell(old), spell(new)])),
        Action::Mismatch(old, _) => ("cas", json!([spell(old), "refused"])),
        Action::Append(tail) => ("append", json!(tail)),
        Action::Txn(steps) => {
            let f = |is_write| if is_write { "w" } else { "r" };
            ("txn", steps.iter().map(|step| json!([f(step.0), step.1, spell(&step.2)])).collect())
        }
    };
    let mut record =
        json!({"process": process, "f": f, "value": value, "call": call.call, "return": call.ret});
    if let Action::Mismatch(_, seen) = &call.action {
        record["type"] = "fail".into();
        record["error"] = "mismatch".into();
        if let Some(seen) = seen {
            record["observed"] = spell(seen);
        }
    }
    record
}

/// Whether a call certainly saw something of the store.
fn observes(call: &Call) -> bool {
    let reads = match &call.action {
        Action::Read(_) | Action::Cas(..) | Action::Mismatch(..) => true,
        Action::Write(_) | Action::Append(_) => false,
        Action::Txn(steps) => steps.iter().any(|(is_write, _, _)| !is_write),
    };
    reads && call.ret.is_some()
}

fn is_valid(calls: &[Call]) -> bool {
    brute_force(&Vec::from_iter(calls), &Store::default())
}

fn agrees_with_brute_force(model: ModelKind) {
    let config = seeded_cases(2_000);
    let cases = config.cases;
    let failed = Cell::new(0);
    proptest!(config, |(seed in any::<u64>().no_shrink())| {
        let verdict = assert_agreement(&random(&mut Rng::with_seed(seed), model), model);
        failed.set(failed.get() + u32::from(verdict == Verdict::Fail));
    });
    let failed = failed.get();
    assert!(failed > cases / 20 && failed < cases * 3 / 4, "{failed} of {cases} fail");
}

fn assert_agreement(calls: &[Call], model: ModelKind) -> Verdict {
    let line = |(process, call)| format!("{}\n", record(process, call, model));
    let text: String = calls.iter().enumerate().map(line).collect();
    let report = check_with(&text, |options| options.model = Some(model));
    let expected = if !is_valid(calls) {
        Verdict::Fail
    } else if calls.iter().any(observes) {
        Verdict::Pass
    } else {
        Verdict::Unknown
    };
    assert_eq!(report.verdict, expected, "{:?}\n{text}", report.reasons);

    // From its first operation on, a counterexample may rest on no reply that it does not list.
    for violation in &report.violations {
        let conflict = violation.details.iter().filter(|detail| !detail.context);
        let conflict: Vec<_> = conflict.map(|detail| detail.index as usize).collect();
        let mut relaxed = calls.to_vec();
        for (index, call) in relaxed.iter_mut().enumerate() {
            let is_earlier = call.call <= calls[conflict[0]].call;
            call.ret = call.ret.filter(|_| is_earlier || conflict.contains(&index));
        }
        assert!(!is_valid(&relaxed), "{violation:?}\n{text}");
    }
    expected
}

#[test]
fn registers_agree_with_brute_force() {
    agrees_with_brute_force(ModelKind::Register);
}

#[test]
fn appends_agree_with_brute_force() {
    agrees_with_brute_force(ModelKind::Kv);
}

#[test]
fn mutexes_agree_with_brute_force() {
    agrees_with_brute_force(ModelKind::Mutex);
}

#[test]
fn transactions_agree_with_brute_force() {
    agrees_with_brute_force(ModelKind::MultiRegister);
}

#[test]
fn long_runs_of_a_correct_store_pass() {
    for (seed, values) in (0..).zip([None, None, Some(3), Some(5), Some(50)].repeat(4)) {
        let clients = [2, 3, 5, 10][seed as usize % 4];
        let timeouts = [0.0, 0.02, 0.2][seed as usize % 3];
        let report = check(simulated(Shape {
            values,
            timeouts,
            outages: seed % 7 == 0,
            seed,
            ..Shape::new(3_000, 2, clients)
        }));
        assert_eq!(report.verdict, Verdict::Pass, "seed {seed}: {:?}", report.reasons);
    }
}

#[test]
fn one_lie_in_a_long_run_is_found_and_shown_in_a_few_operations() {
    let lies = [
        (None, Lie::Stale, ViolationKind::StaleRead),
        (Some(5), Lie::Unwritten, ViolationKind::UnwrittenValue),
    ];
    for (values, lie, kind) in lies {
        let shape = Shape { values, timeouts: 0.02, lie: Some(lie), ..Shape::new(5_000, 1, 10) };
        let report = check(simulated(shape));
        assert_eq!(report.violations[0].kind, kind);
        assert!(report.violations[0].operations.len() <= 4, "{report:?}");
    }
}
