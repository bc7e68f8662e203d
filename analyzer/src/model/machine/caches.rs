//! CPU caches, each listed once with the CPUs that share it.

use std::{cmp::Reverse, collections::BTreeMap};

use schema::host::CpuSet;
use serde::Serialize;

use super::{CPU_FOLDER, numbered_entries, read_cpu_set};
use crate::replay::facts::HostFacts;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Cache {
    pub level: u8,
    pub kind: CacheKind,
    pub size_bytes: Option<u64>,
    pub cpus: CpuSet,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CacheKind {
    Unified,
    Data,
    Instruction,
}

impl Cache {
    /// `L3`, `L1d` or `L1i`.
    pub fn name(&self) -> String {
        let suffix = match self.kind {
            CacheKind::Unified => "",
            CacheKind::Data => "d",
            CacheKind::Instruction => "i",
        };
        format!("L{}{suffix}", self.level)
    }
}

pub fn read(facts: &HostFacts, online: &CpuSet) -> Vec<Cache> {
    let mut caches = BTreeMap::new();
    for cpu in online.iter() {
        let folder = format!("{CPU_FOLDER}/cpu{cpu}/cache");
        for index in numbered_entries::<u32>(facts, &folder, "index").iter() {
            let Some(cache) = read_one(facts, &format!("{folder}/index{index}"), online) else { continue };
            let Some(first_cpu) = cache.cpus.iter().next() else { continue };
            caches.entry((Reverse(cache.level), cache.kind, first_cpu)).or_insert(cache);
        }
    }
    caches.into_values().collect()
}

fn read_one(facts: &HostFacts, folder: &str, online: &CpuSet) -> Option<Cache> {
    Some(Cache {
        level: facts.parsed(&format!("{folder}/level"))?,
        kind: match facts.text(&format!("{folder}/type")) {
            Some("Data") => CacheKind::Data,
            Some("Instruction") => CacheKind::Instruction,
            _ => CacheKind::Unified,
        },
        size_bytes: facts.text(&format!("{folder}/size")).and_then(parse_size),
        cpus: read_cpu_set(facts, folder, &["shared_cpu_list"], "shared_cpu_map")?.intersection(online),
    })
}

/// `32K` or `24M`. Firmware that doesn't know the size gives 0.
fn parse_size(text: &str) -> Option<u64> {
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let unit_bytes = match unit.trim() {
        "" => 1,
        "K" | "KB" => 1 << 10,
        "M" | "MB" => 1 << 20,
        _ => return None,
    };
    number.parse::<u64>().ok()?.checked_mul(unit_bytes).filter(|&bytes| bytes > 0)
}
