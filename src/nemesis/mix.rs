//! A random mix of faults, drawn from the seed before the run. Pure.

use std::time::Duration;

use fastrand::Rng;

use super::faults::KINDS;
use super::schedule::{Damage, Data, Direction, Move, Shape, Step};
use super::validate::{self, Setting};
use crate::config_error::{Checked, require};

pub(crate) const NAME: &str = "mix";
/// Each is left out where the system or the hosts cannot take it.
const USUAL: [&str; 7] =
    ["partition", "overlay-down", "loss", "kill", "restart", "pause", "transfer"];
const DEFAULT_PAUSE: Duration = Duration::from_secs(2);
const MOST_FAULTS: usize = 10_000;

pub(super) fn draw(mix: &Step, setting: &Setting, rng: &mut Rng) -> Checked<Vec<Move>> {
    let keys = ["fault", "duration", "faults", "pause", "keep_majority", "of"];
    validate::only_keys(mix, "a mix", &[&keys])?;
    let length = mix.duration.unwrap_or_default();
    require(!length.is_zero(), "duration", "a mix needs a duration, such as \"60s\"")?;
    let kinds = kinds(mix, setting, rng)?;
    let (mut moves, mut elapsed, mut deck) = (Vec::new(), Duration::ZERO, Vec::new());
    let mut previous = Step::default();
    while elapsed < length {
        require(moves.len() < MOST_FAULTS, "duration", "this mix is too long; use `repeat`")?;
        // From a deck, so that a short run meets every kind.
        if deck.is_empty() {
            deck = kinds.clone();
            rng.shuffle(&mut deck);
        }
        let mut step = step(deck.pop().unwrap_or_default(), mix, setting, rng)?;
        let room = previous.duration.filter(|_| previous.overlap.is_none()).unwrap_or_default();
        // With fewer nodes, two faults at once seldom leave a majority.
        let has_spare = setting.nodes.len() >= 5 || mix.keep_majority == Some(false);
        let replaces = |step: &Step| matches!(step.fault.as_deref(), Some("remove" | "corrupt"));
        if rng.u8(..3) == 0
            && has_spare
            && !room.is_zero()
            && !replaces(&step)
            && !replaces(&previous)
        {
            step.overlap = Some(room / 2);
            elapsed -= room / 2;
        } else {
            let pause = mix.pause.unwrap_or(DEFAULT_PAUSE).mul_f64(0.5 + rng.f64());
            moves.push(Move::Wait(Duration::from_millis(pause.as_millis() as u64)));
            elapsed += pause;
        }
        elapsed += step.duration.unwrap_or_default();
        if let Move::Strike(mut strike) = validate::check(&step, &[previous], setting)? {
            strike.drawn = true;
            moves.push(Move::Strike(strike));
        }
        previous = step;
    }
    Ok(moves)
}

fn kinds<'a>(mix: &'a Step, setting: &Setting, rng: &mut Rng) -> Checked<Vec<&'a str>> {
    let can_transfer = setting.systems[validate::system(mix, setting)?].can_transfer;
    let mut trial = |kind: &str| validate::check(&step(kind, mix, setting, rng)?, &[], setting);
    let kinds: Vec<&str> = match &mix.faults {
        None => USUAL
            .into_iter()
            .filter(|&kind| trial(kind).is_ok() && (kind != "transfer" || can_transfer))
            .collect(),
        Some(named) => {
            let drawable = || KINDS.iter().map(|kind| kind.name).filter(|&name| name != "command");
            for kind in named {
                if drawable().all(|name| name != kind) {
                    return Err(crate::config_error::unknown("faults", "fault", kind, drawable()));
                }
                trial(kind).map_err(|(_, problem)| ("faults".to_owned(), problem))?;
            }
            named.iter().map(String::as_str).collect()
        }
    };
    require(!kinds.is_empty(), "faults", "no fault is left to draw; name some in `faults`")?;
    Ok(kinds)
}

fn one_of<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn step(kind: &str, mix: &Step, setting: &Setting, rng: &mut Rng) -> Checked<Step> {
    let subject = &setting.systems[validate::system(mix, setting)?];
    let (nodes, leader) =
        (setting.nodes.len(), if subject.has_leader { "leader" } else { "random" });
    let mut step = Step {
        fault: Some(kind.to_owned()),
        of: mix.of.clone(),
        duration: Some(Duration::from_millis(rng.u64(20..=60) * 100)),
        keep_majority: Some(mix.keep_majority.unwrap_or(true)),
        ..Step::default()
    };
    let mut target = one_of(rng, &[leader, "follower", "random"]);
    match kind {
        "partition" => {
            let shapes = [Shape::Isolate, Shape::Link, Shape::Bridge, Shape::Halves, Shape::Ring];
            let shape = one_of(rng, &shapes[..nodes.clamp(2, shapes.len())]);
            if shape == Shape::Isolate {
                step.direction =
                    Some(one_of(rng, &[Direction::Both, Direction::In, Direction::Out]));
            } else if shape == Shape::Bridge {
                // Followers may have nothing to say to each other, which could not be confirmed.
                target = "follower";
            }
            step.shape = Some(shape);
        }
        "loss" => step.percent = Some(one_of(rng, &[10, 25, 50])),
        "delay" => step.delay = Some(Duration::from_millis(one_of(rng, &[50, 150, 400]))),
        "kill" | "restart" | "upgrade" if rng.bool() => step.duration = None,
        "transfer" => (target, step.duration) = (leader, None),
        "remove" if subject.rejoins_with_data && rng.bool() => step.data = Some(Data::Kept),
        "corrupt" => step.damage = Some(one_of(rng, &[Damage::Truncate, Damage::Overwrite])),
        "clock" => {
            let seconds = one_of(rng, &[-3600, -30, -2, 2, 30, 3600]);
            step.offset = Some(jiff::SignedDuration::from_secs(seconds));
        }
        _ => {}
    }
    Ok(Step { target: Some(target.to_owned()), ..step })
}
