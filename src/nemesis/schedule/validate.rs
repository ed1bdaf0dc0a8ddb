//! Validates the parts of a step against the steps before it, the hosts and the systems.

use std::sync::Arc;

use regex::Regex;

use super::step::FaultStep;
use super::written::{FaultKeys, WrittenStep};
use crate::config_error::{Checked, Problem, require, unknown};
use crate::ids::SystemId;
use crate::nemesis::condition::Condition;
use crate::nemesis::environment::{Environment, TestedSystem};
use crate::nemesis::fault::StepContext;
use crate::nemesis::fault_kind::AnyFault;
use crate::nemesis::target::{ALL, TARGETS, TRIGGER, Target, TargetWord};
use crate::nemesis::trigger::{ElectionEvent, Trigger, WrittenTrigger};

pub(super) fn name(name: &str, earlier: &[WrittenStep]) -> Checked<()> {
    let is_taken = earlier.iter().any(|step| step.name() == Some(name));
    require(!is_taken, "name", "an earlier step has this name; choose another")?;
    require(!TARGETS.contains(&name), "name", "this word is a target; choose another name")
}

pub(super) fn condition(condition: Condition, system: &TestedSystem) -> Checked<()> {
    let why = "this system has no leader; wait until it is \"healthy\"";
    require(system.has_leader || condition == Condition::Healthy, "until", why)
}

pub(super) fn fault(
    keys: &FaultKeys,
    fault: &Arc<dyn AnyFault>,
    earlier: &[WrittenStep],
    environment: &Environment,
) -> Checked<FaultStep> {
    let system = environment.find_system(keys.of.as_deref())?;
    if let Some(until) = keys.until {
        condition(until, &environment.systems[system])?;
    }
    let is_instant = keys.duration.unwrap_or_default().is_zero();
    require(
        !is_instant || (fault.kind().may_be_instant && keys.until.is_none()),
        "duration",
        "this fault needs a duration above zero, such as duration = \"10s\", also with `until`",
    )?;
    require(
        keys.overlap <= earlier.last().and_then(WrittenStep::duration),
        "overlap",
        "the step before must be a fault that lasts at least as long as the overlap",
    )?;
    let target = target(keys, system, earlier, environment)?;
    let when = trigger(keys, system, earlier, environment)?;
    let is_triggered_by_a_node = matches!(when, Some(Trigger::Election(_) | Trigger::Log { .. }));
    require(
        is_triggered_by_a_node || !target.entries().contains(&Target::TriggeringNode),
        "target",
        "this target is the node whose log triggers the step; add a `when` that a log tells",
    )?;
    fault.validate(&StepContext {
        environment,
        system: &environment.systems[system],
        target: &target,
        targets_several: targets_several(keys, earlier, environment),
        duration: keys.duration.unwrap_or_default(),
    })?;
    Ok(FaultStep { keys: keys.clone(), fault: fault.clone(), target, when, system })
}

fn trigger(
    keys: &FaultKeys,
    system: SystemId,
    earlier: &[WrittenStep],
    environment: &Environment,
) -> Checked<Option<Trigger>> {
    let Some(written) = &keys.when else {
        let why = "`within` limits the wait for a `when`; a fault lasts for its `duration`";
        return require(keys.within.is_none(), "within", why).map(|()| None);
    };
    let why = "a step with `when` strikes whatever faults are in force; leave `overlap` out";
    require(keys.overlap.is_none(), "overlap", why)?;
    let trigger = match written {
        WrittenTrigger::Election(event) => {
            let system = &environment.systems[system];
            let (meaning, has_rule) = match event {
                ElectionEvent::Elected => ("won", system.logs_elections),
                ElectionEvent::TermRises => ("campaigned", system.logs_campaigns),
            };
            let why = format!(
                "the system's file has no [[log]] rule that means \"{meaning}\"; add one, or use \
                 when = {{ log = \"PATTERN\" }}"
            );
            require(has_rule, "when", &why)?;
            Trigger::Election(*event)
        }
        WrittenTrigger::Log { log, on } => {
            let read = |text: &String| target_entry(text, keys, system, earlier, environment);
            let on = on.as_ref().map_or(Ok(Target::All), read);
            let on = on.map_err(|(_, problem)| ("when".to_owned(), problem))?;
            let is_definite = matches!(
                on,
                Target::Leader(_)
                    | Target::Follower(_)
                    | Target::Node(_)
                    | Target::SameAs(_)
                    | Target::All
            );
            let why = "`on` takes leader, follower, all, or the name of a node or an earlier step";
            require(is_definite, "when", why)?;
            Trigger::Log { pattern: log_pattern(log)?, on }
        }
        WrittenTrigger::Confirmed { confirmed } => {
            let faults = earlier.iter().filter(|step| matches!(step, WrittenStep::Fault(..)));
            let names: Vec<&str> = faults.filter_map(WrittenStep::name).collect();
            if !names.contains(&confirmed.as_str()) {
                return Err(unknown("when", "earlier fault", confirmed, names));
            }
            Trigger::Confirmed(confirmed.clone())
        }
    };
    Ok(Some(trigger))
}

