//! The bank check: transfers only move money, so every read of all accounts finds the same total.
//!
//! Jepsen's `bank` checker takes the total, the accounts and whether a balance may be negative from
//! its test. A history holds none of those, so this check uses what the options or an `init`
//! operation say, and otherwise only what the history itself proves.

use std::collections::HashSet;

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::Value as Json;

use super::budget::Budget;
use super::check::{Check, Findings};
#[cfg(feature = "controller")]
use super::check::{PassClaim, RunCoverage};
use super::common::collector::Collector;
use super::common::jepsen;
use super::common::recorded_op::RecordedOp;
use super::describe;
use super::error::Error;
use super::isolation_level::IsolationLevel;
use super::options::Options;
#[cfg(feature = "controller")]
use super::report::Report;
use super::report::Totals;
use super::report::ViolationKind::{
    self, NegativeBalance, NilBalance, UnexpectedAccount, WrongTotal,
};
use super::shape::HistoryShape;
use crate::history::{History, Outcome, excerpt};

/// A failed transfer whose error has one of these words was refused for want of money.
const OVERDRAFT_WORDS: [&str; 3] = ["negative", "insufficient", "overdra"];

pub(super) struct BankCheck;

impl Check for BankCheck {
    fn name(&self) -> &'static str {
        "bank"
    }

    fn kinds(&self) -> &'static [ViolationKind] {
        &[WrongTotal, NegativeBalance, NilBalance, UnexpectedAccount]
    }

    fn recognises(&self, shape: &HistoryShape) -> bool {
        shape.has("transfer") || (shape.reads.has_map && !shape.has_writes())
    }

    fn judge(
        &self,
        history: &History,
        options: &Options,
        budget: Budget,
    ) -> Result<Findings, Error> {
        let banks = jepsen::by_key(history, self.name(), &["transfer", "init"])?;
        let mut collector = Collector::new(options, budget);
        let mut counts = Counts::default();
        for ops in &banks {
            if collector.is_out_of_time() {
                break;
            }
            Bank::new(ops, options)?.check(options, &mut counts, &mut collector);
        }
        let findings = collector.finish(self.name(), banks.len());
        Ok(Findings { totals: Some(Totals::new(&counts, counts.summary())), ..findings })
    }

    #[cfg(feature = "controller")]
    fn pass_claim(&self, _: RunCoverage) -> PassClaim {
        PassClaim::Did("kept the total of all accounts")
    }

    #[cfg(feature = "controller")]
    fn failure_phrase(&self, report: &Report) -> String {
        let found = |kind| report.violations.iter().any(|violation| violation.kind == kind);
        let phrase = if found(WrongTotal) {
            "showed accounts that do not add up to their total"
        } else if found(NegativeBalance) {
            "let an account be overdrawn"
        } else {
            "showed an account that was missing or damaged"
        };
        phrase.to_owned()
    }

    /// Transfers that nobody reads show nothing.
    #[cfg(feature = "controller")]
    fn relies_on_reads(&self) -> bool {
        true
    }
}

#[derive(Default, Serialize)]
struct Counts {
    reads: usize,
    wrong_reads: usize,
    /// The least and the greatest total that any read found.
    lowest_total: Option<i64>,
    highest_total: Option<i64>,
}

impl Counts {
    fn summary(&self) -> String {
        let summary = format!("{} of {} reads wrong", self.wrong_reads, self.reads);
        match self.lowest_total.zip(self.highest_total) {
            Some((lowest, highest)) if lowest == highest => format!("{summary}, total {lowest}"),
            Some((lowest, highest)) => format!("{summary}, totals from {lowest} to {highest}"),
            None => summary,
        }
    }
}

/// Each account with its balance, which is `None` if it is no number.
struct Balances(Vec<(String, Option<i64>)>);

