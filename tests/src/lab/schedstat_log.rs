//! The kernel's own count of run and wait, logged by the guest's shell beside a recording.
//!
//! Under emulation the recorder can take a second to start, so a log is kept and then cut to the recording's span.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

/// Between two rounds of the log, on a machine of slowness 1.
pub const PAUSE_S: f64 = 0.25;

/// Of a span of time.
#[derive(Clone, Copy, Debug)]
pub struct Shares {
    pub run_pct: f64,
    pub wait_pct: f64,
}

/// Prints the time and each thread's schedstat, again and again, until `stop_file` exists.
pub fn script(tids: &[u32], pause_s: f64, stop_file: &str) -> String {
    let files: String = tids.iter().map(|tid| format!(" /proc/{tid}/task/{tid}/schedstat")).collect();
    let round = format!("echo $EPOCHREALTIME; cat /dev/null{files}");
    format!("until [ -e {stop_file} ]; do {round}; sleep {pause_s}; done; {round}")
}

/// What the log says of a span of time.
pub struct LogSummary {
    pub shares: BTreeMap<u32, Shares>,
    /// How long a round of the log took on average, which grows when the whole guest is starved.
    pub round_s: f64,
}

/// Reads what [`script`] printed. The span is in Unix seconds.
pub fn read(log: &str, tids: &[u32], (from_s, to_s): (f64, f64)) -> Result<LogSummary> {
    const NUMBERS_PER_THREAD: usize = 3;
    let numbers: Vec<f64> = log.split_whitespace().map(str::parse).collect::<Result<_, _>>()?;
    let rounds: Vec<&[f64]> = numbers.chunks_exact(1 + NUMBERS_PER_THREAD * tids.len()).collect();
    let value_ns = |column: usize, at_s: f64| {
        let pair = rounds.windows(2).find(|pair| (pair[0][0]..=pair[1][0]).contains(&at_s));
        let (before, after) = pair.map(|pair| (pair[0], pair[1])).context("the log does not cover the recording")?;
        anyhow::Ok(before[column] + (after[column] - before[column]) * (at_s - before[0]) / (after[0] - before[0]))
    };
    let pct = |column: usize| anyhow::Ok((value_ns(column, to_s)? - value_ns(column, from_s)?) / 1e7 / (to_s - from_s));
    let shares = (tids.iter().zip((1..).step_by(NUMBERS_PER_THREAD)))
        .map(|(&tid, column)| Ok((tid, Shares { run_pct: pct(column)?, wait_pct: pct(column + 1)? })))
        .collect::<Result<_>>()?;
    let round_count = rounds.iter().filter(|round| (from_s..=to_s).contains(&round[0])).count();
    Ok(LogSummary { shares, round_s: (to_s - from_s) / round_count as f64 })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_are_cut_to_the_span() {
        let log = "10.0\n0 0 0\n0 0 0\n12.0\n1000000000 0 5\n0 0 0\n14.0\n1000000000 2000000000 9\n0 400000000 1\n";
        let found = read(log, &[7, 8], (11.0, 13.0)).unwrap().shares;
        assert_eq!([found[&7].run_pct, found[&7].wait_pct, found[&8].wait_pct], [25.0, 50.0, 10.0]);
        assert!(read(log, &[7, 8], (11.0, 15.0)).is_err());
    }
}
