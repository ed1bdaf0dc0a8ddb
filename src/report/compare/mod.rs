//! `keelhaul compare`: two runs side by side, or two folders of runs with a conclusion.

mod blind_spots;
mod conclusion;
mod folders;
mod measures;
mod sides;
mod two_runs;

use std::path::Path;

use anyhow::{Result, anyhow};

use crate::bundle::{MANIFEST, SUMMARY};
use folders::TwoFolders;
use two_runs::TwoRuns;

pub(crate) enum Comparison {
    Runs(Box<TwoRuns>),
    Folders(TwoFolders),
}

impl Comparison {
    pub fn new(a: &Path, b: &Path) -> Result<Comparison> {
        if is_folder_of_runs(a) || is_folder_of_runs(b) {
            return Ok(Comparison::Folders(TwoFolders::new(a, b)?));
        }
        let runs = TwoRuns::new(a, b).map_err(|error| {
            anyhow!(
                "{error:#}. Name two bundles or two folders of runs; `keelhaul report BUNDLE` \
                 gives a bundle a new summary"
            )
        })?;
        Ok(Comparison::Runs(Box::new(runs)))
    }

    pub fn text(&self) -> String {
        match self {
            Comparison::Runs(runs) => runs.text(),
            Comparison::Folders(folders) => folders.text(),
        }
    }

    pub fn page(&self) -> Result<String> {
        match self {
            Comparison::Runs(runs) => runs.page(),
            Comparison::Folders(folders) => folders.page(),
        }
    }
}

fn is_folder_of_runs(path: &Path) -> bool {
    path.is_dir() && !path.join(SUMMARY).exists() && !path.join(MANIFEST).exists()
}
