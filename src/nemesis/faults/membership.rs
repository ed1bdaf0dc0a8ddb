//! `remove` and `transfer`: what an operator asks of the cluster itself.

use super::{Kind, MembershipAction, Plan, process, replaceable};
use crate::config_error::require;
use crate::nemesis::schedule::Data;
use crate::nemesis::target::Target;

pub(super) const REMOVE: Kind = Kind {
    name: "remove",
    summary: "Removes a member and stops it, then adds it again with its `data` wiped or kept",
    keys: &["data"],
    may_be_instant: true,
    tools: &[],
    needs: None,
    admits: |strike, setting| {
        let subject = &setting.systems[strike.system];
        replaceable(strike, setting)?;
        require(subject.has_membership, "fault", "the system's file has no [membership]; add one")?;
        require(
            subject.rejoins_with_data || strike.step.data != Some(Data::Kept),
            "data",
            "this system refuses a removed member's data for ever; use data = \"wiped\"",
        )
    },
    plan: |aim| {
        let wipe = aim.strike.step.data != Some(Data::Kept);
        let description =
            format!("{} removed{}", aim.label(), if wipe { " and wiped" } else { "" });
        let plan = process::ending(aim, description, |_| process::stop(aim, "TERM"));
        Plan { errand: Some(MembershipAction::Remove { wipe }), ..plan }
    },
};

pub(super) const TRANSFER: Kind = Kind {
    name: "transfer",
    summary: "Tells the leader to hand over to another voter",
    keys: &[],
    may_be_instant: true,
    tools: &[],
    needs: None,
    admits: |strike, setting| {
        let subject = &setting.systems[strike.system];
        require(
            subject.may_transfer,
            "fault",
            "this system cannot be told to hand the lead over; use `restart`. (Consul can from 1.15 and Nomad from 1.7.)",
        )?;
        require(
            setting.nodes.len() >= 2,
            "fault",
            "a lone node has no successor; use at least 2 nodes",
        )?;
        require(
            matches!(strike.target, Target::Leader(_)),
            "target",
            "only the \"leader\" can hand over",
        )
    },
    plan: |aim| Plan {
        description: format!("{} told to hand over", aim.label()),
        targets: aim.targets.to_vec(),
        errand: Some(MembershipAction::Transfer),
        ..Plan::default()
    },
};
