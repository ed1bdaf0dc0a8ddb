//! When steps are taken, and on which nodes.

use super::fake::{FakeRun, node};
use crate::host::fake::Answer;
use crate::time::SECOND;

#[tokio::test(start_paused = true)]
async fn steps_follow_each_other_and_repeat_on_the_same_node() {
    let run = FakeRun::new(3);
    run.after(2, |state| state.leader = Some(node(2)));
    run.run(&[
        "wait = '1s'",
        "fault = 'partition', target = 'leader', duration = '2s', repeat = 2, pause = '3s'",
        "fault = 'kill', target = 'leader'",
    ])
    .await
    .unwrap();
    assert_eq!(
        run.timeline(),
        ["1-3: n1 partitioned", "6-8: n1 partitioned", "8-8: store on n2 killed"]
    );
    assert!(run.faults().iter().all(|fault| fault.confirmed && fault.healed));
}

#[tokio::test(start_paused = true)]
async fn an_overlap_starts_early_and_a_check_waits_for_every_heal() {
    let run = FakeRun::new(3);
    run.run(&[
        "name = 'first', fault = 'pause', target = 'n3', duration = '10s'",
        "fault = 'partition', target = 'first', duration = '1s', overlap = '6s'",
        "check = 'is-whole'",
    ])
    .await
    .unwrap();
    assert_eq!(run.timeline(), ["0-10: store on n3 paused", "4-5: n3 partitioned"]);
    assert!(run.hosts.iter().all(|host| host.times_of("is-whole")[0].as_secs() == 10));
}

#[tokio::test(start_paused = true)]
async fn a_step_waits_for_its_target() {
    let run = FakeRun::new(3);
    run.state().leader = None;
    run.after(7, |state| state.leader = Some(node(3)));
    run.run(&["fault = 'kill', target = 'leader'"]).await.unwrap();
    let fault = &run.faults()[0];
    assert_eq!(fault.nodes, ["n3"]);
    assert_eq!(fault.start / SECOND, 7);
}

#[tokio::test(start_paused = true)]
async fn a_step_without_a_target_is_skipped_with_those_that_name_it() {
    let run = FakeRun::new(3);
    run.state().leader = None;
    run.run(&[
        "name = 'first', fault = 'kill', target = 'follower'",
        "fault = 'restart', target = 'first'",
        "fault = 'kill', target = 'leader', drawn = true",
        "fault = 'kill', target = 'n2'",
    ])
    .await
    .unwrap();
    assert_eq!(
        run.complaints(),
        [
            "kill: no node fitted its target for 30 s",
            "restart: the step whose node it takes was skipped",
            "kill (optional): no node fitted its target for 30 s",
        ]
    );
    assert_eq!(run.timeline(), ["60-60: store on n2 killed"]);
}

#[tokio::test(start_paused = true)]
async fn a_second_fault_waits_if_it_must_keep_a_majority_or_would_stop_the_same_server() {
    let start_of_second = async |keys: &str| {
        let run = FakeRun::new(3);
        let first = "fault = 'pause', target = 'n1', duration = '5s'";
        run.run(&[first, &format!("fault = 'kill', overlap = '5s', {keys}")]).await.unwrap();
        run.faults()[1].start / SECOND
    };
    assert_eq!(start_of_second("target = 'n2'").await, 0);
    assert_eq!(start_of_second("target = 'n2', keep_majority = true").await, 5);
    assert_eq!(start_of_second("target = 'n1'").await, 5);
}

