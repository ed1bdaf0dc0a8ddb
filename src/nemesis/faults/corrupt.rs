//! `corrupt`: damages a file of a server's data, and at the heal replaces the member or keeps it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::common::processes::{self, Processes, Signal};
use crate::config_error::{Checked, require, unknown};
use crate::host::{globs, is_within_folder, newest_file, quote};
use crate::nemesis::environment::WRITE_AHEAD_LOG;
use crate::nemesis::fault::{Fault, MixDraw, StepContext};
use crate::nemesis::plan::{FaultContext, FaultPlan, HostChange, MembershipAction, Preparation};

const SHELL_FUNCTIONS: &str = include_str!("corrupt.sh");
/// Each bit takes a few commands, and all must be flipped within the time that a script has.
const MOST_BITS: u16 = 100;
const DEFAULT_AGE: Duration = Duration::from_secs(3);
const OLDEST_AGE: Duration = Duration::from_secs(24 * 3600);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Corrupt {
    damage: Option<Damage>,
    /// One of the names in the system's `data_files`. By default the write-ahead log.
    file: Option<String>,
    /// How many bits to flip.
    bits: Option<u16>,
    /// How old the copy is that is restored.
    #[serde(default, with = "humantime_serde")]
    age: Option<Duration>,
    member: Option<MemberAtHeal>,
    process: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Damage {
    #[default]
    Truncate,
    Overwrite,
    Flip,
    Restore,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum MemberAtHeal {
    #[default]
    Replaced,
    /// The member stays in the cluster with its damage, if its server runs.
    Kept,
}

impl Fault for Corrupt {
    const NAME: &str = "corrupt";
    const SUMMARY: &str = "Kills a server, damages its write-ahead log or another `file`, starts \
                           it, and at last replaces it or keeps it";
    const MAY_OVERLAP_IN_MIX: bool = false;
    const DESTROYS_DATA: bool = true;

    fn validate(&self, step: &StepContext) -> Checked<()> {
        step.require_replaceable_member()?;
        let files = &step.system.data_files;
        let Some(patterns) = files.get(self.file()) else {
            if self.file() == WRITE_AHEAD_LOG {
                let why = "the system's file names no `write_ahead_log`; add one";
                return require(false, "fault", why);
            }
            require(!files.is_empty(), "file", "the system's file has no [data_files]; add that")?;
            return Err(unknown("file", "data file", self.file(), files.keys()));
        };
        let damage = self.damage.unwrap_or_default();
        let why = "`bits` is for damage = \"flip\"; remove it";
        require(self.bits.is_none() || damage == Damage::Flip, "bits", why)?;
        let why = format!("flip from 1 to {MOST_BITS} bits");
        require((1..=MOST_BITS).contains(&self.bits()), "bits", &why)?;
        let why = "`age` is for damage = \"restore\"; remove it";
        require(self.age.is_none() || damage == Damage::Restore, "age", why)?;
        let why = "give an age above zero and of at most a day, such as \"3s\"";
        require(!self.age().is_zero() && self.age() <= OLDEST_AGE, "age", why)?;
        let are_within_data = patterns.iter().all(|pattern| is_within_folder(pattern));
        let why = "only files within the node's data can be restored; correct `write_ahead_log`";
        require(are_within_data || damage != Damage::Restore, "damage", why)?;
        processes::validate(self.process.as_deref(), step)
    }

    fn plan(&self, context: &FaultContext) -> FaultPlan {
        let system = context.system;
        let processes = Processes::select(self.process.as_deref(), system);
        let patterns = &system.data_files[self.file()];
        let evidence = format!(r#""$run/corrupt.{}.evidence""#, context.id);
        let copies = format!(r#""$run/corrupt.{}.copies""#, context.id);
        let enter_data = format!(
            "{SHELL_FUNCTIONS}cd \"$run/{}/data\"\n{}",
            system.name,
            self.find_newest(patterns)
        );

        let mut preparation = None;
        let damage = match self.damage.unwrap_or_default() {
            Damage::Truncate => r#"damage_from_middle "$file" truncate_at"#.to_owned(),
            Damage::Overwrite => r#"damage_from_middle "$file" overwrite_at"#.to_owned(),
            Damage::Flip => format!(r#"flip_bits "$file" {}"#, self.bits()),
            Damage::Restore => {
                let script = format!("{enter_data}copy_files {copies} {}", globs(patterns));
                preparation = Some(Preparation { script, lead_time: self.age() });
                format!("restore_files {copies} {}", globs(patterns))
            }
        };
        let stop = processes.stop_script(Signal::Kill);
        let start = processes.start_script();
        let apply = format!("{stop}\n{enter_data}{damage} >{evidence}\n{start}");
        let confirm = format!(
            "grep . {evidence} || {{ echo 'because that left the file as it was'; exit 1; }}"
        );
        // Replacing the member stops all its processes, so the heal starts them all.
        let undo = Processes::all(system).start_script();
        let change = |target| {
            HostChange::new(target, apply.clone(), undo.clone()).confirmed_by(confirm.clone())
        };
        let membership = match self.member.unwrap_or_default() {
            MemberAtHeal::Replaced => MembershipAction::Replace,
            MemberAtHeal::Kept => MembershipAction::ReplaceIfDown,
        };
        FaultPlan {
            preparation,
            membership: Some(membership),
            ..processes.stopping_plan(self.describe(context), context, change)
        }
    }

    fn draw(draw: &mut MixDraw) -> Corrupt {
        let damage = draw.one_of(&[Damage::Truncate, Damage::Overwrite]);
        Corrupt { damage: Some(damage), ..Corrupt::default() }
    }

    fn explore(draw: &mut MixDraw) -> Corrupt {
        let damage =
            draw.one_of(&[Damage::Truncate, Damage::Overwrite, Damage::Flip, Damage::Restore]);
        let files = Vec::from_iter(draw.system.data_files.keys().cloned());
        Corrupt {
            damage: Some(damage),
            file: draw.rng.choice(files),
            bits: (damage == Damage::Flip).then(|| draw.one_of(&[1, 10, 50])),
            member: draw.rng.bool().then_some(MemberAtHeal::Kept),
            ..Corrupt::default()
        }
    }

    fn simpler(&self) -> Vec<Corrupt> {
        let mut simpler = Vec::new();
        if self.damage.is_some() {
            simpler.push(Corrupt { damage: None, bits: None, age: None, ..self.clone() });
        }
        if self.member.is_some() {
            simpler.push(Corrupt { member: None, ..self.clone() });
        }
        if self.bits() > 1 {
            simpler.push(Corrupt { bits: Some(self.bits() / 2), ..self.clone() });
        }
        simpler
    }
}

impl Corrupt {
    fn file(&self) -> &str {
        self.file.as_deref().unwrap_or(WRITE_AHEAD_LOG)
    }

    fn bits(&self) -> u16 {
        self.bits.unwrap_or(1)
    }

    fn age(&self) -> Duration {
        self.age.unwrap_or(DEFAULT_AGE)
    }

    fn describe(&self, context: &FaultContext) -> String {
        let file = if self.file() == WRITE_AHEAD_LOG { "log" } else { self.file() };
        let damage = match self.damage.unwrap_or_default() {
            Damage::Truncate => "truncated",
            Damage::Overwrite => "overwritten",
            Damage::Flip => "given flipped bits",
            Damage::Restore => "restored from an older copy",
        };
        format!("{file} of {} {damage}", context.target_servers())
    }

    /// The script that sets `$file` to the newest file which fits any of the patterns.
    fn find_newest(&self, patterns: &[String]) -> String {
        let complaint = format!(
            "no {} fits {}. If the server has yet to write one, have it do so sooner, or wait",
            if self.file() == WRITE_AHEAD_LOG { "write-ahead log" } else { self.file() },
            patterns.join(" or ")
        );
        format!(
            "file=$({})\n[ -f \"$file\" ] || {{ echo {} >&2; exit 1; }}\n",
            newest_file(patterns),
            quote(&complaint)
        )
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;
    use crate::config_error::Problem;
    use crate::nemesis::fixtures::{environment, schedule};
    use crate::systems::built_in;

    /// Runs a script in an empty folder, and returns all that it printed.
    fn printed_by(script: &str) -> String {
        let folder = tempfile::tempdir().unwrap();
        let script = format!("{SHELL_FUNCTIONS}mkdir data; cd data\n{script}");
        let output = Command::new("sh").args(["-ec", &script]).current_dir(&folder).output();
        let output = output.unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    }

    #[test]
    fn consuls_log_is_found_in_either_layout() {
        let patterns = &built_in::find("consul").unwrap().spec().data_files[WRITE_AHEAD_LOG];
        let find = Corrupt::default().find_newest(patterns);
        let found_after = |make_files: &str| {
            printed_by(&format!("mkdir -p raft/wal\n{make_files}\n{find}echo $file"))
        };
        assert_eq!(found_after("touch raft/raft.db"), "raft/raft.db\n");
        let segments =
            "touch -t 202001010000 raft/wal/1.wal; touch raft/wal/2.wal raft/wal/wal-meta.db";
        assert_eq!(found_after(segments), "raft/wal/2.wal\n");
        let complaint = "no write-ahead log fits raft/raft.db or raft/wal/*.wal. ";
        assert!(found_after("").starts_with(complaint));
    }

    #[test]
    fn bits_are_flipped_only_in_what_has_been_written() {
        let flipped = |content: &str, bits: u16| {
            // A dot stands for a byte that is zero.
            let write = format!("printf {content} | tr . '\\000' >f");
            printed_by(&format!("{write}; flip_bits f {bits}; tr '\\000' . <f"))
        };
        assert_eq!(
            flipped("..44..4.4...", 2),
            "f changed in 2 of its bytes, first in byte 3\n..45..4.5..."
        );
        assert_eq!(flipped("24", 9), "f changed in 2 of its bytes, first in byte 0\n35");
        assert_eq!(flipped("..", 1), "..");
    }

    #[test]
    fn restoring_brings_back_old_files_and_removes_newer_ones() {
        let copy = "mkdir 'a b'; echo old >'a b/1.wal'; copy_files ../copies 'a b'/*.wal none*";
        let restore = "restore_files ../copies 'a b'/*.wal none*; grep -r . . | sort; ls ..";
        let change = "echo new >'a b/1.wal'; echo new >'a b/2.wal'; echo new >other";
        assert_eq!(
            printed_by(&format!("{copy}\n{change}\n{restore}")),
            "a b/1.wal changed back to an older copy\n./a b/1.wal:old\n./other:new\ndata\n"
        );
        assert_eq!(printed_by(&format!("{copy}\n{restore}")), "./a b/1.wal:old\ndata\n");
    }

    #[test]
    fn a_key_that_does_not_fit_the_damage_is_refused() {
        let expand = |keys: &str| {
            let step = format!("fault = 'corrupt', target = 'n1', duration = '1s', {keys}");
            schedule(&[&step]).expand(&environment(3), 1)
        };
        for (keys, key) in [
            ("bits = 2", "bits"),
            ("damage = 'flip', bits = 0", "bits"),
            ("damage = 'flip', bits = 101", "bits"),
            ("damage = 'flip', age = '1s'", "age"),
            ("damage = 'restore', age = '0s'", "age"),
            ("member = 'left'", "member"),
        ] {
            assert_eq!(expand(keys).unwrap_err().key, key, "{keys}");
        }
        let names = vec![WRITE_AHEAD_LOG.to_owned(), "snapshot".to_owned()];
        let problem = Problem::Unknown("data file", "snap".to_owned(), names);
        assert_eq!(expand("file = 'snap'").unwrap_err().problem, problem);
        assert!(
            expand("file = 'snapshot', damage = 'restore', age = '1s', member = 'kept'").is_ok()
        );
    }
}
