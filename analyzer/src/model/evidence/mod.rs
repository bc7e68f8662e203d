//! What the rules judge by. It needs the roles, so it takes a replay of its own, after the model's.
//!
//! Each part keeps totals and a bounded number of dated stretches, so memory does not grow with the recording's length.

pub mod cgroups;
pub mod contention;
pub mod crowded_masks;
pub mod device_idle;
pub mod incidents;
pub mod interrupts;
pub mod io_stall;
pub mod io_waits;
pub mod key_times;
pub mod memory;
pub mod neighbours;
pub mod occupancy;
pub mod quotas;
pub mod reclaim;
mod run_queue;
pub mod switching;
mod tick;

use std::collections::BTreeMap;

use anyhow::Result;

use self::{
    contention::Contention, crowded_masks::CrowdedMasks, device_idle::DeviceIdle, interrupts::Interrupts,
    io_waits::IoWaits, key_times::KeyTimes, memory::MemoryByNode, neighbours::Neighbours, quotas::Quotas,
    reclaim::Reclaim, run_queue::RunQueueWaits, switching::Storms, tick::Tick,
};
use super::Model;
use crate::{
    ids::{ProcessIndex, ThreadIndex},
    replay::ticks::HostPairs,
};

pub struct Evidence {
    /// Critical threads, each as often as it had causes to wait, a quota aside.
    pub waits: Vec<(ThreadIndex, Contention)>,
    pub quotas: Quotas,
    pub crowded_masks: CrowdedMasks,
    pub neighbours: Neighbours,
    pub key_times: KeyTimes,
    pub storms: Storms,
    pub device_idle: DeviceIdle,
    pub reclaim: Reclaim,
    pub io_waits: IoWaits,

    pub interrupts: Interrupts,
    /// By the rank's process.
    pub memory: BTreeMap<ProcessIndex, MemoryByNode>,
}

impl Evidence {
    pub fn gather(model: &Model) -> Result<Self> {
        let reader = &model.recording.reader;
        let clock_tick_us = 1e6 / model.recording.header().ticks_per_s as f64;
        let (mut quotas, mut device_idle, mut reclaim) =
            (Quotas::new(model)?, DeviceIdle::new(model), Reclaim::new(model));
        let (mut waits, mut crowded_masks, mut neighbours) =
            (RunQueueWaits::default(), CrowdedMasks::default(), Neighbours::default());
        let (mut key_times, mut storms) = (KeyTimes::default(), Storms::default());
        let mut io_waits = IoWaits::new(model);
        let mut host_pairs = HostPairs::new(reader, model.window);
        model.thread_replay.play(reader, |interval, live| {
            if interval.is_measured {
                let tick = Tick::new(model, (interval, live), host_pairs.around(interval)?, clock_tick_us);
                quotas.add(&tick);
                waits.add(&tick, &mut quotas);
                crowded_masks.add(&tick, &quotas);
                neighbours.add(&tick);
                key_times.add(&tick);
                storms.add(&tick);
                device_idle.add(&tick);
                reclaim.add(&tick);
                io_waits.add(&tick);
            }
            anyhow::Ok(())
        })?;
        let waits = waits.finish(model);
        let (interrupts, memory) = (Interrupts::gather(reader, model)?, MemoryByNode::of_ranks(reader, model)?);

        Ok(Self {
            waits,
            quotas,
            crowded_masks,
            neighbours,
            key_times,
            storms,
            device_idle,
            reclaim,
            io_waits,
            interrupts,
            memory,
        })
    }
}
