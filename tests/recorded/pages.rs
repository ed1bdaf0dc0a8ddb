//! The pages, as a reader uses them.

use serde_json::json;

use crate::browser::Browser;
use crate::common::{CommandOutput, WorkDir, cache};
use crate::report::workdir;

fn ticks(browser: &Browser) -> String {
    browser.text(".rows .axis span")
}

#[test]
fn a_reader_zooms_pans_follows_a_finding_and_shares_the_view() {
    let workdir = workdir();
    workdir.run("report b").exits(0);
    let browser = Browser::new(&workdir, true);
    browser.open(&workdir, "b/report.html");
    let header = browser.text("header");
    assert!(
        ["etcd 3.4.23", "stayed linearizable", "A needless loss", "keelhaul run scenario.toml"]
            .iter()
            .all(|text| header.contains(text)),
        "{header}"
    );
    let whole = ticks(&browser);
    let width = || browser.ask("all('.track .mark.fault')[0].offsetWidth").as_f64().unwrap();
    browser.click("header .jump");
    assert!(
        browser.text(".logs .next ~ tr, .logs .next").contains("higher term"),
        "{}",
        browser.text(".logs")
    );
    assert!(browser.text(".operations").contains(" on n1"));
    browser.press(".rows", "0");
    assert_eq!(ticks(&browser), whole);
    let before = width();
    browser.click("button[data-key='+']");
    assert!(width() > before);

    browser.press(".rows", "+++");
    let zoomed = ticks(&browser);
    let moment = browser.text(".moment h3");
    browser.drag(".rows", 300);
    assert!(ticks(&browser) != zoomed && browser.text(".moment h3") == moment);
    browser.press(".rows", "\u{e014}");
    let shown = || (ticks(&browser), browser.text(".moment"));
    let shared = shown();
    assert!(!shared.1.starts_with(&moment));
    let url = browser.ask("new Promise((done) => setTimeout(() => done(location.href), 300))");
    browser.go_to("data:,");
    browser.go_to(url.as_str().unwrap());
    assert_eq!(shown(), shared);

    browser.set_screen_width(380);
    assert_eq!(browser.ask("document.documentElement.scrollWidth <= innerWidth"), true);
    browser.was_quiet();
}

#[test]
fn a_tenure_of_milliseconds_can_be_zoomed_into() {
    let workdir = WorkDir::new();
    workdir.copy_fixture("logs/storm", "logs");
    let timeline = workdir.run("timeline logs --json --html t.html").exits(1).json();
    let shortest = crate::common::list(&timeline["tenures"])
        .iter()
        .filter(|tenure| tenure["length"].as_i64() > Some(0))
        .min_by_key(|tenure| tenure["length"].as_i64())
        .unwrap();
    let [start, length] = ["start", "length"].map(|field| shortest[field].as_f64().unwrap() / 1e9);
    let browser = Browser::new(&workdir, true);
    browser.open(&workdir, &format!("t.html#from={}&to={}", start - length, start + 3.0 * length));
    let share = browser
        .ask("all('.track .leader').map((mark) => mark.offsetWidth / mark.parentNode.offsetWidth)");
    assert!(length < 0.02 && (share[0].as_f64().unwrap() - 0.25).abs() < 0.01, "{share}");
    browser.was_quiet();
}

#[test]
fn findings_and_the_overview_need_no_script() {
    let workdir = workdir();
    workdir.run("report b").exits(0);
    let browser = Browser::new(&workdir, false);
    browser.open(&workdir, "b/report.html");
    assert!(
        browser.text("header").contains("A needless loss")
            && browser.text(".chart").contains("overlay down on")
    );
    assert_eq!(browser.text(".jump, button"), "");
}

#[test]
fn markup_and_formulas_stay_text_everywhere() {
    const NASTY: &str = r#"=1+1</script><!--<img src=x onerror=alert(1)>"',|"#;
    let workdir = workdir();
    let nasty = json!(NASTY).to_string();
    let event = |kind: &str, value| {
        json!({
            "index": 0, "time": 1, "process": 999, "type": kind, "f": "read", "key": NASTY,
            "value": value, "node": "n1", "system": "etcd", "mode": "linearizable",
        })
    };
    workdir.edit("b/history.jsonl", |text| {
        format!("{}\n{}\n{text}", event("invoke", json!(null)), event("ok", json!(NASTY)))
    });
    workdir.edit("b/nodes/n1/server.log", |text| format!("logged {NASTY}\n{text}"));
    workdir.edit("b/run.json", |text| text.replace("\"etcd-follower-outage\"", &nasty));
    for file in ["run.json", "history.jsonl", "observations.jsonl", "faults.jsonl"] {
        workdir.edit(&format!("b/{file}"), |text| text.replace("\"n1\"", &nasty));
    }
    workdir.run("report .").exits(1);
    workdir.run("compare b b --html c.html").exits(0);

    let browser = Browser::new(&workdir, true);
    for (page, parts) in [
        (
            "b/report.html#at=0",
            &["header", ".label", ".counterexample", ".operations .conflict", ".logs"][..],
        ),
        ("index.html", &[".findings", ".grid"]),
    ] {
        browser.open(&workdir, page);
        assert!(
            parts.iter().all(|part| browser.text(part).contains(&NASTY[..30])),
            "{}",
            browser.text("body")
        );
        assert_eq!(browser.ask("document.images.length"), 0);
    }
    browser.was_quiet();
    assert!(
        ["summary.md", "b/summary.md"]
            .iter()
            .all(|file| workdir.read(file).contains(r"\=1\+1\<\/script\>\<\!--\<img"))
    );

    let script = r#"
import glob, sys, xml.etree.ElementTree as xml
import pandas
sheets = {file: pandas.read_csv(file) for file in glob.glob("**/*.csv", recursive=True)}
assert len(sheets) == 5
assert not any(str(cell).startswith("=") for sheet in sheets.values() for cell in sheet.values.flat)
cells = [("b/operations.csv", "key"), ("b/operations.csv", "node"), ("runs.csv", "scenario")]
for file, column in cells:
    assert sheets[file][column].str.removeprefix("'")[0] == sys.argv[1]
assert sheets["b/operations.csv"].latency_ns.dtype.kind == "i"
for file in ["junit.xml", "b/junit.xml"]:
    assert sys.argv[1] in xml.parse(file).find(".//failure").get("message")
"#;
    let mut python = std::process::Command::new(cache().join("bin/python3"));
    CommandOutput::from(
        python.args(["-c", script, NASTY]).current_dir(workdir.path("")).output().unwrap(),
    )
    .exits(0);
}
