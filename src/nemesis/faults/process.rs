//! `kill`, `restart`, `pause` and `upgrade`: what happens to a server's process.

use std::time::Duration;

use super::{Blow, Change, FaultContext, Kind, Plan, deployed};
use crate::config_error::require;
use crate::host::quote;

/// How long a server gets to shut down by itself.
const SHUTDOWN: Duration = Duration::from_secs(30);

pub(super) const KILL: Kind = Kind {
    name: "kill",
    summary: "Ends a server with SIGKILL, and starts it again: at once, or after the `duration`",
    keys: &[],
    may_be_instant: true,
    tools: &[],
    needs: None,
    admits: deployed,
    plan: |aim| ending(aim, format!("{} killed", aim.label()), |_| stop(aim, "KILL")),
};

pub(super) const RESTART: Kind = Kind {
    name: "restart",
    summary: "The same with SIGTERM. Aimed at `each`, a rolling restart",
    admits: |strike, setting| {
        let subject = &setting.systems[strike.system];
        let why = "give the server's `unit`, or its `stop` and `start`, in [system.attach]";
        require(subject.is_deployed || subject.switch.is_some(), "fault", why)
    },
    plan: |aim| {
        let change = |member: usize| match &aim.subject.switch {
            Some((down, up)) => Change {
                apply: down.clone(),
                undo: up.clone(),
                witness: Some(format!(
                    "[ -z \"$(ss -Hltn sport = :{})\" ]\necho 'its port closed'",
                    aim.subject.raft_port
                )),
                ..Change { member, ..Change::default() }
            },
            None => stop(aim, "TERM"),
        };
        ending(aim, format!("{} restarted", aim.label()), change)
    },
    ..KILL
};

pub(super) const PAUSE: Kind = Kind {
    name: "pause",
    summary: "Freezes a server with SIGSTOP, and resumes it",
    may_be_instant: false,
    plan: |aim| {
        let process = aim.subject.name;
        let change = |_| Change {
            apply: format!("pause {process}"),
            undo: format!("resume {process}"),
            witness: Some(format!(
                r#"alive {process}
                [ "$state" = T ]
                family_is_paused {process} || {{ echo 'because a child still runs'; exit 1; }}
                echo 'the kernel showed it stopped'"#
            )),
            ..Change::default()
        };
        let plan = aim.on_targets(format!("{} paused", aim.label()), change);
        Plan { blow: Some(Blow::Impairs), ..plan }
    },
    ..KILL
};

pub(super) const UPGRADE: Kind = Kind {
    name: "upgrade",
    summary: "A restart into the program that system.upgrade names. Aimed at `each`, a rolling upgrade",
    admits: |strike, setting| {
        let why = "name the new program, as in system.upgrade.version = \"3.5.21\" or system.upgrade.binary";
        deployed(strike, setting)?;
        require(setting.systems[strike.system].has_upgrade, "fault", why)
    },
    plan: |aim| {
        let upgrade = |member: usize| aim.servers[member].upgrade.clone().unwrap_or_default();
        let change = |member: usize| {
            let (stop, path) = (stop(aim, "TERM"), quote(&upgrade(member).0));
            let switch = format!("printf '%s\\n' {path} >\"$run/{}/program\"", aim.subject.name);
            Change { apply: format!("{}\n{switch}", stop.apply), ..stop }
        };
        ending(aim, format!("{} upgraded to {}", aim.label(), upgrade(aim.targets[0]).1), change)
    },
    ..KILL
};

pub(super) fn stop(aim: &FaultContext, signal: &str) -> Change {
    let process = aim.subject.name;
    Change {
        apply: format!("stop {process} {signal} {}", SHUTDOWN.as_secs()),
        undo: format!("start {process}"),
        witness: Some(format!(
            r#"read -r status <"$run/{process}/exit"
            family_is_gone {process} || {{ echo 'because a child still runs'; exit 1; }}
            echo "it exited with status $status""#
        )),
        ..Change::default()
    }
}

pub(super) fn ending(
    aim: &FaultContext,
    description: String,
    change: impl Fn(usize) -> Change,
) -> Plan {
    Plan { blow: Some(Blow::Ends), ..aim.on_targets(description, change) }
}
