use serde_json::{Value, json};

use crate::checker::{Options, Verdict, ViolationKind, check};
use crate::history::{History, ReadOptions};
use ViolationKind::*;

/// Operations that follow one another, each `SECOND NODE F KEY TYPE VALUE [MODE or ERROR]`.
fn judge(lines: &[&str], calm_from: i64) -> Result<Verdict, ViolationKind> {
    let mut text = String::new();
    for (process, line) in lines.iter().enumerate() {
        let words: Vec<&str> = line.splitn(7, ' ').collect();
        let time = (words[0].parse::<f64>().unwrap() * 1e9) as i64;
        let value: Value = serde_json::from_str(words[5]).unwrap();
        let asked = if ["insert", "write", "claim", "commit"].contains(&words[2]) {
            value.clone()
        } else {
            Value::Null
        };
        for (kind, value) in [("invoke", asked), (words[4], value)] {
            let event = json!({
                "process": process, "time": time, "node": words[1], "f": words[2], "key": words[3],
                "type": kind, "value": value, "mode": words.get(6), "error": words.get(6),
            });
            text += &format!("{event}\n");
        }
    }
    let history = History::read(text.as_bytes(), &ReadOptions::default()).unwrap();
    let calm = std::iter::once(calm_from * 1_000_000_000..i64::MAX).collect();
    let report = check(&history, &Options { calm, ..Options::default() }).unwrap();
    report.violations.first().map_or(Ok(report.verdict), |violation| Err(violation.kind))
}

