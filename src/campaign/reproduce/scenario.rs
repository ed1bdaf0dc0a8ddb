//! The text of a scenario that recreates an incident.

use std::collections::BTreeSet;

use super::incident::Incident;
use super::rhythm::{Measured, Rhythm};
use super::version;
use crate::campaign::document::Document;
use crate::lab::MAX_HOSTS;
use crate::leadership::{Remedy, RemedyTest, Victim};
use crate::scenario::RemedySection;
use crate::systems::TimeoutSetting;
use crate::time::{MILLISECOND, Nanos, SECOND, nanos};
use crate::version::Version;
use crate::words::{counted, format_duration};

/// By this line, a later command knows a file that it may replace.
pub(crate) const FIRST_LINE: &str = "# Written by `keelhaul timeline --scenario`.";

/// The `switch` of each remedy in a system's file that brings pre-vote.
const PRE_VOTE_SWITCH: &str = "pre-vote";
const FAULT_STEP: &str = "cause";
/// A smaller cluster cannot elect a leader while a fault holds one of its nodes.
const FEWEST_NODES: usize = 3;
const HEARTBEATS_IN_A_TIMEOUT: Nanos = 10;
/// Low enough that the workload itself disturbs nothing on a small machine.
const OPERATIONS_A_SECOND: i64 = 50;

/// A scenario that is yet to be saved.
pub(crate) struct Draft {
    document: Document,
    /// Each way in which the scenario differs from what the logs show. Its comments have them too.
    pub caveats: Vec<String>,
    /// The remedies that a sweep can test.
    pub remedies: Vec<RemedySection>,
}

impl Draft {
    /// `installed` are the versions of the server that need no download.
    pub fn new(incident: &Incident, installed: &BTreeSet<Version>) -> Draft {
        let mut draft =
            Draft { document: Document::default(), caveats: Vec::new(), remedies: Vec::new() };
        let least_size =
            incident.setup.election_timeout.saturating_mul(incident.recipe.least_timeouts);
        let cause = incident.cause;
        let measured =
            Measured { size: cause.size, episodes: cause.episodes, interval: cause.interval };
        let rhythm = Rhythm::new(&measured, least_size);
        draft.add_heading(incident);
        draft.add_system(incident, installed);
        draft.add_timing(incident);
        draft.add_workload_and_stability(incident, &rhythm);
        draft.add_schedule(incident, &rhythm);
        draft.add_remedies(incident, &rhythm);
        draft
    }

    pub fn text(&self) -> &str {
        &self.document.text
    }

    fn add_caveat(&mut self, caveat: String) {
        self.document.comment(&caveat);
        self.caveats.push(caveat);
    }

    fn add_heading(&mut self, incident: &Incident) {
        let document = &mut self.document;
        document.line(FIRST_LINE);
        document.comment(&format!("In the logs, {}.", incident.cause.clause));
        document.comment("`keelhaul run` takes this file, and should fail with a flap.");
        let title = incident.system.spec().title;
        let description =
            format!("{title} loses its leader again and again: {}", incident.cause.name);
        document.key("description", description);
    }

    fn add_system(&mut self, incident: &Incident, installed: &BTreeSet<Version>) {
        let spec = incident.system.spec();
        self.document.table("[system]");
        match incident.system_file {
            Some(file) => self.document.key("use", file.to_string_lossy().into_owned()),
            None => self.document.key("name", spec.name),
        }

        let choice = version::choose(spec, incident.setup.version, installed);
        if let Some(caveat) = choice.caveat {
            self.add_caveat(caveat);
        }
        if let Some(version) = choice.version {
            self.document.key("version", version.to_string());
        }

        let nodes = incident.setup.node_count.clamp(FEWEST_NODES, MAX_HOSTS.into());
        if nodes != incident.setup.node_count {
            let logged = counted(incident.setup.node_count, "node", "nodes");
            self.add_caveat(format!("The logs show {logged}. The scenario has {nodes}."));
        }
        self.document.key("nodes", nodes as i64);
    }

    /// Adds the settings that decide when a leader is lost, as far as the system's file names them.
    fn add_timing(&mut self, incident: &Incident) {
        let system = incident.system;
        let timeout = incident.setup.election_timeout;
        if let Some(setting) = system.election_timeout_setting() {
            let count = count_of_units(setting, timeout);
            let set = format_duration(count * nanos(setting.unit));
            let logged = format_duration(timeout);
            if !incident.setup.knows_election_timeout {
                self.add_caveat(format!(
                    "The logs do not show the election timeout. The scenario has {set}; if yours \
                     differs, give `timeline` --election-timeout."
                ));
            } else if set != logged {
                self.add_caveat(format!(
                    "The election timeout was {logged}. The scenario has {set}, the nearest that \
                     the server takes."
                ));
            } else {
                self.document.comment(&format!("The election timeout was {logged}."));
            }
            self.document.key(&format!("config.{}", setting.key), count);
        }
        if let Some(setting) = system.heartbeat_setting() {
            let count = count_of_units(setting, timeout / HEARTBEATS_IN_A_TIMEOUT);
            self.document.comment("The heartbeat is taken to be a tenth of the election timeout.");
            self.document.key(&format!("config.{}", setting.key), count);
        }
        if let Some(key) = system.pre_vote_key() {
            self.document.key(&format!("config.{key}"), incident.setup.has_pre_vote);
        }
    }

