//! Chooses the version of the server that a reproduction runs.

use std::collections::BTreeSet;

use crate::systems::SystemSpec;
use crate::version::Version;

pub(super) struct VersionChoice {
    /// With none, a run takes whichever build it finds.
    pub version: Option<Version>,
    /// How the choice differs from what the logs show, if it does.
    pub caveat: Option<String>,
}

/// Prefers a build that is installed to a download, so that the scenario runs with no network.
pub(super) fn choose(
    spec: &SystemSpec,
    logged: Option<Version>,
    installed: &BTreeSet<Version>,
) -> VersionChoice {
    let title = spec.title;
    let Some(logged) = logged else {
        let caveat = format!(
            "The logs do not show the version, so the run takes the {title} that it finds. To run \
             yours, add --set system.version=VERSION."
        );
        return VersionChoice { version: None, caveat: Some(caveat) };
    };
    let oldest = spec.stores.iter().map(|store| store.since).min().unwrap_or(logged);
    let runnable = installed.iter().copied().filter(|&version| version >= oldest);
    let nearest = runnable.min_by_key(|&version| distance(version, logged));
    let version = nearest.unwrap_or(logged.max(oldest));
    let caveat = if version == logged {
        None
    } else if logged < oldest {
        Some(format!(
            "The logs show {title} {logged}, but keelhaul runs none before {oldest}. The scenario \
             has {version}, the nearest that can be run."
        ))
    } else {
        Some(format!(
            "The logs show {title} {logged}, which is not installed here. The scenario has \
             {version}, the nearest that is. To download and run yours, add \
             --set system.version={logged}."
        ))
    };
    VersionChoice { version: Some(version), caveat }
}

/// A difference in an earlier number outweighs any in a later one.
fn distance(a: Version, b: Version) -> u128 {
    let as_number = |Version(major, minor, patch)| {
        u128::from(major) << 64 | u128::from(minor) << 32 | u128::from(patch)
    };
    as_number(a).abs_diff(as_number(b))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::systems::built_in;

    #[test]
    fn the_logged_version_is_taken_or_else_the_nearest_with_a_caveat() {
        let choose = |logged: &str, installed: &[&str]| {
            let spec = built_in::find("etcd").unwrap().spec();
            let installed = installed.iter().filter_map(|text| Version::find(text)).collect();
            let choice = choose(spec, Version::find(logged), &installed);
            (choice.version.map(|version| version.to_string()), choice.caveat.is_some())
        };
        let installed = ["3.3.27", "3.4.3", "3.4.23"];
        assert_eq!(choose("3.4.3", &installed), (Some("3.4.3".to_owned()), false));
        assert_eq!(choose("3.5.1", &installed), (Some("3.4.23".to_owned()), true));
        assert_eq!(choose("3.3.27", &installed), (Some("3.4.3".to_owned()), true));
        assert_eq!(choose("3.5.1", &[]), (Some("3.5.1".to_owned()), false));
        assert_eq!(choose("3.2.0", &[]), (Some("3.4.0".to_owned()), true));
        assert_eq!(choose("unknown", &installed), (None, true));
    }
}
