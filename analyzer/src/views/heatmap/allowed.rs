//! How many threads may run on each CPU, in rows of 32.

use super::{
    Heatmap,
    cpu_time::draw_node_labels,
    scale::{Scale, viridis},
    sheet::Sheet,
};
use crate::views::{picture::Style, topology::ink_on};

const CPUS_PER_ROW: usize = 32;
const LEFT_PX: i32 = 120;

pub fn draw(heatmap: &Heatmap, sheet: &mut Sheet) {
    let timelines = heatmap.timelines;
    let most = timelines.cpus.iter().map(|cpu| cpu.allowed_threads).max().unwrap_or(0).max(1);
    let mut stops = vec![0.0, most as f64];
    if most % 2 == 0 {
        stops.insert(1, (most / 2) as f64);
    }
    let scale = Scale {
        title: t!("threads"),
        stops,
        format_value: |count| format!("{count:.0}"),
        is_open: false,
        ramp: viridis,
    };
    let widest = heatmap.cpus_by_node().map(<[_]>::len).max().unwrap_or(1).min(CPUS_PER_ROW) as i32;
    let width_px = (1100 / widest).min(64).max(sheet.width_px(&most.to_string(), Style::PLAIN) + 8);
    let height_px = 38;

    let mut top_px = sheet.bottom_px;
    for group in heatmap.cpus_by_node() {
        let group_px = group.len().div_ceil(CPUS_PER_ROW) as i32 * height_px;
        draw_node_labels(sheet, heatmap.node_labels(group[0].node), top_px, group_px);
        for row in group.chunks(CPUS_PER_ROW) {
            for (cpu, index) in row.iter().zip(0..) {
                let (left_px, colour) = (LEFT_PX + index * width_px, scale.colour(cpu.allowed_threads as f64));
                let style = Style { colour: ink_on(colour), ..Style::PLAIN };
                sheet.fill((left_px, top_px), (width_px - 1, height_px - 1), colour);
                sheet.text(&cpu.id.to_string(), (left_px + 3, top_px + 9), Style { size_px: 11, ..style });
                sheet.text(&cpu.allowed_threads.to_string(), (left_px + width_px / 2, top_px + 25), style.centred());
            }
            top_px += height_px;
        }
        top_px += 8;
    }
    scale.draw_legend(sheet, &[]);
    sheet.notes([Some(tn!(
        timelines.allowed_of,
        "The small number is the CPU. The masks of {count} thread are counted, asleep or not, as last seen.",
        "The small number is the CPU. The masks of {count} threads are counted, asleep or not, as last seen."
    ))]);
}
