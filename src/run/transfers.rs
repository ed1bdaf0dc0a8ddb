//! Holds a schedule's transfers of the lead against the versions that the servers really have.

use super::errors::BadInput;
use crate::ids::SystemId;
use crate::nemesis::need::Need;
use crate::nemesis::schedule::{self, Step};
use crate::systems::SystemSpec;
use crate::version::Version;

/// Refuses a `transfer` that would reach a server too old for it. `first` is the version that the
/// run starts with, and `upgraded` is the version that the fault `upgrade` changes to.
pub(super) fn check_transfers(
    steps: &[Step],
    system: SystemId,
    spec: &SystemSpec,
    first: Option<Version>,
    upgraded: Option<Version>,
) -> Result<(), BadInput> {
    let mut running = first;
    for (_, need) in schedule::needs(steps).filter(|&(of, _)| of == system) {
        match (need, running.zip(spec.transfer_since)) {
            (Need::UpgradedProgram, _) => running = upgraded,
            (Need::LeaderTransfer, Some((version, since))) if version < since => {
                return Err(BadInput(format!(
                    "the fault `transfer` needs {title} {since} or later, and would meet \
                     {title} {version}. Use a later release, or `restart`",
                    title = spec.title
                )));
            }
            _ => {}
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scenario::{Hosts, Scenario};

    const OLD: Option<Version> = Some(Version(1, 4, 9));
    const NEW: Option<Version> = Some(Version(1, 11, 0));

    fn is_allowed(faults: &[&str], first: Option<Version>, upgraded: Option<Version>) -> bool {
        let mut text =
            "system = { name = 'nomad', binary = 'a', upgrade.binary = 'b' }\n".to_owned();
        for fault in faults {
            text += &format!("[[nemesis.steps]]\nfault = '{fault}'\ntarget = 'leader'\n");
        }
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        let scenario = Scenario::load(file.path().to_str().unwrap(), &[]).unwrap();
        let steps = scenario.steps(&Hosts::of_lab(3), 1).unwrap();
        check_transfers(&steps, 0.into(), scenario.system(0.into()).spec(), first, upgraded).is_ok()
    }

    #[test]
    fn the_version_that_runs_at_the_transfer_decides() {
        assert!(is_allowed(&["transfer"], NEW, None));
        assert!(!is_allowed(&["transfer"], OLD, NEW));
        assert!(is_allowed(&["upgrade", "transfer"], OLD, NEW));
        assert!(!is_allowed(&["transfer", "upgrade"], OLD, NEW));
        assert!(!is_allowed(&["upgrade", "transfer"], NEW, OLD));
    }
}
