//! Against a real sshd. Each test starts itself again inside a lab.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::transport::SCRIPT_DEADLINE;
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
        let remote = Remote::over_ssh(host);
        let output =
            remote.execute("echo out; echo err >&2; exit 3", SCRIPT_DEADLINE).await.unwrap();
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
        let remote = Remote::over_ssh(host);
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
        let remote = Remote::over_ssh(host);
        let program = Program::read("sh", "/bin/sh".as_ref()).unwrap();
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
fn one_program_can_be_uploaded_twice_at_once() {
    in_lab(async |host| {
        let remote = Remote::over_ssh(host);
        let program = Program::read("bash", "/bin/bash".as_ref()).unwrap();
        let sent = tokio::try_join!(remote.upload(&program), remote.upload(&program)).unwrap();
        assert_eq!(sent, (true, false));
    });
}

#[test]
fn an_unknown_or_changed_host_key_is_refused_and_a_hashed_one_is_not() {
    in_lab(async |host| {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("known_hosts");
        let connect = async || {
            Remote::over_ssh(Host {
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
        let client_key = host.login.keys[0].file.with_extension("key.pub");
        let wrong = std::fs::read_to_string(client_key).unwrap();
        let revoked = format!("10.77.0.1 {right}@revoked *");
        let login = Login { known_hosts: vec![file.clone()], ..host.login.clone() };
        for (hosts, key, refusal) in [
            ("10.77.*", right, None),
            ("other,10.77.0.?\t", right, None),
            ("10.77.*", &wrong, Some("has changed")),
            ("10.77.*,!10.77.0.1", right, Some("Log in once")),
            ("10.77.?", right, Some("Log in once")),
            ("#,*", right, Some("Log in once")),
            ("@cert-authority *", right, Some("Log in once")),
            (&revoked, right, Some("marked as revoked")),
        ] {
            std::fs::write(&file, format!("{hosts} {key}")).unwrap();
            let ran =
                Remote::over_ssh(Host { login: login.clone(), ..host.clone() }).run("true").await;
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
        let workspace = Workspace::new(Remote::over_ssh(host));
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
        let [first, second] = [(); 2].map(|()| Workspace::new(Remote::over_ssh(host.clone())));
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
        let workspace = Workspace::new(Remote::over_ssh(host));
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

/// A server with three children that leave its session. The second is an orphan with an empty
/// environment, and the third has had its limits reset, as by `su`.
const SERVER_WITH_CHILDREN: &str = "setsid sleep 601 &
    (setsid env -i sleep 602 &)
    setsid prlimit --locks=unlimited: sleep 603 &
    exec sleep 600";

/// Launches that server beside a process that is not ours, `sleep 609`.
async fn launch_server_with_children(host: Host) -> Workspace {
    let workspace = Workspace::new(Remote::over_ssh(host));
    workspace.claim("a test", "cleanup").await.unwrap();
    workspace.run("setsid sleep 609 >/dev/null 2>&1 &").await.unwrap();
    workspace.launch("server", SERVER_WITH_CHILDREN, &[]).await.unwrap();
    await_sleepers(&workspace, "600:S 601:S 602:S 603:S 609:S").await;
    workspace
}

/// Waits until the host's long `sleep` processes are as expected, each given as `SECONDS:STATE`.
async fn await_sleepers(workspace: &Workspace, expected: &str) {
    let list = r#"for file in $(grep -las '^sleep.60' /proc/[0-9]*/cmdline); do
        echo "$(tr -cd 0-9 <$file):$(cut -d' ' -f3 ${file%/*}/stat)"
    done | sort | xargs"#;
    let end = Instant::now() + Duration::from_secs(10);
    loop {
        let found = workspace.remote.run(list).await.unwrap();
        if found == expected {
            return;
        }
        assert!(Instant::now() < end, "expected {expected}, and found {found}");
    }
}

#[test]
fn children_in_other_sessions_are_paused_and_resumed_with_their_server() {
    in_lab(async |host| {
        let workspace = launch_server_with_children(host).await;
        workspace.run("alive server; kill -s STOP -- -$pid").await.unwrap();
        assert!(workspace.run("family_is_paused server").await.is_err());
        workspace.run("pause server; family_is_paused server").await.unwrap();
        await_sleepers(&workspace, "600:T 601:T 602:T 603:T 609:S").await;
        workspace.run("resume server").await.unwrap();
        await_sleepers(&workspace, "600:S 601:S 602:S 603:S 609:S").await;
    });
}

#[test]
fn children_in_other_sessions_end_with_their_server_however_it_ends() {
    in_lab(async |host| {
        let workspace = launch_server_with_children(host).await;
        let crash = "family server; alive server; kill -9 $pid; await 500 test -e $run/server/exit";
        for ending in ["stop server KILL", "stop server TERM", crash] {
            assert!(workspace.run("family_is_gone server").await.is_err());
            workspace.run(&format!("{ending}; family_is_gone server")).await.unwrap();
            await_sleepers(&workspace, "609:S").await;
            workspace.run("start server").await.unwrap();
            await_sleepers(&workspace, "600:S 601:S 602:S 603:S 609:S").await;
        }
        workspace.release().await.unwrap();
        await_sleepers(&workspace, "609:S").await;
    });
}

#[test]
fn a_server_that_a_timer_started_outlives_the_timer() {
    in_lab(async |host| {
        let workspace = launch_server_with_children(host).await;
        let undo = "start server; touch $run/started; sleep 1";
        workspace.change("1", "stop server KILL", undo, Some(Duration::ZERO)).await.unwrap();
        workspace.run("await 1000 test -e $run/started; stop timer-1 KILL").await.unwrap();
        await_sleepers(&workspace, "600:S 601:S 602:S 603:S 609:S").await;
    });
}
