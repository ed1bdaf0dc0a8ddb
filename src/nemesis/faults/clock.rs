//! `clock`: moves a host's wall clock, and puts it back by the time since boot.

use std::ops::RangeInclusive;

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};

use crate::config_error::{Checked, require};
use crate::history::fault::CLOCK_MARK;
use crate::nemesis::fault::{Fault, MixDraw, StepContext};
use crate::nemesis::need::Need;
use crate::nemesis::plan::{FaultContext, FaultPlan, HostChange};
use crate::time::nanos;
use crate::words::format_duration;

/// From a second to a year.
const OFFSET_SECONDS: RangeInclusive<u64> = 1..=366 * 24 * 3600;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Clock {
    offset: SignedDuration,
}

impl Fault for Clock {
    const NAME: &str = "clock";
    const SUMMARY: &str = "Moves a host's clock by an `offset`; only on hosts with \
                           allow_clock_jumps, and never in a lab";
    const NEEDS: &[Need] = &[Need::OwnClock];

    fn validate(&self, step: &StepContext) -> Checked<()> {
        let why = "a lab's clock is this machine's, so it never jumps. Use --hosts, with machines \
                   of their own";
        require(!step.environment.is_lab, "fault", why)?;
        for (node, name) in step.environment.node_names.iter_enumerated() {
            let why = format!(
                "this could move the clock of {name}. If it may, set allow_clock_jumps = true for \
                 it in the hosts file"
            );
            require(
                !step.target.may_choose(node) || step.environment.allows_clock_jumps[node],
                "fault",
                &why,
            )?;
        }
        let why = "give an `offset` of 1 s to a year either way, such as \"-30s\"";
        require(OFFSET_SECONDS.contains(&self.offset.unsigned_abs().as_secs()), "offset", why)
    }

    fn plan(&self, context: &FaultContext) -> FaultPlan {
        let milliseconds = self.offset.as_millis();
        let tolerance = (milliseconds.abs() / 10).max(500);
        let change = |target| {
            let apply = format!("shift_clock {milliseconds} '{CLOCK_MARK}'");
            let undo = format!("shift_clock 0 '{CLOCK_MARK}'");
            HostChange::new(target, apply, undo).confirmed_by(format!(
                r#"off=$(clock_shift)
                [ $((off - {milliseconds})) -gt -{tolerance} ]
                [ $((off - {milliseconds})) -lt {tolerance} ]
                echo "its clock was off by $off ms""#
            ))
        };
        let length = format_duration(nanos(self.offset.unsigned_abs()));
        let way = if self.offset.is_negative() { "back" } else { "ahead" };
        let description = format!("clock of {} set {length} {way}", context.target_names());
        FaultPlan { confirm_fails_once_healed: true, ..context.on_targets(description, change) }
    }

    fn draw(draw: &mut MixDraw) -> Clock {
        let seconds = draw.one_of(&[-3600, -30, -2, 2, 30, 3600]);
        Clock { offset: SignedDuration::from_secs(seconds) }
    }

    fn simpler(&self) -> Vec<Clock> {
        match self.offset.as_secs() / 2 {
            0 => Vec::new(),
            half => vec![Clock { offset: SignedDuration::from_secs(half) }],
        }
    }
}
