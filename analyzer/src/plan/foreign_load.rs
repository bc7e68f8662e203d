//! The load that the plan cannot move, by CPU, and the choice of a quiet place.

use std::collections::BTreeMap;

use schema::host::{CpuId, CpuSet};

use super::layout::{Layout, union_of};

/// Less than this is no load at all.
const FLOOR_PCT: f64 = 5.0;
/// A thread leaves its place only for one that is this much quieter, so that chance doesn't move the plan.
const MOVING_COST_PCT: f64 = 10.0;
/// A slow core, or one whose sibling belongs to someone else, counts as this busy.
const LESSER_CORE_PCT: f64 = 12.0;
/// Interrupt time is often not accounted, so a thousand a second count as a fifth of a CPU.
const PCT_PER_INTERRUPT_PER_S: f64 = 0.02;

#[derive(Default)]
pub struct ForeignLoad {
    load_pct: BTreeMap<CpuId, f64>,
    interrupts_per_s: BTreeMap<CpuId, f64>,
}

impl ForeignLoad {
    /// Load that may run on any of `cpus`.
    pub fn add_load(&mut self, cpus: &CpuSet, load_pct: f64) {
        let part_pct = load_pct / cpus.len() as f64;
        cpus.iter().for_each(|cpu| *self.load_pct.entry(cpu).or_default() += part_pct);
    }

    pub fn add_interrupts(&mut self, cpu: CpuId, rate_per_s: f64) {
        *self.load_pct.entry(cpu).or_default() += rate_per_s * PCT_PER_INTERRUPT_PER_S;
        *self.interrupts_per_s.entry(cpu).or_default() += rate_per_s;
    }

    /// The CPUs that take at least so many interrupts a second.
    pub fn flooded(&self, least_per_s: f64) -> CpuSet {
        self.interrupts_per_s
            .iter()
            .filter(|(_, rate_per_s)| **rate_per_s >= least_per_s)
            .map(|(&cpu, _)| cpu)
            .collect()
    }

    pub fn pct(&self, cpus: &CpuSet) -> f64 {
        Some(cpus.iter().filter_map(|cpu| self.load_pct.get(&cpu)).sum()).filter(|&pct| pct >= FLOOR_PCT).unwrap_or(0.0)
    }

    /// The position of the quietest of `places`: one that is in use if it can be, else the first.
    pub fn quietest(&self, layout: &Layout, places: &[CpuSet], is_in_use: impl Fn(&CpuSet) -> bool) -> usize {
        let all = union_of(places);
        let with_foreign_sibling = layout.with_siblings(&layout.with_siblings(&all).difference(&all));
        let cost = |place: &CpuSet| {
            let is_lesser = layout.is_little(place) || place.is_subset(&with_foreign_sibling);
            self.pct(place) + LESSER_CORE_PCT * f64::from(is_lesser) - MOVING_COST_PCT * f64::from(is_in_use(place))
        };
        let costs = places.iter().map(cost).enumerate();
        costs.min_by(|one, other| one.1.total_cmp(&other.1)).map_or(0, |(position, _)| position)
    }
}