#[tokio::test(start_paused = true)]
async fn each_takes_the_leader_last_and_stops_at_an_unhealthy_cluster() {
    let roll = ["fault = 'restart', target = 'each', pause = '2s'"];
    let run = FakeRun::new(3);
    run.run(&roll).await.unwrap();
    let mut nodes: Vec<String> = run.faults().into_iter().flat_map(|fault| fault.nodes).collect();
    assert_eq!(run.timeline()[2], "4-4: store on n1 restarted");
    nodes.sort();
    assert_eq!(nodes, ["n1", "n2", "n3"]);

    let run = FakeRun::new(3);
    run.after(1, |state| state.is_healthy = false);
    run.run(&roll).await.unwrap();
    assert_eq!(run.faults().len(), 1);
    assert_eq!(
        run.complaints(),
        ["\"until the cluster is healthy\": that did not come about within 90 s"]
    );
}

#[tokio::test(start_paused = true)]
async fn a_condition_ends_a_fault_early_but_never_late() {
    let kill = ["fault = 'kill', target = 'n2', until = 'removed', duration = '20s'"];
    let run = FakeRun::new(3);
    run.after(6, |state| state.voters = vec![node(1), node(3)]);
    run.run(&kill).await.unwrap();
    assert_eq!(run.faults()[0].end.unwrap() / SECOND, 6);
    assert!(run.complaints().is_empty());

    let run = FakeRun::new(3);
    run.run(&kill).await.unwrap();
    assert_eq!(run.timeline(), ["0-20: store on n2 killed"]);
    assert_eq!(run.complaints().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_leader_that_is_cut_off_does_not_count_as_a_leader() {
    let run = FakeRun::new(3);
    run.after(4, |state| state.leader = Some(node(2)));
    let cut = "fault = 'partition', target = 'leader', until = 'leader', duration = '20s'";
    run.run(&[cut]).await.unwrap();
    assert_eq!(run.faults()[0].end.unwrap() / SECOND, 4);
}

#[tokio::test(start_paused = true)]
async fn a_check_is_tried_until_its_time_is_up_unless_it_cannot_run() {
    let check = ["check = 'is-whole', within = '2s'"];
    let run = FakeRun::new(3);
    run.hosts[node(2)].answer("is-whole", Answer::exits(3, "it is not"));
    run.run(&check).await.unwrap();
    assert_eq!(run.complaints(), ["The check `is-whole` exited with status 3 on n2. it is not"]);
    assert_eq!(run.hosts[node(1)].times_of("is-whole").len(), 1);
    assert_eq!(run.hosts[node(2)].times_of("is-whole").len(), 5);

    run.hosts[node(2)].answer("is-whole", Answer::exits(127, "not found"));
    let error = run.run(&check).await.unwrap_err();
    assert_eq!(error.to_string(), "n2: cannot run the check: not found");
}

#[tokio::test(start_paused = true)]
async fn a_target_may_be_all_or_a_list() {
    let run = FakeRun::new(3);
    run.run(&[
        "fault = 'kill', target = 'all'",
        "name = 'last', fault = 'kill', target = ['n3']",
        "fault = 'kill', target = ['last', 'leader']",
        "fault = 'kill', target = ['follower', 'follower']",
        "fault = 'partition', target = 'all', duration = '1s'",
    ])
    .await
    .unwrap();
    let expected = [
        "0-0: store on n1, n2 and n3 killed",
        "0-0: store on n3 killed",
        "0-0: store on n1 and n3 killed",
        "0-0: store on n2 and n3 killed",
        "0-1: n1, n2 and n3 partitioned",
    ];
    assert_eq!(run.timeline(), expected);
    assert_eq!(run.faults()[4].effect.cuts.len(), 6);
}

#[tokio::test(start_paused = true)]
async fn a_step_or_a_node_that_is_named_all_wins() {
    let remove_all = "fault = 'remove', target = 'all'";
    let run = FakeRun::new(3);
    run.run(&["name = 'all', fault = 'kill', target = 'n2'", remove_all]).await.unwrap();
    assert_eq!(run.faults()[1].nodes, ["n2"]);

    let mut run = FakeRun::new(3);
    run.environment.node_names[node(3)] = "all".to_owned();
    run.run(&[remove_all]).await.unwrap();
    assert_eq!(run.faults()[0].nodes, ["all"]);
}
