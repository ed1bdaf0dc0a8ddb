//! Pairs each call with its completion as the records arrive.

use std::collections::BTreeSet;
use std::time::Instant;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::operation::Time;
use super::record::{Phase, Record};
use super::{
    Function, History, KeyId, NEVER, Operation, Outcome, Payload, ReadError, ReadOptions, Symbol,
    Value, Values, order, transactions, tuples,
};

/// Ranks are 32 bits wide, and a whole operation takes two.
const RECORDS_MAX: u32 = 1 << 30;

#[derive(Default)]
pub(super) struct Pairing {
    pub values: Values,
    operations: Vec<Operation>,
    keys: IndexSet<KeyId, FxBuildHasher>,
    /// The operation that each process of each system is waiting for.
    open: FxHashMap<(Symbol, Value), usize>,
    /// The writes of which no record so far has had a `value`.
    valueless: BTreeSet<usize>,
    /// The only system whose records are kept, if the options name one.
    system: Option<Symbol>,
    needs_times: bool,
    records: u32,
    /// Whether the file's records are whole operations rather than events. Its first record tells.
    has_whole_operations: Option<bool>,
    /// Whether a read was invoked with `[key nil]`, which shows that values are Jepsen's tuples.
    keyed_read: bool,
    /// Whether the history began with the completion of a transaction, as those written by hand for
    /// Elle do. It must then have no calls at all.
    lacks_calls: bool,
    /// When files are merged, each one's name and the position of its first operation.
    files: Vec<(String, usize)>,
    warnings: Vec<String>,
    warned_of_abandoned_call: bool,
    warned_of_changed_value: bool,
}

impl Pairing {
    pub fn new(options: &ReadOptions) -> Pairing {
        let mut values = Values::default();
        let system = options.system.as_deref().map(|name| values.symbol(&name.into()));
        Pairing { values, system, needs_times: options.order_by_time, ..Pairing::default() }
    }

    pub fn begin_file(&mut self, name: &str) {
        self.open.clear();
        self.has_whole_operations = None;
        self.files.push((name.to_owned(), self.operations.len()));
    }

    pub fn warn(&mut self, warning: String) {
        self.warnings.push(match self.files.last() {
            Some((file, _)) => format!("{file}: {warning}"),
            None => warning,
        });
    }

    /// Warns that the file ends early. If it is in the order of its events, what is left is a
    /// true history. Otherwise a write may be missing whose value a remaining read saw.
    pub fn cut_off(&mut self, mut warning: String) {
        if self.needs_times || self.has_whole_operations == Some(true) {
            warning += "; a write that was lost with it can look like a violation";
        }
        self.warn(warning);
    }

    #[inline]
    pub fn push(&mut self, record: &Record, line: u32) -> Result<(), ReadError> {
        let rank = self.records;
        self.records += 1;
        if record.process == Symbol::NEMESIS.value()
            || self.system.is_some_and(|system| system != record.system)
        {
            self.values.steps.discard(record.value);
            return Ok(());
        }
        self.validate(record).map_err(|message| ReadError::at(line, message))?;
        match record.phase {
            Phase::Invoke if self.lacks_calls => return Err(self.first_call_is_missing()),
            Phase::Invoke => self.invoke(record, rank, line),
            Phase::Complete(outcome) => return self.complete(record, outcome, rank, line),
            Phase::Whole(outcome, ret_time) => {
                let at = self.begin(record, rank, line);
                let ret = if ret_time == Time::NONE { NEVER } else { rank };
                end(&mut self.operations[at], &Record { time: ret_time, ..*record }, outcome, ret);
            }
        }
        Ok(())
    }

