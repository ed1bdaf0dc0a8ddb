//! The self-test of `list`, which `set` and `watch` both use.

use crate::workload::op::{Listing, Op};
use crate::workload::op_error::Reply;
use crate::workload::trial::Trial;

pub(in crate::workload) async fn self_test(trial: &mut Trial<'_>, key: &str) -> Reply<()> {
    for suffix in ["-1", "-2", "x"] {
        trial.write(&format!("{key}{suffix}"), 1).await?;
    }
    let prefix = format!("{key}-");
    let listing: Listing = trial.call(Op::List { prefix: &prefix, own_copy: false }).await?;
    let names: Vec<String> = listing.entries.into_keys().collect();
    let mismatch = format!("a list gave {names:?}, not the keys 1 and 2 under its prefix");
    trial.expect(names == ["1", "2"], mismatch);
    Ok(())
}
