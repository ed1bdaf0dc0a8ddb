//! The script and the files that start one server.

use anyhow::{Context, Result};

use super::cluster::ServerCluster;
use super::commands::{self, SECRETS_FILE};
use super::config::merged;
use super::file::Text;
use super::parsed_file::ParsedFile;
use super::templates::{Destination, node_variables};
use crate::host::quote;
use crate::ids::NodeId;

pub(crate) struct Launch {
    /// Runs in the server's folder at every start, and becomes the server.
    pub script: String,
    /// The name and the content of each file for that folder.
    pub files: Vec<(String, String)>,
}

pub(super) fn launch(file: &ParsedFile, cluster: &ServerCluster, node: NodeId) -> Result<Launch> {
    let commands = &file.keys.commands;
    let render = |command: &Text| commands::script(file, command, cluster, node, None);
    let mut script = String::new();
    if let Some(prepare) = &commands.prepare {
        script += &only_once(&render(prepare)?);
    }
    for log in &file.keys.logs {
        script += &copy_to_output(log);
    }
    if let Some(after_start) = &commands.after_start {
        script += &retry_in_background(&render(after_start)?);
    }
    script += "set -e\n";
    script += &render(&commands.start)?;
    Ok(Launch { script, files: files(file, cluster, node)? })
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
        "if [ ! -e prepared ]; then\n\
         (set -e\n{prepare})\n\
         [ $? = 0 ] || exit 1\n\
         touch prepared\n\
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
