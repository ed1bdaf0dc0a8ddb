use super::hashicorp::{self, TERM_PATTERNS, inferred};
use crate::leadership::{Basis, KnownIssues, Remedy, SystemRemedy};
use crate::logs::Dialect;
use crate::version::Version;

pub(crate) static DIALECT: Dialect = Dialect {
    system: "consul",
    marks: &["agent.server", "agent.leader", "consul:", "Consul agent"],
    rules: &hashicorp::RULES,
    known_issues,
};

fn known_issues(version: Option<Version>) -> KnownIssues {
    let mut remedies = Vec::new();
    if version.is_none_or(|version| version < Version(1, 20, 0)) {
        remedies.push(inferred(TERM_PATTERNS, "Upgrade every server to Consul 1.20 or later, where pre-vote keeps a lone server from raising its term."));
    }
    let text = "Do not count on raft_multiplier: a larger one gives fewer losses, further apart, but does not prevent them.";
    let remedy = Remedy { text: text.into(), basis: Basis::Measured };
    remedies.push(SystemRemedy { remedy, ..inferred(&["non-voter-loop"], text) });
    remedies.push(inferred(&["non-voter-loop"], "Set autopilot.cleanup_dead_servers to false, so that a server that is cut off stays a voter."));
    let rejoin_bug = hashicorp::rejoin_bug(
        "Consul",
        version,
        &[Version(1, 13, 0)..=Version(1, 13, 3)],
        "Consul 1.13.0 to 1.13.3",
        "Upgrade to Consul 1.13.4, 1.14.0 or later, whose Raft library has the fix.",
    );
    KnownIssues { remedies, bugs: vec![rejoin_bug] }
}
