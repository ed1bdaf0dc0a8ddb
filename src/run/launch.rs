//! Starting the processes of one node.

use anyhow::Result;

use super::attach;
use super::context::Run;
use crate::host::{as_user, give_to_user, make_private_folder, quote, write_script};
use crate::ids::SystemId;
use crate::scenario::Attach;
use crate::scenario::secrets::redacted;
use crate::systems::{Launch, PROGRAM, ProcessSpec, ServerCluster, ServerNode};

pub(super) async fn launch(run: &Run, system: SystemId, node: &ServerNode) -> Result<()> {
    let definition = run.plan.scenario.system(system);
    let spec = definition.spec();
    save_without_secrets(run, system, node)?;
    prepare_for_faults(run, system, node).await?;
    let Launch { scripts, mut files } = definition.launch(&node.cluster, node.id)?;
    if let Some(program) = node.placement().uploads.first() {
        files.push((PROGRAM.to_owned(), format!("{program}\n")));
    }
    let mut commands = Vec::new();
    for (process, script) in spec.processes.iter().zip(scripts) {
        let script = format!("mkdir -p -m 700 data\n{script}");
        let Some(user) = spec.user else {
            commands.push(enter_folder(node) + &script);
            continue;
        };
        // The script may hold secrets, which as an argument would show in the list of processes.
        let file = format!("{}.sh", process.name_on_host);
        // The user needs to own the log for a server that opens /dev/stdout anew.
        let give_log = give_to_user(user, "log");
        let enter = enter_folder(node);
        commands.push(format!("{give_log}{enter}exec {} sh ./{file}\n", as_user(user)));
        files.push((file, script));
    }
    fill_folder(node, spec.user, &files).await?;
    for (process, command) in spec.processes.iter().zip(commands) {
        node.workspace.launch(&process.name_on_host, &command, &[]).await?;
    }
    Ok(())
}

/// Stands in for [`launch`] on a node that is already running.
pub(super) async fn attach_to(
    run: &Run,
    system: SystemId,
    node: &ServerNode,
    attach: &Attach,
) -> Result<()> {
    let spec = run.plan.scenario.system(system).spec();
    // The commands of the system's file run in the node's folder.
    fill_folder(node, spec.user, &[]).await?;
    attach::follow_log(&node.workspace, &spec.processes[0].name_on_host, attach).await
}

/// The lines with which every start of a process begins.
fn enter_folder(node: &ServerNode) -> String {
    let placement = node.placement();
    let folder = quote(&placement.folder);
    // A server that started while its overlay is down could not bind, so it waits for its address.
    let address = quote(&format!(" {}/", placement.peer));
    format!(
        "export TZ=UTC\n\
         cd {folder} || exit\n\
         until ip -o address | grep -qF {address}; do sleep 0.1; done\n"
    )
}

/// Makes the node's folder, with its data folder and its files, and gives them all to the user.
async fn fill_folder(
    node: &ServerNode,
    user: Option<&str>,
    files: &[(String, String)],
) -> Result<()> {
    let folder = &node.placement().folder;
    let mut script = make_private_folder(folder) + &make_private_folder(&format!("{folder}/data"));
    for (name, content) in files {
        script += &write_script(&format!("{folder}/{name}"), content);
    }
    if let Some(user) = user {
        node.workspace.let_users_through().await?;
        script += &give_to_user(user, &format!("{folder} {folder}/*", folder = quote(folder)));
    }
    node.workspace.run(&script).await.map(drop)
}

/// Puts the node's scripts and files into the bundle.
fn save_without_secrets(run: &Run, system: SystemId, node: &ServerNode) -> Result<()> {
    let definition = run.plan.scenario.system(system);
    let config = redacted(&node.cluster.config);
    let cluster = ServerCluster { config, ..(*node.cluster).clone() };
    let launch = definition.launch(&cluster, node.id)?;
    let script_name = |process: &ProcessSpec| match process.name_unless_server() {
        Some(name) => format!("processes/{name}.sh"),
        None => "start.sh".to_owned(),
    };
    let scripts = definition.spec().processes.iter().map(script_name).zip(launch.scripts);
    for (file, content) in launch.files.into_iter().chain(scripts) {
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