impl Balances {
    /// Takes a map from accounts to balances, or a list of balances or of such pairs.
    fn parse(json: &Json) -> Option<Balances> {
        let mut balances = Vec::new();
        match json {
            Json::Null => {}
            Json::Object(accounts) => {
                for (account, balance) in accounts {
                    balances.push((account.clone(), parse_balance(balance)?));
                }
            }
            Json::Array(items) => {
                for (position, item) in items.iter().enumerate() {
                    balances.push(match item.as_array().map(Vec::as_slice) {
                        Some([account, balance]) => {
                            (account_name(account), parse_balance(balance)?)
                        }
                        Some(_) | None => (position.to_string(), parse_balance(item)?),
                    });
                }
            }
            Json::Bool(_) | Json::Number(_) | Json::String(_) => return None,
        }
        Some(Balances(balances))
    }

    fn known(&self) -> impl Iterator<Item = (&str, i64)> {
        self.0.iter().filter_map(|(account, balance)| Some((account.as_str(), (*balance)?)))
    }

    fn total(&self) -> i64 {
        self.known().map(|(_, balance)| balance).fold(0, i64::saturating_add)
    }

    fn is_empty(&self) -> bool {
        self.known().next().is_none()
    }
}

/// The outer `None` is for a value that cannot be a damaged balance either, such as a list.
fn parse_balance(json: &Json) -> Option<Option<i64>> {
    match json {
        Json::Null => Some(None),
        Json::Number(number) => number.as_i64().map(Some),
        Json::String(text) => Some(text.parse().ok()),
        Json::Bool(_) | Json::Array(_) | Json::Object(_) => None,
    }
}

fn account_name(json: &Json) -> String {
    json.as_str().map_or_else(|| json.to_string(), str::to_owned)
}

/// What the accounts held at the start.
struct Opening {
    total: i64,
    /// `None` if only the total is known.
    accounts: Option<HashSet<String>>,
}

impl Opening {
    fn parse(json: &Json) -> Option<Opening> {
        if let Some(total) = json.as_i64() {
            return Some(Opening { total, accounts: None });
        }
        let balances = Balances::parse(json).filter(|balances| !balances.is_empty())?;
        let accounts = balances.known().map(|(account, _)| account.to_owned()).collect();
        Some(Opening { total: balances.total(), accounts: Some(accounts) })
    }
}

struct Read<'a> {
    op: RecordedOp<'a>,
    balances: Balances,
}

/// The total that every read must find, and how that is known.
struct ExpectedTotal<'a> {
    total: i64,
    /// It goes on from "…, but", as in "…, but *the accounts began with 100*".
    reason: String,
    witness: Option<RecordedOp<'a>>,
}

/// A violation, before it is known whether it is the one to be shown.
struct Flaw<'a> {
    kind: ViolationKind,
    ops: Vec<RecordedOp<'a>>,
    text: String,
}

/// The operations on one set of accounts.
struct Bank<'a> {
    ops: &'a [RecordedOp<'a>],
    reads: Vec<Read<'a>>,
    opening: Option<Opening>,
}

