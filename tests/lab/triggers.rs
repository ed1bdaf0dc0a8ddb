//! Steps with `when`, and running a bundle's schedule again.

use super::*;

#[test]
fn each_trigger_strikes_and_one_that_never_comes_leaves_the_run_unknown() {
    let _lock = together();
    let workdir = WorkDir::new();
    let schedule = steps(&[
        "name = 'old'; fault = 'kill'; target = 'leader'; duration = '4s'",
        "name = 'new'; fault = 'pause'; target = 'leader'; duration = '300ms'; when = 'elected'",
        "fault = 'partition'; target = 'new'; duration = '2s'; when = { confirmed = 'new' }",
        "fault = 'kill'; target = 'trigger'; when = { log = 'restarting local', on = 'old' }",
        "fault = 'kill'; target = 'all'; when = { log = 'no such line' }; within = '1s'",
    ]);
    let rest = "[workload]\nrate = 60\n[stability]\nflaps = 'warn'";
    workdir.write("s.toml", format!("[system]\nname = 'etcd'\n{rest}{schedule}"));
    let (output, summary) = judged(&workdir, &format!("s.toml {BRIEF}"), 2);
    output.says("when a log matches `no such line`, and that did not happen within 1 s");
    assert_eq!(kinds(&summary), ["skipped-step"]);

    let faults = list(&summary["faults"]);
    let nodes: Vec<&Value> = faults.iter().map(|fault| &fault["nodes"][0]).collect();
    let tenures = list(&summary["checks"]["stability"]["tenures"]);
    let is_after_the_kill =
        |tenure: &&Value| tenure["start"].as_i64() > faults[0]["start"].as_i64();
    let successor = tenures.iter().find(is_after_the_kill).unwrap();
    assert_eq!(nodes, [nodes[0], &successor["node"], &successor["node"], nodes[0]]);
    assert!(faults[1]["start"].as_i64() >= successor["start"].as_i64());
    assert!(faults[3]["start"].as_i64() > faults[0]["end"].as_i64());
    assert!(workdir.read("b/schedule.toml").contains("when = \"elected\""));
}
