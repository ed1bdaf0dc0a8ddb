//! Getting each host the build of each program that it needs.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::Result;
use futures_util::future::try_join_all;

use super::{BadInput, Progress, Run, Site, on_all};
use crate::bundle::Binary;
use crate::host::{Architecture, Program, quote};
use crate::scenario::programs::{Purpose, Wanted};
use crate::version::Version;

#[derive(Default)]
pub(super) struct Installed(Vec<Upload>);

pub(super) struct Upload {
    purpose: Purpose,
    /// Each host's.
    pub builds: Vec<Program>,
    pub version: Option<Version>,
}

impl Installed {
    pub fn of(&self, purpose: Purpose) -> impl Iterator<Item = &Upload> {
        self.0.iter().filter(move |upload| upload.purpose == purpose)
    }
}

async fn read(name: &'static str, path: PathBuf) -> Result<Program> {
    tokio::task::spawn_blocking(move || Program::read(name, &path)).await?
}

pub(super) async fn install(run: &Run, site: &mut Site) -> Result<Installed> {
    let wanted = &run.plan.programs.wanted;
    if !wanted.is_empty() {
        run.phase("uploading");
    }
    let own = read("keelhaul", std::env::current_exe()?);
    let (own, all) = tokio::try_join!(
        own,
        try_join_all(wanted.iter().map(|wanted| install_one(run, site, wanted)))
    )?;

    let (binaries, mut installed) = (&mut site.manifest.binaries, Installed::default());
    binaries.push(Binary {
        name: own.name,
        version: Some(env!("CARGO_PKG_VERSION").to_owned()),
        sha256: own.sha256,
    });
    for (wanted, (programs, sent, version)) in wanted.iter().zip(all) {
        for ((program, sent), host) in programs.iter().zip(sent).zip(&mut site.manifest.hosts) {
            host.uploaded.extend(sent.then(|| program.name.clone()));
            if binaries.iter().all(|known| known.sha256 != program.sha256) {
                binaries.push(Binary {
                    name: program.name.clone(),
                    version: version.map(|version| version.to_string()),
                    sha256: program.sha256.clone(),
                });
            }
        }
        installed.0.push(Upload { purpose: wanted.purpose, builds: programs, version });
    }
    Ok(installed)
}

/// Each host's build, whether it had to be sent, and the version that the first reports.
async fn install_one(
    run: &Run,
    site: &Site,
    wanted: &Wanted,
) -> Result<(Vec<Program>, Vec<bool>, Option<Version>)> {
    let (mut builds, mut programs) = (HashMap::new(), Vec::new());
    for machine in site.manifest.hosts.iter().map(|host| &host.architecture) {
        if !builds.contains_key(machine) {
            let progress = |what: &str, done, all| {
                run.tell(Progress::Download { what: what.to_owned(), done, all })
            };
            let path = wanted
                .obtain(Architecture::from_uname(machine)?, &progress)
                .await
                .map_err(|error| BadInput(format!("{error:#}")))?;
            builds.insert(machine, read(wanted.name, path).await?);
        }
        programs.push(builds[machine].clone());
    }
    let sent = on_all(
        site.claimed
            .iter()
            .zip(&programs)
            .map(|(workspace, program)| workspace.remote.upload(program)),
    )
    .await?;
    let first = &site.claimed[0].remote;
    let Some(script) = wanted.version_script(&first.path_of(&programs[0]))? else {
        return Ok((programs, sent, None));
    };
    // Whatever is wrong with the program shows best when it is started.
    let said = first.run(&format!("timeout 15 sh -c {} 2>&1 | head -n 5", quote(&script))).await?;
    Ok((programs, sent, Version::find(&said)))
}
