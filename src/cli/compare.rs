//! `keelhaul compare`

use std::path::PathBuf;

use super::overwrite::{self, OutputFlags};
use super::{Exit, Failure, output};
use crate::report::compare::Comparison;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A bundle, its archive, or a folder of runs
    a: PathBuf,
    /// Another of the same kind, such as the runs after an upgrade
    b: PathBuf,
    /// Also write it as a page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

pub(super) fn execute(args: Args) -> Result<Exit, Failure> {
    let outputs = OutputFlags { html: args.html.as_deref(), ..OutputFlags::default() };
    overwrite::check_flags(outputs, &[args.a.clone(), args.b.clone()])?;
    let comparison = Comparison::new(&args.a, &args.b).map_err(Failure::input)?;
    output::result(comparison.text());
    if let Some(path) = &args.html {
        output::file(path, &comparison.page()?).map_err(Failure::input)?;
    }
    Ok(Exit::Pass)
}
