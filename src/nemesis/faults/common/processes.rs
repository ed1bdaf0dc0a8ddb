//! The key `process`, and the scripts that stop and start a node's processes.

use std::time::Duration;

use crate::config_error::{Checked, unknown};
use crate::host::process_name::short;
use crate::ids::NodeId;
use crate::nemesis::environment::TestedSystem;
use crate::nemesis::fault::{MixDraw, StepContext};
use crate::nemesis::plan::{FaultContext, FaultPlan, HostChange, ServerEffect};

/// How long a server gets to shut down by itself, before it is killed.
const SHUTDOWN_PATIENCE: Duration = Duration::from_secs(30);
const QUICK_SHUTDOWN_PATIENCE: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "UPPERCASE")]
pub(crate) enum Signal {
    Kill,
    Term,
}

pub(crate) fn validate(process: Option<&str>, step: &StepContext) -> Checked<()> {
    let known: Vec<&str> = step.system.processes.iter().map(|name| short(name)).collect();
    match process.filter(|process| !known.contains(process)) {
        Some(process) => Err(unknown("process", "process", process, known)),
        None => Ok(()),
    }
}

/// Draws the key for a hunt. On a node with only one process, it would change nothing.
pub(crate) fn explore(draw: &mut MixDraw) -> Option<String> {
    let all = &draw.system.processes;
    draw.sometimes(all).filter(|_| all.len() > 1).map(|name| short(&name).to_owned())
}

/// The processes of a node that a fault acts on, in the order that they start.
pub(crate) struct Processes<'a> {
    system: &'a TestedSystem,
    names: Vec<&'a str>,
}

impl<'a> Processes<'a> {
    /// The process that a step names, or else all.
    pub fn select(process: Option<&str>, system: &'a TestedSystem) -> Processes<'a> {
        let all = system.processes.iter().map(String::as_str);
        let names =
            all.filter(|&name| process.is_none_or(|wanted| wanted == short(name))).collect();
        Processes { system, names }
    }

    pub fn all(system: &'a TestedSystem) -> Processes<'a> {
        Processes::select(None, system)
    }

    /// Such as `etcd on n1` or, for one of several processes, `the sentinel process of valkey on n1`.
    pub fn describe(&self, context: &FaultContext) -> String {
        if self.names.len() == self.system.processes.len() {
            context.target_servers()
        } else {
            let names: Vec<&str> = self.names.iter().map(|name| short(name)).collect();
            let names = if names == [self.system.name.as_str()] { vec!["server"] } else { names };
            format!("the {} process of {}", names.join(", "), context.target_servers())
        }
    }

    pub fn names(&self) -> &[&str] {
        &self.names
    }

    /// The script that has `lines` for each of the processes.
    pub fn script(&self, lines: impl Fn(&str) -> String) -> String {
        self.names.iter().map(|name| lines(name)).collect::<Vec<_>>().join("\n")
    }

    /// Starts those of the processes that do not run.
    pub fn start_script(&self) -> String {
        self.script(|process| format!("start {process}"))
    }

    pub fn stop_script(&self, signal: Signal) -> String {
        self.stop_within(signal, SHUTDOWN_PATIENCE)
    }

    /// For a server that is out of its cluster, and so has nothing to hand over.
    pub fn quick_stop_script(&self) -> String {
        self.stop_within(Signal::Term, QUICK_SHUTDOWN_PATIENCE)
    }

    /// Stops the last process first, since it may depend on those that started before it.
    fn stop_within(&self, signal: Signal, patience: Duration) -> String {
        let server = self.system.processes.first().map(String::as_str);
        let stop = |process: &&str| {
            let signal = match signal {
                Signal::Term if server == Some(process) => self.system.stop_signal.to_string(),
                Signal::Term | Signal::Kill => signal.to_string(),
            };
            format!("stop {process} {signal} {}", patience.as_secs())
        };
        self.names.iter().rev().map(stop).collect::<Vec<_>>().join("\n")
    }

    /// A plan whose `change` stops these processes on each target. If the server is not among them
    /// it runs on, and may keep the lead.
    pub fn stopping_plan(
        &self,
        description: String,
        context: &FaultContext,
        change: impl Fn(NodeId) -> HostChange,
    ) -> FaultPlan {
        let server = self.system.processes.first().map(String::as_str);
        let stops_server = self.names.first().copied() == server;
        let effect = if stops_server { ServerEffect::Stopped } else { ServerEffect::Impaired };
        FaultPlan { servers: Some(effect), ..context.on_targets(description, change) }
    }

    /// The change that stops the processes on one node, and whose undoing starts them again.
    pub fn stop(&self, node: NodeId, signal: Signal) -> HostChange {
        HostChange::new(node, self.stop_script(signal), self.start_script())
            .confirmed_by(self.confirm_exit_script())
    }

    pub fn confirm_exit_script(&self) -> String {
        let confirm = |process: &&str| {
            let subject = if self.system.processes.len() == 1 { "it" } else { short(process) };
            format!(
                r#"read -r status <"$run/{process}/exit"
                family_is_gone {process} || {{ echo 'because a child still runs'; exit 1; }}
                printf %s "{subject} exited with status $status""#
            )
        };
        self.names.iter().map(confirm).collect::<Vec<_>>().join("\nprintf ', '\n")
    }
}
