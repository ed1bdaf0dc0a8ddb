//! From a schedule as written to moves that these hosts and systems can take. Pure.

use std::collections::BTreeSet;
use std::time::Duration;

use super::faults::{KINDS, Kind};
use super::mix;
use super::schedule::{Condition, FaultStep, Move, Port, Schedule, Step};
use super::target::Target;
use crate::config_error::{Checked, Problem, require, unknown};

const DEFAULT_WITHIN: Duration = Duration::from_secs(60);

/// What a schedule has to work with.
pub(crate) struct Setting<'a> {
    pub nodes: &'a [String],
    pub systems: &'a [Subject],
    pub ports: &'a [(&'a str, u16)],
    /// Without one, a fault may cut only those ports, since SSH shares the network.
    pub has_overlay: bool,
    /// keelhaul makes the overlay, so its device is ours to slow down.
    pub owns_overlay: bool,
    pub is_lab: bool,
    /// Whether each host allows its clock to jump.
    pub clocks: &'a [bool],
}

/// A system, as faults see it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Subject {
    pub name: &'static str,
    pub raft_port: u16,
    pub has_leader: bool,
    /// keelhaul started its servers, and owns their data.
    pub is_deployed: bool,
    /// The scripts that stop and start a server which keelhaul did not deploy.
    pub switch: Option<(String, String)>,
    pub has_membership: bool,
    /// A removed member may come back with its data.
    pub rejoins_with_data: bool,
    /// The scenario shows that its leader can be told to hand over, so a mix may draw that unasked.
    pub can_transfer: bool,
    /// Nothing in the scenario rules that out. The program's own version decides, once it is known.
    pub may_transfer: bool,
    /// Patterns for the files of its write-ahead log, within its data.
    pub log_files: &'static [&'static str],
    pub has_upgrade: bool,
}

/// What is wrong with one key of one step.
#[derive(Debug, PartialEq)]
pub(crate) struct Flaw {
    pub step: usize,
    pub key: String,
    pub problem: Problem,
}

impl Schedule {
    /// One pass through the steps. Each mix is drawn from `seed`.
    pub fn moves(&self, setting: &Setting, seed: u64) -> Result<Vec<Move>, Flaw> {
        let (mut moves, mut rng) = (Vec::new(), fastrand::Rng::with_seed(seed));
        for (at, step) in self.steps.iter().enumerate() {
            let checked = match step.fault.as_deref() {
                Some(mix::NAME) => mix::draw(step, setting, &mut rng),
                _ => check(step, &self.steps[..at], setting).map(|step| vec![step]),
            };
            moves.extend(checked.map_err(|(key, problem)| Flaw { step: at, key, problem })?);
        }
        Ok(moves)
    }
}

pub(super) fn only_keys(step: &Step, what: &str, keys: &[&[&str]]) -> Checked<()> {
    let keys = keys.concat();
    step.given().try_for_each(|(key, _)| {
        let why = format!("{what} takes no `{key}`, only: {}", keys.join(", "));
        require(key == "name" || keys.contains(&key.as_str()), &key, &why)
    })
}

/// The place of the system that a step is about.
pub(super) fn system(step: &Step, setting: &Setting) -> Checked<usize> {
    let names = || setting.systems.iter().map(|system| system.name);
    let Some(of) = &step.of else { return Ok(0) };
    names().position(|name| name == of).ok_or_else(|| unknown("of", "system", of, names()))
}

pub(super) fn check(step: &Step, earlier: &[Step], setting: &Setting) -> Checked<Move> {
    require(
        step.name.is_none() || earlier.iter().all(|other| other.name != step.name),
        "name",
        "an earlier step has this name; choose another",
    )?;
    require(
        step.name.as_deref().is_none_or(|name| !Target::WORDS.contains(&name)),
        "name",
        "this word is a target; choose another name",
    )?;
    let (system, within) = (system(step, setting)?, step.within.unwrap_or(DEFAULT_WITHIN));
    let subject = &setting.systems[system];
    require(
        subject.has_leader || step.until.is_none_or(|until| until == Condition::Healthy),
        "until",
        "this system has no leader; wait until it is \"healthy\"",
    )?;
    match (&step.fault, &step.check, step.until) {
        (Some(fault), ..) => {
            let names = || KINDS.iter().map(|kind| kind.name).chain([mix::NAME]);
            let kind = KINDS.iter().find(|kind| kind.name == fault);
            let kind = kind.ok_or_else(|| unknown("fault", "fault", fault, names()))?;
            strike(kind, step, earlier, system, setting).map(|strike| Move::Strike(strike.into()))
        }
        (None, Some(command), _) => {
            require(!command.trim().is_empty(), "check", "give the command that must succeed")?;
            only_keys(step, "a check", &[&["check", "within", "of"]])?;
            Ok(Move::Check { command: command.clone(), system, within })
        }
        (None, None, Some(condition)) => {
            only_keys(step, "a condition", &[&["until", "within", "of"]])?;
            Ok(Move::Await { condition, system, within })
        }
        (None, None, None) => {
            let bare = Step { name: step.name.clone(), wait: step.wait, ..Step::default() };
            let why = "a step needs `fault`, `until` or `check`, or else `wait` and nothing more";
            require(step.wait.is_some() && *step == bare, "fault", why)?;
            Ok(Move::Wait(step.wait.unwrap_or_default()))
        }
    }
}

