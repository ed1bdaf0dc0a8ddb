//! `keelhaul init`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::{Exit, Failure, output};
use crate::host::quote;
use crate::systems::{built_in, is_system_name};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Where to write them
    #[arg(default_value = ".", value_name = "DIR")]
    folder: PathBuf,
    /// Write a file that defines a system of this name, and a scenario for it
    #[arg(long, value_name = "NAME")]
    system: Option<String>,
}

pub(super) fn execute(args: Args) -> Result<Exit, Failure> {
    let next_steps = match &args.system {
        Some(name) => write_system(&args.folder, name),
        None => write_scenario(&args.folder),
    };
    output::result(next_steps.map_err(Failure::input)?);
    Ok(Exit::Pass)
}

/// Returns the message that says what to do next.
fn write_scenario(folder: &Path) -> Result<String> {
    let files = [
        ("scenario.toml", include_str!("init_files/scenario.toml")),
        ("hosts.toml", include_str!("init_files/hosts.toml")),
    ];
    let [scenario, hosts] = write_new(folder, files)?;
    Ok(format!(
        "Wrote {scenario} and {hosts}. Try the scenario in a local lab, then put your hosts in \
         and check them:\n\n  \
         keelhaul run {scenario}\n  \
         keelhaul doctor {scenario} --hosts {hosts}\n  \
         keelhaul run {scenario} --hosts {hosts}"
    ))
}

/// Returns the message that says what to do next.
fn write_system(folder: &Path, name: &str) -> Result<String> {
    // The example declares a client, so it must not pass for a system that has a driver's client.
    let is_taken = built_in::find(name).is_some_and(|system| !system.spec().client_is_from_file);
    ensure!(
        is_system_name(name) && !is_taken,
        "`{name}` cannot name a system. Use letters, digits, `-` and `_`, and no built-in \
         system's name"
    );
    let scenario_text = include_str!("init_files/system-outage.toml").replace("SYSTEM", name);
    let system_text = include_str!("init_files/system.toml").replace("SYSTEM", name);
    let files = [
        (&*format!("{name}-outage.toml"), &*scenario_text),
        (&*format!("{name}.toml"), &*system_text),
    ];
    let [scenario, system] = write_new(folder, files)?;
    Ok(format!(
        "Wrote {system} and {scenario}. They work as they are, with etcd standing in for your \
         server. After each change:\n\n  \
         keelhaul doctor {scenario}\n  \
         keelhaul run {scenario}"
    ))
}

/// Writes each name and text as a file, unless any of those files exists. Returns their paths,
/// quoted for a shell.
fn write_new(folder: &Path, files: [(&str, &str); 2]) -> Result<[String; 2]> {
    let files = files.map(|(name, text)| (folder.join(name), text));
    if let Some((path, _)) = files.iter().find(|(path, _)| path.exists()) {
        bail!("{} exists, and is left alone. Name another folder", path.display());
    }
    for (path, text) in &files {
        let written = std::fs::create_dir_all(folder).and_then(|()| std::fs::write(path, text));
        written.with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(files.map(|(path, _)| quote(&path.to_string_lossy())))
}
