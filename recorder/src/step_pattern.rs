//! `--step-match`: which lines end a step, and the numbers in them.

use regex_lite::Regex;
use schema::bundle::StepSource;

/// What tqdm prints after its bar: `17/100 [00:03<00:15,  5.21it/s`. Without a total it is `17it [00:03, `, and a slow
/// bar gives `1.92s/it`. Bars of bytes do not match.
macro_rules! tqdm_statistics {
    () => {
        concat!(
            r"(?<step>\d+)(?:/(?<total>\d+)|/\?| ?[A-Za-z]*[a-z]) \[[\d:]+(?:<[\d:?]+)?, *",
            r"(?:(?<step_s>[\d.]+)s/ ?[A-Za-z]*[a-z]|(?:(?<value>[\d.]+)|\?) ?[A-Za-z]*[a-z]/s)"
        )
    };
}

#[derive(Clone, Copy)]
struct Named {
    name: &'static str,
    regex: &'static str,
    /// Part of every match, and much cheaper to look for.
    literal: &'static str,
    value_unit: &'static str,
    is_periodic: bool,
    skips_nested_bars: bool,
}

const TQDM: Named = Named {
    name: "tqdm",
    regex: concat!(r"(?:^|[ |])", tqdm_statistics!()),
    literal: " [",
    value_unit: "steps/s",
    is_periodic: false,
    skips_nested_bars: false,
};

const NAMED: [Named; 4] = [
    TQDM,
    // The training bar has no description, unlike those of loading and mapping. Evaluation's is nested in it.
    Named {
        name: "hf-trainer",
        regex: concat!(r"^ *\d+%\|(?:[^|]*\|)? ", tqdm_statistics!()),
        skips_nested_bars: true,
        ..TQDM
    },
    Named {
        name: "megatron",
        regex: r"iteration +(?<step>\d+)/ *\d+ \|.*?elapsed time per iteration \(ms\): *(?<step_ms>[\d.]+)",
        literal: "elapsed time per iteration",
        ..TQDM
    },
    Named {
        name: "vllm",
        regex: r"(?:Engine (?<series>\d+): )?Avg prompt throughput: .*?Avg generation throughput: (?<value>[\d.]+) tokens/s",
        literal: "Avg generation throughput",
        value_unit: "tokens/s",
        is_periodic: true,
        ..TQDM
    },
];

#[derive(Clone)]
pub struct Pattern {
    regex: Regex,
    named: Option<Named>,
}

/// What a matching line says.
#[derive(Debug, PartialEq)]
pub struct Match<'a> {
    /// Where in the line the match ends.
    pub end: usize,
    pub series: &'a str,
    pub counter: Option<u64>,
    pub total: Option<u64>,
    pub value: Option<f64>,
}

impl Pattern {
    pub fn parse(text: &str) -> Result<Self, String> {
        let named = NAMED.into_iter().find(|named| named.name == text);
        let regex = Regex::new(named.map_or(text, |named| named.regex)).map_err(|error| error.to_string())?;
        Ok(Self { regex, named })
    }

    pub fn names() -> String {
        NAMED.map(|named| named.name).join(", ")
    }

    /// The record of a source that is read with this pattern.
    pub fn describe(&self, id: u32, path: Option<String>) -> StepSource {
        let has_step_time = self.regex.capture_names().any(|name| matches!(name, Some("step_s" | "step_ms")));
        let value_unit = self.named.map(|named| named.value_unit).or(has_step_time.then_some("steps/s"));
        StepSource {
            id,
            path,
            pattern_name: self.named.map(|named| named.name.to_owned()),
            value_unit: value_unit.map(str::to_owned),
            is_periodic: self.named.is_some_and(|named| named.is_periodic),
            ..StepSource::default()
        }
    }

    pub fn skips_nested_bars(&self) -> bool {
        self.named.is_some_and(|named| named.skips_nested_bars)
    }

