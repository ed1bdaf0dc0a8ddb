//! The keys of a scenario's file.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::attach::Attach;
use crate::nemesis::schedule::Schedule;
use crate::systems::Config;
use crate::version::Version;
use crate::{leadership, overlay, workload};

/// Seeds stay below this, so that any JSON reader holds them exactly.
pub(crate) const SEED_LIMIT: u64 = 1 << 53;

/// A scenario as written, with the files that it uses merged in.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ScenarioFile {
    pub name: Option<String>,
    #[serde(default)]
    pub description: String,
    pub seed: Option<u64>,
    pub system: Vec<SystemSection>,
    pub overlay: overlay::Settings,
    pub workload: workload::Profile,
    pub nemesis: Schedule,
    #[serde(default)]
    pub stability: leadership::Settings,
    #[serde(default, rename = "remedy", skip_serializing_if = "Vec::is_empty")]
    pub remedies: Vec<RemedySection>,
}

/// One `[[remedy]]`: a change that may cure what the scenario shows. `run` prints the `sweep`
/// command that tests it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct RemedySection {
    pub text: String,
    /// The value of the flag `--vary`.
    pub vary: String,
}

/// One `[system]` or `[[system]]` table.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SystemSection {
    #[serde(default)]
    pub name: String,
    /// The file that defines the system.
    #[serde(rename = "use")]
    pub definition: Option<String>,
    /// The folder of the files that the system's file names, if they are not beside that file.
    pub files: Option<PathBuf>,
    pub version: Option<String>,
    pub mirror: Option<String>,
    pub binary: Option<PathBuf>,
    pub upgrade: Option<Upgrade>,
    pub attach: Option<Attach>,
    pub nodes: Option<NonZeroUsize>,
    pub store: Option<String>,
    #[serde(default)]
    pub config: Config,
}

/// The program that the fault `upgrade` changes to.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Upgrade {
    pub version: Option<String>,
    pub binary: Option<PathBuf>,
}

impl SystemSection {
    pub fn version(&self) -> Option<Version> {
        self.version.as_deref().and_then(Version::find)
    }
}

/// Whether a name is safe as a folder's name and as a word in a shell.
pub(super) fn is_plain_name(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter))
}
