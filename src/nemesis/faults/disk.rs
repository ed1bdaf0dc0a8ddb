//! `disk-full` and `corrupt`: damage to the data of a server that keelhaul deployed.

use super::{
    Blow, Change, FaultContext, Kind, MembershipAction, Need, Plan, deployed, process, replaceable,
};
use crate::config_error::require;
use crate::host::quote;
use crate::nemesis::schedule::Damage;

pub(super) const FULL: Kind = Kind {
    name: "disk-full",
    summary: "Fills a server's data disk, which is then a small one in memory",
    keys: &[],
    may_be_instant: false,
    tools: &[("mount", "mount")],
    needs: Some(Need::OwnDisk),
    admits: deployed,
    plan: fill,
};

pub(super) const CORRUPT: Kind = Kind {
    name: "corrupt",
    summary: "Kills a server, truncates or overwrites its write-ahead log, starts it, and at last replaces it",
    keys: &["damage"],
    may_be_instant: false,
    tools: &[],
    needs: None,
    admits: |strike, setting| {
        replaceable(strike, setting)?;
        let why = "the system's file names no `write_ahead_log`; add one";
        require(!setting.systems[strike.system].log_files.is_empty(), "fault", why)
    },
    plan: corrupt,
};

/// The disk is shrunk first, so that filling it takes little memory.
fn fill(aim: &FaultContext) -> Plan {
    let process = aim.subject.name;
    let change = |_| Change {
        apply: format!("shrink_disk {process}\nfill_disk {process}"),
        // A server that met the full disk may be on its way out.
        undo: format!("free_disk {process}\nsleep 1\nstart {process}"),
        witness: Some(format!(
            "fill_disk {process}\n[ \"$(free_kilobytes {process})\" = 0 ]\necho 'a write there failed for lack of space'"
        )),
        ..Change::default()
    };
    let plan = aim.on_targets(format!("disk of {} full", aim.label()), change);
    Plan { blow: Some(Blow::Impairs), ..plan }
}

/// A log may be set aside at full size, so its middle is found by counting what is not zero.
fn corrupt(aim: &FaultContext) -> Plan {
    let (process, id) = (aim.subject.name, aim.id);
    let (verb, damage) = match aim.strike.step.damage.unwrap_or_default() {
        Damage::Truncate => ("truncated", r#"truncate -s "$at" "$file""#),
        Damage::Overwrite => (
            "overwritten",
            r#"printf '%04096d' 7 | dd of="$file" bs=4096 seek="$at" oflag=seek_bytes conv=notrunc status=none"#,
        ),
    };
    let change = |_| Change {
        apply: format!(
            r#"stop {process} KILL
            cd "$run/{process}/data"
            {}
            at=$(($(tr -d '\000' <"$file" | wc -c) / 2)) before=$(cksum <"$file")
            {damage}
            [ "$before" = "$(cksum <"$file")" ] || echo "$file changed from byte $at" >../damage-{id}
            start {process}"#,
            find_newest(aim.subject.log_files)
        ),
        witness: Some(format!(r#"cat "$run/{process}/damage-{id}""#)),
        ..process::stop(aim, "KILL")
    };
    let plan = process::ending(aim, format!("log of {} {verb}", aim.label()), change);
    Plan { errand: Some(MembershipAction::Replace), ..plan }
}

/// The script that sets `file` to the newest file which fits any of the patterns.
fn find_newest(patterns: &[&str]) -> String {
    let glob = |pattern: &&str| pattern.split('*').map(quote).collect::<Vec<_>>().join("*");
    let globs = patterns.iter().map(glob).collect::<Vec<_>>().join(" ");
    let complaint = quote(&format!("no write-ahead log fits {}", patterns.join(" or ")));
    format!(
        "file=$(ls -t -- {globs} 2>/dev/null | head -n 1)\n\
         [ -n \"$file\" ] || {{ echo {complaint} >&2; exit 1; }}"
    )
}

#[cfg(test)]
mod tests {
    use super::find_newest;

    #[test]
    fn consuls_log_is_found_in_either_layout() {
        let patterns = crate::systems::find("consul").unwrap().about().write_ahead_log;
        let found_after = |touch: &str| {
            let data = tempfile::tempdir().unwrap();
            let script =
                format!("mkdir -p raft/wal\n{touch}\n{}\necho $file", find_newest(patterns));
            let mut shell = std::process::Command::new("sh");
            let output = shell.args(["-ec", &script]).current_dir(data.path()).output().unwrap();
            String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
        };
        assert_eq!(found_after("touch raft/raft.db"), "raft/raft.db\n");
        assert_eq!(
            found_after(
                "touch -t 202001010000 raft/wal/1.wal; touch raft/wal/2.wal raft/wal/wal-meta.db"
            ),
            "raft/wal/2.wal\n"
        );
        assert_eq!(found_after(""), "no write-ahead log fits raft/raft.db or raft/wal/*.wal\n");
    }
}
