//! Runs the commands of a system's file on a host, in a server's folder.

use std::time::Duration;

use anyhow::Result;

use super::cluster::{ServerCluster, ServerNode};
use super::file::Text;
use super::parsed_file::ParsedFile;
use super::templates::{Destination, describe_node, node_variables};
use crate::host::{Output, as_user, quote};
use crate::ids::NodeId;
use crate::workload::{OpError, Reply};

/// The file in a server's folder that sets a shell variable for each secret. It exists once the
/// cluster has been initialised.
pub(super) const SECRETS_FILE: &str = "secrets";
/// The longest that a command may take. It is less than the deadline of a command over SSH.
pub(super) const LONGEST_COMMAND: Duration = Duration::from_secs(50);

/// The shell text of a command for `node`. `member` is the node that the command is about.
pub(super) fn script(
    file: &ParsedFile,
    command: &Text,
    cluster: &ServerCluster,
    node: NodeId,
    member: Option<NodeId>,
) -> Result<String> {
    let mut variables = node_variables(&file.keys, cluster, node, Destination::Shell);
    if let Some(member) = member {
        variables.insert("member", describe_node(cluster, member));
    }
    let command = file.shell(command, &variables)?;
    Ok(format!("[ ! -e {SECRETS_FILE} ] || . ./{SECRETS_FILE}\n{command}"))
}

/// Runs a script in the server's folder. The result holds the script's output if it succeeds, and
/// otherwise only its errors, because the output may hold secrets.
pub(super) async fn run_script(
    file: &ParsedFile,
    node: &ServerNode,
    script: &str,
    limit: Duration,
) -> Result<Output> {
    let system = file.keys.name.get_ref();
    let seconds = limit.min(LONGEST_COMMAND).as_secs().max(1);
    // The script goes to its shell by standard input, so that no process list shows it.
    let script = quote(&format!("{{\n{script}}} </dev/null"));
    let as_user = file.keys.user().map(|user| as_user(user.get_ref())).unwrap_or_default();
    let wrapped = format!(
        "cd \"$run/{system}\"\n\
         streams=$(mktemp -d streams.XXXXXX) status=0\n\
         printf %s {script} | timeout {seconds} {as_user} sh -e >$streams/0 2>$streams/1 \
         || status=$?\n\
         tail -c 100000 $streams/$((status != 0))\n\
         rm -r $streams\n\
         exit $status"
    );
    node.workspace.attempt(&wrapped).await
}

/// Runs a command of the file on `node`, within the timeout of a request to that node.
pub(super) async fn run(
    file: &ParsedFile,
    node: &ServerNode,
    command: &Text,
    member: Option<NodeId>,
) -> Reply<Output> {
    let unknown = |error: anyhow::Error| OpError::Unknown(format!("{error:#}"));
    let script = script(file, command, &node.cluster, node.id, member).map_err(unknown)?;
    run_script(file, node, &script, node.api.timeout).await.map_err(unknown)
}
