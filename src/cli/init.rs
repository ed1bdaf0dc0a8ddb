//! `keelhaul init`

use std::path::PathBuf;

use anyhow::{Context, anyhow};

use super::{Exit, Failure, output};

const FILES: [(&str, &str); 2] = [
    ("scenario.toml", include_str!("init_files/scenario.toml")),
    ("hosts.toml", include_str!("init_files/hosts.toml")),
];

#[derive(clap::Args)]
pub(super) struct Args {
    /// Where to write them
    #[arg(default_value = ".", value_name = "DIR")]
    folder: PathBuf,
}

pub(super) fn execute(args: Args) -> Result<Exit, Failure> {
    let files = FILES.map(|(name, text)| (args.folder.join(name), text));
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
    let [scenario, hosts] = files.map(|(file, _)| crate::remote::quote(&file.to_string_lossy()));
    output::result(format_args!(
        "Wrote {scenario} and {hosts}. Try the scenario in a local lab, then put your hosts in and check them:\n\n  \
         keelhaul run {scenario}\n  keelhaul doctor {scenario} --hosts {hosts}\n  keelhaul run {scenario} --hosts {hosts}"
    ));
    Ok(Exit::Pass)
}
