//! Several runs from one command.

use super::*;

#[test]
#[ignore = "nightly"]
fn a_harness_error_stops_nothing_and_a_known_failure_counts_as_a_pass() {
    let (_lock, workdir) = (together(), WorkDir::new());
    let scenario = |more: &str| format!("[system]\nname = 'etcd'\nnodes = 1\n{more}");
    workdir.write("suite/a-broken.toml", scenario("config.election-timeout = 10"));
    workdir.write("suite/b-fails.toml", scenario(&steps(&["check = 'false'; within = '0s'"])));
    workdir.write("suite/c-passes.toml", scenario(""));
    workdir.write("suite/known.toml", "[[known]]\nscenario = 'b-fails'\ncheck = 'run'\nkind = 'unmet-check'\nreason = 'It is meant to'");
    let run = |words: &str| workdir.run(&format!("run {words} {BRIEF} --set workload.duration=1s"));

    run("suite --out first")
        .exits(1)
        .says("error: a-broken")
        .says("new: b-fails")
        .says("Stopped at the first failure");
    assert!(!workdir.path("first/c-passes").exists());
    run("suite --known suite/known.toml --shard 2/2 --repeat 2 --seed 5 --archive")
        .exits(255)
        .says("known: b-fails: It is meant to");
    assert_eq!(
        ["b-fails", "c-passes"]
            .map(|name| workdir.json(&format!("results/{name}/latest/summary.json"))["seed"].take()),
        [5, 6]
    );
    workdir
        .run("report results --known suite/known.toml")
        .exits(255)
        .says("3 runs on ")
        .says("1 had harness trouble, 1 failed as known, 1 passed");
    run("suite/b-fails.toml --known suite/known.toml --out one")
        .exits(0)
        .says("FAIL b-fails")
        .says("With the known failures: PASS");
    run("suite/b-fails.toml nonesuch").exits(254).says("unknown scenario `nonesuch`");
    run("suite/b-fails.toml nonesuch suite/c-passes.toml --keep-going --out all")
        .exits(1)
        .says("1 failed, 1 had harness trouble, 1 passed");
    workdir.run("report all").exits(1).says("error: nonesuch: unknown scenario");
}
