//! The remedies and known bugs of a system's file, and which of them apply to a version.

use std::ops::RangeInclusive;

use toml::Spanned;

use super::keys::{KeyError, KnownBugKeys, LogKeys, RemedyKeys, Text, invalid, unknown};
use crate::leadership::{
    BugStatus, KnownBug, KnownIssues, Remedy, RemedyTest, SystemRemedy, cause_names,
};
use crate::version::Version;

pub(super) struct Advice {
    /// What to call the system in a sentence.
    title: String,
    remedies: Vec<VersionedRemedy>,
    bugs: Vec<VersionedBug>,
}

struct VersionedRemedy {
    remedy: SystemRemedy,
    since: Option<Version>,
    before: Option<Version>,
    /// It is left out when the version is unknown.
    needs_version: bool,
}

struct VersionedBug {
    bug: KnownBug,
    versions: Vec<RangeInclusive<Version>>,
}

impl Advice {
    pub fn from_keys(keys: &LogKeys) -> Result<Advice, KeyError> {
        Ok(Advice {
            title: keys.title.clone().unwrap_or_else(|| keys.name.clone()),
            remedies: keys
                .remedy
                .iter()
                .map(VersionedRemedy::from_keys)
                .collect::<Result<_, _>>()?,
            bugs: keys.known_bug.iter().map(VersionedBug::from_keys).collect::<Result<_, _>>()?,
        })
    }

    pub fn for_version(&self, version: Option<&Version>) -> KnownIssues {
        let applicable = self.remedies.iter().filter(|remedy| remedy.applies_to(version));
        KnownIssues {
            remedies: applicable.map(|versioned| versioned.remedy.clone()).collect(),
            bugs: self.bugs.iter().map(|bug| bug.in_version(&self.title, version)).collect(),
        }
    }
}

impl VersionedRemedy {
    fn from_keys(keys: &RemedyKeys) -> Result<VersionedRemedy, KeyError> {
        let longer_timeout = keys.longer_timeout.then_some(RemedyTest::LongerTimeout);
        let remedy = SystemRemedy {
            causes: keys.causes.iter().map(cause).collect::<Result<_, _>>()?,
            remedy: Remedy {
                text: keys.text.clone(),
                basis: keys.basis,
                test: keys.switch.clone().map(RemedyTest::Switch).or(longer_timeout),
            },
            switch: keys.switch.clone(),
        };
        Ok(VersionedRemedy {
            remedy,
            since: keys.since.as_ref().map(version).transpose()?,
            before: keys.before.as_ref().map(version).transpose()?,
            needs_version: keys.needs_version,
        })
    }

    fn applies_to(&self, version: Option<&Version>) -> bool {
        let Some(version) = version else { return !self.needs_version };
        self.since.as_ref().is_none_or(|since| version >= since)
            && self.before.as_ref().is_none_or(|before| version < before)
    }
}

impl VersionedBug {
    fn from_keys(keys: &KnownBugKeys) -> Result<VersionedBug, KeyError> {
        let bug = KnownBug {
            name: keys.name.clone(),
            cause: cause(&keys.causes)?,
            status: BugStatus::VersionUnknown,
            affected: keys.affected.clone(),
            remedy: keys.remedy.clone(),
        };
        let versions = keys.versions.iter().map(version_range).collect::<Result<_, _>>()?;
        Ok(VersionedBug { bug, versions })
    }

    fn in_version(&self, title: &str, version: Option<&Version>) -> KnownBug {
        let Some(version) = version else { return self.bug.clone() };
        let build = format!("{title} {version}");
        let status = match self.versions.iter().any(|range| range.contains(version)) {
            true => BugStatus::Present { build },
            false => BugStatus::Absent { build },
        };
        KnownBug { status, ..self.bug.clone() }
    }
}

fn cause(name: &Text) -> Result<String, KeyError> {
    if !cause_names().any(|known| known == name.get_ref()) {
        return Err(unknown(name.span(), "cause", name.get_ref(), cause_names()));
    }
    Ok(name.get_ref().clone())
}

fn version(text: &Text) -> Result<Version, KeyError> {
    Version::find(text.get_ref()).ok_or_else(|| invalid(text, "give a version such as \"1.20.0\""))
}

fn version_range(ends: &Spanned<Vec<Text>>) -> Result<RangeInclusive<Version>, KeyError> {
    let wrong =
        || invalid(ends, "give the first and the last version, as in [\"1.3.3\", \"1.3.6\"]");
    let [first, last] = &ends.get_ref()[..] else { return Err(wrong()) };
    let range = version(first)?..=version(last)?;
    if range.is_empty() { Err(wrong()) } else { Ok(range) }
}
