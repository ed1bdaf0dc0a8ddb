//! Against a real sshd. Each test starts itself again inside a lab.

use super::*;
use crate::lab::HOSTS_VARIABLE;
use crate::scenario::{Hosts, Selection};

fn in_lab(test: impl AsyncFnOnce(Host)) {
    if let Some(file) = std::env::var_os(HOSTS_VARIABLE) {
        let mut hosts =
            Hosts::load(Selection { file: Some(file.as_ref()), ..Selection::default() }).unwrap();
        assert!(hosts.lab, "unset {HOSTS_VARIABLE}: these tests are only for lab hosts");
        return tokio::runtime::Runtime::new().unwrap().block_on(test(hosts.hosts.remove(0)));
    }
    let tests = std::env::current_exe().unwrap();
    let mut lab = std::process::Command::new(tests.with_file_name("../keelhaul"));
    lab.args(["lab", "--nodes", "1", "--"])
        .arg(&tests)
        .args(["--exact", std::thread::current().name().unwrap()]);
    let output = lab.output().expect("these tests need the binary: run `cargo build` first");
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && said.contains(" 1 passed"), "{said}");
}

fn failure<T>(outcome: Result<T>) -> String {
    format!("{:#}", outcome.err().expect("it should have failed"))
}

#[test]
fn a_status_is_reported_only_if_it_arrived() {
    in_lab(async |host| {
        let remote = Remote::new(host);
        let output = remote.execute("echo out; echo err >&2; exit 3", DEADLINE).await.unwrap();
        assert_eq!((output.status, output.text().as_str()), (3, "out\nerr"));
        assert!(remote.run("false; echo unreachable").await.is_err());
        // libssh2 reports status 0 for a shell that was killed.
        assert!(failure(remote.run("kill -9 $$").await).contains("outcome is unknown"));
        assert!(
            failure(remote.execute("sleep 600", Duration::from_millis(300)).await)
                .contains("deadline passed")
        );
        assert_eq!(remote.run("echo again").await.unwrap(), "again");
    });
}

#[test]
fn a_flood_on_stderr_does_not_block_and_any_text_survives_quoting() {
    in_lab(async |host| {
        let remote = Remote::new(host);
        assert!(
            remote.run("head -c 5000000 /dev/zero >&2; echo done").await.unwrap().ends_with("done")
        );
        let text = "a b 'c' \"d\" $(touch /var/lib/run) `e` \\n\n%s ü";
        let script =
            write_script("/var/lib/a $(b) 'c'", text) + "cat /var/lib/a*; [ ! -e /var/lib/run ]";
        assert_eq!(remote.run(&script).await.unwrap(), text);
    });
}

#[test]
fn an_upload_is_skipped_only_when_the_checksum_matches() {
    in_lab(async |host| {
        let (remote, program) =
            (Remote::new(host), Program::read("sh", "/bin/sh".as_ref()).unwrap());
        assert!(remote.upload(&program).await.unwrap());
        assert!(!remote.upload(&program).await.unwrap());
        remote.run(&format!("echo damage >>{}", remote.path_of(&program))).await.unwrap();
        assert!(remote.upload(&program).await.unwrap());
        assert_eq!(
            remote.run(&format!("{} -c 'echo works'", remote.path_of(&program))).await.unwrap(),
            "works"
        );
    });
}

#[test]
fn an_unknown_or_changed_host_key_is_refused_and_a_hashed_one_is_not() {
    in_lab(async |host| {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("known_hosts");
        let connect = async || {
            Remote::new(Host {
                login: Login { known_hosts: vec![file.clone()], ..host.login.clone() },
                ..host.clone()
            })
            .run("true")
            .await
        };
        assert!(failure(connect().await).contains("is not in"));

        let other_key =
            std::fs::read_to_string(host.login.keys[0].file.with_extension("key.pub")).unwrap();
        std::fs::write(&file, format!("{} {other_key}", host.login.hostname)).unwrap();
        assert!(failure(connect().await).contains("has changed"));

        std::fs::copy(&host.login.known_hosts[0], &file).unwrap();
        assert!(
            std::process::Command::new("ssh-keygen")
                .arg("-Hf")
                .arg(&file)
                .output()
                .unwrap()
                .status
                .success()
        );
        std::fs::write(
            &file,
            format!("not a valid line\n{}", std::fs::read_to_string(&file).unwrap()),
        )
        .unwrap();
        connect().await.unwrap();
    });
}