    pub fn find<'a>(&self, line: &'a str) -> Option<Match<'a>> {
        if self.named.is_some_and(|named| !line.contains(named.literal)) {
            return None;
        }
        let groups = self.regex.captures(line)?;
        let digits = |name| Some(groups.name(name)?.as_str().trim().replace([',', '_'], ""));
        let number = |name| digits(name)?.parse::<f64>().ok();
        let value =
            number("value").or_else(|| Some(1.0 / number("step_s")?)).or_else(|| Some(1e3 / number("step_ms")?));
        Some(Match {
            end: groups.get(0)?.end(),
            series: groups.name("series").map_or("", |series| series.as_str()),
            counter: digits("step").and_then(|digits| digits.parse().ok()),
            total: digits("total").and_then(|digits| digits.parse().ok()),
            value: value.filter(|value| value.is_finite()),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn numbers(pattern: &str, line: &str) -> Option<(Option<u64>, Option<f64>)> {
        Pattern::parse(pattern).unwrap().find(line).map(|found| (found.counter, found.value))
    }

    #[test]
    fn tqdm_is_read_in_each_of_its_forms() {
        for (line, counter, value) in [
            ("  0%|          | 0/100 [00:00<?, ?it/s]", 0, None),
            ("Epoch 1/3:  17%|█▋        | 17/100 [00:03<00:15,  5.25it/s, loss=0.3]", 17, Some(5.25)),
            (" 50%|#####     | 2/4 [1:00:08<1:00:08,  4.00s/batch]", 2, Some(0.25)),
            ("17it [00:03,  5.00it/s]", 17, Some(5.0)),
            ("train: 17 steps [00:03,  5.00 steps/s]", 17, Some(5.0)),
            ("Epoch 0: |          | 17/? [00:03<00:00,  5.00it/s, v_num=1]", 17, Some(5.0)),
        ] {
            assert_eq!(numbers("tqdm", line), Some((Some(counter), value)), "{line}");
        }
        assert_eq!(numbers("tqdm", "config.json: 100%|██| 570/570 [00:00<00:00, 1.20MB/s]"), None);
    }

    #[test]
    fn only_the_trainer_s_own_bar_is_hf_trainer_s() {
        let bar = " 17%|█▋        | 17/100 [00:03<00:15,  2.00s/it]";
        assert_eq!(numbers("hf-trainer", bar), Some((Some(17), Some(0.5))));
        assert_eq!(numbers("hf-trainer", &format!("Loading checkpoint shards: {bar}")), None);
    }

    #[test]
    fn megatron_s_time_becomes_a_rate() {
        let line = " [2026-01-01 12:00:00] iteration      200/  250000 | consumed samples:       204800 | \
                    elapsed time per iteration (ms): 250.0 | learning rate: 1.5E-05 |";
        assert_eq!(numbers("megatron", line), Some((Some(200), Some(4.0))));
    }

    #[test]
    fn vllm_s_engines_are_told_apart() {
        let rates = "Avg prompt throughput: 9.0 tokens/s, Avg generation throughput: 812.5 tokens/s, Running: 3 reqs";
        let pattern = Pattern::parse("vllm").unwrap();
        for (prefix, series) in [("INFO 01-01 12:00:00 [loggers.py:1] Engine 002: ", "002"), ("INFO ", "")] {
            let line = format!("{prefix}{rates}");
            assert_eq!(pattern.find(&line).map(|found| (found.series, found.value)), Some((series, Some(812.5))));
        }
    }

    #[test]
    fn what_is_no_finite_number_is_unknown() {
        let pattern = r"(?<step>\S+) (?<value>\S+)";
        assert_eq!(numbers(pattern, "1,200 3,400.5"), Some((Some(1200), Some(3400.5))));
        assert_eq!(numbers(pattern, "99999999999999999999 nan"), Some((None, None)));
        assert_eq!(numbers(r"(?<step_s>\d+)", "0"), Some((None, None)));
    }
}
