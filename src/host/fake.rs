//! A host for unit tests. It runs nothing: it records each script, and answers as the test has
//! told it to. Its delays are tokio's, so they cost nothing in paused time.
//!
//! ```ignore
//! let host = FakeHost::new();
//! host.answer("alive etcd", Answer::exits(1, ""));
//! let workspace = host.workspace("n1");
//! assert!(workspace.run("alive etcd").await.is_err());
//! assert_eq!(host.times_of("alive etcd"), [Duration::ZERO]);
//! ```

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::description::Host;
use super::remote::Remote;
use super::transport::{ClockReading, Output, Transport};
use super::workspace::Workspace;

pub(crate) struct FakeHost {
    created: Instant,
    rules: Mutex<Vec<Rule>>,
    executed: Mutex<Vec<ExecutedScript>>,
    uploaded: Mutex<Vec<String>>,
}

/// Gives the answer to a script, or nothing if the script is not one that it is for.
type Rule = Box<dyn FnMut(&str) -> Option<Answer> + Send>;

#[derive(Clone, Debug)]
pub(crate) struct ExecutedScript {
    /// When it was sent, counted from the creation of the fake.
    pub at: Duration,
    pub text: String,
}

#[derive(Clone, Debug)]
pub(crate) struct Answer {
    /// None if the connection is lost before the script ends.
    output: Option<Output>,
    delay: Duration,
}

impl Answer {
    /// The script succeeds.
    pub fn prints(text: &str) -> Answer {
        Answer::exits(0, text)
    }

    pub fn exits(status: i32, text: &str) -> Answer {
        Answer { output: Some(Output { status, bytes: text.into() }), delay: Duration::ZERO }
    }

    pub fn connection_lost() -> Answer {
        Answer { output: None, delay: Duration::ZERO }
    }

    /// The same answer, late. If that is past the script's deadline, the script fails then.
    pub fn after(self, delay: Duration) -> Answer {
        Answer { delay, ..self }
    }
}

impl FakeHost {
    /// A host on which every script succeeds at once and prints nothing.
    pub fn new() -> Arc<FakeHost> {
        Arc::new(FakeHost {
            created: Instant::now(),
            rules: Mutex::default(),
            executed: Mutex::default(),
            uploaded: Mutex::default(),
        })
    }

    pub fn remote(self: &Arc<Self>, name: &str) -> Remote {
        let host = Host { name: name.to_owned(), dir: "/fake".to_owned(), ..Host::default() };
        Remote::new(host, self.clone())
    }

    /// A run's folder on this host. Its scripts lack the definitions of the shell functions, so
    /// that a search for `stop` finds only the scripts that call it.
    ///
    /// A change is one script, which holds both its `apply` and its `undo`. Undoing it is a later
    /// script that ends with `undo NUMBER-LABEL`.
    pub fn workspace(self: &Arc<Self>, name: &str) -> Workspace {
        Workspace::without_shell_functions(self.remote(name))
    }

    /// From now on, gives this answer to every script that contains `part`.
    pub fn answer(&self, part: &str, answer: Answer) {
        let part = part.to_owned();
        self.answer_with(move |script| script.contains(&part).then(|| answer.clone()));
    }

    /// From now on, asks `rule` about every script. The newest rule with an answer wins.
    pub fn answer_with(&self, rule: impl FnMut(&str) -> Option<Answer> + Send + 'static) {
        self.rules.lock().push(Box::new(rule));
    }

    /// Every script so far, in the order of sending.
    pub fn scripts(&self) -> Vec<ExecutedScript> {
        self.executed.lock().clone()
    }

    /// When each script that contains `part` was sent.
    pub fn times_of(&self, part: &str) -> Vec<Duration> {
        let matching = self.scripts().into_iter().filter(|script| script.text.contains(part));
        matching.map(|script| script.at).collect()
    }

    /// The path on the host of each upload so far.
    pub fn uploads(&self) -> Vec<String> {
        self.uploaded.lock().clone()
    }
}

#[async_trait]
impl Transport for FakeHost {
    async fn execute(&self, script: &str, deadline: Duration) -> Result<Output> {
        let executed = ExecutedScript { at: self.created.elapsed(), text: script.to_owned() };
        self.executed.lock().push(executed);
        let answer = self.rules.lock().iter_mut().rev().find_map(|rule| rule(script));
        let answer = answer.unwrap_or_else(|| Answer::prints(""));
        tokio::time::sleep(answer.delay.min(deadline)).await;
        if answer.delay > deadline {
            bail!("its deadline passed");
        }
        answer.output.context("the connection was lost")
    }

    async fn upload(&self, _source: &Path, target: &str) -> Result<String> {
        self.uploaded.lock().push(target.to_owned());
        Ok(String::new())
    }

    fn route_to(&self, target: SocketAddr) -> Result<String> {
        bail!("a fake host has no route to {target}")
    }

    async fn permits_route_to(&self, _target: SocketAddr) -> Result<bool> {
        Ok(false)
    }

    async fn read_clock(&self) -> Result<ClockReading> {
        Ok(ClockReading { offset: 0, round_trip: 0 })
    }
}

mod tests {
    use super::*;
    use crate::host::program::Program;

    const SECOND: Duration = Duration::from_secs(1);

    #[tokio::test(start_paused = true)]
    async fn the_newest_rule_answers_and_scripts_are_recorded_with_their_times() {
        let host = FakeHost::new();
        let workspace = host.workspace("n1");
        host.answer("alive", Answer::prints("yes").after(5 * SECOND));
        assert_eq!(workspace.run("alive etcd").await.unwrap(), "yes");
        host.answer("alive", Answer::exits(3, "no"));
        assert_eq!(workspace.attempt("alive etcd").await.unwrap().status, 3);
        assert_eq!(workspace.run("stop etcd KILL").await.unwrap(), "");
        assert_eq!(host.times_of("alive"), [Duration::ZERO, 5 * SECOND]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_lost_or_overdue_script_is_an_error_that_names_the_host() {
        let host = FakeHost::new();
        for answer in [Answer::connection_lost(), Answer::prints("").after(2 * SECOND)] {
            host.answer("true", answer);
            let error = host.remote("n1").execute("true", SECOND).await.unwrap_err();
            assert_eq!(error.to_string(), "n1");
        }
    }

    #[tokio::test]
    async fn an_upload_that_arrives_short_is_reported() {
        let host = FakeHost::new();
        let remote = host.remote("n1");
        let program = Program::read("sh", "/bin/sh".as_ref()).unwrap();
        host.answer("sha256sum", Answer::exits(1, ""));
        host.answer("wc -c", Answer::exits(1, ""));
        let error = remote.upload(&program).await.unwrap_err();
        assert!(error.to_string().contains("arrived cut short"), "{error}");
        assert_eq!(host.uploads(), [remote.path_of(&program) + ".partial"]);
    }
}
