//! One answer for every level.

use std::collections::BTreeMap;
use std::fmt;

use strum::VariantArray;

use super::anomaly::Anomaly;
use crate::checker::describe;
use crate::checker::isolation_level::IsolationLevel;
use crate::checker::report::IsolationReport;

impl IsolationReport {
    /// The `anomalies` come gravest first. `is_cleared` says whether the search for what a level
    /// forbids was complete.
    pub(super) fn new(
        level: IsolationLevel,
        anomalies: &[Anomaly],
        is_cleared: impl Fn(IsolationLevel) -> bool,
        exact: bool,
    ) -> IsolationReport {
        let mut allowed = Vec::new();
        let mut ruled_out_by = BTreeMap::new();
        for &level in IsolationLevel::VARIANTS {
            if let Some(anomaly) = anomalies.iter().find(|anomaly| anomaly.rules_out(level)) {
                ruled_out_by.insert(level, anomaly.kind());
            } else if is_cleared(level) {
                allowed.push(level);
            }
        }
        let not_allowed = ruled_out_by.keys().copied().collect();
        IsolationReport { level, allowed, not_allowed, ruled_out_by, exact }
    }
}

impl fmt::Display for IsolationReport {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut clauses = Vec::new();
        if self.allowed == IsolationLevel::VARIANTS {
            clauses.push("allows every level, up to strict serializable".to_owned());
        } else if !self.allowed.is_empty() {
            clauses.push(format!("allows {}", in_words(&self.allowed, "and")));
        }
        let kind = |level: &IsolationLevel| self.ruled_out_by.get(level);
        for levels in self.not_allowed.chunk_by(|a, b| kind(a) == kind(b)) {
            let Some(kind) = kind(&levels[0]) else { continue };
            clauses.push(if levels == IsolationLevel::VARIANTS {
                format!("allows no level, not even read committed ({kind})")
            } else {
                format!("not {} ({kind})", in_words(levels, "or"))
            });
        }
        let mut undecided = IsolationLevel::VARIANTS.to_vec();
        undecided
            .retain(|level| !self.allowed.contains(level) && !self.not_allowed.contains(level));
        if undecided == IsolationLevel::VARIANTS {
            clauses.push("no level was decided".to_owned());
        } else if !undecided.is_empty() {
            clauses.push(format!("undecided on {}", in_words(&undecided, "and")));
        }
        let sentence = clauses.join("; ");
        write!(f, "{}{}.", sentence[..1].to_uppercase(), &sentence[1..])?;
        if !self.exact && !self.allowed.is_empty() {
            f.write_str(
                " Registers hide the order of their writes, so this is weaker than a pass of \
                 list-append: an anomaly may have gone unseen.",
            )?;
        }
        Ok(())
    }
}

/// `a, b and c`, or with another `conjunction`.
fn in_words(levels: &[IsolationLevel], conjunction: &str) -> String {
    let names: Vec<String> = levels.iter().map(|level| level.in_words().to_owned()).collect();
    describe::list(&names, names.len()).replace(" and ", &format!(" {conjunction} "))
}
