//! Profilers' traces, reduced as they are read to the work that devices did. Times are integer nanoseconds.

mod capture;
pub mod chrome;
mod json;
pub mod nsight;
pub mod opencl;

use serde::Serialize;

pub use self::capture::{Capture, CopySizes, Row, Work};

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    Kineto,
    Ascend,
    Nsight,
    Opencl,
    Rocprof,
    InterceptLayer,
    Unitrace,
}

impl Format {
    pub fn name(self) -> &'static str {
        match self {
            Self::Kineto => "PyTorch profiler",
            Self::Ascend => "Ascend profiler",
            Self::Nsight => "Nsight Systems",
            Self::Opencl => "OpenCL",
            Self::Rocprof => "rocprof",
            Self::InterceptLayer => "OpenCL Intercept Layer",
            Self::Unitrace => "unitrace",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Compute,
    Communication,
    Memset,
    Copy(Route),
}

impl Kind {
    /// Collectives on GPUs are kernels like any other, and only their names tell.
    fn of_kernel(name: &[u8]) -> Self {
        let name = name.strip_prefix(b"void ").unwrap_or(name);
        if name.starts_with(b"nccl") || name.starts_with(b"rccl") { Self::Communication } else { Self::Compute }
    }
}

/// The direction of a copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Route {
    HostToDevice,
    DeviceToHost,
    DeviceToDevice,
    Peer,
    HostToHost,
    Unknown,
}

impl Route {
    pub const ALL: [Self; 6] =
        [Self::HostToDevice, Self::DeviceToHost, Self::DeviceToDevice, Self::Peer, Self::HostToHost, Self::Unknown];

    /// As any of the profilers spells it. `A` is a CUDA array, on the device; `M` is memory from `malloc`.
    fn named_in(text: &[u8]) -> Self {
        const SPELLINGS: [(Route, &[&str]); 5] = [
            (Route::HostToDevice, &["HtoD", "HtoA", "MtoD", "H2D", "M2D", "HostToDevice", "host to device"]),
            (Route::DeviceToHost, &["DtoH", "AtoH", "DtoM", "D2H", "D2M", "DeviceToHost", "device to host"]),
            (Route::DeviceToDevice, &["DtoD", "DtoA", "AtoD", "AtoA", "D2D", "DeviceToDevice", "device to device"]),
            (Route::Peer, &["PtoP", "P2P"]),
            (Route::HostToHost, &["HtoH", "H2H", "M2M", "H2M", "M2H", "HostToHost", "host to host"]),
        ];
        let found = SPELLINGS.iter().find(|(_, words)| words.iter().any(|word| contains(text, word)));
        found.map_or(Self::Unknown, |&(route, _)| route)
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::HostToDevice => t_str!("host to device"),
            Self::DeviceToHost => t_str!("device to host"),
            Self::DeviceToDevice => t_str!("within the device"),
            Self::Peer => t_str!("between devices"),
            Self::HostToHost => t_str!("host to host"),
            Self::Unknown => t_str!("direction unknown"),
        }
    }
}

fn contains(text: &[u8], word: &str) -> bool {
    text.windows(word.len()).any(|window| window == word.as_bytes())
}

fn whole_number<T: std::str::FromStr>(text: &[u8]) -> Option<T> {
    str::from_utf8(text).ok()?.parse().ok()
}

/// A text's first bytes, past what an editor may have put before them.
fn text_start(start: &[u8]) -> &[u8] {
    start.strip_prefix(BYTE_ORDER_MARK).unwrap_or(start).trim_ascii_start()
}

/// The name of a host, device or process.
fn short_name(text: &[u8]) -> String {
    schema::host::printable(&text[..text.len().min(200)])
}
