//! The few lines of a log that a message quotes.

const FIRST_LINES: usize = 2;
const LAST_LINES: usize = 8;
const LINE_CHARS: usize = 300;

/// The last lines of a log, and its first too: a bad flag is named there, before pages of usage.
pub(super) fn log_tail(log: &[u8]) -> String {
    let text = String::from_utf8_lossy(log);
    let not_blank = text.lines().filter(|line| !line.trim().is_empty());
    let mut lines: Vec<String> = not_blank.map(|line| format!("  | {}", shortened(line))).collect();
    if lines.len() > FIRST_LINES + LAST_LINES {
        lines.splice(FIRST_LINES..lines.len() - LAST_LINES, ["  | …".to_owned()]);
    }
    if lines.is_empty() { "  (it is empty)".to_owned() } else { lines.join("\n") }
}

/// The lines that best say why a process ended: those from its last panic on, or else its last.
pub(super) fn exit_excerpt(log: &[u8]) -> String {
    let text = String::from_utf8_lossy(log);
    let lines: Vec<&str> = text.lines().collect();
    let last_panic = lines.iter().rposition(|line| is_panic(line));
    let start = last_panic.unwrap_or(lines.len().saturating_sub(LAST_LINES));
    let end = lines.len().min(start + LAST_LINES);
    log_tail(lines[start..end].join("\n").as_bytes())
}

/// The first line that reports a panic. A server may survive a panic in one of its handlers.
pub(super) fn first_panic(lines: &str) -> Option<String> {
    lines.lines().find(|line| is_panic(line)).map(shortened)
}

/// Knows the ways in which Go and Rust print a panic.
fn is_panic(line: &str) -> bool {
    line.starts_with("panic: ")
        || line.starts_with("fatal error: ")
        || line.contains("panic serving ")
        || line.contains(" panicked at ")
}

fn shortened(line: &str) -> String {
    line.chars().take(LINE_CHARS).collect()
}
