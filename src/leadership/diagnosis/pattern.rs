//! The known ways to lose a leader for no good reason, and what to say of each.

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Pattern {
    None,
    InflatedTerm,
    NonVoterLoop,
    NoQuorum,
    BlinkingLink,
    EarlyCampaign,
}

impl Pattern {
    /// The cause in a sentence or two, for one loss or for `many`.
    pub fn summary(self, suspect: Option<&str>, many: bool) -> String {
        let who = suspect.unwrap_or("a node");
        match self {
            Pattern::None => "No known pattern fits the evidence.".to_owned(),
            Pattern::InflatedTerm if many => format!(
                "An inflated term, again and again: {who} keeps calling elections that it cannot win, and each new leader steps down on meeting its term."
            ),
            Pattern::InflatedTerm => format!(
                "An inflated term: {who} called elections that it could not win while it was out of touch, and the leader stepped down on meeting its newer term."
            ),
            Pattern::NonVoterLoop => format!(
                "The non-voter loop: {who} came back as a non-voter with an inflated term. The voters never take that term from its vote requests, so each new leader meets it in a replication reply and steps down, until the cluster's term has caught up."
            ),
            Pattern::NoQuorum => format!(
                "No quorum: {who} could not reach a majority of the voters, and stepped down."
            ),
            Pattern::BlinkingLink => format!(
                "A blinking link: {who} keeps dropping out, raises its term each time, and deposes the leader each time that it returns."
            ),
            Pattern::EarlyCampaign => {
                format!(
                    "An early campaign: {who} restarted, and called an election before it had heard from the leader."
                )
            }
        }
    }

    /// What to try whatever the system.
    pub(super) fn remedy(self, suspect: Option<&str>) -> String {
        let who = suspect.unwrap_or("the suspect");
        match self {
            Pattern::None => "Read each node's log around the loss, and look at the hosts' CPU, disk and network at that time.".to_owned(),
            Pattern::InflatedTerm => format!("Find out why {who} lost touch, and whether its connections now work in both directions."),
            Pattern::NonVoterLoop => format!(
                "To end a storm now, stop the server on {who}, move its Raft data aside and start it again, so that it joins with no term. Restarting it alone keeps the term."
            ),
            Pattern::NoQuorum => format!(
                "Check the links from {who} to the other voters, and its CPU and disk: a stall longer than the election timeout looks the same."
            ),
            Pattern::BlinkingLink => format!("Mend the link to {who}, or stop its server until the link holds."),
            Pattern::EarlyCampaign => {
                format!("Start the server on {who} only once its network is up, or raise the election timeout above the time that it needs to reconnect.")
            }
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Remedy {
    pub text: String,
    pub basis: Basis,
    /// The key of `system.config` that applies the remedy when it is true.
    #[serde(skip)]
    pub switch: Option<&'static str>,
}

impl Remedy {
    pub fn new(text: impl Into<String>, basis: Basis) -> Remedy {
        Remedy { text: text.into(), basis, switch: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Basis {
    /// Seen to work on real servers, by a scenario that ships with keelhaul.
    Measured,
    /// Follows from the mechanism or from the makers' notes, and was not run.
    Inferred,
}

/// What is known of one system and version.
#[derive(Clone, Debug, Default)]
pub(crate) struct KnownIssues {
    pub remedies: Vec<(&'static [Pattern], Remedy)>,
    pub rejoin_bug: Option<RejoinBug>,
}

impl KnownIssues {
    /// Takes a scenario's `system.config`. A remedy that it already applies is dropped, and one
    /// that it turns off says so.
    pub fn fit_to_config(&mut self, config: &toml::Table) {
        self.remedies.retain_mut(|(_, remedy)| {
            let Some(key) = remedy.switch else { return true };
            let is_on = config
                .get(key)
                .map(|value| value.as_bool() == Some(true) || value.as_str() == Some("true"));
            if is_on == Some(false) {
                remedy.text += &format!(
                    " This scenario turns it off; run it again with --set system.config.{key}=true."
                );
            }
            is_on != Some(true)
        });
    }
}

/// A bug that causes the non-voter loop in some versions of a system.
#[derive(Clone, Debug)]
pub(crate) struct RejoinBug {
    pub name: &'static str,
    /// The system's name and version, and whether that has the bug.
    pub build: Option<(String, bool)>,
    /// The versions that have it, in words.
    pub affected: &'static str,
    pub upgrade: &'static str,
}
