//! `corrupt`: damages a server's write-ahead log, and at the heal replaces the member.

use serde::{Deserialize, Serialize};

use super::common::processes::{self, Processes, Signal, stopping_plan};
use crate::config_error::{Checked, require};
use crate::host::quote;
use crate::nemesis::fault::{Fault, MixDraw, StepContext};
use crate::nemesis::plan::{FaultContext, FaultPlan, HostChange, MembershipAction};

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Corrupt {
    damage: Option<Damage>,
    process: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Damage {
    #[default]
    Truncate,
    Overwrite,
}

impl Damage {
    /// Damages `$file` from the byte `$at` on.
    fn script(self) -> &'static str {
        match self {
            Damage::Truncate => r#"truncate -s "$at" "$file""#,
            Damage::Overwrite => {
                r#"printf '%04096d' 7 |
                dd of="$file" bs=4096 seek="$at" oflag=seek_bytes conv=notrunc status=none"#
            }
        }
    }

    fn past_tense(self) -> &'static str {
        match self {
            Damage::Truncate => "truncated",
            Damage::Overwrite => "overwritten",
        }
    }
}

impl Fault for Corrupt {
    const NAME: &str = "corrupt";
    const SUMMARY: &str = "Kills a server, truncates or overwrites its write-ahead log, starts \
                           it, and at last replaces it";
    const MAY_OVERLAP_IN_MIX: bool = false;

    fn validate(&self, step: &StepContext) -> Checked<()> {
        step.require_replaceable_member()?;
        let why = "the system's file names no `write_ahead_log`; add one";
        require(!step.system.write_ahead_log.is_empty(), "fault", why)?;
        processes::validate(self.process.as_deref(), step)
    }

    fn plan(&self, context: &FaultContext) -> FaultPlan {
        let processes = Processes::select(self.process.as_deref(), context.system);
        let damage = self.damage.unwrap_or_default();
        let folder = format!("$run/{}", context.system.name);
        let evidence = format!(r#""{folder}/damage-{}""#, context.id);
        // A server may allocate its log at full size and fill it with zeros. So the middle of what
        // has been written is found by counting the bytes that are not zero.
        let apply = format!(
            r#"{stop}
            cd "{folder}/data"
            {find_file}
            at=$(($(tr -d '\000' <"$file" | wc -c) / 2)) before=$(cksum <"$file")
            {damage_file}
            [ "$before" = "$(cksum <"$file")" ] || echo "$file changed from byte $at" >{evidence}
            {start}"#,
            stop = processes.stop_script(Signal::Kill),
            find_file = find_newest(&context.system.write_ahead_log),
            damage_file = damage.script(),
            start = processes.start_script(),
        );
        // Replacing the member stops all its processes, so the heal starts them all.
        let undo = Processes::all(context.system).start_script();
        let change = |target| {
            HostChange::new(target, apply.clone(), undo.clone())
                .confirmed_by(format!("cat {evidence}"))
        };
        let description = format!("log of {} {}", context.target_servers(), damage.past_tense());
        FaultPlan {
            membership: Some(MembershipAction::Replace),
            ..stopping_plan(description, context, change)
        }
    }

    fn draw(draw: &mut MixDraw) -> Corrupt {
        let damage = draw.one_of(&[Damage::Truncate, Damage::Overwrite]);
        Corrupt { damage: Some(damage), process: None }
    }

    fn simpler(&self) -> Vec<Corrupt> {
        match self.damage {
            Some(_) => vec![Corrupt { damage: None, process: self.process.clone() }],
            None => Vec::new(),
        }
    }
}

/// The script that sets `$file` to the newest file which fits any of the patterns.
fn find_newest(patterns: &[String]) -> String {
    // Only `*` is left for the shell to expand.
    let glob = |pattern: &String| pattern.split('*').map(quote).collect::<Vec<_>>().join("*");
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
    use crate::scenario::Scenario;

    #[test]
    fn consuls_log_is_found_in_either_layout() {
        let systems = Scenario::load("consul-chaos", &[]).unwrap().tested_systems();
        let find = find_newest(&systems.first().unwrap().write_ahead_log);
        let found_after = |make_files: &str| {
            let data = tempfile::tempdir().unwrap();
            let script = format!("mkdir -p raft/wal\n{make_files}\n{find}\necho $file");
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
