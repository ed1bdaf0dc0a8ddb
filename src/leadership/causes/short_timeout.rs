//! A timeout is shorter than ordinary work takes.

use crate::leadership::cause::{Cause, Extent, Support, Suspicion};
use crate::leadership::chain::EvidenceStep;
use crate::leadership::circumstances::{Circumstances, NEIGHBOURHOOD};
use crate::leadership::known_issues::Remedy;
use crate::leadership::observation::Fact;
use crate::leadership::reproduction::{FaultRecipe, RemedyTest, Reproduction, Victim};
use crate::leadership::signal::{ELECTION_TIMEOUT, UNREACHABLE};
use crate::time::{Nanos, SECOND};

/// Healthy hosts and networks have hiccups of up to this length. The defaults of all the systems
/// that keelhaul knows ride them out.
const ORDINARY_HICCUP: Nanos = SECOND;

pub(super) struct ShortTimeout;

impl Cause for ShortTimeout {
    fn name(&self) -> &'static str {
        "short-timeout"
    }

    fn examine(&self, loss: &Circumstances) -> Option<Suspicion> {
        let setting = loss
            .cluster
            .index
            .all(ELECTION_TIMEOUT)
            .iter()
            .rfind(|line| line.duration.is_some())?;
        let was_cut_off = !loss.signals(UNREACHABLE, loss.lead_up()).is_empty();
        if loss.timeout > ORDINARY_HICCUP / 2 || was_cut_off {
            return None;
        }
        let (silence, step) = silence(loss)?;
        let steps = vec![loss.quote(setting), step];
        // Whatever made so brief a silence is not worth looking for.
        let is_brief = silence < ORDINARY_HICCUP / 2;
        let support = if is_brief { Support::Specific } else { Support::Circumstantial };
        let suspicion = Suspicion::new(support, loss.leader, steps);
        (silence < ORDINARY_HICCUP).then(|| suspicion.lasting(Some(silence)))
    }

    fn clause(&self, extent: &Extent) -> String {
        format!(
            "{} is too short to ride out an ordinary hiccup, and {} went unheard{}",
            extent.setup.timeout_phrase(),
            extent.nodes,
            extent.for_how_long()
        )
    }

    fn how_to_confirm(&self) -> &'static str {
        "set the timeout back to its default, and see whether the losses end"
    }

    fn remedies(&self, extent: &Extent) -> Vec<Remedy> {
        let text = format!(
            "Raise {} on every server, to the system's default or at least to 1 s.",
            extent.setup.timeout_phrase()
        );
        vec![Remedy::inferred(text).tested_by(RemedyTest::LongerTimeout)]
    }

    fn reproduction(&self) -> Reproduction {
        // The pause stands for the hiccup, which an idle machine would not have by itself.
        Reproduction::ByFault(FaultRecipe {
            fault: "pause",
            size_key: "duration",
            least_timeouts: 2,
            victim: Victim::EachLeader,
        })
    }
}

/// For how long the leader went unheard, and the line that shows the end of that silence.
fn silence(loss: &Circumstances) -> Option<(Nanos, EvidenceStep)> {
    if let Some(late) = loss.late_heartbeat() {
        return Some((late.duration?, loss.quote(late)));
    }
    // A watcher, such as a sentinel, logs when the leader misses the timeout and when it answers.
    let about_leader = |fact: Fact, times| {
        let observations = loss.evidence.during(times).iter();
        observations.filter(move |seen| seen.fact == fact && seen.peer == Some(loss.leader))
    };
    if let Some(missed) = about_leader(Fact::LostContact, loss.lead_up()).next_back() {
        let answer = about_leader(Fact::RegainedContact, missed.time..=missed.time + NEIGHBOURHOOD)
            .find(|seen| seen.node == missed.node)?;
        let step = loss.cite(answer, "heard from the leader again");
        return Some((loss.timeout + answer.time - missed.time, step));
    }
    // A leader that lost its quorum is back in touch only when it hears of the next election.
    let after = loss.noticed()..=loss.noticed() + NEIGHBOURHOOD;
    let back = loss.observations_of(loss.step_down?.node, after).find(|seen| {
        use Fact::{HeardElected, Outranked, SawNewerLeader, SawNewerTerm, Won};
        matches!(seen.fact, HeardElected | Outranked | SawNewerLeader | SawNewerTerm | Won)
    })?;
    let step = loss.cite(back, "was in touch with the others again");
    Some((back.time - loss.last_heard() + loss.resolution, step))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::leadership::made_up_logs::MadeUpLogs;
    use crate::leadership::signal::LATE_HEARTBEAT;

    fn first_cause(timeout: i64, lateness: i64) -> String {
        let logs = MadeUpLogs::like_etcd().signal(0, 'a', ELECTION_TIMEOUT).lasting(timeout);
        let logs = logs.signal(9001, 'a', LATE_HEARTBEAT).lasting(lateness);
        logs.replaced(9000, 9002).causes().remove(0)
    }

    #[test]
    fn a_short_timeout_is_blamed_for_a_brief_delay() {
        assert_eq!(first_cause(100, 150), "short-timeout likely at a");
    }

    #[test]
    fn it_is_not_blamed_for_a_long_delay_and_nor_is_the_default() {
        assert_eq!(first_cause(100, 3000), "stalled likely at a");
        assert_eq!(first_cause(1000, 900), "stalled likely at a");
    }
}
