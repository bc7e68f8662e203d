//! The steps that one writer or one log timed.

use super::{quantile::weighted_quantile, stretches::Progress};
use crate::ids::RankIndex;

/// The time from one step's end to that of the next, or of a later one where a log skips some.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TimedSteps {
    pub from_us: u64,
    pub to_us: u64,
    /// Above 0.
    pub count: u64,
    /// A marked span's own length. Otherwise the mean of these steps.
    pub step_us: f64,
    /// The rate that the log's line gave.
    pub value: Option<f64>,
}

impl TimedSteps {
    pub fn between(from_us: u64, to_us: u64, count: u64) -> Self {
        Self { from_us, to_us, count, step_us: (to_us - from_us) as f64 / count as f64, value: None }
    }

    pub fn length_us(&self) -> u64 {
        self.to_us - self.from_us
    }
}

#[derive(Clone, Debug, Default)]
pub struct StepSeries {
    pub rank: Option<RankIndex>,
    /// In time order. Between two runs of a counter lies time that none of them covers.
    pub items: Vec<TimedSteps>,
}

impl StepSeries {
    pub fn step_count(&self) -> u64 {
        self.items.iter().fold(0, |sum, item| sum.saturating_add(item.count))
    }

    pub fn covered_us(&self) -> u64 {
        self.items.iter().fold(0, |sum, item| sum.saturating_add(item.length_us()))
    }

    pub fn steps_per_s(&self) -> Option<f64> {
        (self.covered_us() > 0).then(|| 1e6 * self.step_count() as f64 / self.covered_us() as f64)
    }

    /// The time of a step that this share of all steps do not exceed.
    pub fn step_us_at(&self, share: f64) -> Option<f64> {
        weighted_quantile(self.items.iter().map(|item| (item.step_us, item.count as f64)).collect(), share)
    }

    /// Whether most steps have no time of their own, which makes them look more even than they are.
    pub fn is_averaged(&self) -> bool {
        self.items.iter().filter(|item| item.count == 1).count() as u64 <= self.step_count() / 2
    }

    pub fn progress(&self) -> Vec<Progress> {
        let progress =
            |item: &TimedSteps| Progress { from_us: item.from_us, to_us: item.to_us, amount: item.count as f64 };
        self.items.iter().map(progress).collect()
    }

    /// For a server, whose speed is that of each answer however seldom it is asked.
    pub fn progress_while_busy(&self) -> Vec<Progress> {
        self.items.iter().map(|item| Progress::at_rate(item.from_us, item.to_us, 1e6 / item.step_us.max(1.0))).collect()
    }
}

/// Those that go on for at least half as long as the longest. A brief one is a warm-up, a loading bar or a helper.
pub fn lasting<'a>(series: impl Iterator<Item = &'a StepSeries> + Clone) -> impl Iterator<Item = &'a StepSeries> {
    let longest_us = series.clone().map(StepSeries::covered_us).max().unwrap_or(0);
    series.filter(move |one| one.covered_us() >= longest_us.div_ceil(2).max(1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_for_many_steps_counts_as_that_many() {
        let items = vec![TimedSteps::between(0, 980, 98), TimedSteps::between(980, 2000, 2)];
        let series = StepSeries { rank: None, items };
        assert_eq!([0.5, 0.95, 0.99].map(|share| series.step_us_at(share)), [Some(10.0), Some(10.0), Some(510.0)]);
        assert_eq!((series.steps_per_s(), series.is_averaged()), (Some(50_000.0), true));
    }
}
