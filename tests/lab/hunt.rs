//! `keelhaul hunt` and `keelhaul shrink`

use nix::sys::signal::Signal;

use super::*;

const SMALL_ETCD: &str = "etcd-chaos --set system.nodes=3 --seed 1 --jobs 2 --out h";

#[test]
#[ignore = "nightly"]
fn a_hunt_on_a_sound_store_finds_nothing_keeps_no_trial_and_resumes_after_ctrl_c() {
    let _lock = together();
    let workdir = WorkDir::new();
    let hunt = format!("hunt {SMALL_ETCD} --faults kill --for 45s");
    let child = start(&workdir, &hunt);
    await_text(&workdir, "h/hunt.json", "\"trials\": 1,");
    signal(&child, Signal::SIGINT);
    CommandOutput::from(child.wait_with_output().unwrap()).exits(130);

    let output = workdir.run(&hunt).exits(0);
    assert!(!output.stderr.contains("trial 1,"), "{}", output.stderr);
    let report = workdir.json("h/hunt.json");
    assert!(report["trials"].as_u64() > Some(1) && list(&report["findings"]).is_empty());
    assert!(!workdir.path("h/trials").exists());
    browser::shows_on_both_screens(
        &workdir,
        "h/index.html",
        &["no finding", "Behaviours over time"],
    );
    workdir.run(&format!("{hunt} --set workload.keys=2")).exits(254).says("--out");
}

#[test]
#[ignore = "nightly"]
fn a_hunt_finds_that_etcd_loses_writes_without_syncs_and_its_scenario_fails_again() {
    let _lock = alone();
    let workdir = WorkDir::new();
    let sets = "--set workload.use=set --set system.config.unsafe-no-fsync=true";
    workdir.run(&format!("hunt {SMALL_ETCD} {sets} --faults power-loss,pause --for 3m")).exits(1);
    let report = workdir.json("h/hunt.json");
    let is_loss = |finding: &&Value| finding["kind"] == "lost-write";
    let finding = list(&report["findings"]).iter().find(is_loss).unwrap();
    assert!(finding["faults"].as_u64() <= Some(3), "{finding}");
    let scenario = finding["scenario"].as_str().unwrap();
    browser::shows_on_both_screens(&workdir, "h/index.html", &["lost-write with", scenario]);
    workdir.run(&format!("run h/{scenario} --repeat 3")).exits(1).says("lost");
}

#[test]
#[ignore = "nightly"]
fn shrink_leaves_the_one_fault_that_matters() {
    let _lock = together();
    let workdir = WorkDir::new();
    let schedule = steps(&[
        "fault = 'pause'; target = 'follower'; duration = '1s'",
        "fault = 'partition'; target = 'follower'; duration = '3s'",
        "fault = 'loss'; target = 'leader'; percent = 1; duration = '1s'",
    ]);
    let system = "system.name = 'etcd'\nworkload = { use = 'set' }\n\
                  system.config.unsafe-no-fsync = true";
    let blackout = steps(&["fault = 'power-loss'; target = 'all'"]);
    workdir.write("s.toml", format!("{system}{schedule}{blackout}"));
    judged(&workdir, &format!("s.toml {BRIEF}"), 1);
    std::fs::rename(workdir.path("b/schedule.toml"), workdir.path("schedule.toml")).unwrap();
    let broken = workdir.run("shrink b --set system.config.no-such-flag=1 --out broken").exits(2);
    broken.says("schedule.toml is missing").says("could not be run again");
    std::fs::rename(workdir.path("schedule.toml"), workdir.path("b/schedule.toml")).unwrap();
    let cured = workdir.run("shrink b --set system.config.unsafe-no-fsync=false --out cured");
    cured.exits(2).says("did not come again in 3 runs");
    workdir.run("shrink b --jobs 2 --out small").exits(1);
    let finding = &workdir.json("small/hunt.json")["findings"][0];
    assert_eq!(finding["faults"], 1);
    let scenario = workdir.read(&format!("small/{}", finding["scenario"].as_str().unwrap()));
    assert!(scenario.contains("power-loss") && scenario.starts_with("# On etcd"), "{scenario}");
}

#[test]
fn bad_input_is_refused_before_any_trial() {
    let workdir = WorkDir::new();
    workdir.run("hunt etcd-chaos --faults kil").exits(254).says("did you mean `kill`");
    workdir.run("hunt etcd-chaos --faults command").exits(254).says("cannot draw");
    workdir.run("hunt etcd-chaos --for 0s").exits(254).says("--for");
    workdir.run("hunt etcd-chaos --set nemesis.use=none").exits(254).says("its own schedules");
    workdir.copy_fixture("bundle-format-1", "b");
    workdir.run("report b").exits(0);
    workdir.run("shrink b").exits(254);
    assert!(!workdir.path("results").exists());
}