fn log_pattern(text: &str) -> Checked<Regex> {
    require(!text.is_empty(), "when", "an empty pattern fits every line; give one")?;
    Regex::new(text).map_err(|error| {
        ("when".to_owned(), Problem::Invalid(format!("this is not a regular expression: {error}")))
    })
}

fn target(
    keys: &FaultKeys,
    system: SystemId,
    earlier: &[WrittenStep],
    environment: &Environment,
) -> Checked<Target> {
    let read = |text: &String| target_entry(text, keys, system, earlier, environment);
    match keys.target_entries() {
        [] => {
            let words = TARGETS.join(", ");
            let why = format!(
                "a fault needs a target: {words}, {ALL}, a node's name, an earlier step's, or a \
                 list"
            );
            Err(("target".to_owned(), Problem::Invalid(why)))
        }
        [only] => read(only),
        several => list(several.iter().map(read).collect::<Checked<_>>()?, environment),
    }
}

fn list(entries: Vec<Target>, environment: &Environment) -> Checked<Target> {
    let mut nodes_needed = 0;
    let mut needs_a_leader = false;
    for (place, entry) in entries.iter().enumerate() {
        match entry {
            Target::Follower(systems) => {
                nodes_needed += 1;
                needs_a_leader |= !systems.is_empty();
            }
            Target::Random => nodes_needed += 1,
            Target::Leader(_) | Target::Node(_) | Target::SameAs(_) | Target::TriggeringNode => {
                let why = "only \"follower\" and \"random\" may be in the list twice";
                require(!entries[..place].contains(entry), "target", why)?;
                nodes_needed += usize::from(matches!(entry, Target::Node(_)));
            }
            Target::Minority | Target::Majority | Target::Each | Target::All | Target::List(_) => {
                let why = "a list takes only leader, follower, random, and the names of nodes and \
                           of earlier steps";
                return Err(("target".to_owned(), Problem::Invalid(why.to_owned())));
            }
        }
    }
    if needs_a_leader && entries.iter().all(|entry| matches!(entry, Target::Follower(_))) {
        nodes_needed += 1;
    }
    let node_count = environment.node_names.len();
    let why = format!("this list needs {nodes_needed} nodes, and there are {node_count}");
    require(nodes_needed <= node_count, "target", &why)?;
    Ok(Target::List(entries))
}

fn target_entry(
    text: &str,
    keys: &FaultKeys,
    system: SystemId,
    earlier: &[WrittenStep],
    environment: &Environment,
) -> Checked<Target> {
    let Ok(word) = text.parse() else { return named_target(text, earlier, environment) };
    let has_leader = |system: &SystemId| environment.systems[*system].has_leader;
    Ok(match word {
        TargetWord::Leader => {
            require(has_leader(&system), "target", "this system has no leader; aim at \"random\"")?;
            Target::Leader(system)
        }
        TargetWord::Follower => {
            // Without `of`, a follower leads none of the systems.
            let is_meant = |other: &SystemId| keys.of.is_none() || *other == system;
            let systems = environment.systems.keys().filter(is_meant);
            Target::Follower(systems.filter(has_leader).collect())
        }
        TargetWord::Random => Target::Random,
        TargetWord::Minority => {
            let why = "a minority needs at least 3 nodes";
            require(environment.node_names.len() >= 3, "target", why)?;
            Target::Minority
        }
        TargetWord::Majority => Target::Majority,
        TargetWord::Each => Target::Each,
    })
}

/// The node of this name, or else the earlier step, or else what `all` or `trigger` means.
fn named_target(name: &str, earlier: &[WrittenStep], environment: &Environment) -> Checked<Target> {
    if let Some(node) = environment.node_names.position(|node| node == name) {
        return Ok(Target::Node(node));
    }
    let faults =
        earlier.iter().filter(|step| matches!(step, WrittenStep::Fault(..) | WrittenStep::Mix(_)));
    let step_names: Vec<&str> = faults.filter_map(WrittenStep::name).collect();
    if step_names.contains(&name) {
        return Ok(Target::SameAs(name.to_owned()));
    }
    if name == ALL {
        return Ok(Target::All);
    }
    if name == TRIGGER {
        return Ok(Target::TriggeringNode);
    }
    let mut choices = [TARGETS, &[ALL]].concat();
    choices.extend(environment.node_names.iter().map(String::as_str));
    choices.extend(step_names);
    Err(unknown("target", "target", name, choices))
}

/// Whether the step may target more than one node, itself or through the steps that it names.
fn targets_several(keys: &FaultKeys, earlier: &[WrittenStep], environment: &Environment) -> bool {
    let mut entries = keys.target_entries();
    let names_a_node =
        |entries: &[String]| matches!(entries, [only] if environment.node_names.contains(only));
    for step in earlier.iter().rev() {
        if let WrittenStep::Fault(named, _) = step
            && !names_a_node(entries)
            && named.name.as_slice() == entries
        {
            entries = named.target_entries();
        }
    }
    let [only] = entries else { return true };
    let is_all = only == ALL && !names_a_node(entries);
    is_all || matches!(only.parse(), Ok(TargetWord::Minority | TargetWord::Majority))
}