#[test]
fn patterns_in_known_hosts_cover_what_they_do_for_ssh() {
    in_lab(async |host| {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("known_hosts");
        let known = std::fs::read_to_string(&host.login.known_hosts[0]).unwrap();
        let right = known.split_once(' ').unwrap().1;
        let wrong = &std::fs::read_to_string(host.login.keys[0].file.with_extension("key.pub"));
        let login = Login { known_hosts: vec![file.clone()], ..host.login.clone() };
        for (hosts, key, refusal) in [
            ("10.77.*", right, None),
            ("other,10.77.0.?\t", right, None),
            ("10.77.*", wrong.as_ref().unwrap(), Some("has changed")),
            ("10.77.*,!10.77.0.1", right, Some("Log in once")),
            ("10.77.?", right, Some("Log in once")),
            ("#,*", right, Some("Log in once")),
            ("@cert-authority *", right, Some("certificates are not checked")),
        ] {
            std::fs::write(&file, format!("{hosts} {key}")).unwrap();
            let ran = Remote::new(Host { login: login.clone(), ..host.clone() }).run("true").await;
            match refusal {
                Some(text) => assert!(failure(ran).contains(text), "{hosts}"),
                None => drop(ran.unwrap()),
            }
        }
    });
}

#[test]
fn a_change_is_undone_by_its_lease_and_the_rest_on_release() {
    in_lab(async |host| {
        let workspace = Workspace::new(Remote::new(host));
        workspace.claim("a test", "cleanup").await.unwrap();
        assert!(failure(workspace.claim("another", "cleanup").await).contains("in use by a test"));
        workspace
            .change("1", "touch /var/lib/leased", "rm -f /var/lib/leased", Some(Duration::ZERO))
            .await
            .unwrap();
        workspace.change("2", "touch /var/lib/kept", "rm -f /var/lib/kept", None).await.unwrap();
        workspace.launch("sleeper", "exec sleep 600", &[]).await.unwrap();
        workspace
            .run("await 1000 test ! -e /var/lib/leased; test -e /var/lib/kept; alive sleeper")
            .await
            .unwrap();
        workspace.release().await.unwrap();
        assert_eq!(
            workspace
                .remote
                .run("cd /var/lib; find .; grep -lax 'sleep.600.' /proc/*/cmdline || true")
                .await
                .unwrap(),
            "."
        );
    });
}

#[test]
fn a_timer_outlasts_a_failed_undo_and_a_run_that_lost_its_lock_touches_nothing() {
    in_lab(async |host| {
        let [first, second] = [(); 2].map(|()| Workspace::new(Remote::new(host.clone())));
        first.claim("the first", "cleanup").await.unwrap();
        first
            .change(
                "1",
                "touch /var/lib/fault",
                "test -e /var/lib/mended; rm -f /var/lib/fault",
                Some(Duration::ZERO),
            )
            .await
            .unwrap();
        assert!(first.undo("1").await.is_err());
        first
            .run("sleep 2; touch /var/lib/mended; await 1500 test ! -e /var/lib/fault")
            .await
            .unwrap();

        first.run(r#"echo 99999999999 >"$run/renewed""#).await.unwrap();
        second.claim("the second", "cleanup").await.unwrap();
        assert!(
            !first.renew().await.unwrap()
                && failure(first.run("true").await).contains("no longer holds")
        );
        first.release().await.unwrap();
        assert!(second.renew().await.unwrap());
    });
}

#[test]
fn a_failed_heal_keeps_runs_away_until_cleanup() {
    in_lab(async |host| {
        let workspace = Workspace::new(Remote::new(host));
        workspace.mark_unhealed("a heal failed").await.unwrap();
        assert!(
            failure(workspace.claim("next", "CLEANUP").await)
                .ends_with("(a heal failed). Run: CLEANUP")
        );
        assert!(workspace.clean_up(false).await.unwrap());
        assert!(!workspace.clean_up(false).await.unwrap());
        workspace.claim("next", "CLEANUP").await.unwrap();
    });
}
