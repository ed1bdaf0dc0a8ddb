//! The outputs of `journalctl -o export` and `-o verbose`, which have a line for each field.

use std::io::{self, BufRead};

use crate::logs::fields::JsonObject;
use crate::logs::lines::{RawRecord, plain_text, read_line};

/// The fields that tell what was logged, when and by whom.
const WANTED: [&str; 5] =
    ["MESSAGE", "__REALTIME_TIMESTAMP", "_HOSTNAME", "SYSLOG_IDENTIFIER", "CONTAINER_NAME"];

pub(super) fn begins(head: &[u8]) -> bool {
    // The verbose form may have a line about the range of the journal first.
    head.split(|&byte| byte == b'\n').take(2).any(begins_entry)
}

/// Both forms begin an entry with its cursor.
fn begins_entry(line: &[u8]) -> bool {
    let is_verbose = line.first().is_some_and(u8::is_ascii_uppercase)
        && !line.starts_with(b"MESSAGE=")
        && line.trim_ascii_end().ends_with(b"]")
        && memchr::memmem::find(line, b" [s=").is_some();
    is_verbose || line.starts_with(b"__CURSOR=")
}

pub(super) fn each_record(
    mut input: impl BufRead,
    take: &mut dyn FnMut(&RawRecord),
) -> io::Result<()> {
    let mut record = RawRecord::default();
    let mut fields = JsonObject::new();
    let mut line = Vec::new();
    let mut number = 0_u32;
    let mut is_binary_message_next = false;
    loop {
        line.clear();
        number = number.saturating_add(1);
        let has_line = read_line(&mut input, b'\n', &mut line)?;
        if !has_line || begins_entry(&line) {
            serde_json::to_writer(&mut record.bytes, &fields)?;
            take(&record);
            record.restart(number);
            fields.clear();
            if !has_line {
                return Ok(());
            }
            // The verbose form has the time here, after a weekday.
            let after_weekday = plain_text(&line).get(4..).map(String::from);
            fields.insert("time".into(), after_weekday.into());
        } else if is_binary_message_next {
            // A message with colours or tabs is written after its length, which takes 8 bytes.
            fields.insert("MESSAGE".into(), plain_text(line.get(8..).unwrap_or(&line)).into());
        } else if let Some((key, value)) = plain_text(&line).trim_start().split_once('=')
            && WANTED.contains(&key)
        {
            fields.insert(key.into(), value.into());
        }
        is_binary_message_next = line == b"MESSAGE";
    }
}
