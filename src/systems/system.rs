//! A system under test: its file, and the driver that the file names.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use minijinja::Value;
use toml::Spanned;

use super::cluster::{ServerCluster, ServerNode};
use super::config::{Config, merged, plain_text, value_at};
use super::drivers::{self, ClientSetup, Driver};
use super::file::{FileError, Text, TimeoutSetting};
use super::http::Api;
use super::launch::{self, Launch};
use super::parsed_file::ParsedFile;
use super::spec::SystemSpec;
use super::spec_from_file::{self, LONGEST_TIME};
use super::store::{ReadMode, StoreSpec};
use super::templates::{Destination, Variables};
use super::view::{ClusterInfo, NodeView};
use super::{create, initialise, membership, probe};
use crate::host::Release;
use crate::ids::NodeId;
use crate::logs::LogFormat;
use crate::nemesis::Request;
use crate::workload::{Client, Reply};

const DEFAULT_ELECTION_TIMEOUT: Duration = Duration::from_secs(1);

pub(crate) struct System {
    file: ParsedFile,
    driver: &'static dyn Driver,
    spec: SystemSpec,
}

/// Reading the file, and what it says.
impl System {
    /// `label` is what messages call the file. A system is needed until the program ends, so it
    /// is leaked.
    pub fn parse(label: &str, source: &str) -> Result<&'static System, FileError> {
        let file = ParsedFile::parse(label, source)?;
        let driver = drivers::named_by(&file.keys)?;
        let logs = LogFormat::parse(label, source)
            .map_err(|(span, problem)| FileError { span, problem })?;
        let spec = spec_from_file::spec(&file.keys, driver, logs)?;
        Ok(Box::leak(Box::new(System { file, driver, spec })))
    }

    /// Tries every template with `config`, which is the scenario's.
    pub fn validate_templates(&self, config: &Config) -> Result<(), FileError> {
        self.file.templates.validate(&self.file.keys, &self.file.source, config)
    }

    pub fn spec(&self) -> &SystemSpec {
        &self.spec
    }

    pub fn label(&self) -> &str {
        &self.file.label
    }

    pub fn source(&self) -> &str {
        &self.file.source
    }

    /// The key `on` as it is written: a system's name, or the path of its file.
    pub fn on(&self) -> Option<&Text> {
        self.file.keys.on.as_ref()
    }

    /// The name and the path of each file for the hosts. The first is the server's program.
    pub fn uploads(&self) -> impl Iterator<Item = (&str, &Text)> {
        self.file.keys.upload.iter().map(|(name, path)| (name.as_str(), path))
    }

    /// The command of a client that is a program. It has at least one word.
    pub fn client_program(&self) -> Option<&Spanned<Vec<String>>> {
        self.file.keys.client.get_ref().program.as_ref()
    }

    /// The other files that a client program needs.
    pub fn client_files(&self) -> &[Text] {
        &self.file.keys.client.get_ref().files
    }

    pub fn has_membership_commands(&self) -> bool {
        membership::has_commands(&self.file)
    }

    /// `config` is the scenario's. The file may name a key of it that sets the timeout.
    pub fn election_timeout(&self, config: &Config) -> Duration {
        let keys = &self.file.keys;
        let config = merged(keys.config.clone(), config);
        let configured = keys.election_timeout_from.as_ref().and_then(|setting| {
            let text = plain_text(value_at(&config, &setting.key)?);
            match text.parse::<u32>() {
                Ok(count) => Some(setting.unit.saturating_mul(count)),
                Err(_) => humantime::parse_duration(&text).ok(),
            }
        });
        // Servers take a zero to mean their default.
        let timeout = configured.filter(|timeout| !timeout.is_zero()).or(keys.election_timeout);
        timeout.unwrap_or(DEFAULT_ELECTION_TIMEOUT).min(LONGEST_TIME)
    }

    pub fn election_timeout_setting(&self) -> Option<&TimeoutSetting> {
        self.file.keys.election_timeout_from.as_ref()
    }

    pub fn heartbeat_setting(&self) -> Option<&TimeoutSetting> {
        self.file.keys.heartbeat_from.as_ref()
    }

    pub fn pre_vote_key(&self) -> Option<&str> {
        self.file.keys.pre_vote_from.as_deref()
    }
}

