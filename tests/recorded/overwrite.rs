//! No command writes over an input, or over a file that keelhaul did not write.

use std::os::unix::fs::symlink;

use crate::common::WorkDir;
use crate::report::workdir;

/// A bundle `b`, and three logs in `logs`.
fn desk_with_logs() -> WorkDir {
    let workdir = workdir();
    workdir.copy_fixture("logs/storm", "logs");
    workdir
}

#[track_caller]
fn leaves_alone(workdir: &WorkDir, file: &str, command: &str, code: i32, said: &str) {
    let before = std::fs::read(workdir.path(file)).unwrap();
    workdir.run(command).exits(code).says(said);
    assert!(std::fs::read(workdir.path(file)).unwrap() == before, "`{command}` changed {file}");
}

#[test]
fn an_output_flag_overwrites_no_log_under_any_name() {
    let workdir = desk_with_logs();
    workdir.run("report b").exits(0);
    symlink("logs/n1.log", workdir.path("symbolic.html")).unwrap();
    std::fs::hard_link(workdir.path("logs/n1.log"), workdir.path("hard.html")).unwrap();
    for name in ["logs/n1.log", "symbolic.html", "hard.html"] {
        for command in [
            format!("timeline --html {name} logs/n2.log logs/n3.log"),
            format!("timeline --csv {name} logs"),
            format!("check --html {name} b"),
            format!("compare --html {name} b b"),
        ] {
            leaves_alone(&workdir, "logs/n1.log", &command, 254, "that keelhaul wrote");
        }
        let command = format!("timeline --csv {name} logs/n1.log");
        leaves_alone(&workdir, "logs/n1.log", &command, 254, "which is the input logs/n1.log");
    }
    workdir.write("rotated.log", "");
    leaves_alone(
        &workdir,
        "rotated.log",
        "timeline --html rotated.log logs",
        254,
        "would overwrite",
    );
    workdir.run("timeline logs --html out --csv logs/../out").exits(254).says("both name out");
}

#[test]
fn an_earlier_output_of_the_same_kind_is_replaced() {
    let workdir = desk_with_logs();
    workdir.run("report b").exits(0);
    workdir.write("page", "");
    for _ in 0..2 {
        workdir.run("timeline logs --html page --csv table").exits(1);
        workdir.run("check b --html page").exits(0);
        workdir.run("compare b b --html page").exits(0);
        workdir.run("report . --archive").exits(0);
        workdir.run("man pages").exits(0);
    }
    workdir.run("timeline logs --csv /dev/stdout").exits(1).says("system,node,term");
    leaves_alone(&workdir, "page", "timeline logs --csv page", 254, "not a table of leaders");
    leaves_alone(&workdir, "table", "timeline logs --html table", 254, "not a page");
}

#[test]
fn files_with_fixed_names_overwrite_nothing_of_the_users() {
    let workdir = workdir();
    let sweep = "sweep etcd-follower-outage --vary workload.rate=1,2 --out sweep";
    for (file, command, code) in [
        ("index.html", "report .", 254),
        ("summary.md", "report .", 254),
        ("junit.xml", "report .", 254),
        ("runs.csv", "report .", 254),
        ("b.tar.gz", "report b --archive", 255),
        ("pages/keelhaul-run.1", "man pages", 254),
        ("sweep/index.html", sweep, 254),
        ("sweep/sweep.csv", sweep, 254),
        ("sweep/sweep.json", sweep, 254),
    ] {
        workdir.write(file, b"mine \xff");
        leaves_alone(
            &workdir,
            file,
            command,
            code,
            if file.ends_with("json") { "--out" } else { file },
        );
        std::fs::remove_file(workdir.path(file)).unwrap();
    }
    workdir.run("report b --archive").exits(0);
    workdir.write("b/notes.txt", "added since");
    leaves_alone(&workdir, "b.tar.gz", "report b.tar.gz --archive", 0, "is the input");
}

#[test]
fn a_report_is_not_written_through_a_link_in_its_bundle() {
    let workdir = workdir();
    workdir.write("precious", "mine");
    for name in ["operations.csv", "report.html", "summary.md.partial"] {
        let _ = std::fs::remove_file(workdir.path(&format!("b/{name}")));
        symlink("../precious", workdir.path(&format!("b/{name}"))).unwrap();
    }
    let _ = std::fs::remove_file(workdir.path("b/faults.csv"));
    std::fs::hard_link(workdir.path("precious"), workdir.path("b/faults.csv")).unwrap();
    leaves_alone(&workdir, "precious", "report b", 0, "PASS");
    assert!(workdir.read("b/operations.csv").starts_with("index,"));
}
