//! Appending to the recordings, on one monotonic clock.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Instant;

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;

use super::{Bundle, ControllerEvent, FAULTS, HISTORY, OBSERVATIONS};
use crate::history::event::{Event, EventKind};
use crate::history::fault::FaultEvent;
use crate::time::{Nanos, nanos};

pub(crate) struct Recorder {
    pub origin: Timestamp,
    started: Instant,
    history: Mutex<History>,
    observations: Mutex<BufWriter<File>>,
    faults: Mutex<BufWriter<File>>,
    /// The first write that failed. Nothing is written after it, so each file stays a true prefix.
    failure: OnceLock<String>,
}

struct History {
    file: BufWriter<File>,
    events: u64,
    counts: Counts,
}

/// Operations by outcome.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, serde::Deserialize)]
pub(crate) struct Counts {
    pub ok: u64,
    pub fail: u64,
    pub info: u64,
}

impl Counts {
    pub fn add(&mut self, outcome: EventKind) {
        match outcome {
            EventKind::Invoke => {}
            EventKind::Ok => self.ok += 1,
            EventKind::Fail => self.fail += 1,
            EventKind::Info => self.info += 1,
        }
    }
}

impl std::iter::Sum for Counts {
    fn sum<I: Iterator<Item = Counts>>(all: I) -> Counts {
        all.fold(Counts::default(), |a, b| Counts {
            ok: a.ok + b.ok,
            fail: a.fail + b.fail,
            info: a.info + b.info,
        })
    }
}

impl std::fmt::Display for Counts {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} ok, {} failed, {} unknown", self.ok, self.fail, self.info)
    }
}

#[derive(Serialize)]
struct Timed<T> {
    time: Nanos,
    #[serde(flatten)]
    what: T,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Recorder {
    pub fn create(bundle: &Bundle) -> Result<Recorder> {
        let create = |name: &str| {
            let path = bundle.path(name);
            File::create_new(&path)
                .map(|file| BufWriter::with_capacity(1 << 16, file))
                .with_context(|| format!("cannot make {}", path.display()))
        };
        Ok(Recorder {
            history: Mutex::new(History {
                file: create(HISTORY)?,
                events: 0,
                counts: Counts::default(),
            }),
            observations: Mutex::new(create(OBSERVATIONS)?),
            faults: Mutex::new(create(FAULTS)?),
            failure: OnceLock::new(),
            origin: Timestamp::now(),
            started: Instant::now(),
        })
    }

    pub fn now(&self) -> Nanos {
        nanos(self.started.elapsed())
    }

    /// The time is read under the lock, so that file order and time agree.
    pub fn event(&self, event: &mut Event) {
        let history = &mut *lock(&self.history);
        history.counts.add(event.kind);
        (event.index, event.time) = (history.events, self.now());
        self.append(&mut history.file, event);
        history.events += 1;
    }

    pub fn controller_event(&self, controller_event: &ControllerEvent) {
        self.append_now(&self.observations, controller_event);
    }

    pub fn fault(&self, event: &FaultEvent) {
        self.append_now(&self.faults, event);
    }

    pub fn counts(&self) -> Counts {
        lock(&self.history).counts
    }

    pub fn failure(&self) -> Option<&str> {
        self.failure.get().map(String::as_str)
    }

    /// Only the history is buffered.
    pub fn flush(&self) {
        self.attempt(|| lock(&self.history).file.flush());
    }

    /// Writes the end markers, without which a recording is not taken as whole.
    pub fn finish(&self) {
        {
            let history = &mut *lock(&self.history);
            let end = json!({"index": history.events, "time": self.now(), "process": "nemesis", "type": "info", "f": "end"});
            self.append(&mut history.file, &end);
        }
        self.flush();
        self.append_now(&self.faults, &json!({"event": "end"}));
        self.append_now(&self.observations, &json!({"event": "end"}));
    }

    fn append_now(&self, file: &Mutex<BufWriter<File>>, what: &impl Serialize) {
        let file = &mut *lock(file);
        self.append(file, &Timed { time: self.now(), what });
        self.attempt(|| file.flush());
    }

    fn append(&self, file: &mut BufWriter<File>, line: &impl Serialize) {
        self.attempt(|| {
            serde_json::to_writer(&mut *file, line)
                .map_err(Into::into)
                .and_then(|()| file.write_all(b"\n"))
        });
    }

    /// Runs a write to the bundle, unless an earlier one failed.
    pub fn attempt(&self, write: impl FnOnce() -> std::io::Result<()>) {
        if let Some(Err(error)) = self.failure.get().is_none().then(write) {
            let _ = self.failure.set(format!("cannot write the recordings: {error}"));
        }
    }
}
