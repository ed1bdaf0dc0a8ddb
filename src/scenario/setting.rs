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

#[cfg(test)]
mod tests {
    use std::fmt::Write;

    use super::*;

    /// What version 0.1.0 drew. People keep seeds that found a bug, so this file never changes.
    const RELEASED_PLANS: &str = include_str!("../../tests/fixtures/released-mixes.txt");

    const SEEDS: [u64; 3] = [1, 42, (1 << 53) - 1];
    /// The number of nodes, the scenario's keys, and the keys of its mix.
    const MIXES: [(usize, &str, &str); 11] = [
        (2, "system.name = 'etcd'", ""),
        (3, "system.name = 'etcd'", ""),
        (5, "system.name = 'etcd'", ""),
        (4, "system.name = 'consul'", "keep_majority = false, pause = '500ms',"),
        (7, "system = { name = 'nomad', version = '1.7.0' }", ""),
        (3, "system.name = 'galera'", ""),
        (3, "system.name = 'etcd'; overlay.use = 'none'; nemesis.repeat = 2", ""),
        (5, "system = [{ name = 'consul' }, { name = 'nomad' }]", "of = 'nomad',"),
        (5, "system.name = 'consul'", "faults = ['remove', 'corrupt', 'disk-full', 'kill'],"),
        (5, "system.name = 'etcd'", "faults = ['delay', 'clock', 'remove', 'partition'],"),
        (
            3,
            "system = { name = 'etcd', upgrade.version = '3.5.21' }",
            "faults = ['upgrade', 'transfer', 'loss', 'loss'],",
        ),
    ];

    /// Each step of the plan, after the order in which it would try the nodes.
    fn describe_plan(text: &str, nodes: usize, seed: u64) -> String {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        let scenario = Scenario::load(file.path().to_str().unwrap(), &[]).unwrap();
        let mut hosts = Hosts::of_lab(nodes);
        hosts.lab = false;
        hosts.hosts.iter_mut().for_each(|host| host.allow_clock_jumps = true);

        let steps = scenario.moves(&hosts, seed).unwrap();
        let passes = scenario.file.nemesis.repeat.map_or(1, u16::from);
        let mut lines = String::new();
        for (step, order) in crate::nemesis::with_node_orders(&steps, passes, seed, nodes) {
            writeln!(lines, "{order:?} {step}").unwrap();
        }
        lines
    }

    #[test]
    fn a_seed_draws_the_plan_and_the_node_orders_that_were_released() {
        let mut plans = String::new();
        for (nodes, scenario_keys, mix_keys) in MIXES {
            let steps = format!(
                "nemesis.steps = [{{ {mix_keys} fault = 'mix', duration = '30s' }}, \
                 {{ until = 'healthy' }}, {{ {mix_keys} fault = 'mix', duration = '5s' }}]"
            );
            let text = format!("{}\n{steps}", scenario_keys.replace("; ", "\n"));
            for seed in SEEDS {
                writeln!(plans, "# {nodes} nodes, seed {seed}: {scenario_keys}; {mix_keys}")
                    .unwrap();
                plans += &describe_plan(&text, nodes, seed);
            }
        }
        for (number, (drawn, released)) in plans.lines().zip(RELEASED_PLANS.lines()).enumerate() {
            assert_eq!(drawn, released, "line {}", number + 1);
        }
        assert_eq!(plans.lines().count(), RELEASED_PLANS.lines().count());
    }
}
