//! The PyTorch profiler, on CUDA and ROCm. Annotations and waits also lie on the device's rows, and are no work.

use super::event::Event;
use crate::traces::{
    Kind, Route,
    capture::{Payload, Piece},
    contains,
};

pub fn piece<'a>(event: &Event, name: &'a [u8]) -> Option<Piece<'a>> {
    let kind = match event.category.raw {
        b"kernel" | b"Kernel" => Kind::of_kernel(name),
        b"gpu_memcpy" | b"Memcpy" => Kind::Copy(Route::named_in(name)),
        b"gpu_memset" | b"Memset" => Kind::Memset,
        _ => return None,
    };
    let payload = match kind {
        Kind::Copy(_) => Payload { bytes: event.args.bytes.integer(), is_pageable: contains(name, "Pageable") },
        _ => Payload::default(),
    };
    let device: u32 = event.args.device.integer().or_else(|| event.pid.integer()).unwrap_or(0);
    Some(Piece { row: device.into(), times_ns: event.times_ns(), kind, name, payload })
}
