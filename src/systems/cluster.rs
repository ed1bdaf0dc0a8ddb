//! A cluster on its hosts, as a system sees it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use super::{Api, Config};
use crate::host::{Workspace, quote};

/// The file in a server's folder that holds the path of its program. An upgrade rewrites it.
pub(crate) const PROGRAM: &str = "program";
/// A file that is there once the server has to join a running cluster instead of founding one.
pub(crate) const JOINS: &str = "joins";

#[derive(Clone, Default)]
pub(crate) struct Cluster {
    /// Unique to the run, so that its nodes refuse any other cluster's.
    pub id: String,
    pub nodes: Vec<Placement>,
    pub config: Config,
    /// What initialising it gave out.
    pub secrets: OnceLock<BTreeMap<String, String>>,
    /// The command of a client that is a program, and the folder to run it in.
    pub client: (Vec<OsString>, PathBuf),
}

#[derive(Clone)]
pub(crate) struct Placement {
    pub name: String,
    /// On the management network.
    pub api: IpAddr,
    /// On the overlay.
    pub peer: IpAddr,
    /// The process's own folder on its host.
    pub folder: String,
    /// The path of each file that was uploaded for it, the server's first.
    pub uploads: Vec<String>,
    /// The API of the system that it runs on.
    pub base: Option<SocketAddr>,
}

/// One node, and the ways to reach it.
#[derive(Clone)]
pub(crate) struct Node {
    pub cluster: Arc<Cluster>,
    pub place: usize,
    pub api: Api,
    pub workspace: Workspace,
    /// Takes a line that a client's program wrote to its standard error.
    pub log: Arc<dyn Fn(&str) + Send + Sync>,
}

impl Node {
    pub fn placement(&self) -> &Placement {
        &self.cluster.nodes[self.place]
    }
}

pub(crate) struct Launch {
    /// Runs in the server's folder, at every start, and becomes the server.
    pub script: String,
    /// Names and contents.
    pub files: Vec<(String, String)>,
}

impl Launch {
    /// Every user of the host can see the arguments, so they hold no secret.
    pub(super) fn of(preamble: &str, arguments: &[impl AsRef<str>]) -> Launch {
        let words: Vec<String> = arguments.iter().map(|word| quote(word.as_ref())).collect();
        let script = format!("{preamble}exec \"$(cat {PROGRAM})\" {}\n", words.join(" "));
        Launch { script, files: Vec::new() }
    }

    pub(super) fn with_config(self, config: &serde_json::Value) -> Launch {
        Launch { files: vec![("config.json".to_owned(), format!("{config:#}\n"))], ..self }
    }
}
