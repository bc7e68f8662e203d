//! Who competed with one thread for some CPUs, when, and what it cost the thread.

use std::collections::BTreeMap;

use schema::host::CpuSet;

use super::occupancy::{Holder, Occupant};
use crate::model::incidents::{Incident, Incidents};

/// Beyond this many holders, the lesser half is counted as unseen.
const MAX_HOLDERS: usize = 512;

#[derive(Clone, Default)]
pub struct Contention {
    pub incidents: Incidents,
    pub blame: BTreeMap<Holder, Blame>,
    /// The thread's own mask, as it was in the worst interval.
    pub mask: CpuSet,
    /// The CPUs that the holders were looked for on.
    pub cpus: CpuSet,
    /// The part of the loss in which no CPU of the mask was free.
    pub full_us: u64,
    worst_us: u64,
}

#[derive(Clone, Default)]
pub struct Blame {
    /// Its part of the loss.
    pub lost_us: f64,
    pub run_us: f64,
    /// The part of `run_us` that is inferred from its last CPU, since it may also run elsewhere.
    pub inferred_us: f64,
    /// Its narrowest mask that confined it to these CPUs, or else its latest.
    pub mask: CpuSet,
}

impl Blame {
    pub fn is_inferred(&self) -> bool {
        2.0 * self.inferred_us > self.run_us
    }
}

impl Contention {
    pub fn note(&mut self, incident: Incident, mask: &CpuSet, cpus: &CpuSet) {
        self.incidents.add(incident);
        self.place(incident.lost_us, mask, cpus);
    }

    fn place(&mut self, worst_us: u64, mask: &CpuSet, cpus: &CpuSet) {
        if worst_us >= self.worst_us {
            (self.worst_us, self.mask) = (worst_us, mask.clone());
        }
        if !cpus.is_subset(&self.cpus) {
            self.cpus = self.cpus.union(cpus);
        }
    }

    pub fn blame(&mut self, occupant: &Occupant, lost_us: f64, run_us: f64) {
        let Occupant { holder, is_exact, ref mask, .. } = *occupant;
        self.add_blame(
            holder,
            &Blame { lost_us, run_us, inferred_us: if is_exact { 0.0 } else { run_us }, mask: mask.clone() },
        );
    }

    pub fn add_blame(&mut self, holder: Holder, more: &Blame) {
        let blame = self.blame.entry(holder).or_default();
        let confines_as_much = !more.is_inferred() && more.mask.len() <= blame.mask.len();
        if confines_as_much || blame.is_inferred() || blame.mask.is_empty() {
            blame.mask = more.mask.clone();
        }
        blame.inferred_us += more.inferred_us;
        (blame.lost_us, blame.run_us) = (blame.lost_us + more.lost_us, blame.run_us + more.run_us);
        if self.blame.len() > MAX_HOLDERS {
            let lesser: Vec<Holder> =
                self.ranked().into_iter().skip(MAX_HOLDERS / 2).map(|(holder, _)| holder).collect();
            for blame in lesser.iter().filter_map(|holder| self.blame.remove(holder)).collect::<Vec<_>>() {
                self.add_blame(Holder::Unseen, &Blame { mask: CpuSet::default(), ..blame });
            }
        }
    }

    pub fn absorb(&mut self, other: &Self) {
        self.incidents.absorb(&other.incidents);
        other.blame.iter().for_each(|(&holder, blame)| self.add_blame(holder, blame));
        self.place(other.worst_us, &other.mask, &other.cpus);
        self.full_us += other.full_us;
    }

    /// Whether no CPU of the mask was free for most of the loss.
    pub fn is_mask_full(&self) -> bool {
        2 * self.full_us > self.incidents.lost_us()
    }

    /// The most to blame first.
    pub fn ranked(&self) -> Vec<(Holder, &Blame)> {
        let mut ranked: Vec<_> = self.blame.iter().map(|(&holder, blame)| (holder, blame)).collect();
        ranked.sort_by(|a, b| b.1.lost_us.total_cmp(&a.1.lost_us));
        ranked
    }

    /// The part of all blame that these holders bear.
    pub fn share_of(&self, is_meant: impl Fn(Holder, &Blame) -> bool) -> f64 {
        let all_us: f64 = self.blame.values().map(|blame| blame.lost_us).sum();
        let meant = self.blame.iter().filter(|&(&holder, blame)| is_meant(holder, blame));
        if all_us > 0.0 { meant.fold(0.0, |sum_us, (_, blame)| sum_us + blame.lost_us) / all_us } else { 0.0 }
    }
}
