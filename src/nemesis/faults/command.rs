//! `command`: a user's own pair of shell commands.

use serde::{Deserialize, Serialize};

use super::common::processes::Processes;
use super::common::user_command;
use crate::config_error::{Checked, require};
use crate::ids::NodeId;
use crate::nemesis::fault::{Fault, InMix, MixDraw, StepContext};
use crate::nemesis::plan::{FaultContext, FaultPlan, HostChange, ServerEffect};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Command {
    inject: String,
    heal: String,
    confirm: Option<String>,
    /// Whether the server may stall or exit under the fault. By default it may.
    disables: Option<bool>,
}

impl Fault for Command {
    const NAME: &str = "command";
    const SUMMARY: &str = "Your own `inject` and `heal` commands, and one to `confirm` the effect";
    const MAY_BE_INSTANT: bool = true;
    const IN_MIX: InMix = InMix::Never;

    fn validate(&self, _: &StepContext) -> Checked<()> {
        let why = "give the command to `inject` the fault with";
        require(!self.inject.trim().is_empty(), "inject", why)?;
        let why = "give the command to `heal` it, which may run twice";
        require(!self.heal.trim().is_empty(), "heal", why)
    }

    fn plan(&self, context: &FaultContext) -> FaultPlan {
        let disables = self.disables.unwrap_or(true);
        let change = |target: NodeId| {
            let script = |command: &str| {
                let member = &context.members[target];
                user_command::script(command, context.system, member, context.servers[target])
            };
            let mut change = HostChange::new(target, script(&self.inject), script(&self.heal));
            if disables && context.system.is_deployed {
                // The fault may have ended the server.
                change.undo += &format!("\n{}", Processes::all(context.system).start_script());
            }
            change.confirm = self.confirm.as_deref().map(|confirm| {
                format!("{{ {}\n}} >/dev/null\necho 'its `confirm` succeeded'", script(confirm))
            });
            change
        };
        let name = context.step_name.unwrap_or("a command");
        FaultPlan {
            servers: disables.then_some(ServerEffect::Impaired),
            confirm_fails_once_healed: self.confirm.is_some(),
            cannot_be_confirmed: self.confirm.is_none(),
            ..context.on_targets(format!("{name} on {}", context.target_names()), change)
        }
    }

    /// Only a user can write the commands. This has none, so validation would refuse it.
    fn draw(_: &mut MixDraw) -> Command {
        Command::default()
    }

    fn simpler(&self) -> Vec<Command> {
        Vec::new()
    }
}
