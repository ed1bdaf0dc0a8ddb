//! A timeline as JSON. Long lists are written as they are walked, never built.

use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::{Value, json};

use super::{Diagnosis, NodeId, Timeline};

struct Each<F>(F);

impl<F: Fn() -> I, I: Iterator<Item = Value>> Serialize for Each<F> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0())
    }
}

#[derive(serde::Serialize)]
struct TenureRow<'a> {
    node: &'a str,
    term: Option<super::Term>,
    start: Option<i64>,
    end: Option<i64>,
    loss: Option<super::Loss>,
    length: Option<i64>,
}

struct Tenures<'a>(&'a Timeline);

impl Serialize for Tenures<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.tenures.iter().map(|tenure| TenureRow {
            node: self.0.evidence.name(tenure.node),
            term: tenure.term,
            start: tenure.start,
            end: tenure.end,
            loss: tenure.loss,
            length: tenure.length(),
        }))
    }
}

impl Serialize for Timeline {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let evidence = &self.evidence;
        let suspect = |node: Option<NodeId>| node.map(|node| &evidence.nodes[node.index()]);
        let flaps = || {
            self.flaps.iter().map(|flap| {
                let diagnosis = flap.diagnosis.as_deref();
                let brief = || flap.pattern.summary(flap.suspect.map(|node| evidence.name(node)), true);
                json!({
                    "start": flap.start, "end": flap.end, "losses": flap.losses, "suspect": suspect(flap.suspect),
                    "diagnosis": diagnosis.map_or_else(brief, Diagnosis::text), "pattern": flap.pattern,
                    "evidence": diagnosis.map(|found| &found.steps), "remedies": diagnosis.map(|found| &found.remedies),
                })
            })
        };
        let diagnoses = || {
            self.diagnoses.iter().map(|(tenure, found)| {
                json!({
                    "tenure": tenure, "time": found.time, "suspect": suspect(found.suspect), "diagnosis": found.text(),
                    "pattern": found.pattern, "evidence": found.steps, "remedies": found.remedies,
                })
            })
        };
        let nodes = || {
            evidence.ids().map(|id| {
                let node = &evidence.nodes[id.index()];
                json!({"name": node.name, "address": node.address, "term": self.terms(id).last().map(|(_, term)| term)})
            })
        };
        let voters = || {
            evidence.ids().flat_map(|id| {
                self.standings(id).map(move |(time, status)| json!({"node": evidence.name(id), "time": time, "status": status}))
            })
        };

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
        map.serialize_entry("nodes", &Each(nodes))?;
        map.serialize_entry("tenures", &Tenures(self))?;
        map.serialize_entry("voter_changes", &Each(voters))?;
        map.serialize_entry("recoveries", &self.recoveries)?;
        map.serialize_entry("flaps", &Each(flaps))?;
        map.serialize_entry("diagnoses", &Each(diagnoses))?;
        map.end()
    }
}
