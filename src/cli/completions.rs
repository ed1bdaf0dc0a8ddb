//! `keelhaul completions` and `keelhaul man`

use std::path::PathBuf;

use anyhow::Context;
use clap::CommandFactory;

use super::overwrite::{self, Output};
use super::{Cli, Exit, Failure, output};

#[derive(clap::Args)]
pub(super) struct Args {
    shell: clap_complete::Shell,
}

#[derive(clap::Args)]
pub(super) struct ManArgs {
    /// Write a page for each command into this folder, instead of printing the main one
    #[arg(value_name = "DIR")]
    folder: Option<PathBuf>,
}

/// The shells would offer the hidden commands too.
fn public() -> clap::Command {
    let all = Cli::command();
    let shown = all.get_subcommands().filter(|command| !command.is_hide_set()).cloned();
    clap::Command::new("keelhaul")
        .version(env!("CARGO_PKG_VERSION"))
        .args(all.get_arguments().cloned())
        .subcommands(shown)
}

pub(super) fn execute(args: Args) -> Result<Exit, Failure> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut public(), "keelhaul", &mut script);
    output::result(String::from_utf8_lossy(&script));
    Ok(Exit::Pass)
}

pub(super) fn man(args: ManArgs) -> Result<Exit, Failure> {
    if let Some(folder) = args.folder {
        let mut pages = vec!["keelhaul.1".to_owned()];
        pages.extend(public().get_subcommands().map(|of| format!("keelhaul-{}.1", of.get_name())));
        for page in pages {
            overwrite::check_folder(&folder, &[(&page, Output::ManPage)])
                .map_err(Failure::input)?;
        }
        let written = std::fs::create_dir_all(&folder)
            .and_then(|()| clap_mangen::generate_to(Cli::command(), &folder));
        written
            .with_context(|| format!("cannot write to {}", folder.display()))
            .map_err(Failure::input)?;
    } else {
        let mut page = Vec::new();
        clap_mangen::Man::new(Cli::command()).render(&mut page)?;
        output::result(String::from_utf8_lossy(&page));
    }
    Ok(Exit::Pass)
}
