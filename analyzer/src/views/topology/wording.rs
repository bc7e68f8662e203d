//! Short spellings of sizes and lists.

use schema::host::{CpuSet, IdSet};

/// `CPU 3` or `CPUs 0-23`.
pub fn cpus(cpus: &CpuSet) -> String {
    numbered("CPU", cpus)
}

/// The noun and its numbers. Interleaved numbering, which has no ranges, is shortened to `0,4,…,108`.
pub fn numbered<Id: From<u32> + Into<u32>>(noun: &str, set: &IdSet<Id>) -> String {
    const LONGEST_SERIES_SPELLED: usize = 5;
    let (ids, nouns) = (Vec::from_iter(set.numbers()), t!("{noun}s", noun));
    match ids[..] {
        [only] => format!("{noun} {only}"),
        [first, second, .., last]
            if ids.len() > LONGEST_SERIES_SPELLED
                && second - first > 1
                && ids.windows(2).all(|pair| pair[1] - pair[0] == second - first) =>
        {
            format!("{nouns} {first},{second},…,{last}")
        }
        _ => format!("{nouns} {set}"),
    }
}

/// Memory and caches come in powers of two: `512 KiB`, `38.5 MiB`.
pub fn binary_size(bytes: u64) -> String {
    let units = [(40, "TiB"), (30, "GiB"), (20, "MiB"), (10, "KiB")];
    let (shift, unit) = units.into_iter().find(|(shift, _)| bytes >> shift > 0).unwrap_or((0, "B"));
    let value = bytes as f64 / (1u64 << shift) as f64;
    let decimals = [10.0, 100.0].iter().filter(|&&limit| value < limit).count();
    let rounded = format!("{value:.decimals$}");
    let number = if decimals > 0 { rounded.trim_end_matches('0').trim_end_matches('.') } else { &rounded };
    format!("{number} {unit}")
}

/// The parts that are known, with commas between them.
pub fn present_parts(parts: impl IntoIterator<Item = Option<String>>) -> String {
    parts.into_iter().flatten().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(", ")
}

/// The items that share a key, in the order in which each key first comes.
pub fn grouped<Item, Key: PartialEq>(
    items: impl IntoIterator<Item = Item>,
    key_of: impl Fn(&Item) -> Key,
) -> Vec<(Key, Vec<Item>)> {
    let mut groups: Vec<(Key, Vec<Item>)> = Vec::new();
    for item in items {
        let key = key_of(&item);
        match groups.iter_mut().find(|(other, _)| *other == key) {
            Some((_, members)) => members.push(item),
            None => groups.push((key, vec![item])),
        }
    }
    groups
}
