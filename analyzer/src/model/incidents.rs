//! Incidents: the stretches of time in which a condition held, each with the time lost in it. Memory is bounded.

use crate::thresholds::{ACCOUNTING_SHARE, INCIDENT_GAP_US, LASTING_US};

/// Beyond this many, the mildest are kept only as totals.
const MAX_INCIDENTS: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Incident {
    pub from_us: u64,
    pub to_us: u64,
    pub lost_us: u64,
}

impl Incident {
    pub fn length_us(self) -> u64 {
        self.to_us.saturating_sub(self.from_us)
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.from_us < other.to_us && other.from_us < self.to_us
    }

    pub fn overlap_us(self, other: Self) -> u64 {
        self.to_us.min(other.to_us).saturating_sub(self.from_us.max(other.from_us))
    }

    /// The part of its loss that falls into `other`, if it is spread evenly. Either may be dated to an interval only.
    pub fn lost_within_us(self, other: Self) -> f64 {
        let reach_us = (INCIDENT_GAP_US / 4).min(self.length_us() / 2);
        let wider = Self {
            from_us: other.from_us.saturating_sub(reach_us),
            to_us: other.to_us.saturating_add(reach_us),
            ..other
        };
        self.lost_us as f64 * self.overlap_us(wider) as f64 / self.length_us().max(1) as f64
    }

    pub fn is_accounted_for_by(self, lost_us: f64) -> bool {
        lost_us > 0.0 && lost_us >= ACCOUNTING_SHARE * self.lost_us as f64
    }
}

#[derive(Clone, Debug, Default)]
pub struct Incidents {
    /// In time order, with more than `INCIDENT_GAP_US` between them.
    list: Vec<Incident>,
    dropped: Dropped,
}

#[derive(Clone, Copy, Debug, Default)]
struct Dropped {
    count: usize,
    length_us: u64,
    lost_us: u64,
}

impl Incidents {
    pub fn add(&mut self, incident: Incident) {
        let first = self.list.partition_point(|other| other.to_us.saturating_add(INCIDENT_GAP_US) < incident.from_us);
        let end = self.list.partition_point(|other| other.from_us <= incident.to_us.saturating_add(INCIDENT_GAP_US));
        let joined = self.list.drain(first..end.max(first)).fold(incident, |one, other| Incident {
            from_us: one.from_us.min(other.from_us),
            to_us: one.to_us.max(other.to_us),
            lost_us: one.lost_us.saturating_add(other.lost_us),
        });
        self.list.insert(first, joined);
        if self.list.len() > MAX_INCIDENTS {
            // The first dates the start, and the last may still grow.
            let mildest = (1..MAX_INCIDENTS).min_by_key(|&index| self.list[index].lost_us).unwrap_or(1);
            let incident = self.list.remove(mildest);
            self.add_dropped(Dropped { count: 1, length_us: incident.length_us(), lost_us: incident.lost_us });
        }
    }

    fn add_dropped(&mut self, more: Dropped) {
        self.dropped.count += more.count;
        self.dropped.length_us = self.dropped.length_us.saturating_add(more.length_us);
        self.dropped.lost_us = self.dropped.lost_us.saturating_add(more.lost_us);
    }

    pub fn absorb(&mut self, other: &Self) {
        other.list.iter().for_each(|&incident| self.add(incident));
        self.add_dropped(other.dropped);
    }

    pub fn filtered(&self, is_kept: impl Fn(&Incident) -> bool) -> Self {
        Self { list: self.list.iter().copied().filter(is_kept).collect(), dropped: Dropped::default() }
    }

    pub fn list(&self) -> &[Incident] {
        &self.list
    }

    pub fn count(&self) -> usize {
        self.list.len() + self.dropped.count
    }

    /// From the first start to the last end.
    pub fn extent(&self) -> Option<Incident> {
        Some(Incident { from_us: self.list.first()?.from_us, to_us: self.list.last()?.to_us, lost_us: self.lost_us() })
    }

    pub fn worst(&self) -> Option<Incident> {
        self.list.iter().copied().max_by_key(|incident| incident.lost_us)
    }

    pub fn lost_us(&self) -> u64 {
        self.list.iter().fold(self.dropped.lost_us, |sum_us, incident| sum_us.saturating_add(incident.lost_us))
    }

    /// Of the incidents alone, without the time between them.
    pub fn length_us(&self) -> u64 {
        let kept_us = self.list.iter().map(|incident| incident.length_us()).sum::<u64>();
        kept_us.saturating_add(self.dropped.length_us).min(self.extent().map_or(0, Incident::length_us))
    }

    pub fn share(&self) -> f64 {
        (self.lost_us() as f64 / self.length_us().max(1) as f64).min(1.0)
    }

    /// Whether one incident is long, or together they fill half of the measured time.
    pub fn is_lasting(&self, measured_us: u64) -> bool {
        let is_long = |incident: &Incident| incident.length_us() >= LASTING_US;
        self.list.iter().any(is_long) || self.length_us() >= measured_us.div_ceil(2).max(1)
    }

    pub fn overlap_us(&self, other: Incident) -> u64 {
        self.list.iter().map(|one| one.overlap_us(other)).sum()
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.list.iter().any(|one| other.list.iter().any(|&incident| one.overlaps(incident)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn second(at_s: u64, lost_ms: u64) -> Incident {
        Incident { from_us: at_s * 1_000_000, to_us: (at_s + 1) * 1_000_000, lost_us: lost_ms * 1000 }
    }

    #[test]
    fn a_short_gap_is_bridged_in_any_order_and_a_long_one_is_not() {
        let mut incidents = Incidents::default();
        [20, 0, 6, 3].into_iter().for_each(|at_s| incidents.add(second(at_s, 500)));
        let list: Vec<_> =
            incidents.list().iter().map(|incident| (incident.from_us, incident.to_us, incident.lost_us)).collect();
        assert_eq!(list, [(0, 7_000_000, 1_500_000), (20_000_000, 21_000_000, 500_000)]);
        assert_eq!(incidents.share(), 0.25);
    }

    #[test]
    fn many_spans_keep_their_totals_their_extent_and_the_worst() {
        let mut incidents = Incidents::default();
        (0..1000).for_each(|index| incidents.add(second(index * 10, if index == 400 { 900 } else { 100 })));
        assert_eq!(
            (incidents.list().len(), incidents.count(), incidents.lost_us()),
            (MAX_INCIDENTS, 1000, 100_800_000)
        );
        assert_eq!(incidents.worst(), Some(second(4000, 900)));
        assert_eq!(incidents.extent().map(Incident::length_us), Some(9_991_000_000));
        assert_eq!(incidents.length_us(), 1_000_000_000);
    }
}
