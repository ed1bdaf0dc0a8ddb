//! The remedies and the known bugs that apply to one system at one version.

use serde::{Deserialize, Serialize};

use super::reproduction::RemedyTest;
use super::signal::PRE_VOTE;

#[derive(Clone, Debug, Default)]
pub(crate) struct KnownIssues {
    pub remedies: Vec<SystemRemedy>,
    pub bugs: Vec<KnownBug>,
}

/// Something to try, as a diagnosis gives it.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Remedy {
    pub text: String,
    pub basis: Basis,
    /// How a sweep tests the remedy on a reproduction, if one can.
    #[serde(skip)]
    pub test: Option<RemedyTest>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Basis {
    /// Seen to work on real servers.
    Measured,
    /// Follows from the mechanism or from the makers' notes, and was not run.
    #[default]
    Inferred,
}

/// A remedy from a system's file.
#[derive(Clone, Debug)]
pub(crate) struct SystemRemedy {
    /// The names of the causes and the patterns that it helps against.
    pub causes: Vec<String>,
    pub remedy: Remedy,
    /// The key of `system.config` that applies the remedy when it is true.
    pub switch: Option<String>,
}

/// A bug that some versions of a system have.
#[derive(Clone, Debug)]
pub(crate) struct KnownBug {
    pub name: String,
    /// The name of the pattern that it brings about.
    pub cause: String,
    pub status: BugStatus,
    /// The versions that have it, in words.
    pub affected: String,
    pub remedy: String,
}

/// Whether the servers have a bug. `build` is their title and version, such as "Consul 1.13.1".
#[derive(Clone, Debug)]
pub(crate) enum BugStatus {
    Present { build: String },
    Absent { build: String },
    VersionUnknown,
}

impl Remedy {
    pub fn inferred(text: impl Into<String>) -> Remedy {
        Remedy { text: text.into(), basis: Basis::Inferred, test: None }
    }

    pub(super) fn tested_by(self, test: RemedyTest) -> Remedy {
        Remedy { test: Some(test), ..self }
    }
}

/// A cause's general remedies, and then a system's own. What the system says of a longer timeout
/// goes into the general advice to raise it, and is left out where that advice is not given.
pub(super) fn join_remedies(mut general: Vec<Remedy>, of_system: Vec<Remedy>) -> Vec<Remedy> {
    let raises_timeout = |remedy: &Remedy| remedy.test == Some(RemedyTest::LongerTimeout);
    for own in of_system {
        if !raises_timeout(&own) {
            general.push(own);
        } else if let Some(advice) = general.iter_mut().find(|remedy| raises_timeout(remedy)) {
            advice.text += &format!(" {}", own.text);
            advice.basis = own.basis;
        }
    }
    general
}

impl KnownIssues {
    /// Takes a scenario's `system.config`. A remedy that the scenario already applies is dropped,
    /// and one that it turns off says so.
    pub fn fit_to_config(&mut self, config: &toml::Table) {
        self.remedies.retain_mut(|SystemRemedy { remedy, switch, .. }| {
            let Some(key) = switch else { return true };
            let Some(value) = config.get(key) else { return true };
            let is_on = value.as_bool() == Some(true) || value.as_str() == Some("true");
            if !is_on {
                remedy.text += &format!(
                    " This scenario turns it off; run it again with --set system.config.{key}=true."
                );
            }
            !is_on
        });
    }

    /// The remedies for a cause or a pattern, but for pre-vote if the logs show it in use.
    pub(super) fn remedies_for(&self, name: &str, has_pre_vote: bool) -> Vec<Remedy> {
        let helps = |remedy: &&SystemRemedy| {
            let is_applied = has_pre_vote && remedy.switch.as_deref() == Some(PRE_VOTE.name);
            !is_applied && remedy.causes.iter().any(|cause| cause == name)
        };
        self.remedies.iter().filter(helps).map(|fitting| fitting.remedy.clone()).collect()
    }
}
