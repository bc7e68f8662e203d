//! The job's steps, as its log or its output showed them. No text of a line is stored.
//!
//! bincode does not describe its data: any change to these types needs a new stream version.

use serde::{Deserialize, Serialize};

/// A log or an output in which steps are looked for. Of those with one `id`, the latest holds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StepSource {
    /// When this was first known.
    pub at_us: u64,
    /// What its [`Step`]s give as their `source`.
    pub id: u32,
    /// The log's absolute path, with secrets masked. `None` for the wrapped command's output.
    pub path: Option<String>,
    /// Such as `tqdm`. `None` for the user's own regular expression.
    pub pattern_name: Option<String>,
    /// The unit of [`Step::value`], where the pattern tells it: `steps/s` or `tokens/s`.
    pub value_unit: Option<String>,
    /// Whether the job prints its lines by the clock, as vLLM does. Then only their values tell its pace.
    pub is_periodic: bool,
    /// The job processes last seen holding the log open for writing. Empty if unknown.
    pub writer_pids: Vec<u32>,
}

/// A line that matched, or a lump of them that arrived together.
///
/// Unless it `starts_run`, the job has made some steps since the record before it with the same `source` and `series`:
/// the rise of `counter`, or without one, `line_count`. Records of one series are in order of time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Step {
    /// When the line arrived; of a lump, the last line.
    pub at_us: u64,
    /// How much earlier it may have been written, if the log was polled or read late. 0 means a few ms at most.
    pub max_delay_us: u64,
    /// The `id` of its [`StepSource`].
    pub source: u32,
    /// Tells apart the counters of one source, such as nested progress bars or a server's engines.
    pub series: u32,
    /// Whether the time since the record before says nothing: this is the first, the counter began again, or text was
    /// lost.
    pub starts_run: bool,
    /// Above 1 for a lump, whose earlier lines have no times of their own.
    pub line_count: u32,
    /// The job's own count of steps. Within a run it always rises.
    pub counter: Option<u64>,
    /// A rate that the line gave; of a lump, the mean. The recorder stores only finite ones.
    pub value: Option<f64>,
}
