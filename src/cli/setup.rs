//! `keelhaul setup`: runs a built-in copy of scripts/setup, which `cargo install` does not install.

use std::process::Command;

use anyhow::{Context, Result};

use super::{Exit, Failure, output};
use crate::systems::built_in;

const SCRIPTS: [(&str, &str); 2] = [
    ("scripts/setup", include_str!("../../scripts/setup")),
    ("scripts/setup-helpers.sh", include_str!("../../scripts/setup-helpers.sh")),
];

#[derive(clap::Args)]
pub(super) struct Args {
    /// Also get every other built-in system, and Debian's newest etcd and Nebula
    #[arg(long)]
    servers: bool,
}

pub(super) fn execute(args: Args) -> Result<Exit, Failure> {
    let folder = unpack_scripts().context("cannot write the scripts to a temporary folder")?;
    let status = Command::new("bash")
        .arg(folder.path().join("scripts/setup"))
        .args(args.servers.then_some("--servers"))
        .status()
        .context("cannot run bash, which set-up needs")?;
    if !status.success() {
        // The script has said what is wrong.
        return Ok(Exit::BadInput);
    }
    output::result("This machine is ready. Try: keelhaul run etcd-follower-outage");
    Ok(Exit::Pass)
}

/// A folder with the scripts and the systems' files, laid out as in the repository.
fn unpack_scripts() -> Result<tempfile::TempDir> {
    let folder = tempfile::tempdir()?;
    for name in ["scripts", "systems"] {
        std::fs::create_dir(folder.path().join(name))?;
    }
    for (name, text) in SCRIPTS {
        std::fs::write(folder.path().join(name), text)?;
    }
    built_in::FOLDER.extract(folder.path().join("systems"))?;
    Ok(folder)
}
