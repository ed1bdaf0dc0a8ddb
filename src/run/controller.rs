//! The run's side of the nemesis: it records the faults, and tells what the probes have seen.

use std::collections::HashMap;
use std::fs::File;
use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use anyhow::Result;
use async_trait::async_trait;
use parking_lot::Mutex;

use super::context::Run;
use super::running_system::RunningSystem;
use crate::bundle::{self, ControllerEvent};
use crate::history::fault::{EFFECT_NOT_LOOKED_FOR, FaultEvent, fate_of_damaged_member};
use crate::ids::{NodeId, PerSystem, SystemId};
use crate::leadership::Fact;
use crate::nemesis::{Controller, Request, ServerInfo};

pub(super) struct RunController {
    run: Arc<Run>,
    systems: PerSystem<RunningSystem>,
    /// The descriptions of the faults in force, by the faults' ids.
    descriptions: Mutex<HashMap<usize, String>>,
}

impl RunController {
    pub fn new(run: Arc<Run>, systems: PerSystem<RunningSystem>) -> RunController {
        RunController { run, systems, descriptions: Mutex::default() }
    }

    /// Counts the faults in force, and tells the user.
    fn announce(&self, event: FaultEvent) {
        let run = &self.run;
        match event {
            FaultEvent::Start { id, description, .. } => {
                run.unhealed.fetch_add(1, Ordering::Relaxed);
                run.news(format!("fault: {description}"));
                self.descriptions.lock().insert(id, description);
            }
            FaultEvent::Healed { id } => {
                run.live.count_heal();
                run.unhealed.fetch_sub(1, Ordering::Relaxed);
                let description = self.descriptions.lock().remove(&id).unwrap_or_default();
                run.news(format!("healed: {description}"));
            }
            FaultEvent::Problem { problem, .. } if problem == EFFECT_NOT_LOOKED_FOR => {}
            FaultEvent::Problem { problem, .. } => {
                run.news(format!("trouble with the fault: {problem}"));
            }
            FaultEvent::Skipped { kind, reason, .. } => {
                run.news(format!("skipped {kind}: {reason}"));
            }
            FaultEvent::Unmet { text } => run.news(text),
            FaultEvent::DamageSettled { is_kept, .. } => {
                run.news(fate_of_damaged_member(is_kept).to_owned());
            }
            FaultEvent::Confirmed { .. } | FaultEvent::Heal { .. } => {}
        }
    }
}

#[async_trait]
impl Controller for RunController {
    fn record(&self, mut event: FaultEvent) {
        // These two quote the output of commands and servers, which may hold a secret.
        if let FaultEvent::Problem { problem: text, .. } | FaultEvent::Unmet { text } = &mut event {
            *text = self.run.scrubber.scrub(text);
        }
        self.run.recorder.fault(&event);
        tracing::debug!(?event);
        self.announce(event);
    }

    fn append_to_saved_schedule(&self, text: &str) {
        let path = self.run.bundle.path(bundle::SCHEDULE);
        self.run.recorder.attempt(|| {
            File::options().create(true).append(true).open(path)?.write_all(text.as_bytes())
        });
    }

    fn leaders(&self) -> PerSystem<Option<NodeId>> {
        self.run.live.leaders()
    }

    fn voters(&self, system: SystemId) -> Vec<NodeId> {
        self.run.live.voters(system)
    }

    fn is_healthy(&self) -> bool {
        self.systems.keys().all(|system| self.run.live.unhealthy(system).is_none())
    }

    fn answers(&self, system: SystemId, node: NodeId) -> bool {
        self.run.live.answers(system, node)
    }

    fn server(&self, system: SystemId, node: NodeId) -> &ServerInfo {
        &self.systems[system].servers[node]
    }

    fn facts_in(&self, system: SystemId, line: &str) -> Vec<Fact> {
        self.run.plan.scenario.system(system).spec().logs.facts_in(line)
    }

    fn set_under_fault(&self, system: SystemId, node: NodeId, is_under_fault: bool) {
        // A server that a fault has released must answer a new probe before it counts as back.
        let forget_last_probe = !is_under_fault;
        self.run.live.set_under_fault(system, node, is_under_fault, forget_last_probe);
        if !is_under_fault {
            self.run.live.set_removed(system, node, false);
        }
    }

    fn note_stopped(&self, system: SystemId, node: NodeId) {
        self.run.live.set_under_fault(system, node, true, true);
        let plan = &self.run.plan;
        self.run.recorder.controller_event(&ControllerEvent::Stopped {
            system: plan.scenario.section(system).name.clone(),
            node: plan.node_name(node).to_owned(),
        });
    }

    async fn send(
        &self,
        system: SystemId,
        via: NodeId,
        request: Request,
        node: NodeId,
    ) -> Result<bool> {
        let nodes = &self.systems[system].nodes;
        let driver = self.run.plan.scenario.system(system);
        let answer = driver.membership_request(&nodes[via], request, &nodes[node]).await;
        let scrubbed = self.run.scrubber.scrub(&format!("{answer:?}"));
        tracing::debug!(?request, via = via.index(), node = node.index(), answer = scrubbed);
        if request == Request::IsMember && answer == Ok(false) {
            self.run.live.set_removed(system, node, true);
        }
        Ok(answer?)
    }
}
