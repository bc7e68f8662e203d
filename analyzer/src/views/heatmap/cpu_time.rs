//! CPU by time: busy, run-queue wait or device interrupts.

use schema::host::CpuId;

use super::{
    Heatmap, Kind,
    scale::{Scale, viridis},
    sheet::{LINE_PX, MARGIN_PX, Sheet},
    time_plot::TimePlot,
};
use crate::{
    model::timelines::{Bytes, CpuSeries, log_value},
    views::picture::Style,
};

const SPAN_PX: (i32, i32) = (160, 1090);
const GROUP_GAP_PX: i32 = 6;

/// Where rows are too thin for a figure each, this many of the highest are named.
const NAMED_CPUS: usize = 24;

pub fn draw(heatmap: &Heatmap, sheet: &mut Sheet) {
    let (kind, cpus) = (heatmap.kind, &heatmap.timelines.cpus);
    let value_of: fn(u8) -> f64 = if kind == Kind::Busy { f64::from } else { log_value };
    let plot = TimePlot::new(heatmap, scale(kind), value_of, SPAN_PX);
    let row_px =
        (780 / cpus.len() as i32).clamp(if cpus.len() > 1024 { 1 } else { 2 }, if cpus.len() > 8 { 26 } else { 48 });
    let rows_per_label = ((LINE_PX + row_px - 1) / row_px).unsigned_abs().next_power_of_two() as usize;
    let heading_px = sheet.bottom_px + LINE_PX / 2;
    sheet.text("CPU", (SPAN_PX.0 - 8, heading_px - 4), Style::FAINT.right());

    let (mut top_px, mut figures) = (heading_px + 12, Vec::new());
    for group in heatmap.cpus_by_node() {
        let height_px = group.len() as i32 * row_px;
        draw_node_labels(sheet, heatmap.node_labels(group[0].node), top_px, height_px);
        for (index, cpu) in group.iter().enumerate() {
            let middle_px = top_px + row_px / 2;
            // One too near the group's end would touch the next group's first.
            let has_room = index == 0 || (group.len() - index) as i32 * row_px + GROUP_GAP_PX >= LINE_PX;
            if index % rows_per_label == 0 && has_room {
                sheet.text(&cpu.id.to_string(), (SPAN_PX.0 - 8, middle_px), Style::PLAIN.right());
            }
            plot.draw_row(sheet, series(kind, cpu), top_px, row_px - i32::from(row_px >= 8));
            let figure = match kind {
                Kind::Busy => heatmap.model.cpu_timeline.rows.get(&cpu.id).and_then(|row| row.mean_pct()),
                _ => series(kind, cpu).peak().map(log_value),
            };
            figures.extend(figure.map(|figure| (figure, cpu.id, middle_px)));
            top_px += row_px;
        }
        top_px += GROUP_GAP_PX;
    }
    let heading = match (kind, rows_per_label) {
        (Kind::Busy, 1) => t!("mean"),
        (Kind::Busy, _) => t!("highest means"),
        (_, 1) => t!("peak"),
        _ => t!("highest peaks"),
    };
    sheet.text(&heading, (plot.right_px + 12, heading_px - 4), Style::FAINT);
    draw_figures(sheet, figures, scale(kind).format_value, rows_per_label > 1);

    let note = match kind {
        Kind::Wait => {
            Some(t!("Each wait counts on the thread's last CPU. Two threads that wait throughout make 200%."))
        }
        Kind::Interrupts => Some(t!("Timers and the CPUs' own signals are left out.")),
        _ => None,
    };
    plot.finish(sheet, top_px - GROUP_GAP_PX + 1, [note]);
}

fn series(kind: Kind, cpu: &CpuSeries) -> &Bytes {
    match kind {
        Kind::Wait => &cpu.wait,
        Kind::Interrupts => &cpu.interrupts,
        _ => &cpu.busy,
    }
}

fn scale(kind: Kind) -> Scale {
    match kind {
        Kind::Wait => Scale { is_open: true, ..Scale::of_pct(t!("waiting"), &[0.0, 5.0, 20.0, 50.0, 100.0, 400.0]) },
        Kind::Interrupts => Scale {
            title: t!("interrupts a second"),
            stops: vec![0.0, 10.0, 100.0, 1e3, 1e4, 1e5],
            format_value: |rate| {
                if rate < 995.0 { format!("{rate:.0}") } else { format!("{}k", two_digits(rate) / 1e3) }
            },
            is_open: true,
            ramp: viridis,
        },
        _ => Scale::of_pct(t!("busy"), &[0.0, 25.0, 50.0, 75.0, 100.0]),
    }
}

fn two_digits(value: f64) -> f64 {
    let unit = 10f64.powf(value.log10().floor() - 1.0);
    (value / unit).round() * unit
}

pub fn draw_node_labels(sheet: &mut Sheet, labels: [String; 2], top_px: i32, height_px: i32) {
    let room = (height_px / LINE_PX).max(1) as usize;
    let lines: Vec<_> = labels.iter().zip([Style::PLAIN, Style::FAINT]).filter(|line| !line.0.is_empty()).collect();
    let first_px = top_px + (height_px - (lines.len().min(room) as i32 - 1) * LINE_PX) / 2;
    for (index, (text, style)) in lines.into_iter().take(room).enumerate() {
        sheet.text_within(text, (MARGIN_PX, first_px + index as i32 * LINE_PX), 100, style);
    }
}

/// Each is a value, its CPU and the middle of its row.
fn draw_figures(
    sheet: &mut Sheet,
    mut figures: Vec<(f64, CpuId, i32)>,
    format_value: fn(f64) -> String,
    is_thin: bool,
) {
    if !is_thin {
        figures
            .iter()
            .for_each(|&(value, _, y_px)| sheet.text(&format_value(value), (SPAN_PX.1 + 12, y_px), Style::PLAIN));
        return;
    }
    figures.sort_by(|one, other| other.0.total_cmp(&one.0));
    let (mut taken_px, least) = (Vec::<i32>::new(), figures.first().map_or(0.0, |highest| highest.0 / 5.0).max(1.0));
    for (value, cpu, y_px) in figures.into_iter().filter(|figure| figure.0 >= least) {
        if taken_px.len() < NAMED_CPUS && taken_px.iter().all(|other_px| (other_px - y_px).abs() >= LINE_PX - 2) {
            taken_px.push(y_px);
            sheet.fill((SPAN_PX.1 + 2, y_px), (7, 1), Style::PLAIN.colour);
            sheet.text(&format!("CPU {cpu}: {}", format_value(value)), (SPAN_PX.1 + 12, y_px), Style::PLAIN);
        }
    }
}
