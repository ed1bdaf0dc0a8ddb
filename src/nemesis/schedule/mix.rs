//! A random mix of faults, drawn from the seed before the run.
//!
//! A seed must keep giving the plan that it was released with. So the random numbers that are taken
//! here, and their order, must not change; a test holds them against tests/fixtures.

use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;

use super::step::{FaultStep, Step};
use super::validate;
use super::written::{FaultKeys, MixKeys, WaitKeys, WrittenTarget};
use crate::config_error::{Checked, require, unknown};
use crate::nemesis::environment::{Environment, TestedSystem};
use crate::nemesis::fault::{InMix, MixDraw};
use crate::nemesis::fault_kind::{AnyFault, FaultKind};
use crate::nemesis::faults::FAULTS;
use crate::nemesis::target::TargetWord;

const DEFAULT_PAUSE: Duration = Duration::from_secs(2);
const MOST_STEPS: usize = 10_000;
/// With fewer nodes, two faults at once seldom leave a majority.
const FEWEST_NODES_TO_OVERLAP: usize = 5;

/// The faults and the waits that a mix stands for.
pub(super) fn draw(keys: &MixKeys, environment: &Environment, rng: &mut Rng) -> Checked<Vec<Step>> {
    let length = keys.duration.unwrap_or_default();
    require(!length.is_zero(), "duration", "a mix needs a duration, such as \"60s\"")?;
    let system = &environment.systems[environment.find_system(keys.of.as_deref())?];
    let mut mix = Mix { keys, environment, system, rng };
    let kinds = match &keys.faults {
        Some(names) => mix.named_kinds(names)?,
        None => mix.default_kinds(),
    };
    require(!kinds.is_empty(), "faults", "no fault is left to draw; name some in `faults`")?;
    mix.draw_steps(&kinds, length)
}

struct Mix<'a> {
    keys: &'a MixKeys,
    environment: &'a Environment,
    system: &'a TestedSystem,
    rng: &'a mut Rng,
}

impl Mix<'_> {
    /// The faults of a mix without `faults`, less those that the system or the hosts cannot take.
    fn default_kinds(&mut self) -> Vec<&'static FaultKind> {
        FAULTS
            .iter()
            .filter(|kind| kind.in_mix == InMix::ByDefault)
            .filter(|kind| self.try_out(kind).is_ok() && (kind.is_sure_to_work)(self.system))
            .collect()
    }

    fn named_kinds(&mut self, names: &[String]) -> Checked<Vec<&'static FaultKind>> {
        let drawable = || FAULTS.iter().filter(|kind| kind.in_mix != InMix::Never);
        let mut kinds = Vec::new();
        for name in names {
            let Some(kind) = drawable().find(|kind| kind.name == name) else {
                return Err(unknown("faults", "fault", name, drawable().map(|kind| kind.name)));
            };
            self.try_out(kind).map_err(|(_, problem)| ("faults".to_owned(), problem))?;
            kinds.push(kind);
        }
        Ok(kinds)
    }

    /// Draws one fault of a kind, only to see whether it is valid here.
    fn try_out(&mut self, kind: &FaultKind) -> Checked<()> {
        let (keys, fault) = self.draw_fault(kind);
        validate::fault(&keys, &fault, &[], self.environment).map(drop)
    }

    fn draw_steps(&mut self, kinds: &[&FaultKind], length: Duration) -> Checked<Vec<Step>> {
        let mut steps: Vec<Step> = Vec::new();
        let mut elapsed = Duration::ZERO;
        // Kinds are dealt from a shuffled deck, so that even a short run meets every one.
        let mut deck = Vec::new();
        while elapsed < length {
            require(steps.len() < MOST_STEPS, "duration", "this mix is too long; use `repeat`")?;
            let Some(kind) = deck.pop() else {
                deck = kinds.to_vec();
                self.rng.shuffle(&mut deck);
                continue;
            };
            let (mut keys, fault) = self.draw_fault(kind);
            let previous = steps.last().and_then(Step::as_fault);
            keys.overlap = self.draw_overlap(kind, previous);
            let earlier = previous.map(FaultStep::to_written);
            let step = validate::fault(&keys, &fault, earlier.as_slice(), self.environment)?;

            if let Some(overlap) = keys.overlap {
                elapsed -= overlap;
            } else {
                let pause = self.keys.pause.unwrap_or(DEFAULT_PAUSE).mul_f64(0.5 + self.rng.f64());
                let wait = Duration::from_millis(pause.as_millis() as u64);
                steps.push(Step::Wait(WaitKeys { name: None, wait }));
                elapsed += pause;
            }
            elapsed += step.duration();
            steps.push(Step::Fault(Box::new(step)));
        }
        Ok(steps)
    }

    fn draw_fault(&mut self, kind: &FaultKind) -> (FaultKeys, Arc<dyn AnyFault>) {
        let duration = Duration::from_millis(self.rng.u64(20..=60) * 100);
        let mut draw = MixDraw {
            rng: self.rng,
            system: self.system,
            node_count: self.environment.node_names.len(),
            peer_ports: &self.environment.peer_ports,
            target: TargetWord::Random,
            duration: Some(duration),
            is_plain_and_large: false,
        };
        let targets = [draw.leader_if_any(), TargetWord::Follower, TargetWord::Random];
        draw.target = draw.one_of(&targets);
        let fault = (kind.draw)(&mut draw);
        let keys = FaultKeys {
            fault: kind.name.to_owned(),
            target: Some(WrittenTarget::One(draw.target.to_string())),
            of: self.keys.of.clone(),
            duration: draw.duration,
            keep_majority: Some(self.keys.keep_majority.unwrap_or(true)),
            drawn: true,
            ..FaultKeys::default()
        };
        (keys, fault)
    }

    /// One fault in three starts halfway through the previous one, where both allow that.
    fn draw_overlap(&mut self, kind: &FaultKind, previous: Option<&FaultStep>) -> Option<Duration> {
        let wants_overlap = self.rng.u8(..3) == 0;
        let previous = previous?;
        let has_spare_nodes = self.environment.node_names.len() >= FEWEST_NODES_TO_OVERLAP
            || self.keys.keep_majority == Some(false);
        let both_may = kind.may_overlap_in_mix && previous.fault.kind().may_overlap_in_mix;
        let previous_has_room = previous.keys.overlap.is_none() && !previous.duration().is_zero();
        let overlaps = wants_overlap && has_spare_nodes && both_may && previous_has_room;
        overlaps.then(|| previous.duration() / 2)
    }
}
