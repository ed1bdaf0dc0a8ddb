//! `keelhaul init`

use std::path::PathBuf;

use anyhow::{Context, anyhow};

use super::{Exit, Failure, output};
use crate::systems::described::is_name;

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
    let files = match &args.system {
        None => [
            ("scenario.toml", include_str!("init_files/scenario.toml")),
            ("hosts.toml", include_str!("init_files/hosts.toml")),
        ]
        .map(|(name, text)| (args.folder.join(name), text.to_owned())),
        Some(name) if is_name(name) => [
            ("NAME-outage.toml", include_str!("init_files/system-outage.toml")),
            ("NAME.toml", include_str!("init_files/system.toml")),
        ]
        .map(|(file, text)| {
            (args.folder.join(file.replace("NAME", name)), text.replace("SYSTEM", name))
        }),
        Some(name) => {
            return Err(Failure::input(anyhow!(
                "`{name}` cannot name a system. Use letters, digits, `-` and `_`, and no built-in system's name"
            )));
        }
    };
    if let Some((file, _)) = files.iter().find(|(file, _)| file.exists()) {
        return Err(Failure::input(anyhow!(
            "{} exists, and is left alone. Name another folder",
            file.display()
        )));
    }
    for (file, text) in &files {
        let written =
            std::fs::create_dir_all(&args.folder).and_then(|()| std::fs::write(file, text));
        written
            .with_context(|| format!("cannot write {}", file.display()))
            .map_err(Failure::input)?;
    }
    let [scenario, hosts] = files.map(|(file, _)| crate::host::quote(&file.to_string_lossy()));
    if args.system.is_some() {
        output::result(format_args!(
            "Wrote {hosts} and {scenario}. They work as they are, with etcd standing in for your server. After each change:\n\n  \
             keelhaul doctor {scenario}\n  keelhaul run {scenario}"
        ));
        return Ok(Exit::Pass);
    }
    output::result(format_args!(
        "Wrote {scenario} and {hosts}. Try the scenario in a local lab, then put your hosts in and check them:\n\n  \
         keelhaul run {scenario}\n  keelhaul doctor {scenario} --hosts {hosts}\n  keelhaul run {scenario} --hosts {hosts}"
    ));
    Ok(Exit::Pass)
}