/// The server's program.
impl System {
    /// The name under which the program is searched for, downloaded and cached.
    pub fn program_name(&self) -> &str {
        let release = self.file.keys.release.as_ref();
        let in_release = release.and_then(|release| release.get_ref().program.as_ref());
        let first_upload = self.uploads().next().map(|(name, _)| name);
        in_release.map(|name| name.get_ref().as_str()).or(first_upload).unwrap_or(self.spec.name)
    }

    pub fn has_releases(&self) -> bool {
        self.file.keys.release.is_some()
    }

    /// Whether [`System::version_script`] gives a script.
    pub fn program_reports_version(&self) -> bool {
        self.file.keys.commands.program_version.is_some()
    }

    /// Where one build is published, if the file says. `architecture` is in Go's spelling.
    pub fn release(&self, version: &str, architecture: &str) -> Result<Option<Release>> {
        let Some(section) = &self.file.keys.release else { return Ok(None) };
        let section = section.get_ref();
        let variables = Variables::from([
            ("version", Value::from(version)),
            ("arch", Value::from(architecture)),
        ]);
        let render = |template| self.file.render(template, Destination::Request, &variables);
        Ok(Some(Release {
            site: section.url.get_ref().trim_end_matches('/').to_owned(),
            folder: render(&section.folder)?,
            archive: render(&section.archive)?,
            sums: render(&section.checksums)?,
        }))
    }

    /// The script that makes the program at `path` print its version, if the file has one.
    pub fn version_script(&self, path: &str) -> Result<Option<String>> {
        let Some(command) = &self.file.keys.commands.program_version else { return Ok(None) };
        self.file.shell(command, &Variables::from([("program", Value::from(path))])).map(Some)
    }
}

/// Working with the servers.
impl System {
    pub fn launch(&self, cluster: &ServerCluster, node: NodeId) -> Result<Launch> {
        launch::launch(&self.file, cluster, node)
    }

    /// Runs once every node has been started. Returns the version, if only a running server can
    /// say it.
    pub async fn initialise(&self, nodes: &[ServerNode]) -> Result<Option<String>> {
        initialise::initialise(&self.file, nodes).await
    }

    /// Runs after [`System::initialise`], and makes whatever the clients keep their keys in.
    pub async fn create_store(&'static self, nodes: &[ServerNode]) -> Result<()> {
        create::create(&self.file, self.driver, nodes, self.spec.ready_within).await
    }

    /// A client of one node, whose keys all begin with `prefix`.
    pub fn client(
        &'static self,
        node: &ServerNode,
        prefix: &str,
        store: &StoreSpec,
        mode: &ReadMode,
    ) -> Arc<dyn Client> {
        let setup =
            ClientSetup { file: &self.file, node, prefix, store: store.name, mode: mode.name };
        self.driver.client(&setup)
    }

    pub async fn probe(&'static self, node: &ServerNode) -> Reply<NodeView> {
        probe::probe(&self.file, self.driver, node).await
    }

    pub fn is_probed_over_http(&self) -> bool {
        probe::uses_http(&self.file, self.driver)
    }

    /// Sends the node `via` a request about `member`. For a transfer, `via` is the leader.
    pub async fn membership_request(
        &self,
        via: &ServerNode,
        request: Request,
        member: &ServerNode,
    ) -> Reply<bool> {
        membership::request(&self.file, self.driver, via, request, member).await
    }

    /// What a node says about a cluster that keelhaul did not deploy.
    pub async fn cluster_info(&self, api: &Api) -> Reply<ClusterInfo> {
        match self.driver.cluster_api() {
            Some(cluster_api) => cluster_api.cluster_info(api).await,
            None => Ok(ClusterInfo::default()),
        }
    }

    /// Deletes everything that clients wrote whose prefix begins with `prefix`.
    pub async fn purge(
        &'static self,
        node: &ServerNode,
        store: &StoreSpec,
        prefix: &str,
    ) -> Reply<()> {
        let mode = store.reads[0].name;
        let setup = ClientSetup { file: &self.file, node, prefix, store: store.name, mode };
        self.driver.purge(&setup).await
    }
}
