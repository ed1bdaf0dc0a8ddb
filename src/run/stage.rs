//! The run, as the nemesis sees it.

use std::collections::HashMap;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use async_trait::async_trait;

use super::Run;
use super::servers::Service;
use crate::bundle::ControllerEvent;
use crate::history::fault::{EFFECT_NOT_LOOKED_FOR, FaultEvent};
use crate::nemesis::{Request, Server, Stage};

pub(super) struct Running {
    pub run: Arc<Run>,
    pub services: Vec<Service>,
    /// Of the faults in force, by id.
    pub descriptions: Mutex<HashMap<usize, String>>,
}

#[async_trait]
impl Stage for Running {
    fn record(&self, event: FaultEvent) {
        let (run, mut descriptions) =
            (&self.run, self.descriptions.lock().unwrap_or_else(PoisonError::into_inner));
        // These quote what commands and servers said.
        let event = match event {
            FaultEvent::Problem { id, problem } => {
                FaultEvent::Problem { id, problem: run.scrubber.scrub(&problem) }
            }
            FaultEvent::Unmet { text } => FaultEvent::Unmet { text: run.scrubber.scrub(&text) },
            other => other,
        };
        run.recorder.fault(&event);
        tracing::debug!(?event);
        match event {
            FaultEvent::Start { id, description, .. } => {
                run.unhealed.fetch_add(1, Ordering::Relaxed);
                run.news(format!("fault: {description}"));
                descriptions.insert(id, description);
            }
            FaultEvent::Healed { id } => {
                run.live.count_heal();
                run.unhealed.fetch_sub(1, Ordering::Relaxed);
                run.news(format!("healed: {}", descriptions.remove(&id).unwrap_or_default()));
            }
            FaultEvent::Problem { problem, .. } if problem == EFFECT_NOT_LOOKED_FOR => {}
            FaultEvent::Problem { problem, .. } => {
                run.news(format!("trouble with the fault: {problem}"))
            }
            FaultEvent::Skipped { kind, reason, .. } => {
                run.news(format!("skipped {kind}: {reason}"))
            }
            FaultEvent::Unmet { text } => run.news(text),
            FaultEvent::Confirmed { .. } | FaultEvent::Heal { .. } => {}
        }
    }

    fn leaders(&self) -> Vec<Option<usize>> {
        self.run.live.leaders()
    }

    fn voters(&self, system: usize) -> Vec<usize> {
        self.run.live.voters(system)
    }

    fn is_healthy(&self) -> bool {
        (0..self.services.len()).all(|system| self.run.live.unhealthy(system).is_none())
    }

    fn answers(&self, system: usize, node: usize) -> bool {
        self.run.live.answers(system, node)
    }

    fn servers(&self, system: usize) -> &[Server] {
        &self.services[system].servers
    }

    fn excuse(&self, system: usize, node: usize, excused: bool) {
        self.run.live.set_excused(system, node, excused, !excused);
        if !excused {
            self.run.live.set_removed(system, node, false);
        }
    }

    fn note_stopped(&self, system: usize, node: usize) {
        self.run.live.set_excused(system, node, true, true);
        let plan = &self.run.plan;
        let (system, node) =
            (plan.scenario.file.system[system].name.clone(), plan.hosts.hosts[node].name.clone());
        self.run.recorder.controller_event(&ControllerEvent::Stopped { system, node });
    }

    async fn ask(&self, system: usize, via: usize, request: Request, node: usize) -> Result<bool> {
        let nodes = &self.services[system].nodes;
        let answer =
            self.run.plan.scenario.systems[system].ask(&nodes[via], request, &nodes[node]).await;
        tracing::debug!(
            ?request,
            via,
            node,
            answer = self.run.scrubber.scrub(&format!("{answer:?}"))
        );
        if request == Request::IsMember && answer == Ok(false) {
            self.run.live.set_removed(system, node, true);
        }
        Ok(answer?)
    }
}
