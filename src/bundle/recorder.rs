//! Appending to the recordings, on one monotonic clock.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::sync::OnceLock;
use std::time::Instant;

use anyhow::{Context, Result};
use jiff::Timestamp;
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::json;

use super::controller_event::ControllerEvent;
use super::counts::Counts;
use super::folder::Bundle;
use super::names::{FAULTS, HISTORY, OBSERVATIONS};
use crate::history::event::Event;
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

#[derive(Serialize)]
struct Timed<T> {
    time: Nanos,
    #[serde(flatten)]
    what: T,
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

    /// Gives the event its index and time. The time is read under the lock, so that the order
    /// in the file and the times agree.
    pub fn event(&self, event: &mut Event) {
        let history = &mut *self.history.lock();
        history.counts.add(event.kind);
        event.index = history.events;
        event.time = self.now();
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
        self.history.lock().counts
    }

    pub fn failure(&self) -> Option<&str> {
        self.failure.get().map(String::as_str)
    }

    /// Writes out the history, which is the only recording that is buffered.
    pub fn flush(&self) {
        self.attempt(|| self.history.lock().file.flush());
    }

    /// Writes the end markers, without which a recording is not taken as whole.
    pub fn finish(&self) {
        {
            let history = &mut *self.history.lock();
            let end = json!({
                "index": history.events,
                "time": self.now(),
                "process": "nemesis",
                "type": "info",
                "f": "end",
            });
            self.append(&mut history.file, &end);
        }
        self.flush();
        self.append_now(&self.faults, &json!({"event": "end"}));
        self.append_now(&self.observations, &json!({"event": "end"}));
    }

    fn append_now(&self, file: &Mutex<BufWriter<File>>, what: &impl Serialize) {
        let file = &mut *file.lock();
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
        if self.failure.get().is_none()
            && let Err(error) = write()
        {
            let _ = self.failure.set(format!("cannot write the recordings: {error}"));
        }
    }
}
