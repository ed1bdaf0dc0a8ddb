//! A scenario's schedule, validated against its systems and the hosts.

use anyhow::Result;

use super::messages::unknown;
use super::sources::path;
use super::{Hosts, Scenario};
use crate::ids::{PerSystem, SystemId};
use crate::nemesis::schedule::Step;
use crate::nemesis::{Environment, TestedSystem};
use crate::overlay::{Kind, existing};
use crate::systems::Membership;
use crate::version::Version;

impl Scenario {
    /// The steps of one pass through the schedule, with each mix drawn from `seed`.
    pub fn steps(&self, hosts: &Hosts, seed: u64) -> Result<Vec<Step>> {
        self.validate_sites(hosts)?;
        let steps = self.file.nemesis.expand(&self.environment(hosts), seed);
        steps.map_err(|error| self.sources.error_in_step(error))
    }

    /// What the faults have to work with.
    pub fn environment(&self, hosts: &Hosts) -> Environment {
        let peer_ports = self.system_ids().flat_map(|system| self.peer_ports(system));
        Environment {
            node_names: hosts.names().into(),
            systems: self.tested_systems(),
            peer_ports: peer_ports.map(|(name, number)| (name.to_owned(), number)).collect(),
            has_overlay: self.file.overlay.kind != Kind::None,
            owns_overlay: self.file.overlay.is_ours(),
            is_lab: hosts.lab,
            allows_clock_jumps: hosts.hosts.iter().map(|host| host.allow_clock_jumps).collect(),
        }
    }

    /// The systems, as faults see them.
    pub fn tested_systems(&self) -> PerSystem<TestedSystem> {
        self.system_ids().map(|system| self.tested_system(system)).collect()
    }

    fn tested_system(&self, system: SystemId) -> TestedSystem {
        let spec = self.system(system).spec();
        let section = self.section(system);
        let stop_and_start = section.attach.as_ref().and_then(|attach| {
            let commands = attach.stop.as_ref().zip(attach.start.as_ref());
            existing::commands(attach.unit.as_ref(), commands)
        });
        let may_transfer_once_upgraded = section.upgrade.as_ref().is_some_and(|upgrade| {
            spec.may_transfer(upgrade.version.as_deref().and_then(Version::find))
        });
        let processes = self.processes(system).iter();
        TestedSystem {
            name: spec.name.to_owned(),
            processes: processes.map(|process| process.name_on_host.clone()).collect(),
            raft_port: self.leadership_port(system),
            has_leader: spec.has_leader,
            election_timeout: self.system(system).election_timeout(&section.config),
            logs_elections: spec.logs.knows_wins(),
            logs_campaigns: spec.logs.knows_campaigns(),
            is_deployed: section.attach.is_none(),
            stop_and_start,
            stop_signal: spec.stop_signal,
            has_membership: spec.membership != Membership::Fixed,
            rejoins_with_data: spec.membership == Membership::WipedOrKept,
            title: spec.title.to_owned(),
            transfer_since: spec.transfer_since,
            can_transfer: spec.can_transfer(section.version()),
            may_transfer: spec.may_transfer(section.version()) || may_transfer_once_upgraded,
            data_files: spec.data_files.clone(),
            has_upgrade: section.upgrade.is_some(),
        }
    }

    /// The overlay's sites name nodes, which are known only once the hosts are.
    fn validate_sites(&self, hosts: &Hosts) -> Result<()> {
        let nodes = hosts.names();
        let mut named = self.file.overlay.sites.iter().flatten().flatten();
        let Some(name) = named.find(|name| !nodes.contains(name)) else { return Ok(()) };
        Err(self.sources.error(&path(&[&"overlay", &"sites"]), &unknown("node", name, &nodes)))
    }
}

#[cfg(test)]
mod tests {
    use std::fmt::Write;

    use super::*;
    use crate::nemesis::schedule::with_seeds;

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

        let steps = scenario.steps(&hosts, seed).unwrap();
        let passes = scenario.file.nemesis.passes();
        let mut lines = String::new();
        for (step, step_seed) in with_seeds(&steps, passes, seed, nodes) {
            let order: Vec<usize> =
                step_seed.node_order(nodes).into_iter().map(usize::from).collect();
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
