//! Upkeep of a folder of results: judging, pruning and archiving the bundles under it.

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use crate::analysis::runs::{Found, Run};
use crate::analysis::{self, Outcome};
use crate::bundle::{Bundle, MANIFEST};
use crate::{checker, report};

/// A run's bundle, unless only its summary or its archive is there.
fn whole_bundle(run: &Run) -> Option<Bundle> {
    run.path.join(MANIFEST).exists().then(|| Bundle { folder: run.path.clone() })
}

/// Forgets the summary of every run that still has its recordings, so that it is judged again.
pub(crate) fn mark_all_unjudged(found: &mut Found) {
    for run in std::mem::take(&mut found.runs) {
        match whole_bundle(&run) {
            Some(bundle) => found.unjudged.push(bundle),
            None => found.runs.push(run),
        }
    }
}

/// Writes the reports of each unjudged bundle, which then counts as a run or as damaged.
pub(crate) fn judge_unjudged(found: &mut Found, limits: &checker::Options) {
    let judge = |bundle: &Bundle| {
        let analysis = analysis::analyse(bundle, limits)?;
        report::write_all(bundle, &analysis)?;
        Run::read(&bundle.folder)
    };
    for bundle in std::mem::take(&mut found.unjudged) {
        match judge(&bundle) {
            Ok(run) => found.runs.push(run),
            Err(error) => found.damaged.push((bundle.folder, format!("{error:#}"))),
        }
    }
}

/// Keeps only the summary of each passing run that is at least `min_age` old. Returns how many
/// bundles it pruned.
pub(crate) fn prune_passes(runs: &[Run], min_age: Duration) -> Result<usize> {
    let now = Timestamp::now();
    let is_old_pass = |run: &&Run| {
        // A run that a wrong clock dated in the future has no age.
        let age = Duration::try_from(now.duration_since(run.origin));
        run.verdict == Outcome::Pass && age.is_ok_and(|age| age >= min_age)
    };
    let mut pruned = 0;
    for bundle in runs.iter().filter(is_old_pass).filter_map(whole_bundle) {
        bundle.prune()?;
        pruned += 1;
    }
    Ok(pruned)
}

/// Packs each run that still has its recordings into one file beside its folder.
pub(crate) fn archive_all(runs: &[Run]) -> Result<()> {
    for bundle in runs.iter().filter_map(whole_bundle) {
        bundle.archive()?;
    }
    Ok(())
}
