use super::hashicorp::{self, TERM_PATTERNS, inferred};
use crate::leadership::KnownIssues;
use crate::logs::Dialect;
use crate::version::Version;

pub(crate) static DIALECT: Dialect = Dialect {
    system: "nomad",
    marks: &["nomad.", "nomad:", "Nomad agent"],
    rules: &hashicorp::RULES,
    known_issues,
};

fn known_issues(version: Option<Version>) -> KnownIssues {
    let mut remedies = Vec::new();
    if version.is_none_or(|version| version < Version(1, 9, 0)) {
        remedies.push(inferred(TERM_PATTERNS, "Upgrade every server to Nomad 1.9 or later, where pre-vote keeps a lone server from raising its term."));
    }
    remedies.push(inferred(&["non-voter-loop"], "Set autopilot.cleanup_dead_servers to false, so that a server that is cut off stays a voter."));
    let rejoin_bug = hashicorp::rejoin_bug(
        "Nomad",
        version,
        &[Version(1, 3, 3)..=Version(1, 3, 6), Version(1, 4, 0)..=Version(1, 4, 1)],
        "Nomad 1.3.3 to 1.3.6, 1.4.0 and 1.4.1",
        "Upgrade to Nomad 1.3.7, 1.4.2 or later, whose Raft library has the fix.",
    );
    KnownIssues { remedies, bugs: vec![rejoin_bug] }
}
