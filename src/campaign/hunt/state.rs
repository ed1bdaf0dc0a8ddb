//! All that a hunt has learnt and found, kept in its folder so that a later command can go on.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, Serialize};

use super::agenda::Agenda;
use super::failure::FailureKind;
use super::search::Search;
use super::trials::Candidate;
use crate::bundle::Bundle;
use crate::report::files::{HUNT_JSON, INDEX_PAGE};
use crate::report::hunt::{HuntFinding, HuntReport};

const STATE_FILE: &str = "state.json";
const LOCK_FILE: &str = "lock";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct State {
    /// A hash of all that must be the same for every trial in the folder.
    identity: String,
    /// The state of the generator that draws the schedules.
    pub random_state: u64,
    /// The reading of `report.seconds` at which the time is over, until a command has used it up.
    pub ends_at: Option<f64>,
    /// A trial with no fault has been judged.
    pub has_baseline: bool,
    /// Each fault that has had a trial of its own, and whether the hosts took it.
    pub usable_faults: BTreeMap<String, bool>,
    pub agenda: Agenda,
    pub search: Search,
    /// The time that went into confirming and shrinking failures.
    pub rerun_seconds: f64,
    /// One for each of `report.findings`.
    pub found: Vec<FoundFailure>,
    pub report: HuntReport,
}

/// What the search needs to know of a finding.
#[derive(Serialize, Deserialize)]
pub(super) struct FoundFailure {
    /// The finding's own kind first, and then those that came with it.
    pub kinds: Vec<FailureKind>,
    pub candidate: Candidate,
    /// How many runs its confirmation took. It is none once the finding has been shrunk.
    pub runs_to_fail: Option<usize>,
}

impl FoundFailure {
    /// Whether the other failure is of this kind, and its candidate has all of these faults.
    fn accounts_for(&self, kind: &FailureKind, candidate: &Candidate) -> bool {
        let faults = candidate.schedule.fault_names();
        self.kinds.contains(kind)
            && self.candidate.schedule.fault_names().iter().all(|fault| faults.contains(fault))
    }
}

/// A hunt's folder, which no other command can use while this lives.
pub(super) struct HuntFolder {
    pub files: Bundle,
    _lock: File,
}

impl HuntFolder {
    /// Gives the state that an earlier command left in `path`, or else a new one.
    pub fn open(path: &Path, identity: &str, seed: u64) -> Result<(HuntFolder, State)> {
        let name = path.display();
        let earlier = fs::read(path.join(STATE_FILE)).ok();
        let files = match earlier {
            Some(_) => Bundle { folder: path.to_owned() },
            None => Bundle::create(path)?,
        };
        let lock = File::create(files.path(LOCK_FILE))?;
        lock.try_lock()
            .map_err(|_| anyhow!("another hunt is using {name}. Choose another --out"))?;
        let state = match earlier {
            Some(text) => serde_json::from_slice(&text).with_context(|| {
                format!("{name}/{STATE_FILE} is damaged, so that hunt cannot go on. Choose another --out")
            })?,
            None => State { identity: identity.to_owned(), random_state: seed, ..State::default() },
        };
        ensure!(
            state.identity == identity,
            "{name} holds a hunt with other settings. Choose another --out"
        );
        let folder = HuntFolder { files, _lock: lock };
        folder.files.write(STATE_FILE, serde_json::to_vec(&state)?)?;
        Ok((folder, state))
    }

    pub fn save(&self, state: &State) -> Result<()> {
        self.files.write(STATE_FILE, serde_json::to_vec(state)?)?;
        self.files.write_json(HUNT_JSON, &state.report)?;
        self.files.write(INDEX_PAGE, state.report.page(&self.files.folder)?)
    }
}

impl State {
    /// Whether an earlier finding accounts for this failure under these faults. The same kind of
    /// failure under other faults may have another cause, and so is a finding of its own.
    pub fn explains(&self, kind: &FailureKind, candidate: &Candidate) -> bool {
        /// With this many findings of one kind, more would only crowd out the others.
        const MOST_OF_ONE_KIND: usize = 3;
        let alike = self.found.iter().filter(|found| found.kinds.contains(kind));
        alike.count() >= MOST_OF_ONE_KIND
            || self.found.iter().any(|found| found.accounts_for(kind, candidate))
    }

    pub fn has_shrunk_one_like(&self, other: &FoundFailure) -> bool {
        let mut shrunk = self.found.iter().filter(|found| found.runs_to_fail.is_none());
        shrunk.any(|found| found.accounts_for(&other.kinds[0], &other.candidate))
    }

    pub fn has_found(&self, kind: &FailureKind) -> bool {
        self.found.iter().any(|found| found.kinds.contains(kind))
    }

    /// The places of the findings that are yet to be shrunk.
    pub fn unshrunk(&self) -> impl Iterator<Item = usize> {
        (0..self.found.len()).filter(|&index| self.found[index].runs_to_fail.is_some())
    }

    /// A folder for a new finding, within the hunt's.
    pub fn free_folder(&self) -> String {
        let is_free =
            |folder: &String| self.report.findings.iter().all(|finding| finding.folder != *folder);
        (1..).map(|number| format!("findings/{number}")).find(is_free).unwrap_or_default()
    }

    pub fn insert(&mut self, index: usize, found: FoundFailure, finding: HuntFinding) {
        self.found.insert(index, found);
        self.report.findings.insert(index, finding);
    }

    pub fn remove(&mut self, index: usize) -> (FoundFailure, HuntFinding) {
        (self.found.remove(index), self.report.findings.remove(index))
    }
}
