//! Decides whether the first cause in a cluster's logs can be recreated.

use std::path::{Path, PathBuf};

use crate::leadership::{
    ClusterSetup, Explanation, FaultRecipe, Remedy, RemedyTest, Reproduction, Timeline, Victim,
};
use crate::systems::System;

/// One cluster whose logs `timeline` has read.
pub(crate) struct LoggedCluster<'a> {
    pub timeline: &'a Timeline,
    pub system: &'static System,
    /// The absolute path of the system's file, unless the system is built in.
    pub system_file: Option<PathBuf>,
    /// The user gave the election timeout, so it is known even if no log shows it.
    pub was_given_election_timeout: bool,
}

/// A cluster with a cause of lost leads that a fault can recreate.
pub(crate) struct Incident<'a> {
    pub system: &'static System,
    pub system_file: Option<&'a Path>,
    pub setup: ClusterSetup,
    pub cause: &'a Explanation,
    pub recipe: FaultRecipe,
    /// The cause's own remedies, and then those for the ways in which it cost the lead.
    pub remedies: Vec<&'a Remedy>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum NoScenario {
    #[error("the logs show no cause to recreate")]
    NoCause,
    #[error("no fault can make the cause {cause}, because {why}")]
    NoFault { cause: &'static str, why: &'static str },
    #[error("these servers hold their own elections, but keelhaul runs {title} only on {base}")]
    RunsOnlyOnABase { title: &'static str, base: &'static str },
    #[error("the file of {title} names no store for it to run `on`, so no fault can strike that")]
    HasNoBase { title: &'static str },
}

impl LoggedCluster<'_> {
    pub fn incident(&self) -> Result<Incident<'_>, NoScenario> {
        let cause = self.timeline.causes.first().ok_or(NoScenario::NoCause)?;
        let recipe = match cause.reproduction {
            Reproduction::ByFault(recipe) => recipe,
            Reproduction::Impossible(why) => {
                return Err(NoScenario::NoFault { cause: cause.name, why });
            }
        };
        let title = self.system.spec().title;
        // Vault logs terms only if it stores its data with a Raft of its own.
        let has_terms = self.timeline.tenures.iter().any(|tenure| tenure.term.is_some());
        match (self.system.spec().on, recipe.victim) {
            (Some(base), Victim::EachLeader | Victim::AsInTheLogs) if has_terms => {
                return Err(NoScenario::RunsOnlyOnABase { title, base });
            }
            (None, Victim::TheBaseSystem) => return Err(NoScenario::HasNoBase { title }),
            (Some(_), _) | (None, Victim::EachLeader | Victim::AsInTheLogs) => {}
        }
        let mut setup = self.timeline.setup.clone();
        setup.knows_election_timeout |= self.was_given_election_timeout;
        let system_file = self.system_file.as_deref();
        let remedies = self.remedies_for(cause);
        Ok(Incident { system: self.system, system_file, setup, cause, recipe, remedies })
    }

    fn remedies_for<'a>(&'a self, cause: &'a Explanation) -> Vec<&'a Remedy> {
        let of_flaps = self.timeline.flaps.iter().filter_map(|flap| flap.diagnosis.as_deref());
        let mut remedies: Vec<&Remedy> = cause.remedies.iter().collect();
        for diagnosis in of_flaps.chain(self.timeline.lone_losses()) {
            if diagnosis.causes.first().is_some_and(|first| first.name == cause.name) {
                // A diagnosis also lists the remedies of its other causes, which test nothing here.
                let is_switch =
                    |remedy: &&Remedy| matches!(remedy.test, Some(RemedyTest::Switch(_)));
                remedies.extend(diagnosis.remedies.iter().filter(is_switch));
            }
        }
        remedies
    }
}
