//! What one log held, and what could not be read of it.

#[derive(Clone, Copy, Default)]
pub(crate) struct LogContents {
    /// How many times a rule read a fact from a server's line that has a time.
    pub known_lines: usize,
    /// The same for the lines of a kernel or of systemd.
    pub host_lines: usize,
    /// The lines that fit a rule, but have no time that can be read.
    pub untimed: LineTally,
    /// The lines that tell of an election or a step-down, but were not counted.
    pub uncounted: LineTally,
    pub win_line: WinLine,
    pub is_empty: bool,
    /// Whether the time of any line could be read, whatever the line says.
    pub has_timed_line: bool,
    /// Whether it is text with times in it, as any log is.
    pub looks_like_a_log: bool,
    /// Whether it has zero bytes before any such text.
    pub is_binary: bool,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct LineTally {
    pub count: usize,
    /// The number of the first line.
    pub first: u32,
}

/// Whether a log has a line that means `won`. The better case sorts last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum WinLine {
    #[default]
    Missing,
    Untimed,
    Timed,
}

impl LineTally {
    pub(super) fn add(&mut self, number: u32) {
        if self.count == 0 {
            self.first = number;
        }
        self.count += 1;
    }
}
