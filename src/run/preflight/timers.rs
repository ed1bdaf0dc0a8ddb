//! Whether a host's undo timers outlive the controller. They are started from an SSH session, and
//! systemd-logind can be set to kill all that a session started when the session ends.

use super::check::{Check, Status};
use super::survey::Survey;

pub(super) fn check(survey: &Survey, user: &str) -> Check {
    let consequence = "If the controller dies or loses SSH, a fault stays until `keelhaul cleanup`";
    let (status, text) = match logind_kills(survey, user) {
        Some(false) => (
            Status::Ok,
            "faults expire without the controller. After a reboot, run `keelhaul cleanup`"
                .to_owned(),
        ),
        Some(true) => (
            Status::Warning,
            format!(
                "logind kills the processes of {user} at logout, undo timers and servers included. \
                 {consequence}. Add {user} to KillExcludeUsers in logind.conf"
            ),
        ),
        None => (
            Status::Warning,
            format!(
                "logind did not tell busctl whether KillUserProcesses is on, which would kill the \
                 undo timers at logout. {consequence}"
            ),
        ),
    };
    Check { subject: "timers", status, text }
}

/// Follows the rules of logind.conf(5). Gives nothing if logind is there and did not answer.
fn logind_kills(survey: &Survey, user: &str) -> Option<bool> {
    if !survey.has("logind", "present") {
        return Some(false);
    }
    let kills_by_default = survey.one("KillUserProcesses").strip_prefix("b ")? == "true";
    let excluded = users(survey.one("KillExcludeUsers"));
    let only = users(survey.one("KillOnlyUsers"));
    if excluded.contains(&user) || (excluded.is_empty() && user == "root") {
        return Some(false);
    }
    Some(if only.is_empty() { kills_by_default } else { only.contains(&user) })
}

/// `busctl` prints a list as `as 2 "ann" "bob"`.
fn users(list: &str) -> Vec<&str> {
    list.split(' ').skip(2).map(|name| name.trim_matches('"')).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_warning_is_given_for_exactly_the_users_whose_processes_logind_kills() {
        let nobody = "as 0";
        let ops = r#"as 2 "ann" "ops""#;
        for (user, kills, only, excluded, warns) in [
            ("ops", false, nobody, nobody, false),
            ("ops", true, nobody, nobody, true),
            ("ops", true, nobody, ops, false),
            ("ops", false, ops, nobody, true),
            ("bob", true, ops, nobody, false),
            ("root", true, nobody, nobody, false),
            ("root", true, nobody, ops, true),
        ] {
            let facts = format!(
                "logind present\nKillUserProcesses b {kills}\n\
                 KillOnlyUsers {only}\nKillExcludeUsers {excluded}"
            );
            let found = check(&Survey::of(&facts), user);
            assert_eq!(found.status == Status::Warning, warns, "{user}: {facts}");
        }
        assert!(check(&Survey::of(""), "ops").status == Status::Ok);
        assert!(check(&Survey::of("logind present"), "ops").text.contains("did not tell"));
    }
}
