//! Rows of boxes along one time axis, which the page draws without its script. Places are percent of the axis.

use serde::Serialize;

use super::marks::MarkRow;
use crate::format::rounded;

pub const STRIP_PX: f64 = 16.0;

#[derive(Serialize)]
pub struct Strip {
    pub label: String,
    pub height_px: f64,
    pub boxes: Vec<Patch>,
    pub texts: Vec<Text>,
}

#[derive(Serialize)]
pub struct Patch {
    from_pct: f64,
    width_pct: f64,
    top_px: f64,
    height_px: f64,
    /// A class of the page's style.
    paint: &'static str,
    opacity: f64,
    description: Option<String>,
}

#[derive(Serialize)]
pub struct Text {
    at_pct: f64,
    text: String,
    /// SVG's `text-anchor`.
    anchor: &'static str,
}

/// What stays visible on the narrowest page.
const LEAST_WIDTH_PCT: f64 = 0.2;

impl Strip {
    pub fn new(label: String, height_px: f64) -> Self {
        Self { label, height_px, boxes: Vec::new(), texts: Vec::new() }
    }

    /// Columns of equal width, in each of which the shares lie on top of each other. `None` is no data.
    pub fn stacked<const N: usize>(
        label: String,
        height_px: f64,
        paints: [&'static str; N],
        columns: &[Option<[f64; N]>],
    ) -> Self {
        let mut strip = Self::new(label, height_px);
        let heights_px: Vec<_> = columns
            .iter()
            .map(|shares| shares.map(|all| all.map(|share| (share * height_px * 2.0).round() / 2.0)))
            .collect();
        let mut first = 0;
        for run in heights_px.chunk_by(|one, next| one == next) {
            let [from, to] = [first, first + run.len()].map(|column| column as f64 / columns.len() as f64);
            first += run.len();
            let Some(heights_px) = run[0] else { continue };
            strip.add((from, to), (0.0, height_px), "ground");
            let mut top_px = height_px;
            for (height_px, paint) in heights_px.into_iter().zip(paints).filter(|&(height_px, _)| height_px > 0.0) {
                top_px -= height_px;
                strip.add((from, to), (top_px, height_px), paint);
            }
        }
        strip
    }

    pub fn of_marks(row: MarkRow) -> Self {
        let mut strip = Self::new(row.label, STRIP_PX);
        for cell in row.cells {
            // A span with a text is a rule under it, so that the text stays readable.
            let is_rule = cell.text.is_some() && cell.to > cell.from;
            if is_rule {
                strip.add((cell.from, cell.to), (STRIP_PX - 3.0, 2.0), "marked");
            }
            let to = if is_rule { cell.from } else { cell.to - ((cell.to - cell.from) / 4.0).min(0.001) };
            let patch = strip.add((cell.from, to), (2.0, STRIP_PX - 3.0), "marked");
            (patch.opacity, patch.description) = (rounded(0.2 + 0.8 * cell.weight), Some(cell.description));
            if let Some(text) = cell.text {
                let (at, anchor) =
                    if cell.is_text_before { (cell.from - 0.005, "end") } else { (cell.from + 0.006, "start") };
                strip.write(at, text, anchor);
            }
        }
        strip
    }

    /// `from` and `to` are shares of the axis.
    pub fn add(&mut self, (from, to): (f64, f64), (top_px, height_px): (f64, f64), paint: &'static str) -> &mut Patch {
        let [from_pct, to_pct] = [from, to].map(|share| rounded(100.0 * share));
        let (from_pct, width_pct) =
            (from_pct.min(100.0 - LEAST_WIDTH_PCT), rounded(to_pct - from_pct).max(LEAST_WIDTH_PCT));
        let place = self.boxes.len();
        self.boxes.push(Patch { from_pct, width_pct, top_px, height_px, paint, opacity: 1.0, description: None });
        &mut self.boxes[place]
    }

    pub fn write(&mut self, at: f64, text: String, anchor: &'static str) {
        self.texts.push(Text { at_pct: rounded(100.0 * at), text, anchor });
    }
}

impl Patch {
    pub fn describe(&mut self, description: String) {
        self.description = Some(description);
    }
}
