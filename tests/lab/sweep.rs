//! `keelhaul sweep`

use nix::sys::signal::Signal;

use super::*;

#[test]
#[ignore = "nightly"]
fn a_sweep_resumes_after_an_interruption_and_shards_share_its_grid() {
    let (_lock, workdir) = (together(), WorkDir::new());
    let sweep = format!(
        "sweep etcd-follower-outage --vary workload.rate=40,50,60,70 --set nemesis.use=none {BRIEF} --out s"
    );
    let child = start(&workdir, &format!("{sweep} --shard 1/2"));
    await_text(&workdir, "s/runs/60_r1/observations.jsonl", "workload-start");
    signal(&child, Signal::SIGINT);
    CommandOutput::from(child.wait_with_output().unwrap())
        .exits(130)
        .says("2 of 2 runs to make")
        .says("interrupted");
    let first = workdir.read("s/runs/40_r1/summary.json");

    workdir.run(&format!("{sweep} --jobs 2")).exits(0).says("3 of 4 runs to make");
    assert_eq!(workdir.read("s/runs/40_r1/summary.json"), first);
    assert!(workdir.path("s/unfinished/60_r1.1/history.jsonl").exists());
    let table = workdir.read("s/sweep.csv");
    assert!(
        table.starts_with("workload.rate,repeat,verdict,")
            && table.matches(",1,pass,etcd,").count() == 4,
        "{table}"
    );
    let page = workdir.browse("s/index.html");
    assert!(
        ["40", "50", "60", "70"]
            .iter()
            .all(|rate| page.contains(&format!(r#"href="./runs/{rate}_r1/report.html#up=2""#)))
    );
    workdir
        .run(&format!("{sweep} --set workload.keys=2"))
        .exits(254)
        .says("holds a sweep of other settings");
}

#[test]
fn a_killed_sweep_takes_its_labs_with_it() {
    let (_lock, workdir) = (together(), WorkDir::new());
    let mut child =
        start(&workdir, "sweep etcd-follower-outage --vary workload.duration=1h --out s");
    await_text(&workdir, "s/runs/1h_r1/observations.jsonl", "workload-start");
    let labs = signals::descendants(child.id());
    assert!(labs.len() > 10);
    child.kill().unwrap();
    child.wait().unwrap();
    eventually("the lab's processes have ended", || signals::all_gone(&labs));
}

#[test]
fn a_bad_point_of_the_grid_is_refused_before_any_run() {
    let workdir = WorkDir::new();
    workdir
        .run("sweep etcd-follower-outage --vary workload.rate=10,fast --out s")
        .exits(254)
        .says("--set workload.rate");
    assert!(!workdir.path("s").exists());
}
