//! Starting a system's server on one host.

use anyhow::Result;

use super::context::Run;
use crate::host::quote;
use crate::ids::SystemId;
use crate::scenario::secrets::redacted;
use crate::systems::{PROGRAM, ServerCluster, ServerNode};

pub(super) async fn launch(run: &Run, system: SystemId, node: &ServerNode) -> Result<()> {
    let definition = run.plan.scenario.system(system);
    let placement = node.placement();
    save_without_secrets(run, system, node)?;
    prepare_for_faults(run, system, node).await?;
    let mut launch = definition.launch(&node.cluster, node.id)?;
    if let Some(program) = placement.uploads.first() {
        launch.files.push((PROGRAM.to_owned(), format!("{program}\n")));
    }
    // A server that started while its overlay is down could not bind, so it waits for its address.
    let address = quote(&format!(" {}/", placement.peer));
    let script = format!(
        "export TZ=UTC\n\
         mkdir -p -m 700 data\n\
         until ip -o address | grep -qF {address}; do sleep 0.1; done\n\
         {}",
        launch.script
    );
    node.workspace.launch(definition.spec().name, &script, &launch.files).await
}

/// Puts the server's script and files into the bundle.
fn save_without_secrets(run: &Run, system: SystemId, node: &ServerNode) -> Result<()> {
    let config = redacted(&node.cluster.config);
    let cluster = ServerCluster { config, ..(*node.cluster).clone() };
    let launch = run.plan.scenario.system(system).launch(&cluster, node.id)?;
    let script = ("start.sh".to_owned(), launch.script);
    for (file, content) in launch.files.into_iter().chain([script]) {
        let path = run.plan.bundled_path(system, node.id, &file);
        run.bundle.write(&path, run.scrubber.scrub(&content))?;
    }
    Ok(())
}

/// Mounts the data disk that the schedule's faults need, if they need one.
async fn prepare_for_faults(run: &Run, system: SystemId, node: &ServerNode) -> Result<()> {
    let Some(disk) = run.plan.data_disk(system) else { return Ok(()) };
    node.workspace.mount_data_disk(run.plan.scenario.system(system).spec().name, disk).await
}
