//! A scenario's schedule, checked against its systems and the hosts.

use anyhow::Result;

use super::sources::{explain, path, unknown};
use super::{Hosts, Scenario};
use crate::nemesis::schedule::Move;
use crate::nemesis::validate::{Flaw, Setting, Subject};
use crate::overlay::{Kind, existing};
use crate::systems::{Membership, Version};

impl Scenario {
    /// Its systems, as faults see them.
    pub fn subjects(&self) -> Vec<Subject> {
        let subject = |at: usize| {
            let (about, section) = (self.systems[at].about(), &self.file.system[at]);
            let switch = section.attach.as_ref().and_then(|attach| {
                existing::commands(
                    attach.unit.as_ref(),
                    attach.stop.as_ref().zip(attach.start.as_ref()),
                )
            });
            let upgraded = section
                .upgrade
                .as_ref()
                .map(|upgrade| upgrade.version.as_deref().and_then(Version::find));
            let mut versions = [section.version()].into_iter().chain(upgraded);
            Subject {
                name: about.name,
                raft_port: self.raft_port(self.base_of(at).unwrap_or(at)),
                has_leader: about.has_leader,
                is_deployed: section.attach.is_none(),
                switch,
                has_membership: about.membership != Membership::Fixed,
                rejoins_with_data: about.membership == Membership::WipedOrKept,
                can_transfer: about.can_transfer(section.version()),
                may_transfer: versions.any(|version| about.may_transfer(version)),
                log_files: about.write_ahead_log,
                has_upgrade: section.upgrade.is_some(),
            }
        };
        (0..self.systems.len()).map(subject).collect()
    }

    /// One pass through its schedule.
    pub fn moves(&self, hosts: &Hosts, seed: u64) -> Result<Vec<Move>> {
        let (nodes, overlay) = (hosts.names(), &self.file.overlay);
        if let Some(stranger) =
            overlay.sites.iter().flatten().flatten().find(|name| !nodes.contains(name))
        {
            return Err(self
                .sources
                .error(&path(&[&"overlay", &"sites"]), &unknown("node", stranger, &nodes)));
        }
        let setting = Setting {
            nodes: &nodes,
            systems: &self.subjects(),
            ports: &(0..self.systems.len()).flat_map(|at| self.ports(at).1).collect::<Vec<_>>(),
            has_overlay: overlay.kind != Kind::None,
            owns_overlay: overlay.is_ours(),
            is_lab: hosts.lab,
            clocks: &hosts.hosts.iter().map(|host| host.allow_clock_jumps).collect::<Vec<_>>(),
        };
        self.file.nemesis.moves(&setting, seed).map_err(|Flaw { step, key, problem }| {
            self.sources.error(&path(&[&"nemesis", &"steps", &step, &key]), &explain(problem))
        })
    }
}