#[test]
fn sets() {
    let ending = |whole: &str, index: u64, own: &str| {
        let whole = format!(r#"1 a list s ok {{"index":9,"members":{whole}}}"#);
        let own = format!(r#"2 a list s ok {{"index":{index},"members":{own}}} own-copy"#);
        judge(&["0 a insert s ok 1", "0 a insert s info 2", "0 a insert s fail 3", &whole, &own], 0)
    };
    assert_eq!(ending("[1]", 9, "[1]"), Ok(Verdict::Pass));
    assert_eq!(ending("[1,2]", 9, "[1,2]"), Ok(Verdict::Pass));
    assert_eq!(ending("[2]", 9, "[2]"), Err(LostWrite));
    assert_eq!(ending("[1,3]", 9, "[1,3]"), Err(FailedWriteSeen));
    assert_eq!(ending("[1,4]", 9, "[1,4]"), Err(UnwrittenValue));
    assert_eq!(ending(r#"[1,"x"]"#, 9, "[1]"), Err(UnwrittenValue));
    assert_eq!(ending("[1]", 9, "[1,-2.5]"), Err(UnwrittenValue));
    assert_eq!(ending("[1,2]", 9, "[1]"), Err(Diverged));
    assert_eq!(ending("[1]", 9, "[1,2]"), Err(Diverged));
    // A replica that lags, or that a late write has reached, proves nothing either way.
    assert_eq!(ending("[1,2]", 8, "[1]"), Ok(Verdict::Unknown));
    assert_eq!(ending("[1]", 10, "[1,2]"), Ok(Verdict::Unknown));
    assert_eq!(judge(&["0 a insert s ok 1"], 0), Ok(Verdict::Unknown));
    let list = r#"1 a list s ok {"members":[1]}"#;
    assert_eq!(judge(&["0 a insert s ok 1", "0 a insert s fail 1", list], 0), Ok(Verdict::Pass));
    assert_eq!(judge(&[list, "2 a insert s ok 1", list], 0), Err(FutureValue));
}

#[test]
fn watchers() {
    const ALL: &str = r#"{"changes":[["k",2,1],["k",3,2],["k",4,null]]}"#;
    let told = |a: &str, b: &str, idle: &str| {
        let (list, a, b) = (
            r#"0 a list w- ok {"state":{}}"#,
            format!("0 a watch a ok {a}"),
            format!("0 b watch b ok {b}"),
        );
        let idle = format!("0 b watch b {idle} {{}}");
        let writes = ["0 a write w-k ok 1", "0 a write w-k info 2", "0 a delete w-k ok null"];
        judge(&[&[list][..], &writes, &[&a, &b, list, &idle, list]].concat(), 0)
    };
    let skipping = r#"{"changes":[["k",2,1],["k",4,null]]}"#;
    let unfinished = r#"{"changes":[["k",2,1],["k",3,2]]}"#;
    assert_eq!(told(ALL, ALL, "ok"), Ok(Verdict::Pass));
    assert_eq!(told(skipping, skipping, "ok"), Ok(Verdict::Pass));
    assert_eq!(told(ALL, skipping, "ok"), Err(MissedEvent));
    assert_eq!(told(ALL, unfinished, "ok"), Err(MissedFinalState));
    assert_eq!(told(ALL, unfinished, "fail"), Ok(Verdict::Unknown));
    assert_eq!(told(ALL, r#"{"changes":[["k",2,1],["k",2,1]]}"#, "ok"), Err(EventOutOfOrder));
    assert_eq!(told(ALL, &ALL.replace("3,2", "3,null"), "ok"), Err(Diverged));
    let without_first = r#"{"changes":[["k",3,2],["k",4,null]]}"#;
    assert_eq!(told(without_first, without_first, "ok"), Err(MissedEvent));
    // A store that promises only the current state may skip any change, but not the last.
    assert_eq!(told(r#"{"state":{}}"#, r#"{"state":{}}"#, "ok"), Ok(Verdict::Pass));
    assert_eq!(told(r#"{"state":{}}"#, r#"{"state":{"k":3}}"#, "ok"), Err(MissedFinalState));
}

#[test]
fn leases() {
    let then = |lines: &[&str], calm_from| {
        let start = [
            r#"0 a grant l ok {"ttl_ms":3000,"lifetime_ms":6000}"#,
            "0 b claim l ok 1",
            "0 b read l ok 1",
        ];
        judge(&[&start, lines].concat(), calm_from)
    };
    let pass = Ok(Verdict::Pass);
    assert_eq!(then(&["3.1 a read l ok null"], 0), pass);
    assert_eq!(then(&["2.9 a read l ok null"], 0), Err(EarlyExpiry));
    assert_eq!(then(&["2 c renew l ok null", "4 a read l ok null"], 0), Err(EarlyExpiry));
    assert_eq!(then(&["2 c renew l ok null", "4 a read l ok null"], 3), pass);
    assert_eq!(then(&["1 a revoke l info null", "2 a read l ok null"], 0), pass);
    assert_eq!(then(&["1 a revoke l ok null", "2 a read l ok 1"], 0), Err(LateExpiry));
    assert_eq!(then(&["7 a read l ok 1"], 0), pass);
    assert_eq!(then(&["8 a read l ok 1"], 0), Err(LateExpiry));
    assert_eq!(then(&["8 a read l ok 1"], 2), pass);
    assert_eq!(then(&["0 a renew l info null", "8 a read l ok 1"], 0), pass);
    assert_eq!(then(&["1 c renew l fail null no such lease"], 0), Err(UnknownLease));
    assert_eq!(then(&["4 c renew l fail null no such lease"], 0), pass);
}

#[test]
fn locks() {
    let then = |line| judge(&["0 a commit m ok [null,1]", "1 b commit m ok [1,2]", line], 0);
    assert_eq!(then("2 c commit m ok [2,3]"), Ok(Verdict::Pass));
    assert_eq!(then("2 c commit m info [1,3]"), Ok(Verdict::Pass));
    assert_eq!(then("2 c commit m ok [1,3]"), Err(DoubleAcquire));
    assert_eq!(then(r#"2 c read m ok "x""#), Err(UnwrittenValue));
    assert_eq!(judge(&["0 a commit m ok [null,1]"], 0), Ok(Verdict::Unknown));
    assert_eq!(judge(&["0 a commit m fail [null,1]"], 0), Ok(Verdict::Unknown));
}
