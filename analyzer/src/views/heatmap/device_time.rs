//! Device utilisation by time.

use super::{
    Heatmap,
    cpu_time::draw_node_labels,
    scale::Scale,
    sheet::{LINE_PX, Sheet},
    time_plot::TimePlot,
};
use crate::{model::timelines::NO_DATA, views::picture::Style};

const SPAN_PX: (i32, i32) = (180, 1090);
const ROW_PX: i32 = 26;

pub fn draw(heatmap: &Heatmap, sheet: &mut Sheet) {
    let scale = Scale::of_pct(t!("utilisation"), &[0.0, 25.0, 50.0, 75.0, 100.0]);
    let plot = TimePlot::new(heatmap, scale, f64::from, SPAN_PX);
    let mut rows: Vec<_> = heatmap.model.hardware.devices.list.iter().zip(&heatmap.timelines.devices).collect();
    rows.sort_by_key(|(device, _)| (device.node.is_none(), device.node, device.id));

    sheet.text(&t!("range"), (plot.right_px + 12, sheet.bottom_px + LINE_PX / 2), Style::FAINT);
    let mut top_px = sheet.bottom_px + 4;
    for group in rows.chunk_by(|one, next| one.0.node == next.0.node) {
        let [node, _] = heatmap.node_labels(group[0].0.node);
        draw_node_labels(sheet, [node, String::new()], top_px, group.len() as i32 * ROW_PX);
        for (device, series) in group {
            let (middle_px, half_px) = (top_px + ROW_PX / 2 - 1, ROW_PX / 2 - 1);
            sheet.text(&device.label(), (SPAN_PX.0 - 8, middle_px), Style::PLAIN.right());
            plot.draw_row(sheet, &series.peak, top_px, half_px);
            plot.draw_row(sheet, &series.low, middle_px, half_px);
            let range = match (series.low.0.iter().min().filter(|&&low| low != NO_DATA), series.peak.peak()) {
                (Some(&low), Some(peak)) if low < peak => format!("{low}-{peak}%"),
                (_, Some(peak)) => format!("{peak}%"),
                _ => "-".to_owned(),
            };
            sheet.text(&range, (plot.right_px + 12, middle_px), Style::PLAIN);
            top_px += ROW_PX;
        }
        top_px += 6;
    }
    let is_split = rows.iter().any(|(_, series)| series.low != series.peak);
    let note = is_split.then(|| t!("The lower half of each row shows the column's lowest reading."));
    plot.finish(sheet, top_px - 7, [note]);
}
