//! The hosts to run on: from keelhaul's own TOML, a plain list, or an Ansible inventory.

mod ansible;
mod entry;
mod ini;
mod inventory;
mod list;
mod listing;
mod variables;

use std::path::Path;

use anyhow::{Result, ensure};

use super::messages::explain;
use crate::host::{Host, HostEntry, Login, Remote, Workspace};
use list::HostList;

pub(crate) struct Hosts {
    pub hosts: Vec<Host>,
    pub lab: bool,
    /// The hosts are a lab that ends with the run, so nothing can be left behind on them.
    pub end_with_run: bool,
    /// Where the hosts were listed, for messages.
    source: String,
    /// The command that cleans the hosts up.
    pub cleanup: String,
    /// What the hosts file says that was not taken into account.
    pub warnings: Vec<String>,
}

/// What the command line says about the hosts.
#[derive(Default)]
pub(crate) struct Selection<'a> {
    pub file: Option<&'a Path>,
    /// If there are any of these, the file is not read.
    pub nodes: &'a [String],
    pub group: Option<&'a str>,
    /// The values for the keys that a host leaves out.
    pub defaults: HostEntry,
    pub accept_new_keys: bool,
    pub cleanup: String,
}

impl Hosts {
    pub fn load(selection: Selection) -> Result<Hosts> {
        let list = match selection.file {
            Some(file) if selection.nodes.is_empty() => HostList::read(file, selection.group)?,
            Some(_) | None => HostList::of_nodes(selection.nodes)?,
        };
        let source = &list.source;
        ensure!(
            selection.group.is_none() || list.is_inventory,
            "--group needs an Ansible inventory, and {source} is not one"
        );
        ensure!(
            !list.hosts.is_empty(),
            "{source} lists no host. `keelhaul init` writes an example"
        );

        let mut hosts = Vec::new();
        for (index, listed) in list.hosts.iter().enumerate() {
            let entry = listed.entry.clone().or(&selection.defaults);
            let entry = entry::anchor_paths(entry, Path::new(""));
            let host = entry::into_host(entry, &hosts, selection.accept_new_keys)
                .map_err(|(key, problem)| list.error(index, &key, &explain(problem)))?;
            hosts.push(host);
        }
        Ok(Hosts {
            hosts,
            lab: list.is_lab,
            source: list.source,
            end_with_run: false,
            cleanup: selection.cleanup,
            warnings: list.warnings,
        })
    }

    /// The hosts that a lab will have. They have their names, and cannot be reached.
    pub fn of_lab(count: usize) -> Hosts {
        let host = |number| Host {
            name: format!("n{number}"),
            login: Login::default(),
            api: None,
            peer: None,
            tunnel: None,
            dir: entry::DEFAULT_DIR.to_owned(),
            allow_clock_jumps: false,
        };
        Hosts {
            hosts: (1..=count).map(host).collect(),
            lab: true,
            source: "the lab".to_owned(),
            end_with_run: false,
            cleanup: String::new(),
            warnings: Vec::new(),
        }
    }

    /// Keeps the first `count` hosts.
    pub fn limit(&mut self, count: usize) -> Result<()> {
        let listed = self.hosts.len();
        ensure!(
            listed >= count,
            "the scenario needs {count} hosts, and {} lists {listed}. Add hosts, or use \
             --set system.nodes={listed}",
            self.source
        );
        self.hosts.truncate(count);
        Ok(())
    }

    pub fn workspaces(&self) -> Vec<Workspace> {
        self.hosts.iter().map(|host| Workspace::new(Remote::over_ssh(host.clone()))).collect()
    }

    pub fn names(&self) -> Vec<String> {
        self.hosts.iter().map(|host| host.name.clone()).collect()
    }
}

#[cfg(test)]
mod tests;
