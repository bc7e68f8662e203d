//! Values kept in a byte a column.

use std::ops::Range;

use base64::{Engine, engine::general_purpose::STANDARD};
use serde::{Serialize, Serializer};

pub const NO_DATA: u8 = u8::MAX;

/// Neighbouring bytes of the logarithmic scale differ by 6%, and the highest stands for two million.
const LOG_STEPS_PER_DECADE: f64 = 40.0;

/// Serialised as base64.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Bytes(pub Vec<u8>);

impl Serialize for Bytes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&STANDARD.encode(&self.0))
    }
}

impl Bytes {
    pub fn unknown(length: usize) -> Self {
        Self(vec![NO_DATA; length])
    }

    pub fn keep_peak(&mut self, columns: Range<usize>, value: u8) {
        for peak in &mut self.0[columns] {
            if *peak == NO_DATA || *peak < value {
                *peak = value;
            }
        }
    }

    /// `None` if there is no data at all.
    pub fn peak(&self) -> Option<u8> {
        self.0.iter().copied().filter(|&byte| byte != NO_DATA).max()
    }
}

pub fn pct_byte(pct: f64) -> u8 {
    pct.round().clamp(0.0, 100.0) as u8
}

/// Zero stands for less than a half.
pub fn log_byte(value: f64) -> u8 {
    if value < 0.5 { 0 } else { (1.0 + LOG_STEPS_PER_DECADE * value.log10()).round().clamp(1.0, 254.0) as u8 }
}

pub fn log_value(byte: u8) -> f64 {
    if byte == 0 { 0.0 } else { 10f64.powf(f64::from(byte - 1) / LOG_STEPS_PER_DECADE) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{model::columns::Columns, replay::window::Window};

    const SECOND_US: u64 = 1_000_000;

    #[test]
    fn one_busy_second_in_a_day_stays_visible_and_no_data_is_not_zero() {
        let columns = Columns::new(Window { from_us: 0, to_us: 86_400 * SECOND_US }, 0, SECOND_US, 360);
        let mut busy = Bytes::unknown(columns.count);
        for second in 4000..6000 {
            let value = if second == 5000 { 100 } else { 0 };
            busy.keep_peak(columns.of(second * SECOND_US, (second + 1) * SECOND_US), value);
        }
        assert_eq!(columns.count, 360);
        assert_eq!([0, 19, 20, 21].map(|column| busy.0[column]), [NO_DATA, 0, 100, 0]);
    }

    #[test]
    fn the_logarithmic_scale_is_within_three_percent_and_never_reads_as_no_data() {
        for value in [1.0, 7.0, 100.0, 23_456.0, 1e6] {
            assert!((log_value(log_byte(value)) / value - 1.0).abs() < 0.03, "{value}");
        }
        assert_eq!([0.0, 0.4, 0.6, 1e30].map(log_byte), [0, 0, 1, 254]);
    }
}
