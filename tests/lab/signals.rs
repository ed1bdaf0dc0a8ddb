//! Runs that are stopped in the middle of a fault.

use nix::sys::signal::Signal;

use super::*;

fn start_fault(workdir: &WorkDir) -> Child {
    let child = start(
        workdir,
        "run etcd-follower-outage --out b --set nemesis.steps.0.wait=1s --set nemesis.steps.outage.duration=1h",
    );
    await_text(workdir, "b/faults.jsonl", "confirmed");
    child
}

#[test]
fn ctrl_c_heals_and_judges() {
    let (_lock, workdir) = (together(), WorkDir::new());
    let child = start_fault(&workdir);
    signal(&child, Signal::SIGINT);
    signal(&child, Signal::SIGINT);
    CommandOutput::from(child.wait_with_output().unwrap())
        .exits(130)
        .says("The run was interrupted");
    let summary = workdir.json("b/summary.json");
    assert_eq!([&summary["complete"], &summary["faults"][0]["healed"]], [true, true]);
    assert_eq!(
        [&summary["verdict"], &summary["checks"]["linearizability"]["verdict"]],
        ["unknown", "pass"]
    );
}

/// Every process under `root`, with the namespaces that it is in.
pub fn descendants(root: u32) -> Vec<(u32, Vec<std::path::PathBuf>)> {
    let threads = std::fs::read_dir(format!("/proc/{root}/task")).into_iter().flatten().flatten();
    let children: String = threads
        .map(|thread| std::fs::read_to_string(thread.path().join("children")).unwrap_or_default())
        .collect();
    let namespaces = |pid| {
        ["net", "mnt", "pid"]
            .iter()
            .flat_map(|kind| std::fs::read_link(format!("/proc/{pid}/ns/{kind}")))
            .collect()
    };
    children
        .split_whitespace()
        .map(|pid| pid.parse().unwrap())
        .flat_map(|pid| descendants(pid).into_iter().chain([(pid, namespaces(pid))]))
        .collect()
}

/// A process that has ended has no namespaces, even while it waits to be reaped.
pub fn all_gone(processes: &[(u32, Vec<std::path::PathBuf>)]) -> bool {
    processes.iter().all(|(pid, namespaces)| {
        !std::fs::read_link(format!("/proc/{pid}/ns/net"))
            .is_ok_and(|net| namespaces.contains(&net))
    })
}

#[test]
fn kill_9_leaves_nothing_and_what_was_recorded_is_judged() {
    let (_lock, workdir) = (together(), WorkDir::new());
    let machine = || {
        let devices =
            std::fs::read_dir("/sys/class/net").unwrap().map(|device| device.unwrap().file_name());
        (
            std::fs::read_to_string("/proc/self/mountinfo").unwrap(),
            devices.collect::<std::collections::BTreeSet<_>>(),
        )
    };
    let before = machine();
    let mut child = start_fault(&workdir);
    let lab = descendants(child.id());
    assert!(lab.len() > 10, "{lab:?}");
    assert_eq!(machine(), before);
    child.kill().unwrap();
    child.wait().unwrap();
    // A namespace lives only as long as a process or a mount holds it.
    eventually("the lab's processes have ended", || all_gone(&lab));
    assert_eq!(machine(), before);

    workdir.run("report b").exits(2).says("no end marker");
    let summary = workdir.json("b/summary.json");
    assert!(summary["complete"] == false && summary["operations"]["ok"].as_u64() > Some(0));
}
