//! The commands of a system's file, on the hosts.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;

use super::Described;
use super::file::Text;
use super::templates::{Use, node_variable, variables};
use crate::host::{Output, quote, write_script};
use crate::nemesis::Request;
use crate::systems::{Cluster, Launch, Node, Version};
use crate::workload::{OpError, Reply, unsupported};

const SECRETS: &str = "[ ! -e secrets ] || . ./secrets\n";
/// Less than the deadline of a command over SSH.
const LONGEST: Duration = Duration::from_secs(50);

impl Described {
    fn script(
        &self,
        command: &Text,
        cluster: &Cluster,
        place: usize,
        member: Option<usize>,
    ) -> Result<String> {
        let mut variables = variables(&self.file, cluster, place, Use::Shell);
        variables.extend(member.map(|member| ("member", node_variable(cluster, member))));
        Ok(format!("{SECRETS}{}\n", self.render(command, Use::Shell, &variables)?))
    }

    /// Gives its output if it succeeds, and otherwise only its errors: the output may hold secrets.
    /// Its text goes by standard input, so that no process list shows it.
    fn within_folder(&self, script: &str, limit: Duration) -> String {
        let (name, limit) = (self.about.name, limit.min(LONGEST).as_secs().max(1));
        format!(
            "cd \"$run/{name}\"\nsaid=$(mktemp -d said.XXXXXX) status=0\n\
             printf %s {} | timeout {limit} sh -e >$said/0 2>$said/1 || status=$?\n\
             tail -c 100000 $said/$((status != 0))\nrm -r $said\nexit $status",
            quote(&format!("{{\n{script}}} </dev/null"))
        )
    }

    pub(super) async fn run(
        &self,
        node: &Node,
        command: &Text,
        limit: Duration,
        member: Option<usize>,
    ) -> Reply<Output> {
        let ran = async {
            let script = self.script(command, &node.cluster, node.place, member)?;
            node.workspace.attempt(&self.within_folder(&script, limit)).await
        };
        ran.await.map_err(|error| OpError::Unknown(format!("{error:#}")))
    }

    pub(super) fn launching(&self, cluster: &Cluster, place: usize) -> Result<Launch> {
        let (commands, mut script) = (&self.file.commands, String::new());
        let of = |command: &Text| self.script(command, cluster, place, None);
        if let Some(prepare) = &commands.prepare {
            script += &format!(
                "if [ ! -e prepared ]; then\n(set -e\n{})\n[ $? = 0 ] || exit 1\ntouch prepared\nfi\n",
                of(prepare)?
            );
        }
        for log in self.file.logs.iter().map(|log| quote(log)) {
            script += &format!(
                "tail -F --pid=$$ -s 0.1 -c +$(($(cat {log} 2>/dev/null | wc -c) + 1)) -- {log} 2>/dev/null &\n"
            );
        }
        if let Some(after_start) = &commands.after_start {
            // On the host, so that it also follows a start by a fault's timer.
            script += &format!(
                "after_start() (set -e\n{})\n\
                 while kill -0 $$ 2>/dev/null; do\n\
                 if [ -e secrets ]; then\n\
                 said=$(after_start 2>&1)\n[ $? != 0 ] || break\n\
                 [ \"$said\" = \"${{before-}}\" ] || echo \"after_start failed, and is tried again: $said\"\nbefore=$said\n\
                 fi\nsleep 0.2\ndone &\n",
                of(after_start)?
            );
        }
        let variables = variables(&self.file, cluster, place, Use::File);
        let file = |(name, text): (&String, &Text)| {
            Ok((name.clone(), self.render(text, Use::File, &variables)? + "\n"))
        };
        Ok(Launch {
            script: script + "set -e\n" + &of(&commands.start)?,
            files: self.file.files.iter().map(file).collect::<Result<_>>()?,
        })
    }

    /// Runs `initialise` on the first node, and hands the secrets that it printed to all.
    pub(super) async fn initialising(&self, nodes: &[Node]) -> Result<Option<String>> {
        let (first, commands, mut secrets) = (&nodes[0], &self.file.commands, BTreeMap::new());
        let listens = format!(
            "until ss -Hltn 'sport = :{}' | grep -q .; do sleep 0.1; done\n",
            self.about.api_port
        );
        if let Some(initialise) = &commands.initialise {
            let script = listens.clone() + &self.script(initialise, &first.cluster, 0, None)?;
            let script = self.within_folder(&script, LONGEST);
            let (output, place) = (first.workspace.attempt(&script).await?, self.place(initialise));
            let how = if output.status == 124 {
                "took too long".to_owned()
            } else {
                format!("exited with status {}", output.status)
            };
            ensure!(
                output.status == 0,
                "{place}: `initialise` {how} on {}. {}",
                first.workspace.name(),
                output.text().chars().take(2000).collect::<String>()
            );
            for name in self.file.secrets.iter().map(Text::get_ref) {
                let value = output.text().lines().find_map(|line| {
                    Some(line.strip_prefix(name.as_str())?.strip_prefix('=')?.to_owned())
                });
                let value = value.filter(|value| !value.is_empty());
                secrets.insert(
                    name.clone(),
                    value.with_context(|| {
                        format!("{place}: `initialise` printed no line {name}=VALUE")
                    })?,
                );
            }
        }
        let lines: String = secrets
            .iter()
            .map(|(name, value)| format!("secret_{name}={}\n", quote(value)))
            .collect();
        first.cluster.secrets.get_or_init(|| secrets);
        let hand_over = async |node: &Node| {
            let file = format!("{}/secrets", node.placement().folder);
            node.workspace
                .run(&format!(
                    "{}mv {1}.new {1}",
                    write_script(&format!("{file}.new"), &lines),
                    quote(&file)
                ))
                .await
        };
        try_join_all(nodes.iter().map(hand_over)).await?;
        let Some(version) = &commands.version else { return Ok(None) };
        let script = listens + &self.script(version, &first.cluster, 0, None)?;
        Ok(Version::find_text(
            &first.workspace.attempt(&self.within_folder(&script, LONGEST)).await?.text(),
        ))
    }

    pub(super) async fn asking(&self, via: &Node, request: Request, member: &Node) -> Reply<bool> {
        let command = match (request, &self.file.membership) {
            (Request::IsMember, Some(commands)) => Some(&commands.is_member),
            (Request::Remove, Some(commands)) => Some(&commands.remove),
            (Request::Add, Some(commands)) => commands.add.as_ref(),
            _ => return unsupported(),
        };
        let Some(command) = command else { return Ok(true) };
        let output = self.run(via, command, via.api.timeout, Some(member.place)).await?;
        match (output.status, request) {
            (0, Request::IsMember) => Ok(!output.text().is_empty()),
            (0, _) => Ok(true),
            (status, _) => Err(OpError::Unknown(format!(
                "{}: it exited with status {status}. {}",
                self.place(command),
                output.text()
            ))),
        }
    }
}