fn strike(
    kind: &'static Kind,
    step: &Step,
    earlier: &[Step],
    system: usize,
    setting: &Setting,
) -> Checked<FaultStep> {
    require(
        step.wait.is_none(),
        "wait",
        "a fault lasts for its `duration`; give the wait a step of its own",
    )?;
    let common = [
        "fault",
        "target",
        "of",
        "duration",
        "until",
        "overlap",
        "repeat",
        "pause",
        "keep_majority",
    ];
    only_keys(step, &format!("the fault {}", kind.name), &[&common, kind.keys])?;
    let duration = step.duration.unwrap_or_default();
    require(
        !duration.is_zero() || (kind.may_be_instant && step.until.is_none()),
        "duration",
        "this fault needs a duration above zero, such as duration = \"10s\", also with `until`",
    )?;
    require(
        step.overlap <= earlier.last().and_then(|previous| previous.duration),
        "overlap",
        "the step before must be a fault that lasts at least as long as the overlap",
    )?;
    let strike = FaultStep {
        kind,
        target: target(step, earlier, system, setting)?,
        is_on_several: is_on_several(step, earlier),
        system,
        duration,
        ports: if kind.keys.contains(&"ports") { ports(step, setting)? } else { Vec::new() },
        drawn: false,
        step: step.clone(),
    };
    (kind.admits)(&strike, setting)?;
    Ok(strike)
}

fn is_on_several(step: &Step, earlier: &[Step]) -> bool {
    let named = earlier.iter().position(|other| other.name.is_some() && other.name == step.target);
    matches!(step.target.as_deref(), Some("minority" | "majority"))
        || named.is_some_and(|at| is_on_several(&earlier[at], &earlier[..at]))
}

fn target(step: &Step, earlier: &[Step], system: usize, setting: &Setting) -> Checked<Target> {
    let name = step.target.as_deref().unwrap_or_default();
    let why = format!(
        "a fault needs a target: {}, a node's name or an earlier step's",
        Target::WORDS.join(", ")
    );
    require(step.target.is_some(), "target", &why)?;
    let steps = || earlier.iter().filter(|step| step.fault.is_some()).flat_map(|step| &step.name);
    let leads = |at: &usize| setting.systems[*at].has_leader;
    Ok(match name {
        "leader" => {
            require(leads(&system), "target", "this system has no leader; aim at \"random\"")?;
            Target::Leader(system)
        }
        "follower" => {
            let meant = (0..setting.systems.len()).filter(|&at| step.of.is_none() || at == system);
            Target::Follower(meant.filter(leads).collect())
        }
        "random" => Target::Random,
        "minority" => {
            require(setting.nodes.len() > 2, "target", "a minority needs at least 3 nodes")?;
            Target::Minority
        }
        "majority" => Target::Majority,
        "each" => Target::Each,
        _ => match setting.nodes.iter().position(|node| node == name) {
            Some(node) => Target::Node(node),
            None if steps().any(|step| step == name) => Target::Same(name.to_owned()),
            None => {
                let named = setting.nodes.iter().chain(steps()).map(String::as_str);
                return Err(unknown(
                    "target",
                    "target",
                    name,
                    Target::WORDS.into_iter().chain(named),
                ));
            }
        },
    })
}

fn ports(step: &Step, setting: &Setting) -> Checked<Vec<u16>> {
    require(
        !step.ports.as_ref().is_some_and(Vec::is_empty),
        "ports",
        "name at least one port, or leave `ports` out to cut all traffic",
    )?;
    let known = || setting.ports.iter().copied();
    let mut numbers = BTreeSet::new();
    if step.ports.is_none() && !setting.has_overlay {
        numbers.extend(known().map(|(_, number)| number));
    }
    for port in step.ports.iter().flatten() {
        match port {
            Port::Number(number) => {
                require(
                    setting.has_overlay || known().any(|(_, known)| known == number.get()),
                    "ports",
                    "with no overlay, only the ports between nodes may be cut",
                )?;
                numbers.insert(number.get());
            }
            Port::Named(name) if known().any(|(known, _)| known == name) => {
                numbers.extend(known().filter(|(known, _)| known == name).map(|(_, port)| port));
            }
            Port::Named(name) => {
                return Err(unknown("ports", "port", name, known().map(|(known, _)| known)));
            }
        }
    }
    Ok(numbers.into_iter().collect())
}
