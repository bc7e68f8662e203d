//! Sets of CPUs or NUMA nodes, in the kernel's list and mask spellings.

use std::{fmt, marker::PhantomData, str::FromStr, sync::Arc};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{CpuId, NodeId};

/// A mask.
pub type CpuSet = IdSet<CpuId>;
/// Some NUMA nodes.
pub type NodeSet = IdSet<NodeId>;

/// A set of small numbers of one kind. It prints, parses and serialises as a list such as `0-3,8`, and clones cheaply.
#[derive(Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct IdSet<Id> {
    /// Lowest CPUs first, with no trailing zero word, so that equal sets have equal words.
    words: Arc<[u64]>,
    kind: PhantomData<Id>,
}

/// Text that is not a CPU list or mask.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a CPU list such as 0-3,8")]
pub struct CpuSetError(String);

impl<Id: From<u32> + Into<u32>> IdSet<Id> {
    /// One more than the highest CPU number. Linux stops at 8,192.
    pub const LIMIT: u32 = 16_384;

    /// From the bit words that `sched_getaffinity` fills in, lowest CPUs first.
    pub fn from_words(words: &[u64]) -> Self {
        Self { words: without_trailing_zeros(words).into(), kind: PhantomData }
    }

    /// Whether these bit words spell this set. Unlike [`Self::from_words`], it does not allocate.
    pub fn equals_words(&self, words: &[u64]) -> bool {
        *self.words == *without_trailing_zeros(words)
    }

    /// From a mask such as `ff,00000003`: 32-bit hex words, highest first.
    pub fn from_hex_mask(text: &str) -> Result<Self, CpuSetError> {
        let error = || CpuSetError(text.to_owned());
        let mut cpus = Vec::new();
        for (word, first_cpu) in trim(text).rsplit(',').zip((0..Self::LIMIT).step_by(32)) {
            let bits = u32::from_str_radix(word, 16).map_err(|_| error())?;
            cpus.extend((0..32).filter(|bit| bits >> bit & 1 == 1).map(|bit| first_cpu + bit));
        }
        Ok(cpus.into_iter().collect())
    }

    /// Whether `id` is a member.
    pub fn contains(&self, id: impl Into<Id>) -> bool {
        let number: u32 = id.into().into();
        self.word(number as usize / 64) >> (number % 64) & 1 == 1
    }

    /// The number of members.
    pub fn len(&self) -> usize {
        self.words.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// Whether there is no member.
    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    /// The members in ascending order.
    pub fn iter(&self) -> impl Iterator<Item = Id> + '_ {
        self.numbers().map(Id::from)
    }

    /// Likewise as plain numbers, for arithmetic and system calls.
    pub fn numbers(&self) -> impl Iterator<Item = u32> + '_ {
        (0..self.words.len() as u32 * 64).filter(|&cpu| self.contains(cpu))
    }

    /// The members of both sets.
    pub fn intersection(&self, other: &Self) -> Self {
        self.combine(other, |a, b| a & b)
    }

    /// The members of either set.
    pub fn union(&self, other: &Self) -> Self {
        self.combine(other, |a, b| a | b)
    }

    /// The members that `other` lacks.
    pub fn difference(&self, other: &Self) -> Self {
        self.combine(other, |a, b| a & !b)
    }

    /// Whether every member is also in `other`.
    pub fn is_subset(&self, other: &Self) -> bool {
        self.words.iter().enumerate().all(|(index, word)| word & !other.word(index) == 0)
    }

    fn word(&self, index: usize) -> u64 {
        self.words.get(index).copied().unwrap_or(0)
    }

    fn combine(&self, other: &Self, operation: fn(u64, u64) -> u64) -> Self {
        let length = self.words.len().max(other.words.len());
        let words: Vec<u64> = (0..length).map(|i| operation(self.word(i), other.word(i))).collect();
        Self::from_words(&words)
    }
}

fn without_trailing_zeros(words: &[u64]) -> &[u64] {
    &words[..words.iter().rposition(|&word| word != 0).map_or(0, |last| last + 1)]
}

