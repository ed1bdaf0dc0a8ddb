//! Draws short schedules for a hunt, and mutates them. It knows no fault and no system by name.

use std::num::NonZeroU16;
use std::time::Duration;

use fastrand::Rng;

use super::edit::Steps;
use super::section::Schedule;
use super::validate;
use super::written::{FaultKeys, WrittenStep, WrittenTarget};
use crate::config_error::{Checked, require, unknown};
use crate::nemesis::condition::Condition;
use crate::nemesis::environment::{Environment, TestedSystem};
use crate::nemesis::fault::{InMix, LONGEST_DRAWN_TIME, MixDraw, rounded};
use crate::nemesis::fault_kind::FaultKind;
use crate::nemesis::faults::FAULTS;
use crate::nemesis::target::{ALL, TargetWord};
use crate::nemesis::trigger::{ElectionEvent, WrittenTrigger};

const MOST_FAULTS: usize = 5;
/// The faults and waits of one schedule take at most this long together.
const LONGEST_SCHEDULE: Duration = Duration::from_secs(90);
/// The workload has this long to write before the first fault.
pub(super) const FIRST_WAIT: Duration = Duration::from_secs(1);
/// Many draws are invalid, such as a ring of three nodes, so each is tried this often.
const MOST_ATTEMPTS: usize = 200;

pub(crate) struct Explorer<'a> {
    pub(super) environment: &'a Environment,
    pub(super) kinds: Vec<&'static FaultKind>,
    /// A schedule may destroy the data of more than one node.
    is_unfair: bool,
}