    fn add_workload_and_stability(&mut self, incident: &Incident, rhythm: &Rhythm) {
        let document = &mut self.document;
        document.table("[overlay]");
        document.comment("The servers use their hosts' own network.");
        document.key("use", "none");

        document.table("[workload]");
        document.key("rate", OPERATIONS_A_SECOND);

        document.table("[stability]");
        document.comment(
            "A loss that a fault forced is usually excused. Here the faults stand for what the \
             cluster met in real life, so every loss counts, and any three make a flap.",
        );
        document.key("count_forced", true);
        document.key("flap_losses", 3);
        // Two faults in a row may cost no loss, and the cluster may be slow to recover from each.
        let recovery = incident.setup.election_timeout.saturating_mul(4).clamp(0, 60 * SECOND);
        let gap = 3 * (rhythm.size + rhythm.pause + recovery);
        document.key("flap_gap", as_setting(gap.max(60 * SECOND) / SECOND * SECOND));
    }

    fn add_schedule(&mut self, incident: &Incident, rhythm: &Rhythm) {
        let recipe = incident.recipe;
        let strikes_one_follower =
            recipe.victim == Victim::AsInTheLogs && !incident.cause.struck_leader;
        let faults = rhythm.faults as i64;
        if !strikes_one_follower {
            self.document.table("[nemesis]");
            self.document.comment("The steps below are repeated, each time on whoever leads.");
            self.document.key("repeat", faults);
        }

        self.document.table("[[nemesis.steps]]");
        self.document.key("wait", as_setting(rhythm.pause));

        self.document.table("[[nemesis.steps]]");
        rhythm.caveats.iter().for_each(|caveat| self.add_caveat(caveat.clone()));
        if recipe.victim == Victim::EachLeader && !incident.cause.struck_leader {
            let caveat = "In the logs the trouble lay at a follower, where it seldom costs the \
                          lead. The fault strikes each leader.";
            self.add_caveat(caveat.to_owned());
        }
        let document = &mut self.document;
        document.key("name", FAULT_STEP);
        document.key("fault", recipe.fault);
        document.key(recipe.size_key, as_setting(rhythm.size));
        if recipe.size_key != "duration" {
            // The fault's own effect needs a moment to begin, as a sync needs a write.
            document.key("duration", as_setting(rhythm.size + SECOND / 2));
        }
        match recipe.victim {
            Victim::AsInTheLogs if strikes_one_follower => {
                document.key("target", "follower");
                document.key("repeat", faults);
                document.key("pause", as_setting(rhythm.pause));
            }
            Victim::EachLeader | Victim::AsInTheLogs => document.key("target", "leader"),
            Victim::TheBaseSystem => {
                let spec = incident.system.spec();
                document.key("of", spec.on.unwrap_or(spec.name));
                document.key("target", "all");
            }
        }

        document.table("[[nemesis.steps]]");
        document.key("until", "healthy");
        document.key("within", "180s");
    }

    fn add_remedies(&mut self, incident: &Incident, rhythm: &Rhythm) {
        for Remedy { text, test, .. } in &incident.remedies {
            let Some(vary) = test.as_ref().and_then(|test| variation(test, incident, rhythm))
            else {
                continue;
            };
            if self.remedies.iter().any(|earlier| earlier.vary == vary) {
                continue;
            }
            self.document.table("[[remedy]]");
            self.document.key("text", text.as_str());
            self.document.key("vary", vary.as_str());
            self.remedies.push(RemedySection { text: text.clone(), vary });
        }
    }
}

/// The value of `--vary` that runs the scenario with a remedy, and if it can also without. None if
/// the scenario cannot be given that remedy.
fn variation(test: &RemedyTest, incident: &Incident, rhythm: &Rhythm) -> Option<String> {
    match test {
        RemedyTest::LongerTimeout => {
            let setting = incident.system.election_timeout_setting()?;
            let before = count_of_units(setting, incident.setup.election_timeout);
            // A leader may give up after half of the timeout, as hashicorp/raft's does.
            let whole_seconds = (2 * rhythm.size + SECOND / 2) / SECOND + 1;
            let after = count_of_units(setting, whole_seconds * SECOND);
            (after > before).then(|| format!("system.config.{}={before},{after}", setting.key))
        }
        RemedyTest::Switch(key) => {
            // Some servers have no setting for pre-vote, and get it only with an upgrade.
            let is_a_setting = key != PRE_VOTE_SWITCH || incident.system.pre_vote_key().is_some();
            is_a_setting.then(|| format!("system.config.{key}=false,true"))
        }
        RemedyTest::FaultSize(size) => (*size < rhythm.size).then(|| {
            let key = incident.recipe.size_key;
            let sizes = [rhythm.size, *size].map(as_setting).join(",");
            format!("nemesis.steps.{FAULT_STEP}.{key}={sizes}")
        }),
        RemedyTest::NoFault => Some("nemesis.use=none".to_owned()),
    }
}

/// The number that gives a setting about this length of time, within what the server takes.
fn count_of_units(setting: &TimeoutSetting, time: Nanos) -> i64 {
    let unit = nanos(setting.unit).max(1);
    let nearest = time.saturating_add(unit / 2) / unit;
    nearest.min(setting.most.unwrap_or(u32::MAX).into()).max(1)
}

/// A time as one word, such as `3s` or `3500ms`.
fn as_setting(time: Nanos) -> String {
    if time % SECOND == 0 {
        format!("{}s", time / SECOND)
    } else {
        format!("{}ms", (time + MILLISECOND / 2) / MILLISECOND)
    }
}
