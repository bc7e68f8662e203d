//! What each device of a trace did. Times are nanoseconds since the trace's first device work.

mod device;
mod sweep;

use anyhow::{Result, ensure};
use parsers::traces::{Capture, Format};

pub use self::device::{Copies, DeviceTrace, Kernel};
use super::devices::Vendor;

const MAX_SPAN_NS: i64 = 366 * 86_400_000_000_000;

pub struct Trace {
    pub format: Format,
    pub host: Option<String>,
    /// The wall clock at time zero.
    pub origin_unix_ns: Option<i64>,
    /// By id. There is at least one.
    pub devices: Vec<DeviceTrace>,
    pub is_complete: bool,
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interval {
    pub start_ns: i64,
    pub end_ns: i64,
}

impl Interval {
    pub fn length_ns(self) -> i64 {
        self.end_ns - self.start_ns
    }

    fn around(intervals: impl Iterator<Item = Self>) -> Self {
        let join = |one: Self, other: Self| Self {
            start_ns: one.start_ns.min(other.start_ns),
            end_ns: one.end_ns.max(other.end_ns),
        };
        intervals.reduce(join).unwrap_or(Self { start_ns: 0, end_ns: 0 })
    }
}

impl Trace {
    pub fn new(mut capture: Capture) -> Result<Self> {
        let whole = Interval::around(capture.rows.values().flat_map(|row| &row.work).map(sweep::interval));
        ensure!(whole.length_ns() <= MAX_SPAN_NS, "its device events lie over a year apart, so some times are wrong");
        let device = |(id, row)| {
            let name = capture.device_names.remove(&id);
            let vendor = vendor(capture.format, name.as_deref());
            let noun = match capture.format {
                Format::Opencl | Format::InterceptLayer => None,
                _ => Some(vendor.map_or("GPU", Vendor::device_noun)),
            };
            DeviceTrace::new((id as u32, vendor, noun, name), row, whole.start_ns, &capture.names)
        };
        let devices = capture.rows.into_iter().map(device).collect();
        // Within the years that dates can be written in, and that a view can add a span to.
        let origin_unix_ns = capture.zero_unix_ns.and_then(|zero_ns| zero_ns.checked_add(whole.start_ns));
        Ok(Self {
            format: capture.format,
            host: capture.host,
            origin_unix_ns: origin_unix_ns.filter(|unix_ns| (0..1 << 62).contains(unix_ns)),
            devices,
            is_complete: capture.is_complete,
            warnings: capture.warnings,
        })
    }

    pub fn span(&self) -> Interval {
        Interval::around(self.devices.iter().map(|device| device.span))
    }
}

fn vendor(format: Format, name: Option<&str>) -> Option<Vendor> {
    let brands =
        [("NVIDIA", Vendor::Nvidia), ("Tesla", Vendor::Nvidia), ("AMD", Vendor::Amd), ("Intel", Vendor::Intel)];
    match format {
        Format::Ascend => Some(Vendor::Ascend),
        Format::Nsight => Some(Vendor::Nvidia),
        Format::Rocprof => Some(Vendor::Amd),
        Format::Unitrace => Some(Vendor::Intel),
        Format::Kineto => name.and_then(|name| brands.iter().find(|(brand, _)| name.contains(brand))).map(|one| one.1),
        // An OpenCL device may be the CPU, whatever its brand.
        Format::Opencl | Format::InterceptLayer => None,
    }
}

/// Three digits, down to the nanoseconds that a kernel may take: `840 µs`, `12.3 ms`, `1.50 s`.
pub fn duration(length_ns: i64) -> String {
    let units = [(1e9, "s"), (1e6, "ms"), (1e3, "µs")];
    match units.iter().find(|(size, _)| length_ns as f64 >= 0.9995 * size) {
        Some((size, unit)) => {
            let value = length_ns as f64 / size;
            format!("{value:.*} {unit}", usize::from(value < 99.95) + usize::from(value < 9.995))
        }
        None => format!("{length_ns} ns"),
    }
}

/// `24.1 GB/s`.
pub fn speed(bytes_per_s: f64) -> String {
    format!("{}/s", schema::host::format_bytes(bytes_per_s as u64))
}
