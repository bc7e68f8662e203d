use std::{
    fs::File,
    io::{self, Cursor, ErrorKind, Read},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use flate2::read::MultiGzDecoder;
use language::joined;
use parsers::traces::{Capture, chrome, nsight, opencl};
use schema::{bundle::has_container_signature, host::DeviceId};

use super::{
    Gate,
    flags::{OutputFlags, TextOrJson},
    output::{json, warn_of},
};
use crate::{model::trace::Trace, rules::Severity, views::trace::TraceView};

const START_BYTES: u64 = 4096;
/// SQLite needs a file, so a database that is gzipped or piped is written to a temporary one.
const MAX_UNPACKED_BYTES: u64 = 32 << 30;

#[derive(clap::Args)]
pub struct Arguments {
    /// A trace from the PyTorch profiler or torch_npu, Nsight Systems' SQLite export, or OpenCL event times; plain or
    /// gzipped, or - for standard input
    trace: PathBuf,

    #[command(flatten)]
    output: OutputFlags<TextOrJson>,

    /// Show only this device, as the trace numbers it
    #[arg(long = "device", value_name = "ID", value_delimiter = ',')]
    devices: Vec<DeviceId>,

    /// Exit with status 1 if a finding is this severe, or worse
    #[arg(long, value_name = "SEVERITY")]
    fail_on: Option<Severity>,
}

pub fn run(arguments: Arguments) -> Result<Gate> {
    let (destination, format) = arguments.output.choose(&arguments.trace)?;
    let mut trace = load(&arguments.trace)?;
    keep_devices(&mut trace, &arguments.devices)?;
    let view = TraceView::new(&trace);
    match format.unwrap_or(TextOrJson::Text) {
        TextOrJson::Text => destination.write(view.text())?,
        TextOrJson::Json => destination.write(json(&view)?)?,
    }
    warn_of(&trace.warnings);
    Gate::on_severity(view.severity, arguments.fail_on, None)
}

pub(super) fn load(path: &Path) -> Result<Trace> {
    let trace = Source::open(path).and_then(|source| source.read(path)).and_then(Trace::new);
    trace.with_context(|| format!("cannot read {}", path.display()))
}

/// No ids keep every device.
pub(super) fn keep_devices(trace: &mut Trace, ids: &[DeviceId]) -> Result<()> {
    let known: Vec<DeviceId> = trace.devices.iter().map(|device| device.id).collect();
    if let Some(id) = ids.iter().find(|id| !known.contains(id)) {
        bail!("the trace has no work on device {id}; it has device {}", joined(known, ", "));
    }
    trace.devices.retain(|device| ids.is_empty() || ids.contains(&device.id));
    Ok(())
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Content {
    Trace,
    Bundle,
    Unknown,
}

/// By a file's first bytes. A pipe's can be read only once, so it stays unknown.
pub(super) fn content_of(path: &Path) -> Content {
    let source = (path.is_file() && path != Path::new("-")).then(|| Source::open(path).ok()).flatten();
    match source.as_ref().map(|source| &source.start[..]) {
        Some(start) if is_bundle(start) => Content::Bundle,
        Some(start) if chrome::recognises(start) || opencl::recognises(start) || nsight::recognises(start) => {
            Content::Trace
        }
        _ => Content::Unknown,
    }
}

/// A bundle is a database too, but one with an `application_id`.
fn is_bundle(start: &[u8]) -> bool {
    has_container_signature(start) && (!nsight::recognises(start) || start.get(68..72) == Some(b"PINS"))
}

/// A file's content, unpacked.
struct Source {
    start: Vec<u8>,
    rest: Box<dyn Read>,
    is_plain_file: bool,
}

impl Source {
    fn open(path: &Path) -> Result<Self> {
        ensure!(!path.is_dir(), "it is a folder; name the trace in it, such as ASCEND_PROFILER_OUTPUT/trace_view.json");
        let source = match path == Path::new("-") {
            true => Self::new(Box::new(io::stdin()), false)?,
            false => Self::new(Box::new(File::open(path)?), path.is_file())?,
        };
        match source.start.starts_with(&[0x1f, 0x8b]) {
            true => Self::new(Box::new(Gunzipped(MultiGzDecoder::new(source.whole()))), false),
            false => Ok(source),
        }
    }

    fn new(mut rest: Box<dyn Read>, is_plain_file: bool) -> Result<Self> {
        let mut start = Vec::new();
        match rest.by_ref().take(START_BYTES).read_to_end(&mut start) {
            // The reader meets the cut again.
            Err(error) if error.kind() == ErrorKind::UnexpectedEof && !start.is_empty() => {}
            result => drop(result?),
        }
        Ok(Self { start, rest, is_plain_file })
    }

    fn whole(self) -> impl Read {
        Cursor::new(self.start).chain(self.rest)
    }

    fn read(self, path: &Path) -> Result<Capture> {
        let start = &self.start[..];
        match () {
            _ if is_bundle(start) => bail!("it is a bundle, not a profiler's trace; use analyzer report"),
            _ if chrome::recognises(start) => chrome::read(&mut self.whole()),
            _ if opencl::recognises(start) => opencl::read(&mut self.whole()),
            _ if nsight::recognises(start) && self.is_plain_file => nsight::read(path),
            _ if nsight::recognises(start) => {
                let mut file = tempfile::NamedTempFile::new().context("cannot make a temporary file")?;
                let size_bytes = io::copy(&mut self.whole().take(MAX_UNPACKED_BYTES), &mut file)
                    .context("cannot unpack the database to a temporary file")?;
                ensure!(size_bytes < MAX_UNPACKED_BYTES, "the database is over 32 GiB; unpack it to a file first");
                nsight::read(file.path())
            }
            _ => bail!("{}", refusal(start, path)),
        }
    }
}

fn refusal(start: &[u8], path: &Path) -> &'static str {
    match start {
        [] => "it is empty",
        _ if path.extension().is_some_and(|ending| ending == "nsys-rep" || ending == "qdrep") => {
            "it is Nsight Systems' own format; export it with `nsys export --type sqlite`"
        }
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [b'{' | b'[' | b'p', 0, ..] | [0, b'{' | b'[' | b'p', ..] => {
            "it is UTF-16 text, which no profiler writes; use the original, or save it as UTF-8"
        }
        _ if start.starts_with(b"PK\x03\x04") || start.get(257..262) == Some(b"ustar") => {
            "it is an archive; unpack it, and name the trace in it"
        }
        _ => "it is no trace: expected Chrome-format JSON, Nsight Systems' SQLite export or a pinscope-opencl file",
    }
}

/// Names gzip as the cause of its errors. A cut keeps its kind, by which the readers know it.
struct Gunzipped<R>(MultiGzDecoder<R>);

impl<R: Read> Read for Gunzipped<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => io::Error::new(error.kind(), "the gzip is cut short"),
            ErrorKind::InvalidInput | ErrorKind::InvalidData => {
                io::Error::other(format!("the gzip is damaged: {error}"))
            }
            _ => error,
        })
    }
}
