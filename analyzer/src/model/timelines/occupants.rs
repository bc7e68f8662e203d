//! Who ran on each CPU in each column. Threads rank by their busiest interval, so a short visit is not outweighed.

use std::{cmp::Reverse, collections::BTreeMap, ops::Range};

use schema::bundle::TaskId;

use super::series::Bytes;

const SLOTS: usize = 3;
const MAX_TASKS: usize = 4000;
const EMPTY_SLOT: u16 = 0xffff;
const UNNAMED_TASK: u16 = 0xfffe;

/// The percent run, the highest first.
type Slots = [Option<(u8, TaskId)>; SLOTS];

pub struct Occupants {
    column_count: usize,
    /// CPU by CPU.
    cells: Vec<Slots>,
}

impl Occupants {
    pub fn new(cpu_count: usize, column_count: usize) -> Self {
        Self { column_count, cells: vec![[None; SLOTS]; cpu_count * column_count] }
    }

    pub fn add(&mut self, series: usize, columns: Range<usize>, thread: TaskId, run_pct: u8) {
        for slots in &mut self.cells[series * self.column_count..][columns] {
            let own = slots.iter().position(|slot| slot.is_some_and(|(_, id)| id == thread)).unwrap_or(SLOTS - 1);
            if run_pct > slots[own].map_or(0, |(peak_pct, _)| peak_pct) {
                slots[own] = Some((run_pct, thread));
                slots.sort_by_key(|slot| Reverse(slot.map(|(peak_pct, _)| peak_pct)));
            }
        }
    }

    /// Fills in the CPUs' series, adds the occupants to `tasks` while there is room, and gives how many found none.
    pub fn finish<'a>(self, cpus: impl Iterator<Item = &'a mut Bytes>, tasks: &mut Vec<TaskId>) -> usize {
        let mut peaks_pct = BTreeMap::<TaskId, u8>::new();
        for &(run_pct, thread) in self.cells.iter().flatten().flatten() {
            peaks_pct.entry(thread).and_modify(|peak_pct| *peak_pct = run_pct.max(*peak_pct)).or_insert(run_pct);
        }
        tasks.iter().for_each(|thread| _ = peaks_pct.remove(thread));
        let mut others: Vec<(TaskId, u8)> = peaks_pct.into_iter().collect();
        others.sort_by_key(|&(_, peak_pct)| Reverse(peak_pct));
        let room = MAX_TASKS.saturating_sub(tasks.len());
        tasks.extend(others.iter().take(room).map(|&(thread, _)| thread));

        let positions: BTreeMap<TaskId, u16> = tasks.iter().copied().zip(0..).collect();
        let encode = |slot: &Option<(u8, TaskId)>| {
            let position = slot.map_or(EMPTY_SLOT, |(_, id)| positions.get(&id).copied().unwrap_or(UNNAMED_TASK));
            let [low, high] = position.to_le_bytes();
            [low, high, slot.map_or(0, |(run_pct, _)| run_pct)]
        };
        for (series, cells) in cpus.zip(self.cells.chunks(self.column_count)) {
            *series = Bytes(cells.iter().flatten().flat_map(encode).collect());
        }
        others.len().saturating_sub(room)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_busy_interval_outranks_many_mild_ones() {
        let id = |tid| TaskId { tid, start_ticks: 0 };
        let mut occupants = Occupants::new(1, 1);
        for round in 0..100 {
            (1..=5).for_each(|tid| occupants.add(0, 0..1, id(tid), 10 + tid as u8));
            occupants.add(0, 0..1, id(9), if round == 40 { 60 } else { 1 });
        }
        assert_eq!(occupants.cells[0], [Some((60, id(9))), Some((15, id(5))), Some((14, id(4)))]);
    }
}
