//! torch_npu's `trace_view.json`. Tasks and collectives lie in separate processes, which may be named only later.

use std::collections::BTreeMap;

use language::enumerated;

use super::{
    event::{Event, Processes},
    short_text,
};
use crate::traces::{
    Capture, Kind, Route,
    capture::{Payload, Piece},
};

/// How many tasks there were of each type that is not known here.
pub type UnknownTasks = BTreeMap<String, u64>;

const MAX_UNKNOWN_TYPES: usize = 8;

/// The beginnings of task types.
const COMPUTE: [&str; 5] = ["AI", "MIX_", "KERNEL_", "DSA", "DVPP"];
/// Waits, markers and the parts of collectives. Older files give them the type `Other`, and these as names.
const NO_WORK: [&str; 21] = [
    "EVENT_",
    "NOTIFY_",
    "Notify ",
    "Notify_",
    "WRITE_VALUE",
    "Write Value",
    "SDMA",
    "RDMA",
    "REDUCE_ASYNC",
    "PLACE_HOLDER",
    "PROFIL",
    "MODEL_",
    "STREAM_",
    "LABEL_",
    "MEM_WAIT",
    "MEM_WRITE",
    "CAPTURE_",
    "NOP",
    "FFTS",
    "COMMUNICATION",
    "HCCL",
];

/// A row is a process's id, with this bit for the collectives in it.
const COLLECTIVES: u64 = 1 << 63;

pub fn piece<'a>(
    event: &Event,
    name: &'a [u8],
    processes: &Processes,
    unknown: &mut UnknownTasks,
) -> Option<Piece<'a>> {
    let is_task = !event.args.task_type.is_absent();
    let is_collective_itself = name.starts_with(b"hcom_") && event.category.is_absent();
    if !is_task && !is_collective_itself {
        return None;
    }
    let row = event.pid.integer::<u64>().unwrap_or(0) | if is_task { 0 } else { COLLECTIVES };
    if !is_on_device(row, processes) {
        return None;
    }
    let (kind, name) = match is_task {
        true => (task_kind(event, name, unknown)?, name),
        // `hcom_allReduce__868_0_1` is one call of `hcom_allReduce`.
        false => (Kind::Communication, &name[..name.iter().rposition(u8::is_ascii_alphabetic)? + 1]),
    };
    let payload = Payload { bytes: event.args.bytes.integer(), is_pageable: false };
    Some(Piece { row, times_ns: event.times_ns(), kind, name, payload })
}

fn task_kind(event: &Event, name: &[u8], unknown: &mut UnknownTasks) -> Option<Kind> {
    let begins = |text: &[u8], words: &[&str]| words.iter().any(|word| text.starts_with(word.as_bytes()));
    let task_type = event.args.task_type;
    match () {
        _ if name.starts_with(b"MEMCPY_ASYNC") => Some(Kind::Copy(Route::named_in(event.args.operation.raw))),
        // A collective that runs on a core is listed among the collectives too.
        _ if begins(name, &["hcom_", "Hccl", "AivKernel"]) || name.ends_with(b"AicpuKernel") => None,
        _ if begins(task_type.raw, &COMPUTE) => Some(Kind::Compute),
        _ if begins(task_type.raw, &NO_WORK) || begins(name, &NO_WORK) => None,
        _ if task_type.is("Other") => Some(Kind::Compute),
        _ => {
            let has_room = unknown.len() < MAX_UNKNOWN_TYPES;
            let task_type = short_text(task_type).filter(|known| has_room || unknown.contains_key(known));
            *unknown.entry(task_type.unwrap_or_else(|| "...".to_owned())).or_default() += 1;
            None
        }
    }
}

/// A process that has no name, as in a cut file, is taken by its events.
fn is_on_device(row: u64, processes: &Processes) -> bool {
    processes.name(row & !COLLECTIVES).is_none_or(|name| match row & COLLECTIVES {
        0 => name.contains("Ascend Hardware"),
        _ => name.contains("HCCL") || name.contains("Communication"),
    })
}

/// Newer files label a process `NPU 3`. Before that its id was the host's pid, its layer and the device, in bits.
fn stated_device(pid: u64, processes: &Processes) -> Option<u64> {
    let process = processes.get(pid)?;
    let labelled = process.labels.as_deref().and_then(|labels| labels.strip_prefix("NPU")?.trim().parse::<u32>().ok());
    labelled.map(u64::from).or((pid >= 1 << 10 && process.sort_index == Some(pid >> 5 & 31)).then_some(pid & 31))
}

pub fn settle(capture: &mut Capture, processes: &Processes, unknown: &UnknownTasks) {
    let rows = capture.rows.keys().copied().filter(|&row| is_on_device(row, processes));
    let (tasks, collectives): (Vec<u64>, Vec<u64>) = rows.partition(|row| row & COLLECTIVES == 0);
    let stated = |&row: &u64| Some((row, stated_device(row & !COLLECTIVES, processes)?));
    let devices: BTreeMap<u64, u64> =
        tasks.iter().chain(&collectives).map(stated).collect::<Option<_>>().unwrap_or_else(
            // Where the file does not say, both kinds of process come in the devices' order.
            || tasks.iter().copied().zip(0..).chain(collectives.iter().copied().zip(0..)).collect(),
        );
    capture.renumber(|row| devices.get(&row).copied());
    if !unknown.is_empty() {
        capture.warnings.push(tn!(
            unknown.values().sum::<u64>(),
            "left out {count} task of a type that is not known to be work: {types}",
            "left out {count} tasks of a type that is not known to be work: {types}",
            types = enumerated(unknown.keys())
        ));
    }
}
