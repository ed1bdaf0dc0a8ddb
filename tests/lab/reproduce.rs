//! From the logs of a flap to a scenario that makes it again, and on to a tested remedy.

use super::*;

#[test]
#[ignore = "three runs of about a minute each"]
fn a_flap_is_recreated_from_its_logs_and_the_printed_sweep_shows_the_cure() {
    let _lock = alone();
    let workdir = WorkDir::new();
    workdir.copy_fixture("logs/paused-consul", "logs");
    workdir.run("timeline logs --scenario again.toml").exits(1);

    let (run, summary) = judged(&workdir, "again.toml", 1);
    assert_eq!(kinds(&summary), ["flap"]);
    let again = workdir.run("timeline --json b/nodes").exits(1).json();
    assert_eq!(again["causes"][0]["name"], "stalled");

    let sweep = run.stdout.lines().find(|line| line.contains("raft_multiplier=1,")).unwrap();
    let mut shell = std::process::Command::new("sh");
    shell.arg("-c").arg(format!("keelhaul() {{ \"$binary\" \"$@\"; }}; {sweep} --out s"));
    shell.env("binary", common::KEELHAUL).env_remove("KEELHAUL_HOSTS");
    CommandOutput::from(shell.current_dir(workdir.path("")).output().unwrap()).exits(1);
    let table = workdir.read("s/sweep.csv");
    let verdicts: Vec<&str> =
        table.lines().skip(1).filter_map(|row| row.split(',').nth(2)).collect();
    assert_eq!(verdicts, ["fail", "pass"], "{table}");
}
