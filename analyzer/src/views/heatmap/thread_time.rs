//! Thread by time: the wait for a CPU. Also the row labels that both charts of threads use.

use std::cmp::Reverse;

use super::{
    Heatmap,
    scale::Scale,
    sheet::{LINE_PX, MARGIN_PX, Sheet},
    time_plot::TimePlot,
};
use crate::{
    format::{or_dash, pct},
    ids::ProcessIndex,
    model::{
        devices::Device,
        timelines::{Reason, ThreadSeries},
    },
    views::picture::Style,
};

const MAX_ROWS: usize = 40;
/// Below this many rows, threads that hardly waited are shown too.
const LEAST_ROWS: usize = 12;
const LEAST_WAIT_PCT: u8 = 3;
const NAME_PX: i32 = 230;

pub struct ThreadRow<'a> {
    pub series: &'a ThreadSeries,
    pub process: ProcessIndex,
    pub device: Option<&'a Device>,
}

/// The most important first.
pub fn thread_rows<'a>(heatmap: &Heatmap<'a>) -> Vec<ThreadRow<'a>> {
    let model = heatmap.model;
    let row = |series: &'a ThreadSeries| {
        let process = model.process_of(series.thread);
        let device = model.jobs.members[process].device.and_then(|id| model.hardware.devices.with_id(id));
        ThreadRow { series, process, device }
    };
    heatmap.timelines.threads.iter().map(row).collect()
}

/// The columns left of the rows: the device if any has one, the name and the tid.
pub struct RowLabels {
    name_px: i32,
    pub right_px: i32,
}

impl RowLabels {
    pub fn new(heatmap: &Heatmap, sheet: &Sheet, rows: &[ThreadRow]) -> Self {
        let name_px = MARGIN_PX + 14 + if rows.iter().any(|row| row.device.is_some()) { 58 } else { 0 };
        let widths_px = rows.iter().map(|row| sheet.width_px(&heatmap.thread_name(row.series).0, Style::PLAIN));
        Self { name_px, right_px: name_px + widths_px.max().unwrap_or(0).clamp(60, NAME_PX) + 76 }
    }

    pub fn draw_heading(&self, sheet: &mut Sheet, y_px: i32) {
        sheet.text(&t!("thread"), (self.name_px, y_px), Style::FAINT);
        sheet.text("TID", (self.right_px - 10, y_px), Style::FAINT.right());
    }

    pub fn draw(&self, heatmap: &Heatmap, sheet: &mut Sheet, row: &ThreadRow, y_px: i32) {
        let (name, tid) = heatmap.thread_name(row.series);
        sheet.text(&row.device.map(Device::label).unwrap_or_default(), (MARGIN_PX, y_px), Style::FAINT);
        if row.series.reason == Reason::Finding {
            sheet.text("●", (self.name_px - 14, y_px), Style::PLAIN);
        }
        sheet.text_within(&name, (self.name_px, y_px), NAME_PX, Style::PLAIN);
        sheet.text(&tid.to_string(), (self.right_px - 10, y_px), Style::FAINT.right());
    }
}

pub fn finding_note(rows: &[ThreadRow]) -> Option<String> {
    rows.iter().any(|row| row.series.reason == Reason::Finding).then(|| t!("● marks a finding's victim or culprit."))
}

pub fn draw(heatmap: &Heatmap, sheet: &mut Sheet) {
    let totals = |row: &ThreadRow| &heatmap.model.activity.threads[row.series.thread];
    let has_waited =
        |row: &ThreadRow| row.series.reason == Reason::Finding || row.series.wait.peak() >= Some(LEAST_WAIT_PCT);
    let worst_first = |row: &ThreadRow| Reverse((row.series.wait.peak(), totals(row).wait_us));
    let mut rows = thread_rows(heatmap);
    rows.sort_by_cached_key(|row| (!has_waited(row), row.series.reason, worst_first(row)));
    rows.truncate(rows.iter().filter(|row| has_waited(row)).count().clamp(LEAST_ROWS, MAX_ROWS));
    rows.sort_by_cached_key(|row| (row.series.reason != Reason::Finding, worst_first(row)));

    let labels = RowLabels::new(heatmap, sheet, &rows);
    let scale = Scale::of_pct(t!("waiting"), &[0.0, 5.0, 10.0, 25.0, 50.0, 100.0]);
    let plot = TimePlot::new(heatmap, scale, f64::from, (labels.right_px, labels.right_px.max(380) + 720));
    let (peak_px, mean_px, heading_px) = (plot.right_px + 50, plot.right_px + 110, sheet.bottom_px + LINE_PX / 2);
    labels.draw_heading(sheet, heading_px);
    sheet.text(&t!("peak"), (peak_px, heading_px), Style::FAINT.right());
    sheet.text(&t!("mean"), (mean_px, heading_px), Style::FAINT.right());
    let (row_px, mut top_px) = (if rows.len() > LEAST_ROWS { 18 } else { 24 }, heading_px + 12);
    for row in &rows {
        let y_px = top_px + row_px / 2;
        labels.draw(heatmap, sheet, row, y_px);
        plot.draw_row(sheet, &row.series.wait, top_px, row_px - 1);
        let peak = or_dash(row.series.wait.peak().map(|peak_pct| format!("{peak_pct}%")));
        sheet.text(&peak, (peak_px, y_px), Style::PLAIN.right());
        sheet.text(&pct(totals(row).wait_pct()), (mean_px, y_px), Style::PLAIN.right());
        top_px += row_px;
    }
    plot.finish(sheet, top_px, [finding_note(&rows), heatmap.left_out_note(rows.len())]);
}