impl<'a> Bank<'a> {
    fn new(ops: &'a [RecordedOp<'a>], options: &Options) -> Result<Bank<'a>, Error> {
        let mut reads = Vec::new();
        for op in jepsen::successful_reads(ops) {
            let json = op.json_value();
            let balances = Balances::parse(&json).ok_or_else(|| {
                let value = describe::json(&json);
                let form = "a read of a bank returns a map from accounts to whole numbers";
                Error::at(&op, format!("{form}, not {value}"))
            })?;
            reads.push(Read { op, balances });
        }
        drop_reads_before_opening(&mut reads, ops, options);
        let opening = match &options.init {
            Some(init) => Some(Opening::parse(init).ok_or_else(|| {
                Error::new("--init for a bank is its total, or a map from accounts to balances")
            })?),
            None => ops
                .iter()
                .filter(|op| op.is_ok("init"))
                .map(RecordedOp::json_value)
                .find(Json::is_object)
                .and_then(|balances| Opening::parse(&balances)),
        };
        Ok(Bank { ops, reads, opening })
    }

    fn check(&self, options: &Options, counts: &mut Counts, collector: &mut Collector) {
        let Some(expected) = self.expected_total() else { return };
        let overdrafts = Overdrafts::new(self, options);
        let mut first_flaw = None;
        let mut first_unjudged = None;
        for read in &self.reads {
            let total = read.balances.total();
            counts.reads += 1;
            counts.lowest_total = Some(counts.lowest_total.map_or(total, |low| low.min(total)));
            counts.highest_total = counts.highest_total.max(Some(total));
            let flaw = self.flaw_of_accounts(read).or_else(|| flaw_of_total(read, &expected));
            if let Some(flaw) = flaw.or_else(|| overdrafts.flaw(read)) {
                counts.wrong_reads += 1;
                first_flaw.get_or_insert(flaw);
            } else if options.negative_balances.is_none()
                && read.balances.known().any(|(_, balance)| balance < 0)
            {
                first_unjudged.get_or_insert(read.op);
            }
        }
        if let Some(mut flaw) = first_flaw {
            if options.isolation == Some(IsolationLevel::ReadCommitted) {
                flaw.text += " Read committed allows this: a bank needs a stronger level.";
            }
            collector.violation(flaw.kind, &flaw.ops, flaw.text);
        } else if let Some(read) = first_unjudged {
            collector.doubt(format!(
                "every total is right, but a read {} found a negative balance, and the history \
                 does not tell whether that is allowed; pass --negative-balances or \
                 --negative-balances=false",
                read.place()
            ));
        } else if self.opening.is_some() || self.reads.len() > 1 {
            collector.mark_exercised();
        } else if self.ops[0].history.keys.len() == 1 {
            // Among several banks, one that was read only once merely adds nothing.
            collector.doubt("the bank was read only once; give its total with --init".to_owned());
        }
    }

    /// `None` if there is no read. Without an opening, the total that most reads found stands in:
    /// if two reads differ, one of them is wrong whatever the true total is.
    fn expected_total(&self) -> Option<ExpectedTotal<'a>> {
        let mut reads_by_total: IndexMap<i64, Vec<RecordedOp>> = IndexMap::new();
        for read in &self.reads {
            reads_by_total.entry(read.balances.total()).or_default().push(read.op);
        }
        // Of equally common totals the last is taken, so the earliest has to come last.
        let (&total, agreeing) = reads_by_total.iter().rev().max_by_key(|(_, ops)| ops.len())?;
        if let Some(Opening { total, .. }) = self.opening {
            let reason = format!("the accounts began with {total}");
            return Some(ExpectedTotal { total, reason, witness: None });
        }
        let mut reason = format!("another read {} found {total}", agreeing[0].place());
        if agreeing.len() > 1 {
            reason += &format!(", like {} of the {} reads", agreeing.len(), self.reads.len());
        }
        Some(ExpectedTotal { total, reason, witness: Some(agreeing[0]) })
    }

    fn flaw_of_accounts(&self, read: &Read<'a>) -> Option<Flaw<'a>> {
        let opened = self.opening.as_ref().and_then(|opening| opening.accounts.as_ref());
        read.balances.0.iter().find_map(|(account, balance)| {
            let (kind, problem) = if opened.is_some_and(|opened| !opened.contains(account)) {
                (UnexpectedAccount, "which was never opened")
            } else if balance.is_none() {
                (NilBalance, "but no number as its balance")
            } else {
                return None;
            };
            let account = excerpt(account);
            let text = format!("A read {} has the account {account}, {problem}.", read.op.place());
            Some(Flaw { kind, ops: vec![read.op], text })
        })
    }
}

