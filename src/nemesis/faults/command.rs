//! `command`: a user's own pair of shell commands.

use super::{Blow, Change, FaultContext, Kind, Plan};
use crate::config_error::require;
use crate::host::quote;
use crate::nemesis::Server;
use crate::overlay::Member;

pub(super) const KIND: Kind = Kind {
    name: "command",
    summary: "Your own `inject` and `heal` commands, and one to `confirm` the effect",
    keys: &["inject", "heal", "confirm", "disables"],
    may_be_instant: true,
    tools: &[],
    needs: None,
    admits: |strike, _| {
        let is_given = |command: &Option<String>| {
            command.as_ref().is_some_and(|command| !command.trim().is_empty())
        };
        require(
            is_given(&strike.step.inject),
            "inject",
            "give the command to `inject` the fault with",
        )?;
        require(
            is_given(&strike.step.heal),
            "heal",
            "give the command to `heal` it, which may run twice",
        )
    },
    plan,
};

/// In a shell of its own, so that it cannot end or redefine ours. Its output goes by a file, which
/// a process that it leaves in the background may keep open.
pub(in crate::nemesis) fn users_script(command: &str, member: &Member, server: &Server) -> String {
    format!(
        r#"alive {0} || pid=''
        said=$(mktemp "$run/said.XXXXXX") status=0
        (cd "$run/{0}" && NODE={1} ADDRESS={2} API={3} PID=$pid sh -ec {4}) </dev/null >"$said" 2>&1 || status=$?
        tail -c 500 "$said"; rm -f "$said"
        [ $status = 0 ] || exit $status"#,
        server.process,
        quote(member.name()),
        member.address,
        quote(&server.api),
        quote(command)
    )
}

fn plan(aim: &FaultContext) -> Plan {
    let step = &aim.strike.step;
    let disables = step.disables.unwrap_or(true);
    let change = |target: usize| {
        let script = |command: &Option<String>| {
            let command = command.as_deref().unwrap_or_default();
            users_script(command, &aim.members[target], &aim.servers[target])
        };
        let revive =
            (disables && aim.subject.is_deployed).then(|| format!("\nstart {}", aim.subject.name));
        let witness = step.confirm.is_some().then(|| {
            format!("{{ {}\n}} >/dev/null\necho 'its `confirm` succeeded'", script(&step.confirm))
        });
        Change {
            apply: script(&step.inject),
            undo: script(&step.heal) + &revive.unwrap_or_default(),
            witness,
            ..Change::default()
        }
    };
    let name = step.name.as_deref().unwrap_or("a command");
    Plan {
        blow: disables.then_some(Blow::Impairs),
        witnesses_heal: step.confirm.is_some(),
        cannot_be_confirmed: step.confirm.is_none(),
        ..aim.on_targets(format!("{name} on {}", aim.names(aim.targets)), change)
    }
}
