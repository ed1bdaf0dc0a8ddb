//! Whether a host can run a system as the user that the system's file names.

use super::check::Check;
use super::survey::Survey;
use crate::host::{as_user, quote};
use crate::run::plan::Plan;

/// More lines for the survey's script, which has the host's folder for keelhaul in `$dir`.
pub(super) fn questions(plan: &Plan) -> String {
    let question = |user: &str| {
        format!(
            r#"above=$(dirname "$dir")
            while [ ! -d "$above" ]; do above=$(dirname "$above"); done
            if ! id -u {user} >/dev/null 2>&1; then say no-such-user {user}
            elif ! {as_user} true 2>/dev/null; then say cannot-become {user}
            elif ! {as_user} test -x "$above"; then say shut-out {user}
            fi
            "#,
            as_user = as_user(user),
            user = quote(user)
        )
    };
    plan.scenario.users().into_iter().map(question).collect()
}

pub(super) fn checks(plan: &Plan, survey: &Survey, dir: &str) -> Vec<Check> {
    if survey.has("missing", "setpriv") {
        // The check of the tools says so, and without it the answers mean nothing.
        return Vec::new();
    }
    let check = |user| check_user(user, survey, dir, plan.hosts.lab);
    plan.scenario.users().into_iter().map(check).collect()
}

fn check_user(user: &str, survey: &Survey, dir: &str, is_lab: bool) -> Check {
    let problem = if survey.has("no-such-user", user) {
        let remedy = match is_lab {
            true => format!("Start the lab with --user {user}"),
            false => format!("Add it there, as root: useradd --system {user}"),
        };
        format!("it has no user {user}. {remedy}")
    } else if survey.has("cannot-become", user) {
        format!(
            "root cannot become {user} there. A container needs the capabilities SETUID and \
             SETGID, and a mapping for that user's id"
        )
    } else if survey.has("shut-out", user) {
        format!(
            "{user} cannot enter the folder that holds {dir}. Set the host's `dir` to a place \
             that every user can reach, such as /var/lib/keelhaul"
        )
    } else {
        return Check::ok("user", format!("commands can run as {user}"));
    };
    Check::failed("user", problem)
}