/// A read may find no account at all until something has shown that the accounts exist. Below
/// strict serializability, any read may take effect before a recorded `init`.
fn drop_reads_before_opening(reads: &mut Vec<Read>, ops: &[RecordedOp], options: &Options) {
    let may_lag = options.isolation.is_some() && !options.demands_fresh_reads();
    if may_lag && ops.iter().any(|op| op.is("init")) {
        return reads.retain(|read| !read.balances.is_empty());
    }
    let changes = ops.iter().filter(|op| op.is_ok("init") || op.is_ok("transfer"));
    let sightings = reads.iter().filter(|read| !read.balances.is_empty()).map(|read| &read.op);
    let open_since = changes.chain(sightings).map(|op| op.ret).min();
    reads.retain(|read| {
        !read.balances.is_empty() || open_since.is_some_and(|rank| rank < read.op.call)
    });
}

fn flaw_of_total<'a>(read: &Read<'a>, expected: &ExpectedTotal<'a>) -> Option<Flaw<'a>> {
    let total = read.balances.total();
    (total != expected.total).then(|| Flaw {
        kind: WrongTotal,
        ops: [read.op].into_iter().chain(expected.witness).collect(),
        text: format!(
            "A read {} found a total of {total}, but {}. Transfers only move money, so the read \
             saw part of a transfer, or one transfer overwrote another.",
            read.op.place(),
            expected.reason
        ),
    })
}

/// What is known of whether a balance may be negative.
enum Overdrafts<'a> {
    Allowed,
    Forbidden,
    /// This transfer was refused for want of money, so the clients mean to prevent overdrafts.
    Refused(RecordedOp<'a>),
    /// Nothing says. But these accounts cannot be overdrawn: each was seen in credit, and no
    /// transfer can have drawn on it.
    ImpossibleFor(HashSet<String>),
}

impl<'a> Overdrafts<'a> {
    fn new(bank: &Bank<'a>, options: &Options) -> Overdrafts<'a> {
        if let Some(is_allowed) = options.negative_balances {
            return if is_allowed { Overdrafts::Allowed } else { Overdrafts::Forbidden };
        }
        let transfers = || bank.ops.iter().filter(|op| op.is("transfer"));
        if let Some(&refused) = transfers().find(|transfer| is_refused_overdraft(transfer)) {
            return Overdrafts::Refused(refused);
        }
        let balances = bank.reads.iter().flat_map(|read| read.balances.known());
        let in_credit: HashSet<&str> =
            balances.filter(|(_, balance)| *balance >= 0).map(|(account, _)| account).collect();
        let mut untouched: HashSet<String> = in_credit.into_iter().map(str::to_owned).collect();
        for transfer in transfers().filter(|transfer| transfer.outcome != Outcome::Fail) {
            let value = transfer.json_value();
            let is_plain = value["amount"].as_u64().is_some() && !value["from"].is_null();
            if !is_plain {
                return Overdrafts::ImpossibleFor(HashSet::new());
            }
            untouched.remove(&account_name(&value["from"]));
        }
        Overdrafts::ImpossibleFor(untouched)
    }

    fn flaw(&self, read: &Read<'a>) -> Option<Flaw<'a>> {
        let mut overdrawn = read.balances.known().filter(|(_, balance)| *balance < 0);
        overdrawn.find_map(|(account, balance)| {
            let mut ops = vec![read.op];
            let reason = match self {
                Overdrafts::Allowed => return None,
                Overdrafts::Forbidden => "no transfer may overdraw an account".to_owned(),
                Overdrafts::Refused(transfer) => {
                    ops.push(*transfer);
                    format!("a transfer {} was refused to prevent just that", transfer.place())
                }
                Overdrafts::ImpossibleFor(untouched) => {
                    untouched.get(account)?;
                    "no transfer drew on that account".to_owned()
                }
            };
            let text = format!(
                "A read {} found {balance} in the account {}, although {reason}.",
                read.op.place(),
                excerpt(account)
            );
            Some(Flaw { kind: NegativeBalance, ops, text })
        })
    }
}

fn is_refused_overdraft(transfer: &RecordedOp) -> bool {
    let error = || transfer.history.values.name(transfer.error).unwrap_or_default().to_lowercase();
    transfer.outcome == Outcome::Fail && OVERDRAFT_WORDS.iter().any(|word| error().contains(word))
}
