//! `clock`: moves a host's wall clock, and puts it back by the time since boot.

use super::{Change, FaultContext, Kind, Need, Plan};
use crate::config_error::require;
use crate::history::fault::CLOCK_MARK;
use crate::nemesis::target::Target;
use crate::time::nanos;
use crate::words::format_duration;

const YEAR_SECONDS: u64 = 366 * 24 * 3600;

pub(super) const KIND: Kind = Kind {
    name: "clock",
    summary: "Moves a host's clock by an `offset`; only on hosts with allow_clock_jumps, and never in a lab",
    keys: &["offset"],
    may_be_instant: false,
    tools: &[],
    needs: Some(Need::OwnClock),
    admits: |strike, setting| {
        let why = "a lab's clock is this machine's, so it never jumps. Use --hosts, with machines of their own";
        require(!setting.is_lab, "fault", why)?;
        let reachable =
            |node: &usize| !matches!(strike.target, Target::Node(named) if named != *node);
        for node in (0..setting.nodes.len()).filter(reachable) {
            let name = &setting.nodes[node];
            let why = format!(
                "this could move the clock of {name}. If it may, set allow_clock_jumps = true for it in the hosts file"
            );
            require(setting.clocks[node], "fault", &why)?;
        }
        let seconds = strike.step.offset.unwrap_or_default().unsigned_abs().as_secs();
        let why = "give an `offset` of 1 s to a year either way, such as \"-30s\"";
        require((1..=YEAR_SECONDS).contains(&seconds), "offset", why)
    },
    plan,
};

fn plan(aim: &FaultContext) -> Plan {
    let offset = aim.strike.step.offset.unwrap_or_default();
    let (milliseconds, length) =
        (offset.as_millis(), format_duration(nanos(offset.unsigned_abs())));
    let slack = (milliseconds.abs() / 10).max(500);
    let change = |_| Change {
        apply: format!("shift_clock {milliseconds} '{CLOCK_MARK}'"),
        undo: format!("shift_clock 0 '{CLOCK_MARK}'"),
        witness: Some(format!(
            "off=$(clock_shift)\n[ $((off - {milliseconds})) -gt -{slack} ]\n[ $((off - {milliseconds})) -lt {slack} ]\necho \"its clock was off by $off ms\""
        )),
        ..Change::default()
    };
    let way = if offset.is_negative() { "back" } else { "ahead" };
    let description = format!("clock of {} set {length} {way}", aim.names(aim.targets));
    Plan { witnesses_heal: true, ..aim.on_targets(description, change) }
}
