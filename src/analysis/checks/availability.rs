//! The check `availability`: while a majority runs and is connected, writes must succeed.

use anyhow::Result;
use serde_json::json;

use super::interface::{CheckInput, CheckOutput};
use crate::analysis::availability::{Availability, Doubt, MOST_OUTAGES_TOLD, Outage};
use crate::analysis::check_report::CheckReport;
use crate::analysis::finding::{Finding, Outcome};
use crate::analysis::repeated_line::RepeatedLine;
use crate::analysis::server_logs;
use crate::checker::Verdict;
use crate::time::{Nanos, nanos};
use crate::words::{counted, format_duration, listed};

pub(super) fn check(input: &CheckInput) -> Result<CheckOutput> {
    let deployment = &input.system.deployment;
    let limit = nanos(deployment.stability.available_within());
    let mut availability = input.service().availability(limit);
    server_logs::quote_repeated_lines(
        input.bundle,
        &input.run.manifest,
        deployment,
        &input.system.about.logs,
        &mut availability.outages,
    )?;

    let findings = findings(&availability);
    let reasons = findings.iter().filter(|finding| !finding.is_warning());
    let mut details = json!(availability);
    details["reasons"] = reasons.map(|finding| finding.text.as_str()).collect();

    let failures = availability.outages.iter().filter(|outage| outage.verdict == Verdict::Fail);
    let longest_failure = failures.map(|outage| outage.length).max().map(format_duration);
    let report = CheckReport {
        name: "availability",
        verdict: Some(availability.verdict),
        summary: summary(&availability),
        failure: longest_failure
            .map(|time| format!("took no write for {time} while a majority was up")),
        details,
    };
    Ok(CheckOutput { findings, report: Some(report) })
}

fn summary(availability: &Availability) -> String {
    let limit = format_duration(availability.available_within);
    if availability.verdict == Verdict::Unknown {
        "too few writes reached a server".to_owned()
    } else if availability.longest == 0 && availability.excused.is_empty() {
        format!("writes never stopped while a majority was up (limit {limit})")
    } else {
        let longest = format_duration(availability.longest);
        let left_out = if availability.excused.is_empty() {
            ""
        } else {
            ", not counting stalls and idle clients"
        };
        format!("up to {longest} without a write while a majority was up{left_out} (limit {limit})")
    }
}

fn findings(availability: &Availability) -> Vec<Finding> {
    let outages = &availability.outages;
    let described = outages.iter().take(MOST_OUTAGES_TOLD);
    let mut findings: Vec<Finding> =
        described.map(|outage| finding(outage, availability.available_within)).collect();
    if outages.len() > MOST_OUTAGES_TOLD {
        let text = format!("There are {} such spans in all.", outages.len());
        findings.push(Finding::new(Outcome::Pass, "unavailable", None, text));
    }
    let excused = availability.excused.iter();
    findings.extend(excused.max_by_key(|outage| outage.end - outage.start).map(excused_warning));
    findings
}

fn excused_warning(outage: &Outage) -> Finding {
    let text = format!(
        "No write succeeded from {} to {}. Only {} of that counts against the system: for the \
         rest, the controller or a host was stalled, or no client tried to write.",
        format_duration(outage.start),
        format_duration(outage.end),
        format_duration(outage.length)
    );
    Finding::new(Outcome::Pass, "stalled", Some(outage.start), text)
}

fn finding(outage: &Outage, limit: Nanos) -> Finding {
    let mut text = format!(
        "No write succeeded for {}, from {} to {}, although a majority of the nodes was running \
         and connected. The limit is {} (stability.available_within).",
        format_duration(outage.length),
        format_duration(outage.start),
        format_duration(outage.end),
        format_duration(limit)
    );
    let faults: Vec<String> = outage.faults.iter().map(|fault| format!("\"{fault}\"")).collect();
    if faults.is_empty() {
        text += " No fault came before it.";
    } else {
        text += &format!(" It came after {}.", listed(&faults));
    }
    if let Some(error) = &outage.error {
        text += &format!(" Clients mostly got \"{error}\".");
    }
    if let Some(doubt) = outage.doubt {
        text += match doubt {
            Doubt::MayNotHaveArrived => {
                " The requests may not have reached any server, so this may be the clients' doing."
            }
            Doubt::NoFreshAttempt => {
                " Every writer was waiting on an early request, so a new one might have succeeded. \
                 Lower workload.timeout."
            }
            Doubt::GaveUpTooSoon => {
                " A fault made each write so slow that it timed out, so the system may have been \
                 working. Raise workload.timeout, or the server's own timeout."
            }
        };
        return Finding::new(Outcome::Unknown, "unreached", Some(outage.start), text);
    }
    text += &match &outage.repeated_line {
        Some(RepeatedLine { text, file, line, count }) => format!(
            " The line that the servers logged most, {} ({file}:{line}):\n  | {text}",
            counted(*count, "time", "times")
        ),
        None => " The servers logged nothing in that time.".to_owned(),
    };
    Finding::new(Outcome::Fail, "unavailable", Some(outage.start), text)
}
