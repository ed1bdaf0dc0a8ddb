//! Many runs, night by night: what fails, what is new, and what is flaky. Pure.

use std::collections::{BTreeMap, BTreeSet};

use jiff::SignedDuration;
use jiff::civil::Date;
use jiff::tz::Offset;

use super::finding::{Finding, Outcome};
use super::runs::Run;
use crate::scenario::Catalog;
use crate::scenario::known::Known;

/// Runs this close together are one night's, even across midnight.
const SAME_NIGHT: SignedDuration = SignedDuration::from_hours(3);
/// How many of a scenario's latest nights can make it flaky.
const FLAKY_WITHIN: usize = 14;
/// A name that is this many edits or fewer from another may be a misspelling of it.
const MAX_TYPOS: usize = 2;

pub(crate) struct Nights<'a> {
    pub known: &'a [Known],
    pub nights: Vec<Date>,
    /// Each scenario's runs, by night.
    pub scenarios: BTreeMap<&'a str, BTreeMap<Date, Vec<&'a Run>>>,
}

/// One kind of finding that a scenario had on the latest night.
pub(crate) struct Item<'a> {
    pub status: Status,
    pub run: &'a Run,
    pub finding: &'a Finding,
    /// How many of its runs that night had it, and how many there were.
    pub times: (usize, usize),
}

/// The most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Status {
    /// The night before that the scenario ran, it did not have this.
    New,
    Again,
    Harness,
    Undecided,
    Known,
}

impl<'a> Nights<'a> {
    /// `runs` are in order of time. With `as_one`, they are all the latest night's.
    pub fn new(runs: &'a [Run], known: &'a [Known], as_one: bool) -> Nights<'a> {
        let (mut nights, mut scenarios) = (Vec::new(), BTreeMap::<_, BTreeMap<_, Vec<_>>>::new());
        let mut night: Option<(Date, &Run, &Run)> = None;
        for run in runs {
            let date = Offset::UTC.to_datetime(run.origin).date();
            let goes_on = |&(own, first, last): &(Date, &Run, &Run)| {
                let since = |earlier: &Run| run.origin.duration_since(earlier.origin);
                as_one
                    || own == date
                    || (since(last) < SAME_NIGHT && since(first) < SignedDuration::from_hours(24))
            };
            let (date, first) =
                night.filter(goes_on).map_or((date, run), |(date, first, _)| (date, first));
            night = Some((date, first, run));
            nights.extend(Some(date).filter(|date| nights.last() != Some(date)));
            scenarios.entry(run.scenario.as_str()).or_default().entry(date).or_default().push(run);
        }
        Nights { known, nights, scenarios }
    }

    pub fn latest(&self) -> impl Iterator<Item = &'a Run> {
        self.scenarios
            .values()
            .filter_map(|nights| nights.get(self.nights.last()?))
            .flatten()
            .copied()
    }

    pub fn items(&self) -> Vec<Item<'a>> {
        let mut items = Vec::new();
        for nights in
            self.scenarios.values().filter(|nights| nights.keys().last() == self.nights.last())
        {
            // A night on which the harness failed says nothing either way.
            let mut backwards = nights.values().rev();
            let Some(runs) = backwards.next() else { continue };
            let before = backwards.find(|runs| runs.iter().any(|run| run.verdict.is_decisive()));
            let mut seen = BTreeSet::new();
            for (run, finding) in
                runs.iter().flat_map(|&run| run.reasons().map(move |finding| (run, finding)))
            {
                let has_it = |run: &&&Run| {
                    run.reasons()
                        .any(|other| (&other.check, &other.kind) == (&finding.check, &finding.kind))
                };
                let status = match finding.outcome {
                    _ if run.excuse(finding, self.known).is_some() => Status::Known,
                    Outcome::Fail
                        if before.is_some_and(|runs| runs.iter().any(|run| has_it(&run))) =>
                    {
                        Status::Again
                    }
                    Outcome::Fail => Status::New,
                    Outcome::Error => Status::Harness,
                    _ => Status::Undecided,
                };
                if seen.insert((&finding.check, &finding.kind, status)) {
                    items.push(Item {
                        status,
                        run,
                        finding,
                        times: (runs.iter().filter(has_it).count(), runs.len()),
                    });
                }
            }
        }
        items.sort_by_key(|item| item.status);
        items
    }

    /// The known failures whose scenario ran to a verdict on the latest night, without them.
    pub fn stale(&self) -> impl Iterator<Item = &'a Known> {
        self.known.iter().filter(|known| {
            let own = || self.latest().filter(|run| run.scenario == known.scenario);
            let occurs = own().any(|run| run.reasons().any(|finding| run.fits(finding, known)));
            !occurs && own().any(|run| run.verdict.is_decisive())
        })
    }

    /// The known failures whose scenario seems misspelt, each with the name that was likely meant.
    ///
    /// An entry for a scenario that did not run is ordinary, as in a shard. So an entry counts only
    /// if it would have excused a failure of a scenario with nearly the same name.
    pub fn misspelt(&self) -> impl Iterator<Item = (&'a Known, &'a str)> {
        let names_a_scenario = |known: &Known| {
            self.scenarios.contains_key(known.scenario.as_str())
                || Catalog::Scenarios.get(&known.scenario).is_some()
        };
        self.known.iter().filter(move |known| !names_a_scenario(known)).filter_map(|known| {
            let would_excuse = |run: &&Run| {
                run.unexcused(self.known).any(|finding| {
                    finding.check == known.check && known.kinds().contains(&finding.kind)
                })
            };
            let typed = known.scenario.to_lowercase();
            let with_typos = |run: &'a Run| {
                (strsim::damerau_levenshtein(&typed, &run.scenario.to_lowercase()), &run.scenario)
            };
            let (typos, meant) = self.latest().filter(would_excuse).map(with_typos).min()?;
            (typos <= MAX_TYPOS).then_some((known, meant.as_str()))
        })
    }

    /// Each scenario that both passed and failed in one night, or changed twice, with how many of its recent runs failed and how many there were.
    pub fn flaky(&self) -> impl Iterator<Item = (&'a str, usize, usize)> {
        self.scenarios.iter().filter_map(|(&scenario, nights)| {
            let failures = |runs: &Vec<&Run>| {
                let judged = runs.iter().filter(|run| run.verdict.is_decisive());
                judged.map(|run| run.verdict == Outcome::Fail).collect()
            };
            let recent: Vec<Vec<bool>> =
                nights.values().rev().take(FLAKY_WITHIN).map(failures).collect();
            let all = recent.concat();
            let changes =
                |failed: &[bool]| failed.windows(2).filter(|pair| pair[0] != pair[1]).count();
            let is_flaky = changes(&all) >= 2 || recent.iter().any(|night| changes(night) > 0);
            is_flaky.then(|| (scenario, all.iter().filter(|&&failed| failed).count(), all.len()))
        })
    }

    /// Of the latest night. A known failure that is gone leaves it in doubt.
    pub fn outcome(&self) -> Outcome {
        let stale = self.stale().map(|_| Outcome::Unknown);
        self.latest()
            .map(|run| run.outcome(self.known))
            .chain(stale)
            .max()
            .unwrap_or(Outcome::Unknown)
    }
}
