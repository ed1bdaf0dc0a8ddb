//! A timeline as JSON. Long lists are written as they are walked, never built.

use serde::Serialize;
use serde::ser::{SerializeMap, Serializer};

use super::chain::EvidenceStep;
use super::diagnosis::Diagnosis;
use super::explanation::{Confidence, Explanation};
use super::known_issues::Remedy;
use super::loss::Standing;
use super::observation::{ObservedNode, Term};
use super::tenure::Loss;
use super::timeline::Timeline;
use crate::time::Nanos;

/// A list whose rows come from a function.
struct Rows<F>(F);

impl<F: Fn() -> I, I: Iterator<Item: Serialize>> Serialize for Rows<F> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0())
    }
}

#[derive(Serialize)]
struct NodeRow<'a> {
    name: &'a str,
    address: Option<&'a str>,
    term: Option<u32>,
}

#[derive(Serialize)]
struct TenureRow<'a> {
    node: &'a str,
    term: Option<Term>,
    start: Option<Nanos>,
    end: Option<Nanos>,
    loss: Option<Loss>,
    length: Option<Nanos>,
}

#[derive(Serialize)]
struct VoterChangeRow<'a> {
    node: &'a str,
    time: Nanos,
    status: Standing,
}

#[derive(Serialize)]
struct CauseRow<'a> {
    name: &'static str,
    confidence: Confidence,
    nodes: Vec<&'a str>,
    evidence: &'a [EvidenceStep],
    remedies: &'a [Remedy],
}

#[derive(Serialize)]
struct FlapRow<'a> {
    start: Nanos,
    end: Nanos,
    losses: usize,
    suspect: Option<&'a ObservedNode>,
    diagnosis: String,
    pattern: &'static str,
    causes: Option<Vec<CauseRow<'a>>>,
    evidence: Option<&'a [EvidenceStep]>,
    remedies: Option<&'a [Remedy]>,
}

#[derive(Serialize)]
struct DiagnosisRow<'a> {
    tenure: usize,
    time: Nanos,
    suspect: Option<&'a ObservedNode>,
    diagnosis: String,
    pattern: &'static str,
    loss: Option<Loss>,
    causes: Vec<CauseRow<'a>>,
    evidence: &'a [EvidenceStep],
    remedies: &'a [Remedy],
}

impl Serialize for Timeline {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("system", &self.system)?;
        map.serialize_entry("verdict", &self.verdict)?;
        map.serialize_entry("reasons", &self.reasons)?;
        map.serialize_entry("warnings", &self.warnings)?;
        map.serialize_entry("origin", &self.origin)?;
        map.serialize_entry("elections", &self.elections())?;
        map.serialize_entry("losses", &self.losses())?;
        map.serialize_entry("needless_losses", &self.needless_losses())?;
        map.serialize_entry("time_without_leader", &self.time_without_leader())?;
        map.serialize_entry("causes", &cause_rows(self, &self.causes))?;
        map.serialize_entry("nodes", &Rows(|| node_rows(self)))?;
        map.serialize_entry("tenures", &Rows(|| tenure_rows(self)))?;
        map.serialize_entry("voter_changes", &Rows(|| voter_change_rows(self)))?;
        map.serialize_entry("recoveries", &self.recoveries)?;
        map.serialize_entry("flaps", &Rows(|| flap_rows(self)))?;
        map.serialize_entry("diagnoses", &Rows(|| diagnosis_rows(self)))?;
        map.end()
    }
}

fn cause_rows<'a>(timeline: &'a Timeline, causes: &'a [Explanation]) -> Vec<CauseRow<'a>> {
    let row = |cause: &'a Explanation| CauseRow {
        name: cause.name,
        confidence: cause.confidence,
        nodes: cause.nodes.iter().map(|&node| timeline.evidence.name(node)).collect(),
        evidence: &cause.evidence,
        remedies: &cause.remedies,
    };
    causes.iter().map(row).collect()
}

fn node_rows(timeline: &Timeline) -> impl Iterator<Item = NodeRow<'_>> {
    timeline.evidence.nodes.iter_enumerated().map(|(id, node)| NodeRow {
        name: &node.name,
        address: node.address.as_deref(),
        term: timeline.terms(id).last().map(|(_, term)| term),
    })
}

fn tenure_rows(timeline: &Timeline) -> impl Iterator<Item = TenureRow<'_>> {
    timeline.tenures.iter().map(|tenure| TenureRow {
        node: timeline.evidence.name(tenure.node),
        term: tenure.term,
        start: tenure.start,
        end: tenure.end,
        loss: tenure.loss,
        length: tenure.length(),
    })
}

fn voter_change_rows(timeline: &Timeline) -> impl Iterator<Item = VoterChangeRow<'_>> {
    timeline.evidence.ids().flat_map(|id| {
        let node = timeline.evidence.name(id);
        timeline.standings(id).map(move |(time, status)| VoterChangeRow { node, time, status })
    })
}

fn flap_rows(timeline: &Timeline) -> impl Iterator<Item = FlapRow<'_>> {
    let evidence = &timeline.evidence;
    timeline.flaps.iter().map(move |flap| {
        let diagnosis = flap.diagnosis.as_deref();
        FlapRow {
            start: flap.start,
            end: flap.end,
            losses: flap.losses,
            suspect: flap.suspect.map(|node| &evidence.nodes[node]),
            diagnosis: diagnosis.map_or_else(|| flap.summary(evidence), Diagnosis::text),
            pattern: flap.pattern.name(),
            causes: diagnosis.map(|diagnosis| cause_rows(timeline, &diagnosis.causes)),
            evidence: diagnosis.map(|diagnosis| &diagnosis.steps[..]),
            remedies: diagnosis.map(|diagnosis| &diagnosis.remedies[..]),
        }
    })
}

fn diagnosis_rows(timeline: &Timeline) -> impl Iterator<Item = DiagnosisRow<'_>> {
    timeline.diagnoses.iter().map(|(tenure, diagnosis)| DiagnosisRow {
        tenure: *tenure,
        time: diagnosis.time,
        suspect: diagnosis.suspect.map(|node| &timeline.evidence.nodes[node]),
        diagnosis: diagnosis.text(),
        pattern: diagnosis.pattern,
        loss: timeline.tenures[*tenure].loss,
        causes: cause_rows(timeline, &diagnosis.causes),
        evidence: &diagnosis.steps,
        remedies: &diagnosis.remedies,
    })
}
