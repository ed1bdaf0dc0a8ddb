//! What a cluster did in a run, as a set of small facts that leave out names, numbers and times.
//! A hunt keeps the schedules whose runs show a fact that no earlier run did.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::hash::BuildHasher;
use std::io::{BufRead, BufReader};

use anyhow::Result;
use rustc_hash::FxBuildHasher;

use super::runs::Run;
use crate::bundle::{Bundle, ControllerEvent, HISTORY};
use crate::history::event::Event;
use crate::systems::ProbedRole;
use crate::time::{MILLISECOND, Nanos};

/// Only the first words of a line make its shape. Later ones are mostly the values of its fields.
const WORDS_IN_A_SHAPE: usize = 12;

/// The hash of one fact.
pub(crate) type Behaviour = u64;

pub(crate) fn of_run(bundle: &Bundle, run: &Run) -> Result<BTreeSet<Behaviour>> {
    let mut facts = BTreeSet::new();
    for system in bundle.manifest()?.systems {
        for node in &system.nodes {
            each_line(bundle, &node.log, |line| {
                facts.insert(format!("{} logs {}", system.name, shape(line)));
            })?;
        }
    }
    each_line(bundle, HISTORY, |line| {
        // Most lines have no error, and need not be parsed.
        if line.contains("\"error\"")
            && let Ok(Event { f, kind, error: Some(error), .. }) = serde_json::from_str(line)
        {
            facts.insert(format!("{f} ends as {kind:?} with {}", shape(&error)));
        }
    })?;
    facts.extend(role_facts(&bundle.controller_events()?.entries));
    facts.extend(run.figures.unavailable.map(|gap| format!("no write for {}", magnitude(gap))));
    facts.extend(run.findings.iter().map(|found| format!("{} {}", found.check, found.kind)));
    Ok(facts.iter().map(|fact| FxBuildHasher.hash_one(fact)).collect())
}

fn each_line(bundle: &Bundle, file: &str, mut visit: impl FnMut(&str)) -> Result<()> {
    for line in BufReader::new(File::open(bundle.path(file))?).split(b'\n') {
        visit(&String::from_utf8_lossy(&line?));
    }
    Ok(())
}

/// The words of a text, without those that may be a number, an id, an address or a time.
pub(crate) fn shape(text: &str) -> String {
    let is_hexadecimal = |word: &str| word.chars().all(|letter| letter.is_ascii_hexdigit());
    let is_wording = |word: &&str| !is_hexadecimal(word) && word.chars().all(char::is_alphabetic);
    // The text before a JSON record's message is the same in every line.
    let message = text.split_once("\"msg\":").map_or(text, |(_, message)| message);
    let words = message.split(|letter: char| !letter.is_alphanumeric()).filter(is_wording);
    words.take(WORDS_IN_A_SHAPE).collect::<Vec<_>>().join(" ")
}

/// The same number for all times within a factor of two.
fn magnitude(time: Nanos) -> u32 {
    (time / (250 * MILLISECOND)).max(1).ilog2()
}

/// Each change in how the roles and terms are spread over the nodes, and each near miss: for how
/// long several nodes all thought that they led.
fn role_facts(events: &[(Nanos, ControllerEvent)]) -> BTreeSet<String> {
    let mut facts = BTreeSet::new();
    let mut views_by_system = BTreeMap::<&str, BTreeMap<&str, _>>::new();
    let mut states = BTreeMap::<&str, String>::new();
    let mut rivals_since = BTreeMap::<&str, Nanos>::new();
    for (time, event) in events {
        if *event == ControllerEvent::TearDown {
            break;
        }
        let ControllerEvent::Probe { system, node, role, term, .. } = event else { continue };
        let views = views_by_system.entry(system).or_default();
        views.insert(node, (*role, *term));
        let newest_term = views.values().filter_map(|&(_, term)| term).max();
        let describe = |&(role, term): &(ProbedRole, Option<_>)| {
            let is_behind = term.is_some() && term < newest_term;
            format!("{role:?}{}", if is_behind { " behind" } else { "" })
        };
        let mut roles: Vec<String> = views.values().map(describe).collect();
        roles.sort();
        let state = roles.join(", ");
        let before = states.insert(system, state.clone()).unwrap_or_default();
        facts.insert(format!("{system} goes from {before} to {state}"));

        if let Some(since) = rivals_since.get(system.as_str()) {
            // Every shorter rivalry is a fact too, so that only a longer one is new.
            let lengths = 0..=magnitude(time - since);
            facts.extend(lengths.map(|length| format!("{system} has rival leaders for {length}")));
        }
        if views.values().filter(|(role, _)| *role == ProbedRole::Leader).count() > 1 {
            rivals_since.entry(system).or_insert(*time);
        } else {
            rivals_since.remove(system.as_str());
        }
    }
    facts
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::SECOND;

    #[test]
    fn lines_that_differ_only_in_ids_and_numbers_have_one_shape() {
        let lost = shape("2026-12-25T09:00:00Z n1 [WARN] lost contact with abcdef after 1.5s");
        assert_eq!(lost, "WARN lost contact with after");
        assert_eq!(lost, shape("2026-12-26T10:00:01Z n2 [WARN] lost contact with 9f3e after 20ms"));
        assert_ne!(lost, shape("2026-12-25T09:00:00Z n1 [WARN] made contact with abcdef"));
    }

    #[test]
    fn two_leaders_at_once_are_a_near_miss_and_one_after_the_other_is_none() {
        let has_rivals = |probes: [(&str, ProbedRole); 3]| {
            let probe = |(second, (node, role)): (i64, (&str, ProbedRole))| {
                let system = "store".to_owned();
                let node = node.to_owned();
                let event = ControllerEvent::Probe { system, node, role, leader: None, term: None };
                (second * SECOND, event)
            };
            let facts = role_facts(&Vec::from_iter((0..).zip(probes).map(probe)));
            facts.iter().any(|fact| fact.contains("rival"))
        };
        use ProbedRole::{Follower, Leader};
        assert!(has_rivals([("a", Leader), ("b", Leader), ("a", Follower)]));
        assert!(!has_rivals([("a", Leader), ("a", Follower), ("b", Leader)]));
    }
}
