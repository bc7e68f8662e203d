//! Colour scales and their legends. Each scale runs from dark to light or back, so it reads without hue.

use plotters::prelude::*;

use super::sheet::{LINE_PX, MARGIN_PX, Sheet};
use crate::{model::timelines::NO_DATA, views::picture::Style};

/// Viridis has no grey, so no data cannot be taken for a value.
pub const NO_DATA_COLOUR: RGBColor = RGBColor(215, 215, 215);

const BAR_PX: i32 = 260;
const SWATCH_PX: (i32, i32) = (24, 12);

pub struct Scale {
    pub title: String,
    /// Two or more rising values, which lie evenly along the colours.
    pub stops: Vec<f64>,
    pub format_value: fn(f64) -> String,
    /// Whether values can pass the last stop.
    pub is_open: bool,
    pub ramp: fn(f64) -> RGBColor,
}

impl Scale {
    pub fn of_pct(title: String, stops: &[f64]) -> Self {
        Self { title, stops: stops.to_vec(), format_value: |pct| format!("{pct:.0}%"), is_open: false, ramp: viridis }
    }

    pub fn colour(&self, value: f64) -> RGBColor {
        let step = self.stops.partition_point(|&stop| stop <= value).clamp(1, self.stops.len() - 1) - 1;
        let within = ((value - self.stops[step]) / (self.stops[step + 1] - self.stops[step])).clamp(0.0, 1.0);
        (self.ramp)((step as f64 + within) / (self.stops.len() - 1) as f64)
    }

    /// The colour of each byte of a timeline.
    pub fn palette(&self, value_of: fn(u8) -> f64) -> Vec<RGBColor> {
        (0..=u8::MAX).map(|byte| if byte == NO_DATA { NO_DATA_COLOUR } else { self.colour(value_of(byte)) }).collect()
    }

    /// Below all else, followed by the swatches.
    pub fn draw_legend(&self, sheet: &mut Sheet, swatches: &[(RGBColor, String)]) {
        let top_px = sheet.bottom_px + 14;
        let middle_px = top_px + SWATCH_PX.1 / 2;
        sheet.text(&self.title, (MARGIN_PX, middle_px), Style::PLAIN);
        let mut left_px = MARGIN_PX + sheet.width_px(&self.title, Style::PLAIN) + 18;
        for x_px in (0..BAR_PX).step_by(4) {
            let colour = (self.ramp)(f64::from(x_px) / f64::from(BAR_PX - 4));
            sheet.fill((left_px + x_px, top_px), (4, SWATCH_PX.1), colour);
        }
        let last = self.stops.len() - 1;
        for (index, &stop) in self.stops.iter().enumerate() {
            let label =
                format!("{}{}", if self.is_open && index == last { "≥" } else { "" }, (self.format_value)(stop));
            let x_px = left_px + BAR_PX * index as i32 / last as i32;
            sheet.text(&label, (x_px, middle_px + LINE_PX + 1), Style::FAINT.centred());
        }
        left_px += BAR_PX + 40;
        for (colour, meaning) in swatches {
            sheet.fill((left_px, top_px), SWATCH_PX, *colour);
            sheet.text(meaning, (left_px + SWATCH_PX.0 + 6, middle_px), Style::PLAIN);
            left_px += SWATCH_PX.0 + sheet.width_px(meaning, Style::PLAIN) + 26;
        }
    }
}

pub fn viridis(share: f64) -> RGBColor {
    ViridisRGB::get_color(share)
}

/// From orange to nearly black, for marks on a pale ground.
pub fn embers(share: f64) -> RGBColor {
    let mix = |from: f64, to: f64| (from + (to - from) * share) as u8;
    RGBColor(mix(240.0, 70.0), mix(140.0, 8.0), mix(20.0, 0.0))
}
