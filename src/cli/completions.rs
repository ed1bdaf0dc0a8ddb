//! `keelhaul completions` and `keelhaul man`. Each takes the definition of the whole command line.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::overwrite::{self, Output};
use super::{Exit, Failure, output};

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

pub(super) fn execute(args: Args, cli: clap::Command) -> Result<Exit, Failure> {
    let mut script = Vec::new();
    let mut public = without_hidden_commands(&cli);
    clap_complete::generate(args.shell, &mut public, "keelhaul", &mut script);
    output::result(String::from_utf8_lossy(&script));
    Ok(Exit::Pass)
}

pub(super) fn man(args: ManArgs, cli: clap::Command) -> Result<Exit, Failure> {
    if let Some(folder) = args.folder {
        write_man_pages(cli, &folder).map_err(Failure::input)?;
    } else {
        let mut page = Vec::new();
        clap_mangen::Man::new(cli).render(&mut page)?;
        output::result(String::from_utf8_lossy(&page));
    }
    Ok(Exit::Pass)
}

/// clap's completions would offer the hidden commands too.
fn without_hidden_commands(cli: &clap::Command) -> clap::Command {
    let public = cli.get_subcommands().filter(|command| !command.is_hide_set());
    clap::Command::new("keelhaul")
        .version(env!("CARGO_PKG_VERSION"))
        .args(cli.get_arguments().cloned())
        .subcommands(public.cloned())
}

fn write_man_pages(cli: clap::Command, folder: &Path) -> Result<()> {
    let mut pages = vec!["keelhaul.1".to_owned()];
    for command in without_hidden_commands(&cli).get_subcommands() {
        pages.push(format!("keelhaul-{}.1", command.get_name()));
    }
    for page in pages {
        overwrite::check_folder(folder, &[(&page, Output::ManPage)])?;
    }
    std::fs::create_dir_all(folder)
        .and_then(|()| clap_mangen::generate_to(cli, folder))
        .with_context(|| format!("cannot write to {}", folder.display()))
}
