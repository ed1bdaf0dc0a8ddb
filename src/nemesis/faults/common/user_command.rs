//! Running a user's own shell command on a host, for the fault `command` and for `check` steps.

use crate::host::quote;
use crate::nemesis::controller::ServerInfo;
use crate::nemesis::environment::TestedSystem;
use crate::overlay::Member;

/// The script that runs `command` in the server's folder, with the variables that the manual lists.
///
/// The command has a shell of its own, so that it cannot end ours or redefine its functions. Its
/// output goes through a file, because a process that it leaves in the background would keep a
/// pipe open.
pub(crate) fn script(
    command: &str,
    system: &TestedSystem,
    member: &Member,
    server: &ServerInfo,
) -> String {
    let folder = &system.name;
    let first_process = system.processes.first().unwrap_or(folder);
    let variables = format!(
        "NODE={} ADDRESS={} API={} PID=$pid",
        quote(member.name()),
        member.address,
        quote(&server.api)
    );
    let run_command = format!(r#"cd "$run/{folder}" && {variables} sh -ec {}"#, quote(command));
    format!(
        r#"alive {first_process} || pid=''
        output=$(mktemp "$run/output.XXXXXX") status=0
        ({run_command}) </dev/null >"$output" 2>&1 || status=$?
        tail -c 500 "$output"; rm -f "$output"
        [ $status = 0 ] || exit $status"#
    )
}
