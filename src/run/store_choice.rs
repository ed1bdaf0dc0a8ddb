//! Choosing a system's store and read mode by the version that really runs.

use super::errors::BadInput;
use crate::ids::SystemId;
use crate::scenario::Scenario;
use crate::systems::{ReadMode, StoreSpec, Unsupported};
use crate::version::Version;

/// The choice has to wait for the hosts, since the controller may be unable to run their binaries
/// to learn the version.
pub(super) fn choose_store(
    scenario: &Scenario,
    system: SystemId,
    version: Option<Version>,
) -> Result<(&'static StoreSpec, &'static ReadMode), BadInput> {
    let spec = scenario.system(system).spec();
    let section = scenario.section(system);
    let title = spec.title;
    if let Some((wanted, found)) = section.version().zip(version)
        && wanted != found
    {
        return Err(BadInput(format!(
            "the scenario asks for {title} {wanted}, and its binary is {found}. \
             Correct `version` or `binary`"
        )));
    }
    let workload = Some(&scenario.file.workload).filter(|_| !scenario.is_base(system));
    let reads = workload.map_or(ReadMode::STRONGEST, |workload| &workload.reads);
    let explain = |unsupported| match unsupported {
        Unsupported::Version(why) => BadInput(format!("this {title} is too old: {why}")),
        Unsupported::Reads(choices) => BadInput(format!(
            "this {title} has no read mode `{reads}`. Set workload.reads to one of: {}",
            choices.join(", ")
        )),
    };
    let (store, mode) = spec.choose(section.store.as_deref(), version, reads).map_err(explain)?;
    match workload.and_then(|workload| spec.refusal(store, mode, workload.kind)) {
        Some((_, why)) => Err(BadInput(why)),
        None => Ok((store, mode)),
    }
}
