//! Putting lines in the order in which they were written, and dropping their copies.
//!
//! Files may run from the newest line to the oldest, be joined in any order, overlap, or have every
//! line twice. Only the lines' times, terms and contents are believed.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::matched_line::MatchedLine;
use crate::leadership::Fact;
use crate::time::{Nanos, SECOND};

/// Threads write their lines out of order, but by less than this.
pub(super) const LONGEST_DISORDER: Nanos = 2 * SECOND;
/// How many lines of one server and one instant are searched for a copy.
const COPY_REACH: usize = 64;

/// Groups the lines into numbered stretches, each of which runs forwards in time.
pub(super) fn into_stretches(lines: &mut [MatchedLine]) {
    lines.sort_by_key(|line| (line.file, line.source));
    let mut stretch = 0;
    for of_file in lines.chunk_by_mut(|a, b| a.file == b.file) {
        let same_source = |a: &MatchedLine, b: &MatchedLine| a.source == b.source;
        let is_newest_first = of_file.chunk_by(same_source).map(steps_forwards).sum::<isize>() < 0;
        for of_source in of_file.chunk_by_mut(same_source) {
            if is_newest_first {
                of_source.reverse();
            }
            lend_times(of_source);
            number_stretches(of_source, &mut stretch);
        }
    }
}

/// How many more of the steps from one line to the next go forwards in time than backwards.
fn steps_forwards(lines: &[MatchedLine]) -> isize {
    let events = || lines.iter().filter(|line| line.is_event);
    let step = |(before, after): (&MatchedLine, &MatchedLine)| {
        let unit = if before.has_whole_seconds || after.has_whole_seconds { SECOND } else { 1 };
        (after.time / unit).cmp(&(before.time / unit)) as isize
    };
    events().zip(events().skip(1)).map(step).sum()
}

/// A banner has no times, and belongs with the lines that follow it.
fn lend_times(lines: &mut [MatchedLine]) {
    let mut next_time = lines.iter().rfind(|line| line.is_event).map_or(0, |line| line.time);
    for line in lines.iter_mut().rev() {
        if line.is_event {
            next_time = line.time;
        }
        line.time = next_time;
    }
}

fn number_stretches(lines: &mut [MatchedLine], stretch: &mut u32) {
    *stretch += 1;
    let mut time = 0;
    for line in lines {
        let backwards = time - line.time;
        // An earlier line of the same second had a finer time, which this one must not precede.
        if line.has_whole_seconds && (0..SECOND).contains(&backwards) {
            line.time = time;
        }
        if backwards > LONGEST_DISORDER {
            *stretch += 1;
        }
        line.stretch = *stretch;
        time = line.time;
    }
}

/// Sorts the lines of all stretches by time, and marks each copy as no event.
pub(super) fn merge_stretches(lines: &mut [MatchedLine]) {
    let mut starts = FxHashMap::<u32, Nanos>::default();
    for stretch in lines.chunk_by(|a, b| a.stretch == b.stretch) {
        starts.insert(stretch[0].stretch, stretch[0].time);
    }
    lines.sort_by_key(|line| line.time);
    for instant in lines.chunk_by_mut(|a, b| a.time == b.time).filter(|instant| instant.len() > 1) {
        // Where a rotation falls within an instant, the file that began earlier comes first.
        instant.sort_by_key(|line| (line.author, starts[&line.stretch]));
        for of_author in instant.chunk_by_mut(|a, b| a.author == b.author) {
            drop_copies(of_author);
            order_by_terms(of_author);
        }
    }
}

fn drop_copies(lines: &mut [MatchedLine]) {
    for index in 1..lines.len() {
        let line = &lines[index];
        let mut earlier = lines[..index].iter().rev().take(COPY_REACH);
        let is_copy = earlier.find_map(|other| {
            // Within one second, a server can become a follower both before and after a win.
            let is_new_role = line.has_whole_seconds
                && other.stretch == line.stretch
                && other.reading.fact == Some(Fact::Won)
                && line.reading.fact == Some(Fact::Followed);
            let is_same =
                Rc::ptr_eq(&other.reading, &line.reading) || other.reading == line.reading;
            (is_same || is_new_role).then_some(is_same)
        });
        if is_copy == Some(true) {
            lines[index].is_event = false;
        }
    }
}

/// A server's term never falls, so terms order the lines of one instant that an export has mixed.
fn order_by_terms(lines: &mut [MatchedLine]) {
    let terms = || lines.iter().filter(|line| line.is_event).map(|line| line.reading.term);
    if terms().any(|term| term.is_none()) || terms().is_sorted() {
        return;
    }
    lines.sort_by_key(|line| {
        let enters_term = matches!(line.reading.fact, Some(Fact::Campaigned | Fact::SawNewerTerm));
        (line.reading.term, !enters_term, line.reading.fact != Some(Fact::Won))
    });
}

/// Where to end a batch: at the longest pause among its last lines, so that no election is split.
pub(super) fn batch_end(lines: &[MatchedLine]) -> usize {
    let pause_before = |&index: &usize| match lines[index - 1].is_event && lines[index].is_event {
        true => (lines[index].time - lines[index - 1].time).abs(),
        false => 0,
    };
    (lines.len() - lines.len() / 16..lines.len()).max_by_key(pause_before).unwrap_or(lines.len())
}
