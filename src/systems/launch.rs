//! The script and the files that start one node.

use anyhow::{Context, Result};

use super::cluster::ServerCluster;
use super::commands::{self, SECRETS_FILE};
use super::config::merged;
use super::file::Text;
use super::parsed_file::ParsedFile;
use super::templates::{Destination, node_variables};
use crate::host::quote;
use crate::ids::NodeId;

/// The file in a node's folder that exists once the command `prepare` has succeeded.
const PREPARED: &str = "prepared";

pub(crate) struct Launch {
    /// A script for each of the system's processes, in their order. It runs in the node's folder
    /// at every start, and becomes the process.
    pub scripts: Vec<String>,
    /// The name and the content of each file for that folder.
    pub files: Vec<(String, String)>,
}

pub(super) fn launch(file: &ParsedFile, cluster: &ServerCluster, node: NodeId) -> Result<Launch> {
    let keys = &file.keys;
    let commands = &keys.commands;
    let render = |command: &Text| commands::script(file, command, cluster, node, None);
    let start_script = |start: &Text, after_start: Option<&Text>, logs: &[String]| {
        let mut script: String = logs.iter().map(|log| copy_to_output(log)).collect();
        if let Some(after_start) = after_start {
            script += &retry_in_background(&render(after_start)?);
        }
        anyhow::Ok(format!("{script}set -e\n{}", render(start)?))
    };

    let mut prepare = String::new();
    let mut await_prepared = String::new();
    if let Some(command) = &commands.prepare {
        prepare = only_once(&render(command)?);
        await_prepared = format!("until [ -e {PREPARED} ]; do sleep 0.1; done\n");
    }
    let server = start_script(&commands.start, commands.after_start.as_ref(), &keys.logs)?;
    let mut scripts = vec![prepare + &server];
    for process in keys.processes.values() {
        let script = start_script(&process.start, process.after_start.as_ref(), &process.logs)?;
        scripts.push(format!("{await_prepared}{script}"));
    }
    Ok(Launch { scripts, files: files(file, cluster, node)? })
}

fn files(
    file: &ParsedFile,
    cluster: &ServerCluster,
    node: NodeId,
) -> Result<Vec<(String, String)>> {
    let keys = &file.keys;
    let variables = node_variables(keys, cluster, node, Destination::File);
    let mut files = Vec::new();
    for (name, template) in &keys.files {
        let mut content = file.render(template, Destination::File, &variables)?;
        if keys.config_file.as_ref().is_some_and(|config_file| config_file.get_ref() == name) {
            let written = serde_json::from_str(&content)
                .with_context(|| format!("{}: this is no JSON object", file.place(template)))?;
            let config = merged(merged(written, &keys.config), &cluster.config);
            content = serde_json::to_string_pretty(&config)?;
        }
        files.push((name.clone(), content + "\n"));
    }
    Ok(files)
}

/// Runs the command `prepare` before the first start only.
fn only_once(prepare: &str) -> String {
    format!(
        "if [ ! -e {PREPARED} ]; then\n\
         (set -e\n{prepare})\n\
         [ $? = 0 ] || exit 1\n\
         touch {PREPARED}\n\
         fi\n"
    )
}

/// Copies to standard output whatever is added to a log file while the server runs.
fn copy_to_output(log: &str) -> String {
    let log = quote(log);
    let first_new_byte = format!("$(($(cat {log} 2>/dev/null | wc -c) + 1))");
    format!("tail -F --pid=$$ -s 0.1 -c +{first_new_byte} -- {log} 2>/dev/null &\n")
}

/// Tries the command `after_start` until it succeeds, and logs each new way in which it fails.
/// The loop runs on the host, so that it also follows a start that a fault's timer makes.
fn retry_in_background(after_start: &str) -> String {
    format!(
        "after_start() (set -e\n{after_start})\n\
         while kill -0 $$ 2>/dev/null; do\n\
         if [ -e {SECRETS_FILE} ]; then\n\
         output=$(after_start 2>&1)\n\
         [ $? != 0 ] || break\n\
         [ \"$output\" = \"${{before-}}\" ] || \
         echo \"after_start failed, and is tried again: $output\"\n\
         before=$output\n\
         fi\n\
         sleep 0.2\n\
         done &\n"
    )
}