impl<'a> Explorer<'a> {
    /// Draws from the faults with these `names`, or else from all that the system admits.
    pub fn new(
        environment: &'a Environment,
        names: &[String],
        is_unfair: bool,
    ) -> Checked<Explorer<'a>> {
        let drawable = || FAULTS.iter().filter(|kind| kind.in_mix != InMix::Never);
        let mut explorer = Explorer { environment, kinds: Vec::new(), is_unfair };
        for name in names {
            let Some(kind) = drawable().find(|kind| kind.name == name) else {
                let is_a_fault = FAULTS.iter().any(|kind| kind.name == name);
                require(!is_a_fault, "faults", &format!("a hunt cannot draw `{name}`"))?;
                return Err(unknown("faults", "fault", name, drawable().map(|kind| kind.name)));
            };
            explorer.admits(kind)?;
            explorer.kinds.push(kind);
        }
        if names.is_empty() {
            let works = |kind: &&FaultKind| (kind.is_sure_to_work)(explorer.system());
            explorer.kinds =
                drawable().filter(works).filter(|kind| explorer.admits(kind).is_ok()).collect();
        }
        require(!explorer.kinds.is_empty(), "faults", "this scenario admits no fault")?;
        Ok(explorer)
    }

    pub fn fault_names(&self) -> Vec<&'static str> {
        self.kinds.iter().map(|kind| kind.name).collect()
    }

    /// Whether the hosts must have something for this fault, which only a run can find out.
    pub fn may_be_refused(&self, schedule: &Schedule) -> bool {
        let steps = schedule.expand(self.environment, 0).unwrap_or_default();
        super::step::needs(&steps).next().is_some()
    }

    /// A new schedule of one to three faults, of the kinds with these `names`.
    pub fn draw(&self, names: &[&str], rng: &mut Rng) -> Option<Schedule> {
        let count = rng.usize(1..=3);
        self.first_valid(|| {
            let mut steps = Steps(vec![Steps::wait(FIRST_WAIT)]);
            for _ in 0..count {
                let end = steps.0.len();
                self.insert(&mut steps, end, names, rng)?;
            }
            Some(steps)
        })
    }

    /// `parent` with one change.
    pub fn mutate(&self, parent: &Schedule, names: &[&str], rng: &mut Rng) -> Option<Schedule> {
        self.first_valid(|| {
            let mut steps = Steps::of(parent);
            let place = rng.choice(steps.fault_places())?;
            match rng.u8(..8) {
                0..4 => self.insert(&mut steps, place + 1, names, rng)?,
                4 => self.redraw_own_keys(&mut steps, place, rng)?,
                5 => {
                    let keys = steps.keys_mut(place)?;
                    let factor = rng.choice([0.5, 2.0, 2.0, 4.0])?;
                    let longer = keys.duration?.mul_f64(factor).min(LONGEST_DRAWN_TIME);
                    keys.duration = Some(rounded(longer));
                }
                6 => {
                    let target = self.target(rng);
                    steps.keys_mut(place)?.target = Some(WrittenTarget::One(target));
                }
                _ => steps.remove(place),
            }
            let changed = steps.to_schedule(self.environment)?;
            (changed.steps != parent.steps).then_some(steps)
        })
    }

    pub(super) fn system(&self) -> &'a TestedSystem {
        &self.environment.systems.raw[0]
    }

    /// The error is that of a plain draw, and says why the fault cannot work here.
    fn admits(&self, kind: &FaultKind) -> Checked<()> {
        let mut rng = Rng::with_seed(0);
        let mut draw = self.new_draw(&mut rng, self.system().election_timeout);
        let fault = (kind.draw)(&mut draw);
        let keys = FaultKeys {
            fault: kind.name.to_owned(),
            target: Some(WrittenTarget::One(draw.target.to_string())),
            duration: draw.duration,
            ..FaultKeys::default()
        };
        validate::fault(&keys, &fault, &[], self.environment).map(drop)
    }

    pub(super) fn first_valid(
        &self,
        mut attempt: impl FnMut() -> Option<Steps>,
    ) -> Option<Schedule> {
        (0..MOST_ATTEMPTS).find_map(|_| {
            attempt().filter(|steps| self.is_within_limits(steps))?.to_schedule(self.environment)
        })
    }

    pub(super) fn is_within_limits(&self, steps: &Steps) -> bool {
        let mut length = Duration::ZERO;
        let mut destroying_faults = 0;
        let mut previous_may_overlap = true;
        for step in &steps.0 {
            length += step.duration().unwrap_or_default();
            if let WrittenStep::Wait(keys) = step {
                length += keys.wait;
            }
            let WrittenStep::Fault(keys, fault) = step else { continue };
            let cycle = keys.duration.unwrap_or_default() + keys.pause.unwrap_or_default();
            length += cycle * keys.repeat.map_or(0, |times| u32::from(times.get()) - 1);
            let may_overlap = fault.kind().may_overlap_in_mix;
            let overlaps = keys.overlap.is_some() || keys.when.is_some();
            if overlaps && !(may_overlap && previous_may_overlap) {
                return false;
            }
            previous_may_overlap = may_overlap;
            destroying_faults += usize::from(fault.kind().destroys_data);
        }
        (1..=MOST_FAULTS).contains(&steps.fault_places().len())
            && length <= LONGEST_SCHEDULE
            && (destroying_faults <= 1 || self.is_unfair)
    }

    pub(super) fn new_draw<'r>(&'r self, rng: &'r mut Rng, duration: Duration) -> MixDraw<'r> {
        MixDraw {
            rng,
            system: self.system(),
            node_count: self.environment.node_names.len(),
            peer_ports: &self.environment.peer_ports,
            target: TargetWord::Random,
            duration: Some(duration),
            is_plain_and_large: false,
        }
    }

    /// From half of the election timeout to 32 times it, so that slower timers run out too.
    fn duration(&self, rng: &mut Rng) -> Duration {
        let timeout = self.system().election_timeout;
        let longest = (32 * timeout).min(LONGEST_DRAWN_TIME);
        let shortest = (timeout / 2).min(longest / 16);
        rounded(shortest.mul_f64(longest.div_duration_f64(shortest).powf(rng.f64())))
    }

    fn target(&self, rng: &mut Rng) -> String {
        let word = match rng.u8(..10) {
            0..2 => return ALL.to_owned(),
            2 => rng.choice([TargetWord::Minority, TargetWord::Majority]),
            _ if !self.system().has_leader => None,
            3..7 => Some(TargetWord::Leader),
            _ => Some(TargetWord::Follower),
        };
        word.unwrap_or(TargetWord::Random).to_string()
    }

    /// Inserts a new fault at `place`. It often takes after the fault before it, since trouble
    /// tends to need two faults of a like size, or two on one node.
    fn insert(&self, steps: &mut Steps, place: usize, names: &[&str], rng: &mut Rng) -> Option<()> {
        let previous = steps.keys(place - 1).cloned();
        let name = match &previous {
            Some(previous) if rng.u8(..5) == 0 => previous.fault.as_str(),
            _ => *rng.choice(names)?,
        };
        let kind = self.kinds.iter().find(|kind| kind.name == name)?;
        let like_previous = previous.as_ref().and_then(|keys| keys.duration).filter(|_| rng.bool());
        let duration = like_previous.unwrap_or_else(|| self.duration(rng));
        let mut draw = self.new_draw(rng, duration);
        let fault = (kind.explore)(&mut draw);
        let own_target = Some(draw.target).filter(|&target| target != TargetWord::Random);
        let duration = draw.duration;
        let target = match own_target {
            Some(word) => word.to_string(),
            None if previous.is_some() && rng.u8(..3) == 0 => steps.name(place - 1)?,
            None => self.target(rng),
        };
        let mut keys = FaultKeys {
            fault: kind.name.to_owned(),
            target: Some(WrittenTarget::One(target)),
            duration,
            ..FaultKeys::default()
        };
        if self.system().has_membership && duration >= Some(LONGEST_DRAWN_TIME / 3) && rng.bool() {
            keys.until = Some(Condition::Removed);
        }
        if duration <= Some(LONGEST_DRAWN_TIME / 8) && rng.u8(..8) == 0 {
            keys.repeat = NonZeroU16::new(rng.u16(2..=5));
            keys.pause = Some(self.duration(rng).min(LONGEST_DRAWN_TIME / 8));
        }
        let wait = previous.and_then(|previous| self.draw_start(&mut keys, &previous, rng));
        steps.0.insert(place, WrittenStep::Fault(keys, fault));
        if let Some(wait) = wait {
            steps.0.insert(place, Steps::wait(wait));
        }
        Some(())
    }

    /// Decides when a fault follows `previous`: while that is in force, at an event that it brings
    /// about, right at its heal, or after the wait that this returns.
    fn draw_start(
        &self,
        keys: &mut FaultKeys,
        previous: &FaultKeys,
        rng: &mut Rng,
    ) -> Option<Duration> {
        let timeout = self.system().election_timeout;
        let in_force = previous.duration.unwrap_or_default();
        let deposes_leader = previous.target_entries() == [TargetWord::Leader.to_string()]
            && in_force >= 2 * timeout;
        match rng.u8(..8) {
            0..3 => {
                let share = rng.choice([0.25, 0.4, 0.6, 1.0])?;
                keys.overlap = Some(rounded(in_force.mul_f64(share)));
            }
            3 | 4 if deposes_leader => {
                let event = rng.choice([ElectionEvent::Elected, ElectionEvent::TermRises])?;
                keys.when = Some(WrittenTrigger::Election(event));
                keys.within = Some(in_force);
            }
            3..6 => {}
            _ => {
                return Some(rounded(
                    timeout.mul_f64(0.5 + 4.0 * rng.f64()).min(LONGEST_DRAWN_TIME / 4),
                ));
            }
        }
        None
    }

    fn redraw_own_keys(&self, steps: &mut Steps, place: usize, rng: &mut Rng) -> Option<()> {
        let WrittenStep::Fault(keys, fault) = &mut steps.0[place] else { return None };
        let mut draw = self.new_draw(rng, keys.duration?);
        *fault = (fault.kind().explore)(&mut draw);
        keys.duration = draw.duration;
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::nemesis::fixtures::environment;

    /// A chain of mutations from each of 100 seeds.
    fn schedules(explorer: &Explorer) -> Vec<Schedule> {
        let names = explorer.fault_names();
        let chain = |seed| {
            let mut rng = Rng::with_seed(seed);
            let first = explorer.draw(&names, &mut rng);
            let next = |parent: &Schedule| explorer.mutate(parent, &names, &mut rng);
            std::iter::successors(first, next).take(6).collect::<Vec<_>>()
        };
        (0..100).flat_map(chain).collect()
    }

    fn most_destroying_faults(schedules: &[Schedule]) -> usize {
        let destroys =
            |fault: &&String| fault.starts_with("corrupt") || fault.starts_with("remove");
        let count =
            |schedule: &Schedule| schedule.faults_on_targets().iter().filter(destroys).count();
        schedules.iter().map(count).max().unwrap()
    }

    #[test]
    fn the_schedules_are_valid_and_use_every_fault_and_every_way_to_start() {
        let environment = environment(3);
        let explorer = Explorer::new(&environment, &[], false).unwrap();
        let schedules = schedules(&explorer);
        assert_eq!(schedules.len(), 600);
        let steps = || schedules.iter().flat_map(|schedule| &schedule.steps);
        let faults: BTreeSet<&str> =
            steps().filter_map(|step| step.get("fault")?.as_str()).collect();
        assert_eq!(faults, BTreeSet::from_iter(explorer.fault_names()));
        for key in "overlap when wait direction shape ramp bits until repeat".split(' ') {
            assert!(steps().any(|step| step.contains_key(key)), "{key}");
        }
    }

    #[test]
    fn only_an_unfair_schedule_destroys_the_data_of_two_nodes() {
        let environment = environment(3);
        let explorer = |is_unfair| Explorer::new(&environment, &[], is_unfair).unwrap();
        assert_eq!(most_destroying_faults(&schedules(&explorer(false))), 1);
        assert!(most_destroying_faults(&schedules(&explorer(true))) > 1);
    }

    #[test]
    fn a_named_fault_that_cannot_work_is_refused() {
        let environment = environment(1);
        assert!(Explorer::new(&environment, &["kill".to_owned()], false).is_ok());
        assert!(Explorer::new(&environment, &["partition".to_owned()], false).is_err());
    }
}
