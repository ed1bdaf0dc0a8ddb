//! What happens once every server of a new cluster has been started.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use futures_util::future::try_join_all;

use super::cluster::ServerNode;
use super::commands::{self, LONGEST_COMMAND, SECRETS_FILE};
use super::file::Text;
use super::parsed_file::ParsedFile;
use crate::host::{Output, give_to_user, quote, write_script};
use crate::version::Version;

/// The status with which `timeout` reports that its command ran out of time.
const TIMED_OUT: i32 = 124;
const ERROR_CHARS: usize = 2000;

/// Runs the command `initialise` on the first node, and gives the secrets that it printed to all
/// nodes. Returns the version that the command `version` prints, if the file has that command.
pub(super) async fn initialise(file: &ParsedFile, nodes: &[ServerNode]) -> Result<Option<String>> {
    let commands = &file.keys.commands;
    let first = nodes.first().context("a cluster has at least one node")?;
    let secrets = match &commands.initialise {
        Some(command) => obtain_secrets(file, first, command).await?,
        None => BTreeMap::new(),
    };
    let secrets = first.cluster.secrets.get_or_init(|| secrets);
    // `after_start` waits for the file of secrets, even if that is empty.
    let mut processes = file.keys.processes.values();
    let has_after_start =
        commands.after_start.is_some() || processes.any(|process| process.after_start.is_some());
    if commands.initialise.is_some() || has_after_start {
        try_join_all(nodes.iter().map(|node| write_secrets(file, node, secrets))).await?;
    }
    let Some(command) = &commands.version else { return Ok(None) };
    let output = run_once_listening(file, first, command).await?;
    Ok(Version::find_text(&output.text()))
}

/// Waits until the node's API port is open, and then runs a command there.
async fn run_once_listening(
    file: &ParsedFile,
    node: &ServerNode,
    command: &Text,
) -> Result<Output> {
    let port = file.keys.api_port;
    let wait = format!("until ss -Hltn 'sport = :{port}' | grep -q .; do sleep 0.1; done\n");
    let script = wait + &commands::script(file, command, &node.cluster, node.id, None)?;
    commands::run_script(file, node, &script, LONGEST_COMMAND).await
}

async fn obtain_secrets(
    file: &ParsedFile,
    node: &ServerNode,
    command: &Text,
) -> Result<BTreeMap<String, String>> {
    let place = file.place(command);
    let output = run_once_listening(file, node, command).await?;
    let printed = output.text();
    if output.status != 0 {
        let how = match output.status {
            TIMED_OUT => "took too long".to_owned(),
            status => format!("exited with status {status}"),
        };
        let errors: String = printed.chars().take(ERROR_CHARS).collect();
        bail!("{place}: `initialise` {how} on {}. {errors}", node.workspace.name());
    }
    let mut secrets = BTreeMap::new();
    for name in file.keys.secrets.iter().map(Text::get_ref) {
        let start = format!("{name}=");
        let value = printed.lines().find_map(|line| line.strip_prefix(&start));
        let Some(value) = value.filter(|value| !value.is_empty()) else {
            bail!("{place}: `initialise` printed no line {name}=VALUE");
        };
        secrets.insert(name.clone(), value.to_owned());
    }
    Ok(secrets)
}

/// The file is moved into place, so that no command reads half of it.
async fn write_secrets(
    file: &ParsedFile,
    node: &ServerNode,
    secrets: &BTreeMap<String, String>,
) -> Result<()> {
    let assignment =
        |(name, value): (&String, &String)| format!("secret_{name}={}\n", quote(value));
    let content: String = secrets.iter().map(assignment).collect();
    let path = format!("{}/{SECRETS_FILE}", node.placement().folder);
    let temporary = format!("{path}.new");
    let mut write = write_script(&temporary, &content);
    if let Some(user) = file.keys.user() {
        write += &give_to_user(user.get_ref(), &quote(&temporary));
    }
    node.workspace.run(&format!("{write}mv {} {}", quote(&temporary), quote(&path))).await?;
    Ok(())
}
