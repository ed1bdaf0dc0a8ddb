//! Follows the guides in docs/guides, so that they cannot go stale.
//!
//! A block whose first line is `# NAME` is a file. In a `console` block, each line that begins with
//! `$ ` is a command. If the output shown has a line that begins with a verdict, the command must
//! give that verdict.

use std::path::Path;

use super::*;

/// The first words of the lines that give a result, each with its exit code.
const RESULTS: [(&str, i32); 3] = [("PASS ", 0), ("FAIL ", 1), ("BETTER ", 0)];

enum Step {
    Save { name: String, text: String },
    Run { command: String, shown_output: String },
}

fn guides_folder() -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/guides")
}

fn steps_of(guide: &Path) -> Vec<Step> {
    let text = std::fs::read_to_string(guide).unwrap();
    let mut steps = Vec::new();
    for block in text.split("\n```").skip(1).step_by(2) {
        let (language, body) = block.split_once('\n').unwrap();
        if language == "console" {
            for part in format!("\n{body}\n").replace("\\\n", "").split("\n$ ").skip(1) {
                let (command, output) = part.split_once('\n').unwrap_or((part, ""));
                steps.push(Step::Run { command: command.into(), shown_output: output.into() });
            }
        } else if let Some((name, _)) =
            body.strip_prefix("# ").and_then(|rest| rest.split_once('\n'))
        {
            steps.push(Step::Save { name: name.into(), text: format!("{body}\n") });
        }
    }
    steps
}

fn follow(guide: &str) {
    let _lock = alone();
    let workdir = WorkDir::new();
    for step in steps_of(&guides_folder().join(guide)) {
        match step {
            Step::Save { name, text } => workdir.write(&name, text),
            Step::Run { command, shown_output } => run_as_shown(&workdir, &command, &shown_output),
        }
    }
}

fn run_as_shown(workdir: &WorkDir, command: &str, shown_output: &str) {
    let mut shell = std::process::Command::new("sh");
    shell.arg("-c").arg(format!("keelhaul() {{ \"$binary\" \"$@\"; }}; {command}"));
    shell.env("binary", common::KEELHAUL).env_remove("KEELHAUL_HOSTS");
    let output = CommandOutput::from(shell.current_dir(workdir.path("")).output().unwrap());
    let is_shown =
        |(word, _): &&(&str, i32)| shown_output.lines().any(|line| line.starts_with(word));
    if let Some((word, code)) = RESULTS.iter().find(is_shown) {
        output.exits(*code).says(word);
    } else if shown_output.contains("cures it") {
        output.says("cures it");
    } else if shown_output.contains("keelhaul run hunt/") {
        output.exits(1).says("keelhaul run hunt/");
    } else {
        output.exits(0);
    }
}

/// The long guides are followed only at night. This finds a renamed command or flag at once.
#[test]
fn every_command_and_flag_in_the_guides_exists() {
    let workdir = WorkDir::new();
    let mut checked = 0;
    for guide in std::fs::read_dir(guides_folder()).unwrap() {
        for step in steps_of(&guide.unwrap().path()) {
            let Step::Run { command, .. } = step else { continue };
            let Some(words) = command.strip_prefix("keelhaul ") else { continue };
            let subcommand = words.split(' ').next().unwrap();
            let help = workdir.run(&format!("{subcommand} --help")).exits(0).stdout;
            for flag in words.split(' ').filter(|word| word.starts_with("--")) {
                assert!(
                    help.contains(&format!("{flag} ")) || help.contains(&format!("{flag}\n")),
                    "{command}"
                );
            }
            checked += 1;
        }
    }
    assert!(checked >= 15, "{checked}");
}

#[test]
#[ignore = "nightly"]
fn your_first_run() {
    follow("first-run.md");
}

#[test]
#[ignore = "nightly"]
fn my_leader_keeps_flapping() {
    follow("flapping-leader.md");
}

#[test]
#[ignore = "nightly"]
fn is_this_upgrade_safe() {
    follow("upgrade.md");
}

#[test]
#[ignore = "nightly"]
fn test_my_own_store() {
    follow("own-store.md");
}

#[test]
#[ignore = "nightly"]
fn hunt_for_bugs_overnight() {
    follow("hunt.md");
}
