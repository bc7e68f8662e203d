//! The thread table.

use std::{io::Write, rc::Rc};

use anyhow::Result;
use schema::{
    bundle::Field,
    host::{DeviceId, Role, printable},
};
use typed_index_collections::TiVec;

use super::{
    Export,
    batches::{
        Batches, Getter,
        Getter::{Real, Text, Whole},
    },
};
use crate::{
    format::rounded,
    ids::{ProcessIndex, ThreadIndex},
    model::{Model, activity::share_pct},
    replay::threads::ThreadChange,
};

struct Row {
    change: ThreadChange,
    /// `None` where the row gives only the thread's state: at the first sample, and after a gap.
    measured_us: Option<u64>,
    tick_us: u64,
    place: Place,
}

/// A thread's place in its job.
#[derive(Clone, Default)]
struct Place {
    process: Option<Rc<str>>,
    role: Option<Role>,
    rank: Option<u32>,
    device: Option<DeviceId>,
}

/// `None` for a thread that is not selected.
fn places(model: &Model) -> TiVec<ThreadIndex, Option<Place>> {
    let place = |(thread, &process): (ThreadIndex, &ProcessIndex)| {
        model.is_selected(process).then(|| Place {
            process: Some(model.processes.list[process].name.as_str().into()),
            role: model.jobs.roles[thread],
            rank: model.jobs.rank_of(process).and_then(|rank| rank.global_rank),
            device: model.jobs.members[process].device,
        })
    };
    model.processes.by_thread.iter_enumerated().map(place).collect()
}

impl Row {
    fn count(&self, field: Field) -> Option<u64> {
        self.measured_us.and(self.change.delta(field))
    }

    fn time_us(&self, ticks: Field) -> Option<u64> {
        self.count(ticks)?.checked_mul(self.tick_us)
    }
}

const COLUMNS: &[Getter<Row>] = &[
    Whole("pid", |row| Some(row.change.now.pid.into())),
    Whole("tid", |row| Some(row.change.now.id.tid.into())),
    Whole("start_ticks", |row| Some(row.change.now.id.start_ticks)),
    Whole("ppid", |row| row.change.now.get(Field::ParentPid)),
    Text("name", |row| Some(printable(&row.change.now.name))),
    Text("state", |row| row.change.now.state().map(|letter| printable(letter.to_string()))),
    Whole("last_cpu", |row| row.change.now.get(Field::LastCpu)),
    Text("allowed", |row| Some(row.change.now.allowed.to_string()).filter(|list| !list.is_empty())),
    Whole("policy", |row| row.change.now.get(Field::Policy)),
    Whole("run_us", |row| row.measured_us.and(row.change.run_us)),
    Whole("wait_us", |row| row.measured_us.and(row.change.wait_us)),
    Real("run_pct", |row| share_pct(row.change.run_us?, row.measured_us?).map(rounded)),
    Real("wait_pct", |row| share_pct(row.change.wait_us?, row.measured_us?).map(rounded)),
    Whole("user_us", |row| row.time_us(Field::UserTicks)),
    Whole("system_us", |row| row.time_us(Field::SystemTicks)),
    Whole("voluntary_switches", |row| row.count(Field::VoluntarySwitches)),
    Whole("involuntary_switches", |row| row.count(Field::InvoluntarySwitches)),
    Whole("minor_faults", |row| row.count(Field::MinorFaults)),
    Whole("major_faults", |row| row.count(Field::MajorFaults)),
    Whole("migrations", |row| row.count(Field::Migrations)),
    Text("wchan", |row| Some(printable(&row.change.now.wchan)).filter(|wchan| !wchan.is_empty())),
    Text("role", |row| row.place.role.map(|role| role.name().to_owned())),
    Whole("rank", |row| row.place.rank.map(u64::from)),
    Whole("device", |row| Some(row.place.device?.0.into())),
    Text("process", |row| row.place.process.as_deref().map(str::to_owned)),
];

pub fn write(export: &Export, output: &mut dyn Write) -> Result<usize> {
    let mut batches = Batches::new(export, COLUMNS, output)?;
    let places = places(export.model);
    let unplaced = Place::default();
    let tick_us = 1_000_000 / export.model.recording.header().ticks_per_s;
    export.model.thread_replay.play_unpooled(&export.model.recording.reader, |interval, live| {
        // The first sample has no interval, so it gets rows only if it is the only one.
        if interval.length_us() == 0 && export.model.window.length_us() > 0 {
            return Ok(());
        }
        let measured_us = interval.is_measured.then(|| interval.length_us());
        let mut changes = interval.changes.iter().peekable();
        for thread in live.values() {
            let change = changes.next_if(|change| change.now.id == thread.id);
            let place = match export.model.activity.position(thread.id) {
                Some(position) => places[position].as_ref(),
                None => export.model.selection.is_none().then_some(&unplaced),
            };
            if let Some(place) = place.filter(|_| change.is_some() || !export.active_only) {
                let change = change.cloned().unwrap_or_else(|| ThreadChange::idle(thread));
                batches.push(
                    (interval.start_us, interval.end_us),
                    Row { change, measured_us, tick_us, place: place.clone() },
                )?;
            }
        }
        anyhow::Ok(())
    })?;
    batches.finish()
}
