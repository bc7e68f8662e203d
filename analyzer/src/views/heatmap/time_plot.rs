//! What the heatmaps over time share: rows of columns, the time axis and its notes.

use plotters::style::RGBColor;
use schema::host::format_duration_us;

use super::{
    Heatmap,
    scale::{NO_DATA_COLOUR, Scale},
    sheet::{LINE_PX, MARGIN_PX, Sheet},
};
use crate::{
    format::offset,
    model::timelines::{Bytes, Timelines},
    views::{
        marks::{MarkRow, mark_rows},
        picture::Style,
    },
};

const GAP_COLOUR: RGBColor = RGBColor(213, 94, 0);
const MARK_RGB: [f64; 3] = [90.0, 50.0, 130.0];
const STEPS_S: [f64; 17] =
    [0.1, 0.2, 0.5, 1.0, 2.0, 5.0, 10.0, 15.0, 30.0, 60.0, 120.0, 300.0, 600.0, 1800.0, 3600.0, 7200.0, 14_400.0];

pub struct TimePlot<'a> {
    timelines: &'a Timelines,
    marks: Vec<MarkRow>,
    scale: Scale,
    palette: Vec<RGBColor>,
    left_px: i32,
    pub right_px: i32,
}

impl<'a> TimePlot<'a> {
    pub fn new(heatmap: &Heatmap<'a>, scale: Scale, value_of: fn(u8) -> f64, span_px: (i32, i32)) -> Self {
        let (timelines, marks) =
            (heatmap.timelines, mark_rows(&heatmap.model.recording, heatmap.marks, heatmap.model.window));
        Self { timelines, marks, palette: scale.palette(value_of), scale, left_px: span_px.0, right_px: span_px.1 }
    }

    fn x_px(&self, at_s: f64) -> i32 {
        let columns = &self.timelines.columns;
        let share = ((at_s - columns.from_s) / (columns.to_s - columns.from_s)).clamp(0.0, 1.0);
        self.left_px + (share * f64::from(self.right_px - self.left_px)).round() as i32
    }

    /// The last column keeps some width, however short it is.
    fn edge_px(&self, column: usize) -> i32 {
        let columns = &self.timelines.columns;
        let start_px = self.x_px(columns.from_s + column as f64 * columns.column_s).min(self.right_px - 1);
        if column == columns.count { self.right_px } else { start_px }
    }

    pub fn draw_row(&self, sheet: &mut Sheet, values: &Bytes, top_px: i32, height_px: i32) {
        let (mut column, mut left_px) = (0, self.left_px);
        for run in values.0.chunk_by(|one, next| one == next) {
            column += run.len();
            let right_px = self.edge_px(column);
            sheet.fill((left_px, top_px), (right_px - left_px, height_px), self.palette[usize::from(run[0])]);
            left_px = right_px;
        }
    }

    /// Gives the place below them.
    fn draw_marks(&self, sheet: &mut Sheet, mut top_px: i32) -> i32 {
        let x_px = |share: f64| self.left_px + (share * f64::from(self.right_px - self.left_px)).round() as i32;
        for row in &self.marks {
            let middle_px = top_px + 3 + LINE_PX / 2;
            sheet.text_within(
                &row.label,
                (self.left_px - 8, middle_px),
                self.left_px - 8 - MARGIN_PX,
                Style::FAINT.right(),
            );
            for cell in &row.cells {
                let [red, green, blue] =
                    MARK_RGB.map(|full| (255.0 - (255.0 - full) * (0.2 + 0.8 * cell.weight)) as u8);
                let (left_px, colour) = (x_px(cell.from).min(self.right_px - 2), RGBColor(red, green, blue));
                let width_px = (x_px(cell.to) - left_px - 1).max(2);
                sheet.fill(
                    (left_px, top_px + 4),
                    (if cell.text.is_some() { 2 } else { width_px }, LINE_PX - 1),
                    colour,
                );
                if let Some(text) = &cell.text {
                    sheet.fill((left_px, top_px + LINE_PX + 1), (width_px, 2), colour);
                    let (at_px, style) = if cell.is_text_before {
                        (left_px - 4, Style::PLAIN.right())
                    } else {
                        (left_px + 6, Style::PLAIN)
                    };
                    sheet.text(text, (at_px, middle_px - 1), style);
                }
            }
            top_px += LINE_PX + 4;
        }
        top_px
    }

    /// The marks, the axis, the legend and the notes, below the rows.
    pub fn finish(self, sheet: &mut Sheet, top_px: i32, notes: impl IntoIterator<Item = Option<String>>) {
        let Timelines { columns, gaps_s, .. } = self.timelines;
        // A gap within a column would not show in the rows.
        for &(from_s, to_s) in gaps_s {
            sheet.fill((self.x_px(from_s), top_px), ((self.x_px(to_s) - self.x_px(from_s)).max(2), 5), GAP_COLOUR);
        }
        let top_px = self.draw_marks(sheet, top_px);
        let length_s = columns.to_s - columns.from_s;
        let is_roomy = |step_s: &f64| length_s / step_s <= 12.0 && *step_s >= columns.column_s.min(1.0);
        let step_s = STEPS_S.into_iter().find(is_roomy).unwrap_or((length_s / 36_000.0).ceil() * 3600.0);
        // Samples come a moment after the round times that they stand for.
        let first_step = (columns.from_s / step_s - 0.02).ceil();
        let ticks_s = (0..=13).map(|step| (first_step + f64::from(step)) * step_s);
        let in_hours = step_s >= 1800.0;
        for at_s in ticks_s.filter(|&at_s| at_s <= columns.to_s + 0.02 * step_s) {
            let x_px = self.x_px(at_s).min(self.right_px - 1);
            sheet.fill((x_px, top_px), (1, 6), Style::FAINT.colour);
            sheet.text(&offset(if in_hours { at_s / 60.0 } else { at_s }), (x_px, top_px + 16), Style::PLAIN.centred());
        }
        let caption =
            if in_hours { t!("hours:minutes into the recording") } else { t!("minutes:seconds into the recording") };
        sheet.text(&caption, ((self.left_px + self.right_px) / 2, top_px + 35), Style::FAINT.centred());

        let mut swatches = vec![(NO_DATA_COLOUR, t!("no data"))];
        swatches.extend((!gaps_s.is_empty()).then(|| (GAP_COLOUR, t!("samples lost"))));
        self.scale.draw_legend(sheet, &swatches);
        let binning = (columns.intervals_per_column > 1).then(|| {
            let length = format_duration_us((columns.column_s * 1e6) as u64);
            t!("A column is {length} long and shows its highest value.", length)
        });
        sheet.notes([binning].into_iter().chain(notes));
    }
}