/// Some kernels end masks and lists with a NUL.
fn trim(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || c == '\0')
}

/// Numbers from [`CpuSet::LIMIT`] up are no CPUs and are left out.
impl<Id: From<u32> + Into<u32>, Member: Into<Id>> FromIterator<Member> for IdSet<Id> {
    fn from_iter<I: IntoIterator<Item = Member>>(cpus: I) -> Self {
        let mut words = Vec::new();
        for cpu in cpus.into_iter().map(|member| member.into().into()).filter(|&cpu| cpu < Self::LIMIT) {
            let index = cpu as usize / 64;
            if words.len() <= index {
                words.resize(index + 1, 0);
            }
            words[index] |= 1 << (cpu % 64);
        }
        Self::from_words(&words)
    }
}

impl<Id: From<u32> + Into<u32>> FromStr for IdSet<Id> {
    type Err = CpuSetError;

    fn from_str(text: &str) -> Result<Self, CpuSetError> {
        let error = || CpuSetError(text.to_owned());
        let number = |part: &str| trim(part).parse::<u32>().ok().filter(|&cpu| cpu < Self::LIMIT);
        if trim(text).is_empty() {
            return Ok(Self::from_words(&[]));
        }
        // A word at a time, since a stranger's list may repeat a range of thousands.
        let mut words = [0u64; CpuSet::LIMIT as usize / 64];
        for part in text.split(',') {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            match (number(first), number(last)) {
                (Some(first), Some(last)) if first <= last => {
                    for word in first / 64..=last / 64 {
                        let (low, high) = (first.saturating_sub(64 * word), (last - 64 * word).min(63));
                        words[word as usize] |= (u64::MAX << low) & (u64::MAX >> (63 - high));
                    }
                }
                _ => return Err(error()),
            }
        }
        Ok(Self::from_words(&words))
    }
}

impl<Id: From<u32> + Into<u32>> fmt::Display for IdSet<Id> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts = Vec::new();
        let mut cpus = self.numbers().peekable();
        while let Some(first) = cpus.next() {
            let mut last = first;
            while let Some(next) = cpus.next_if_eq(&(last + 1)) {
                last = next;
            }
            parts.push(if first == last { first.to_string() } else { format!("{first}-{last}") });
        }
        f.pad(&parts.join(","))
    }
}

impl<Id: From<u32> + Into<u32>> fmt::Debug for IdSet<Id> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{{{self}}}")
    }
}

impl<Id: From<u32> + Into<u32>> Serialize for IdSet<Id> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.to_string())
    }
}

impl<'de, Id: From<u32> + Into<u32>> Deserialize<'de> for IdSet<Id> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn set(text: &str) -> CpuSet {
        text.parse().unwrap()
    }

    #[test]
    fn lists_print_in_their_shortest_form() {
        assert_eq!(set("8,0-2,3,1279-1280\n\0").to_string(), "0-3,8,1279-1280");
        assert_eq!(set("\n").to_string(), "");
    }

    #[test]
    fn bad_lists_are_refused() {
        for text in ["3-1", "a", "1,,2", "-1", "0-99999999", "N/A"] {
            assert!(text.parse::<CpuSet>().is_err(), "{text}");
        }
    }

    #[test]
    fn masks_have_their_highest_word_first() {
        assert_eq!(CpuSet::from_hex_mask("1,00000000,0000000f\n\0"), Ok(set("0-3,64")));
        assert!(CpuSet::from_hex_mask("").is_err());
    }

    #[test]
    fn set_operations_keep_equal_sets_equal() {
        assert_eq!(set("0-3,700").intersection(&set("2-9")), set("2-3"));
        assert_eq!(set("0-3,700").difference(&set("700")), set("0-3"));
        assert_eq!(set("0").union(&set("700")).len(), 2);
        assert!(set("2-3").is_subset(&set("0-3")) && !set("2,700").is_subset(&set("0-3")));
        assert!(set("0,65").equals_words(&[1, 2, 0, 0]));
    }
}