    /// Refuses a record that does not fit the options or the records before it.
    #[inline]
    fn validate(&mut self, record: &Record) -> Result<(), &'static str> {
        let whole = matches!(record.phase, Phase::Whole(..));
        if *self.has_whole_operations.get_or_insert(whole) != whole {
            Err("events and whole operations are mixed; put them in two files and use --merge")
        } else if self.needs_times && record.time == Time::NONE {
            Err("ordering by time needs a `time` in whole nanoseconds on every event")
        } else if record.process == Value::NULL
            && record.phase == Phase::Invoke
            && self.open.contains_key(&(record.system, Value::NULL))
        {
            Err("transactions overlap, so each event needs a `process` to pair it by")
        } else if self.records > RECORDS_MAX {
            Err("more than 2^30 events; split the history by key")
        } else {
            Ok(())
        }
    }

    /// Adds an operation that counts as timed out until it is completed. Returns its position.
    #[inline]
    fn begin(&mut self, record: &Record, rank: u32, line: u32) -> usize {
        let key = self.keys.insert_full(KeyId { system: record.system, name: record.key }).0;
        self.operations.push(Operation {
            call: rank,
            ret: NEVER,
            key: key as u32,
            function: record.function,
            outcome: Outcome::Info,
            value: record.value,
            observed: Value::MISSING,
            index: record.index.unwrap_or(rank.into()),
            line,
            call_time: record.time,
            ret_time: Time::NONE,
            process: record.process,
            f: record.f,
            node: record.node,
            mode: record.mode,
            error: Symbol::NONE,
        });
        let at = self.operations.len() - 1;
        if record.function.writes_its_value() && !record.has_value {
            self.valueless.insert(at);
        }
        at
    }

    #[inline]
    fn invoke(&mut self, record: &Record, rank: u32, line: u32) {
        self.keyed_read |=
            matches!(record.value.pair(), Some((_, Value::NULL))) && record.function.is_read();
        let at = self.begin(record, rank, line);
        if let Some(earlier) = self.open.insert((record.system, record.process), at)
            && !std::mem::replace(&mut self.warned_of_abandoned_call, true)
        {
            self.warn(format!(
                "line {line}: process {} calls again while its call on line {} is open; \
                 such calls count as timed out",
                self.values.label(record.process),
                self.operations[earlier].line
            ));
        }
    }

    #[inline]
    fn complete(
        &mut self,
        record: &Record,
        outcome: Outcome,
        rank: u32,
        line: u32,
    ) -> Result<(), ReadError> {
        let Some(at) = self.take_open(record) else {
            // Jepsen's tests log notes of their own as lone `info` events.
            if outcome == Outcome::Info && record.function == Function::Other {
                return Ok(());
            }
            let may_lack_calls = self.lacks_calls || self.operations.is_empty();
            if may_lack_calls && record.value.steps().is_some() && !self.needs_times {
                self.lacks_calls = true;
                let at = self.begin(&Record { time: Time::NONE, ..*record }, rank, line);
                end(&mut self.operations[at], record, outcome, rank);
                return Ok(());
            }
            return Err(self.unpaired(record.process, None, line));
        };
        let operation = &mut self.operations[at];
        let key = self.keys[operation.key as usize].name;
        let same_f = operation.f == record.f;
        if !same_f || (record.key != key && record.key != Value::NULL) {
            return Err(self.unpaired(record.process, Some(at), line));
        }
        end(operation, record, outcome, rank);
        if record.value.steps().is_some() {
            let steps = &mut self.values.steps;
            if outcome == Outcome::Ok || operation.value == Payload::NULL {
                operation.value = steps.replace(operation.value, record.value);
            } else {
                steps.discard(record.value);
            }
        } else if outcome == Outcome::Ok && record.value != operation.value {
            self.take_value(at, record.value, line);
        } else if outcome == Outcome::Fail && record.function == Function::Other {
            self.take_value_as_error(at, record.value);
        }
        if !self.valueless.is_empty() && record.has_value && self.valueless.remove(&at) {
            self.operations[at].value = record.value;
        }
        Ok(())
    }

    #[inline]
    fn take_open(&mut self, record: &Record) -> Option<usize> {
        self.open.remove(&(record.system, record.process))
    }

    /// A read's value comes with its completion. So does a write's, if its call had none.
    #[inline]
    fn take_value(&mut self, at: usize, value: Payload, line: u32) {
        let operation = &mut self.operations[at];
        let is_result = operation.function.is_read() || operation.function == Function::Txn;
        if is_result || operation.value == Payload::NULL {
            operation.value = value;
        } else if transactions::has_steps(value, operation.function, &self.values) {
            // A transaction under another `f` returns what it read, as one under `txn` does.
            operation.value = value;
        } else if value != Payload::NULL
            && !std::mem::replace(&mut self.warned_of_changed_value, true)
        {
            self.warn(format!(
                "line {line}: a write completes with another value than it was called with; \
                 the call's value counts"
            ));
        }
    }

    /// Jepsen's bank clients say why a transfer failed in its `value`, as in `[:negative 2 -1]`.
    fn take_value_as_error(&mut self, at: usize, value: Payload) {
        let operation = &mut self.operations[at];
        if operation.error == Symbol::NONE && value != operation.value {
            operation.error = self.values.symbol(&self.values.payload_json(value));
        }
    }

    #[cold]
    fn first_call_is_missing(&self) -> ReadError {
        self.unpaired(self.operations[0].process, None, self.operations[0].line)
    }

    #[cold]
    fn unpaired(&self, process: Value, open: Option<usize>, line: u32) -> ReadError {
        let process = self.values.label(process);
        let problem = match open.map(|at| self.operations[at].line) {
            Some(call) => format!("completes another f or key than it called on line {call}"),
            None => "completes an operation that it has not called".to_owned(),
        };
        ReadError::at(
            line,
            format!(
                "process {process} {problem}; look for a lost, repeated or misplaced line, \
                 or two clients with one process number"
            ),
        )
    }

    pub fn finish(mut self, options: &ReadOptions, started: Instant) -> Result<History, ReadError> {
        self.refuse_valueless_writes()?;
        self.tell_files_apart();
        let mut history = History {
            operations: self.operations,
            keys: self.keys.into_iter().collect(),
            values: self.values,
            read_time: Default::default(),
            lacks_calls: self.lacks_calls,
            warnings: self.warnings,
        };
        transactions::recognise_by_values(&mut history);
        tuples::resolve(&mut history, options.independent, self.keyed_read)?;
        if self.lacks_calls {
            history.warnings.push(order::overlap_all(&mut history.operations));
        } else if options.order_by_time || self.has_whole_operations == Some(true) {
            order::by_time(&mut history.operations, self.files.len() > 1)?;
        } else {
            history.warnings.extend(order::contradiction(&history.operations, self.records));
        }
        history.read_time = started.elapsed();
        Ok(history)
    }

    /// Refuses a write without a `value`. Taking it for a write of null would check another
    /// history than the one that was recorded.
    fn refuse_valueless_writes(&self) -> Result<(), ReadError> {
        let may_have_landed = |&&at: &&usize| self.operations[at].outcome != Outcome::Fail;
        let Some(&at) = self.valueless.iter().find(may_have_landed) else { return Ok(()) };
        let file = self.files.iter().rfind(|(_, start)| *start <= at);
        let message = format!(
            "a write{} has no `value`; name what it wrote `value`, even if that is 0, \"\" or null",
            file.map(|(name, _)| format!(" in {name}")).unwrap_or_default()
        );
        Err(ReadError::at(self.operations[at].line, message))
    }

    /// Renames a process that an earlier file has too, since clients that each write their own
    /// file may all call themselves process 0.
    fn tell_files_apart(&mut self) {
        let mut owners = FxHashMap::default();
        for (file, (name, start)) in self.files.iter().enumerate() {
            let end = self.files.get(file + 1).map_or(self.operations.len(), |next| next.1);
            for operation in &mut self.operations[*start..end] {
                if *owners.entry(operation.process).or_insert(file) != file {
                    let label = format!("{} of {name}", self.values.label(operation.process));
                    operation.process = self.values.intern(&label.into());
                }
            }
        }
    }
}

/// Copies what a completion says into its operation.
#[inline]
fn end(operation: &mut Operation, record: &Record, outcome: Outcome, rank: u32) {
    let is_mismatch = outcome == Outcome::Fail
        && operation.function == Function::Cas
        && record.error == Symbol::MISMATCH;
    operation.outcome = if is_mismatch { Outcome::Mismatch } else { outcome };
    operation.ret = rank;
    operation.ret_time = record.time;
    operation.observed = record.observed;
    operation.error = record.error;
    operation.node = operation.node.or(record.node);
    operation.mode = operation.mode.or(record.mode);
}
