//! `keelhaul check` on histories of transactions, beside jq merely parsing the same file.

use std::fs::File;
use std::io::BufWriter;

use keelhaul::checker::IsolationLevel::{ReadCommitted, SnapshotIsolation, StrictSerializable};

use crate::database::{Format, Workload};
use crate::measure::{self, Subject};
use crate::{Result, time};

/// Each history comes from the simulated database, and is checked at strict serializability.
fn cases() -> Vec<(&'static str, Workload)> {
    let strict = |transactions| Workload::new(transactions, StrictSerializable);
    let million = strict(1_000_000);
    let tangled = Workload { level: ReadCommitted, clients: 50, active_keys: 20, ..million };
    vec![
        ("100,000, strict serializable", strict(100_000)),
        ("1,000,000, strict serializable", million),
        ("10,000,000, strict serializable", strict(10_000_000)),
        ("1,000,000 as EDN", Workload { format: Format::Edn, ..million }),
        ("1,000,000 as text", Workload { format: Format::Text, ..million }),
        ("1,000,000, lists of up to 256", Workload { writes_per_key: 256, ..million }),
        ("1,000,000, registers", Workload { registers: true, ..million }),
        ("1,000,000, snapshot isolation", Workload { level: SnapshotIsolation, ..million }),
        ("1,000,000, read committed, 50 clients", tangled),
    ]
}

pub fn table(word: &str) -> Result<()> {
    let mut cases = cases();
    cases.retain(|(name, _)| format!("transactions: {name}").contains(word));
    if cases.is_empty() {
        return Ok(());
    }
    println!(
        "\n| Transactions | File | Verdict | `keelhaul check` | CPU | Memory | `jq empty` | Ratio |"
    );
    println!("|---|--:|---|--:|--:|--:|--:|--:|");
    for (name, workload) in cases {
        let folder = tempfile::tempdir()?;
        let file = File::create(folder.path().join("history"))?;
        workload.write(BufWriter::new(&file))?;
        // Otherwise the kernel writes it back during the measurement.
        file.sync_all()?;
        let size = file.metadata()?.len() / 1_000_000;
        let ours = measure::run(Subject::Isolation, folder.path())?.ok_or("the command failed")?;
        if (ours.verdict() == "pass") != (workload.level == StrictSerializable) {
            return Err(format!("{name}: the verdict is {}", ours.verdict()).into());
        }
        let is_for_jq = workload.format == Format::Json && workload.transactions <= 1_000_000;
        let jq = if is_for_jq { measure::run(Subject::Jq, folder.path())? } else { None };
        let jq = jq.map_or("not run |".into(), |jq| {
            format!("{} | {:.1}×", time(jq.seconds), jq.seconds / ours.seconds)
        });
        println!(
            "| {name} | {size} MB | {} | {} | {} | {} | {jq} |",
            ours.verdict(),
            time(ours.seconds),
            time(ours.cpu_seconds),
            ours.memory()
        );
    }
    Ok(())
}
