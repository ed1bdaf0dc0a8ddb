//! Vault with integrated storage. Its logs are read; it is not deployed.

use super::hashicorp::{self, TERM_PATTERNS, inferred};
use crate::leadership::KnownIssues;
use crate::logs::Dialect;
use crate::version::Version;

pub(crate) static DIALECT: Dialect = Dialect {
    system: "vault",
    marks: &["storage.raft", "ha.raft", "core:", "Vault s", "Vault v"],
    rules: &hashicorp::RULES,
    known_issues,
};

fn known_issues(version: Option<Version>) -> KnownIssues {
    let upgrade = "Upgrade every server to Vault 1.18 or later, where pre-vote keeps a lone server from raising its term.";
    let lacks_pre_vote = version.is_none_or(|version| version < Version(1, 18, 0));
    KnownIssues {
        remedies: lacks_pre_vote.then(|| inferred(TERM_PATTERNS, upgrade)).into_iter().collect(),
        bugs: Vec::new(),
    }
}
