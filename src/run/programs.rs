//! Getting each host the build of each program that it needs.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::Result;
use futures_util::future::try_join_all;

use super::context::Run;
use super::errors::{BadInput, on_all};
use super::progress::Progress;
use super::resources::Resources;
use crate::bundle::{Binary, Manifest};
use crate::host::{Architecture, Program, quote};
use crate::ids::{NodeId, PerNode};
use crate::scenario::programs::{Purpose, Wanted};
use crate::version::Version;

/// The programs that are on the hosts.
pub(super) struct Installed(Vec<Upload>);

pub(super) struct Upload {
    purpose: Purpose,
    pub builds: PerNode<Program>,
    /// The version that the first host's build reports.
    pub version: Option<Version>,
    /// Whether the host did not have its build yet.
    was_sent: PerNode<bool>,
}

impl Installed {
    pub fn of(&self, purpose: Purpose) -> impl Iterator<Item = &Upload> {
        self.0.iter().filter(move |upload| upload.purpose == purpose)
    }

    /// The version of the first program for a purpose, which for a system is its server.
    pub fn version_of(&self, purpose: Purpose) -> Option<Version> {
        self.of(purpose).next()?.version
    }
}

pub(super) async fn install(run: &Run, resources: &mut Resources) -> Result<Installed> {
    let wanted = &run.plan.programs.wanted;
    if !wanted.is_empty() {
        run.phase("uploading");
    }
    let reading_own = read("keelhaul", std::env::current_exe()?);
    let uploading = try_join_all(wanted.iter().map(|wanted| upload(run, resources, wanted)));
    let (own, uploads) = tokio::try_join!(reading_own, uploading)?;

    let version = Some(env!("CARGO_PKG_VERSION").to_owned());
    resources.manifest.binaries.push(Binary { name: own.name, version, sha256: own.sha256 });
    for upload in &uploads {
        add_to_manifest(&mut resources.manifest, upload);
    }
    Ok(Installed(uploads))
}

async fn upload(run: &Run, resources: &Resources, wanted: &Wanted) -> Result<Upload> {
    let builds = builds_for_hosts(run, &resources.manifest, wanted).await?;
    let hosts = resources.claimed.iter().zip(&builds);
    let was_sent = on_all(hosts.map(|(workspace, build)| workspace.remote.upload(build))).await?;
    let first_host = &resources.claimed[NodeId::FIRST].remote;
    let mut version = None;
    if let Some(script) = wanted.version_script(&first_host.path_of(&builds[NodeId::FIRST]))? {
        // A failure is ignored here, since what is wrong with a program shows best when it starts.
        let script = format!("timeout 15 sh -c {} 2>&1 | head -n 5", quote(&script));
        version = Version::find(&first_host.run(&script).await?);
    }
    Ok(Upload { purpose: wanted.purpose, builds, version, was_sent: was_sent.into() })
}

/// Finds or downloads one build for each architecture among the hosts.
async fn builds_for_hosts(
    run: &Run,
    manifest: &Manifest,
    wanted: &Wanted,
) -> Result<PerNode<Program>> {
    let progress =
        |what: &str, done, all| run.tell(Progress::Download { what: what.to_owned(), done, all });
    let mut by_architecture = HashMap::new();
    let mut builds = PerNode::new();
    for architecture in manifest.hosts.iter().map(|host| &host.architecture) {
        if !by_architecture.contains_key(architecture) {
            let obtained = wanted.obtain(Architecture::from_uname(architecture)?, &progress).await;
            let path = obtained.map_err(|error| BadInput(format!("{error:#}")))?;
            by_architecture.insert(architecture, read(wanted.name, path).await?);
        }
        builds.push(by_architecture[architecture].clone());
    }
    Ok(builds)
}

async fn read(name: &'static str, path: PathBuf) -> Result<Program> {
    tokio::task::spawn_blocking(move || Program::read(name, &path)).await?
}

fn add_to_manifest(manifest: &mut Manifest, upload: &Upload) {
    for (node, build) in upload.builds.iter_enumerated() {
        if upload.was_sent[node] {
            manifest.hosts[node.index()].uploaded.push(build.name.clone());
        }
        if manifest.binaries.iter().all(|known| known.sha256 != build.sha256) {
            manifest.binaries.push(Binary {
                name: build.name.clone(),
                version: upload.version.map(|version| version.to_string()),
                sha256: build.sha256.clone(),
            });
        }
    }
}
