//! An environment and short ways to write schedules, for unit tests.

use super::environment::{Environment, TestedSystem};
use super::schedule::Schedule;

/// Nodes `n1`, `n2` and so on, with the one system `store`, which can take every fault.
pub(crate) fn environment(node_count: usize) -> Environment {
    let store = TestedSystem {
        election_timeout: std::time::Duration::from_secs(1),
        name: "store".to_owned(),
        processes: vec!["store".to_owned()],
        raft_port: 2380,
        has_leader: true,
        logs_elections: true,
        logs_campaigns: true,
        is_deployed: true,
        stop_and_start: None,
        has_membership: true,
        stop_signal: super::StopSignal::Term,
        rejoins_with_data: true,
        title: "Store".to_owned(),
        transfer_since: None,
        can_transfer: true,
        may_transfer: true,
        data_files: [("write_ahead_log", "wal/*"), ("snapshot", "snap/*")]
            .map(|(name, pattern)| (name.to_owned(), vec![pattern.to_owned()]))
            .into(),
        has_upgrade: true,
    };
    Environment {
        node_names: (1..=node_count).map(|number| format!("n{number}")).collect(),
        systems: vec![store].into(),
        peer_ports: vec![("raft".to_owned(), 2380), ("gossip".to_owned(), 8301)],
        has_overlay: true,
        owns_overlay: true,
        is_lab: false,
        allows_clock_jumps: vec![true; node_count].into(),
    }
}

/// Each step is the inside of an inline table, such as `fault = 'kill', target = 'n1'`.
pub(super) fn schedule(steps: &[&str]) -> Schedule {
    let tables: Vec<String> = steps.iter().map(|step| format!("{{ {step} }}")).collect();
    toml::from_str(&format!("steps = [{}]", tables.join(", "))).unwrap()
}
