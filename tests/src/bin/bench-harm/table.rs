//! Turns the lines of `rounds.sh` into a table's rows.

use ::tests::bench::median;
use anyhow::{Context, Result};
use serde::Deserialize;

pub const HEAD: &str = "\
| Loop | Steps a second, alone | Steps lost, by rounds | By bursts | More time off the CPU | Longest step of a round, ms: alone | Recorded |
|-|-:|-:|-:|-:|-:|-:|";

#[derive(Deserialize)]
struct Round {
    steps_per_s: f64,
    /// The CUDA loop does not measure it.
    lost_in_bursts_pct: Option<f64>,
    /// Waiting for its CPU or asleep on a lock. Unlike the pace, it does not drift with the machine's speed.
    off_cpu_pct: f64,
    longest_step_ms: f64,
}

/// `number` counts the script's loops from 1.
pub fn row(name: &str, number: usize, lines: &str) -> Result<String> {
    let rounds = |is_recorded: bool| -> Result<Vec<Round>> {
        let start = format!("{number} {is_recorded} ");
        let texts = lines.lines().filter_map(|line| line.strip_prefix(&start));
        texts.map(|text| serde_json::from_str(text).with_context(|| format!("a loop printed {text:?}"))).collect()
    };
    let (recorded, alone) = (rounds(true)?, rounds(false)?);
    let paired = |difference_pct: fn(&Round, &Round) -> f64| {
        let all_pct: Vec<f64> =
            recorded.iter().zip(&alone).map(|(with, without)| difference_pct(with, without)).collect();
        mean_and_spread(&all_pct)
    };
    let in_bursts_pct: Option<Vec<f64>> = recorded.iter().map(|round| round.lost_in_bursts_pct).collect();
    let longest = |rounds: &[Round]| {
        let longest_ms = rounds.iter().map(|round| round.longest_step_ms);
        format!("{:.1}, worst {:.1}", median(longest_ms.clone()), longest_ms.fold(0.0, f64::max))
    };
    Ok(format!(
        "| {name} | {:.0} | {} | {} | {} | {} | {} |",
        median(alone.iter().map(|round| round.steps_per_s)),
        paired(|with, without| 100.0 * (1.0 - with.steps_per_s / without.steps_per_s)),
        in_bursts_pct.map_or("-".to_owned(), |all_pct| mean_and_spread(&all_pct)),
        paired(|with, without| with.off_cpu_pct - without.off_cpu_pct),
        longest(&alone),
        longest(&recorded)
    ))
}

/// The spread is twice the standard error.
fn mean_and_spread(all_pct: &[f64]) -> String {
    let count = all_pct.len() as f64;
    let mean_pct = all_pct.iter().sum::<f64>() / count;
    let variance = all_pct.iter().map(|pct| (pct - mean_pct).powi(2)).sum::<f64>() / (count - 1.0);
    format!("{mean_pct:.2}% ± {:.2}", 2.0 * (variance / count).sqrt())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_pairs_the_rounds_of_its_own_loop() {
        let rounds = [(1, false, 100, 1), (2, false, 7, 9), (1, true, 99, 2), (1, true, 194, 6), (1, false, 200, 3)];
        let line = |(number, is_recorded, pace, stall)| {
            let round = format!(r#"{{"steps_per_s":{pace},"off_cpu_pct":{stall},"longest_step_ms":{stall}"#);
            let round = format!(r#"{round},"lost_in_bursts_pct":{stall}}}"#);
            format!("{number} {is_recorded} {round}\n")
        };
        let expected = "| Small | 200 | 2.00% ± 2.00 | 4.00% ± 4.00 | 2.00% ± 2.00 | 3.0, worst 3.0 | 6.0, worst 6.0 |";
        assert_eq!(row("Small", 1, &rounds.map(line).concat()).unwrap(), expected);
    }
}
