//! Each page on a desktop and on a phone, and the ways from one page to another.

use serde_json::json;

use crate::browser::{Browser, PHONE, shows_on_both_screens};
use crate::common::WorkDir;
use crate::compare::runs;
use crate::many::{known, nights};
use crate::report::workdir;

#[test]
fn the_comparisons() {
    let workdir = workdir();
    runs(&workdir, "old", "3.4.23", &[1, 1, 2, 1, 1]);
    runs(&workdir, "new", "3.5.30", &[0; 5]);
    workdir.run("compare old new --html folders.html").exits(0);
    let conclusion = "etcd 3.4.23 → 3.5.30: needless losses fell from 1 to 0";
    shows_on_both_screens(&workdir, "folders.html", &[conclusion, "1, 1, 2, 1, 1"]);
    workdir.run("compare old/0 new/0 --html runs.html").exits(0);
    shows_on_both_screens(&workdir, "runs.html", &["etcd 3.5.30", "needless losses"]);
}

#[test]
fn an_index_of_nights_with_known_flaky_and_damaged_runs() {
    let workdir = workdir();
    nights(&workdir, &[("fine", "pppp"), ("weak", "ffff"), ("wobbly", "pfpp")]);
    workdir.write("results/cut/summary.json", "{");
    known(&workdir, "weak", "linearizability", "stale-read");
    workdir.run("report results --known known.toml");
    shows_on_both_screens(&workdir, "results/index.html", &["KNOWN", "FLAKY", "DAMAGED"]);
}

/// The sweep finds all its runs made, and only writes its page.
#[test]
fn a_sweep_over_two_settings() {
    let workdir = workdir();
    workdir.run("report b").exits(0);
    for (pre_vote, losses) in [(false, 1), (true, 0)] {
        for rate in [50, 100] {
            let mut summary = workdir.json("b/summary.json");
            summary["systems"]["etcd"]["checks"]["stability"]["needless_losses"] = json!(losses);
            let file = format!("s/runs/{pre_vote}_{rate}_r1/summary.json");
            workdir.write(&file, summary.to_string());
        }
    }
    let grid = "--vary system.config.pre-vote=false,true --vary workload.rate=50,100";
    workdir.run(&format!("sweep etcd-follower-outage {grid} --out s")).exits(0).says("0 of 4 runs");
    let texts = ["system.config.pre-vote = true cures it", "No change of workload.rate"];
    shows_on_both_screens(&workdir, "s/index.html", &texts);
}

#[test]
fn a_report_links_back_to_the_index_that_led_to_it() {
    let workdir = WorkDir::new();
    workdir.write("all/deep/.keep", "");
    workdir.copy_fixture("bundle-format-1", "all/deep/b");
    workdir.run("report all").exits(0);
    let browser = Browser::new(&workdir, true);
    browser.open(&workdir, "all/deep/b/report.html");
    assert_eq!(browser.text(".back"), "");
    browser.open(&workdir, "all/index.html");
    browser.click("a.run");
    browser.click("header .jump");
    browser.click(".back");
    assert!(browser.text("main").contains("Night by night"));
}

#[test]
fn the_panel_of_a_moment_opens_in_view_and_closes_again() {
    let workdir = workdir();
    workdir.run("report b").exits(0);
    let browser = Browser::new(&workdir, true);
    browser.set_screen_width(PHONE);
    browser.open(&workdir, "b/report.html#at=999");
    assert_eq!(browser.text(".moment"), "");

    let loss = workdir.json("b/summary.json")["findings"][0]["time"].as_f64().unwrap() / 1e9;
    browser.click(".track .mark.needless");
    let heading = browser.text(".moment h3");
    assert!(heading.contains(&format!("{loss:.3} s")), "{heading}, and not {loss}");
    assert_eq!(
        browser.ask("all('.moment h3')[0].getBoundingClientRect().bottom < innerHeight"),
        true
    );
    browser.keep_screenshot("moment");
    browser.click(".moment button");
    assert_eq!(browser.text(".moment"), "");

    browser.click("header .jump");
    browser.back();
    assert!(browser.text(".moment").is_empty() && browser.text("header").contains("etcd"));
    browser.was_quiet();
}

#[test]
fn a_violations_own_operations_stand_first_at_its_moment_and_in_view_on_a_phone() {
    let workdir = workdir();
    // The last read of a key is made to see the first value that any read of that key saw.
    workdir.edit("b/history.jsonl", |text| {
        let mut events: Vec<serde_json::Value> =
            text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        let saw_a_value = |event: &serde_json::Value| {
            event["f"] == "read" && event["type"] == "ok" && event["value"].is_number()
        };
        let first = events.iter().find(|event| saw_a_value(event)).unwrap().clone();
        let last =
            events.iter_mut().rfind(|event| saw_a_value(event) && event["key"] == first["key"]);
        last.unwrap()["value"] = first["value"].clone();
        events.iter().map(|event| format!("{event}\n")).collect()
    });
    workdir.run("report b").exits(1);
    let summary = workdir.json("b/summary.json");
    let details =
        crate::common::list(&summary["checks"]["linearizability"]["violations"][0]["details"]);
    let numbers: Vec<String> =
        details.iter().map(|detail| format!("#{}", detail["index"])).collect();

    let browser = Browser::new(&workdir, true);
    browser.set_screen_width(PHONE);
    browser.open(&workdir, "b/report.html");
    let leftmost =
        "Math.min(...all('.lanes .conflict').map((e) => e.getBoundingClientRect().left))";
    assert!((0.0..300.0).contains(&browser.ask(leftmost).as_f64().unwrap()));
    assert!(browser.text(".counterexample").contains("scrolls sideways"));
    browser.click(".counterexample + p .jump");
    assert_eq!(browser.text(".operations .conflict td:nth-child(2)"), numbers.join("\n"));
    browser.keep_screenshot("violation");
}
