//! Reads a list of hosts from `--nodes` or from a file, whose content tells its format.

use std::path::Path;

use anyhow::{Context, Error, Result, anyhow};

use super::ansible;
use super::entry::{ListedHost, anchor_paths, parse_destination};
use crate::host::HostsFile;
use crate::scenario::sources::{KeyPath, Sources, path};
use crate::scenario::text_file;

const NODES_FLAG: &str = "--nodes";

/// Hosts as written, before any is validated.
#[derive(Default)]
pub(super) struct HostList {
    /// The flag or the file that lists the hosts.
    pub source: String,
    pub hosts: Vec<ListedHost>,
    pub is_lab: bool,
    pub is_inventory: bool,
    pub warnings: Vec<String>,
    /// The file, if it is in keelhaul's own TOML, where an error can point at one key.
    toml: Option<Sources>,
}

impl HostList {
    pub fn of_nodes(nodes: &[String]) -> Result<HostList> {
        let mut hosts = Vec::new();
        for node in nodes {
            let entry = parse_destination(node).context(NODES_FLAG)?;
            hosts.push(ListedHost { place: NODES_FLAG.to_owned(), entry });
        }
        Ok(HostList { source: NODES_FLAG.to_owned(), hosts, ..HostList::default() })
    }

    /// `group` selects among the hosts of an Ansible inventory.
    pub fn read(file: &Path, group: Option<&str>) -> Result<HostList> {
        let text = if file.is_dir() { String::new() } else { read_text(file)? };
        if is_our_toml(file, &text) {
            return HostList::of_toml(file, &text);
        }
        let source = file.display().to_string();
        let mut warnings = Vec::new();
        let inventory = ansible::load(file, &text, &mut warnings)?;
        let hosts = inventory.select(&source, group, &mut warnings)?;
        Ok(HostList { source, hosts, is_inventory: true, warnings, ..HostList::default() })
    }

    fn of_toml(file: &Path, text: &str) -> Result<HostList> {
        let source = file.display().to_string();
        let mut sources = Sources::default();
        let table = sources.add_file(&source, text, KeyPath::new())?;
        let written: HostsFile = sources.deserialize(table)?;
        if written.defaults.name.is_some() || written.defaults.address.is_some() {
            let why = "each host needs a name and an address of its own; move them to [[hosts]]";
            return Err(sources.error(&path(&[&"defaults"]), why));
        }
        let folder = file.parent().unwrap_or(Path::new(""));
        let mut hosts = Vec::new();
        for entry in written.hosts {
            let entry = anchor_paths(entry.or(&written.defaults), folder);
            hosts.push(ListedHost { place: source.clone(), entry });
        }
        let is_lab = written.lab;
        Ok(HostList { source, hosts, is_lab, toml: Some(sources), ..HostList::default() })
    }

    /// An error in one key of the host at `index`.
    pub fn error(&self, index: usize, key: &str, message: &str) -> Error {
        match &self.toml {
            Some(sources) => sources.error(&path(&[&"hosts", &index, &key]), message),
            None => anyhow!("{}: {message}", self.hosts[index].place),
        }
    }
}

/// Also reads what Windows editors and PowerShell's `>` write.
fn read_text(file: &Path) -> Result<String> {
    let decode = |bytes: Vec<u8>| {
        let mut decoder = encoding_rs_io::DecodeReaderBytesBuilder::new();
        std::io::read_to_string(decoder.strip_bom(true).build(&bytes[..]))
    };
    let text = text_file::read_bytes(file)
        .and_then(decode)
        .with_context(|| format!("cannot read the hosts file {}", file.display()))?;
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

fn is_our_toml(file: &Path, text: &str) -> bool {
    let lists_hosts = |line: &str| {
        let line = line.replace(' ', "");
        line.starts_with("[[") || line.starts_with("hosts=")
    };
    file.extension().is_some_and(|extension| extension == "toml") || text.lines().any(lists_hosts)
}
