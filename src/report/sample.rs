//! Choosing which rows of a long table a page carries.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::time::Nanos;

/// The most rows that are kept on each side of a notable time.
const MAX_REACH: usize = 300;

/// At most `limit` indexes into `times`, which are in order. The most valuable come first: those
/// in `essential`, then those nearest to each notable time, and then ever finer steps through all.
pub(super) fn by_value(
    times: &[Nanos],
    essential: impl Iterator<Item = usize>,
    notable_times: &[Nanos],
    limit: usize,
) -> Vec<usize> {
    let index_at = |notable: &Nanos| times.partition_point(|time| time < notable);
    let centres: Vec<usize> = notable_times.iter().map(index_at).collect();
    // With two sides to each centre, this leaves half of the limit for the other rows.
    let reach = (limit / 4 / centres.len().max(1)).clamp(1, MAX_REACH);
    let nearby = (0..reach).flat_map(|distance| {
        let both_sides =
            move |centre: &usize| [Some(centre + distance), centre.checked_sub(distance + 1)];
        centres.iter().flat_map(both_sides).flatten()
    });
    let strides = (0..=times.len().max(1).ilog2()).rev().map(|power| 1 << power);
    let spread = strides.flat_map(|stride| (0..times.len()).step_by(stride));

    let mut chosen = BTreeSet::new();
    let candidates = essential.chain(nearby).chain(spread);
    candidates.filter(|&index| index < times.len() && chosen.insert(index)).take(limit).collect()
}

/// The rows of as many of `indexes` as fit into `max_bytes`, in the order of their indexes.
pub(super) fn rows_that_fit(
    indexes: Vec<usize>,
    max_bytes: usize,
    make_row: impl Fn(usize) -> Value,
) -> Vec<Value> {
    let mut rows = BTreeMap::new();
    let mut bytes = 0;
    for index in indexes {
        let row = make_row(index);
        bytes += embedded_json(&row).len() + ",".len();
        if bytes > max_bytes {
            break;
        }
        rows.insert(index, row);
    }
    rows.into_values().collect()
}

/// JSON that cannot end the `<script>` element that holds it.
pub(super) fn embedded_json(value: &Value) -> String {
    value.to_string().replace('<', "\\u003c")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_matters_is_chosen_first_and_everything_if_there_is_room() {
        let times: Vec<Nanos> = (0..10_000).collect();
        let chosen = by_value(&times, [7777].into_iter(), &[5001], 100);
        assert_eq!(chosen.len(), 100);
        assert_eq!(chosen[..3], [7777, 5001, 5000]);
        assert!(chosen.iter().any(|&index| index > 9000));
        assert_eq!(by_value(&times, std::iter::empty(), &[0, 20_000], 50_000).len(), 10_000);
    }
}
