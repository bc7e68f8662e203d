//! Thread by CPU: where each ran, against its mask and its device's node.

use std::ops::Range;

use plotters::style::RGBColor;
use schema::host::{CpuSet, Role};

use super::{
    Heatmap,
    scale::{NO_DATA_COLOUR, Scale, embers},
    sheet::{LINE_PX, Sheet},
    thread_time::{RowLabels, ThreadRow, finding_note, thread_rows},
};
use crate::{
    format::or_dash,
    model::timelines::{CpuSeries, Reason},
    views::picture::Style,
};

/// Four key threads for each of sixteen devices, and some others.
const MAX_ROWS: usize = 72;
const MAX_OTHER_ROWS: usize = 6;
const LEAST_ROWS: usize = 16;
const ROW_PX: i32 = 18;
const BAR_PX: i32 = 12;
const NODE_GAP_PX: i32 = 6;
const LIST_PX: i32 = 110;

const BARRED: RGBColor = RGBColor(246, 247, 249);
const ALLOWED: RGBColor = RGBColor(140, 185, 228);
const ALLOWED_EARLIER: RGBColor = RGBColor(212, 228, 245);
const DEVICE_NODE: RGBColor = RGBColor(0, 120, 90);

/// The CPUs from left to right, node by node.
struct Strip<'a> {
    cpus: &'a [CpuSeries],
    lefts_px: Vec<i32>,
    cell_px: i32,
}

impl<'a> Strip<'a> {
    fn new(heatmap: &Heatmap<'a>, left_px: i32) -> Self {
        let cpus = &heatmap.timelines.cpus;
        let cell_px = (780 / cpus.len() as i32).clamp(if cpus.len() > 400 { 1 } else { 2 }, 120);
        let nodes = heatmap.cpus_by_node().zip(0..).flat_map(|(group, node)| group.iter().map(move |_| node));
        let lefts_px = nodes.zip(0..).map(|(node, index)| left_px + node * NODE_GAP_PX + index * cell_px).collect();
        Self { cpus, lefts_px, cell_px }
    }

    fn span_px(&self, cells: Range<usize>) -> (i32, i32) {
        (self.lefts_px[cells.start], cells.len() as i32 * self.cell_px - i32::from(self.cell_px >= 8))
    }

    /// Wide cells are drawn one by one, so that they can be counted.
    fn fill(
        &self,
        sheet: &mut Sheet,
        (top_px, height_px): (i32, i32),
        colour: impl Fn(&CpuSeries) -> Option<RGBColor>,
    ) {
        let (mut first, is_alike) = (0, |one: &CpuSeries, next: &CpuSeries| {
            self.cell_px < 8 && one.node == next.node && colour(one) == colour(next)
        });
        for run in self.cpus.chunk_by(is_alike) {
            let (left_px, width_px) = self.span_px(first..first + run.len());
            colour(&run[0]).into_iter().for_each(|colour| sheet.fill((left_px, top_px), (width_px, height_px), colour));
            first += run.len();
        }
    }

    fn draw_heading(&self, heatmap: &Heatmap, sheet: &mut Sheet, y_px: i32) {
        let (mut first, mut free_px) = (0, 0);
        for group in heatmap.cpus_by_node() {
            let (left_px, width_px) = self.span_px(first..first + group.len());
            let [name, _] = heatmap.node_labels(group[0].node);
            sheet.text_within(&name, (left_px, y_px - LINE_PX - 2), width_px.max(20), Style::PLAIN);
            let step = (36 / self.cell_px).unsigned_abs().next_power_of_two() as usize;
            for (index, cpu) in group.iter().enumerate().step_by(step) {
                let (label, x_px) = (cpu.id.to_string(), self.lefts_px[first + index]);
                let end_px = x_px + sheet.width_px(&label, Style::FAINT) + 8;
                if x_px >= free_px && (index == 0 || end_px <= left_px + width_px + NODE_GAP_PX) {
                    sheet.text(&label, (x_px, y_px), Style::FAINT);
                    sheet.fill((x_px, y_px + 8), (1, 4), Style::FAINT.colour);
                    free_px = end_px;
                }
            }
            first += group.len();
        }
    }
}

pub fn draw(heatmap: &Heatmap, sheet: &mut Sheet) {
    let rows = chosen_rows(heatmap);
    let labels = RowLabels::new(heatmap, sheet, &rows);
    let strip = Strip::new(heatmap, labels.right_px);
    let scale = Scale { ramp: embers, ..Scale::of_pct(t!("share of its run time"), &[0.0, 25.0, 50.0, 75.0, 100.0]) };
    let ran_px = strip.lefts_px[strip.cpus.len() - 1] + strip.cell_px + 12;
    let (mask_px, heading_px) = (ran_px + LIST_PX, sheet.bottom_px + 26);
    labels.draw_heading(sheet, heading_px);
    strip.draw_heading(heatmap, sheet, heading_px);
    sheet.text(&t!("ran on"), (ran_px, heading_px), Style::FAINT);
    sheet.text(&t!("may run on"), (mask_px, heading_px), Style::FAINT);

    let (mut top_px, mut used) = (heading_px + 14, Vec::new());
    for group in rows.chunk_by(|one, next| one.device.map(|device| device.id) == next.device.map(|device| device.id)) {
        for row in group {
            let totals = &heatmap.model.activity.threads[row.series.thread];
            let (mask, y_px) = (&totals.thread.allowed, top_px + BAR_PX / 2);
            let earlier = totals.former_masks.iter().fold(CpuSet::default(), |all, (_, mask)| all.union(mask));
            let ground = |cpu: &CpuSeries| match () {
                _ if mask.is_empty() => NO_DATA_COLOUR,
                _ if mask.contains(cpu.id) => ALLOWED,
                _ if earlier.contains(cpu.id) => ALLOWED_EARLIER,
                _ => BARRED,
            };
            labels.draw(heatmap, sheet, row, y_px);
            strip.fill(sheet, (top_px, BAR_PX), |cpu| Some(ground(cpu)));
            let is_local =
                |cpu: &CpuSeries| cpu.node.is_some() && cpu.node == row.device.and_then(|device| device.node);
            strip.fill(sheet, (top_px + BAR_PX + 1, 2), |cpu| is_local(cpu).then_some(DEVICE_NODE));
            used.extend(strip.cpus.chunk_by(|one, next| ground(one) == ground(next)).map(|run| ground(&run[0])));
            draw_runs(sheet, &strip, row, &scale, top_px);

            let ran: CpuSet = totals.run_us_by_cpu.keys().copied().filter(|&cpu| cpu.0 < CpuSet::LIMIT).collect();
            for (cpus, x_px) in [(&ran, ran_px), (mask, mask_px)] {
                let list = or_dash(Some(cpus).filter(|cpus| !cpus.is_empty()));
                sheet.text_within(&list, (x_px, y_px), LIST_PX - 10, Style::PLAIN);
            }
            top_px += ROW_PX;
        }
        top_px += 5;
    }

    let nodes = || rows.iter().filter_map(|row| Some(row.device?.node));
    used.extend(nodes().flatten().map(|_| DEVICE_NODE));
    let mut swatches = vec![
        (ALLOWED, t!("allowed")),
        (ALLOWED_EARLIER, t!("allowed earlier")),
        (BARRED, t!("not allowed")),
        (DEVICE_NODE, t!("its device's node")),
        (NO_DATA_COLOUR, t!("no data")),
    ];
    swatches.retain(|(colour, _)| used.contains(colour));
    scale.draw_legend(sheet, &swatches);
    sheet.notes([
        Some(t!("Only a thread's last CPU is sampled, so it may have run on others too.")),
        nodes().any(|node| node.is_none()).then(|| t!("A device whose node is unknown has none marked.")),
        finding_note(&rows),
        heatmap.left_out_note(rows.len()),
    ]);
}

/// The marks are lower than the bar, so the mask shows around them, and wide enough to be seen among hundreds.
fn draw_runs(sheet: &mut Sheet, strip: &Strip, row: &ThreadRow, scale: &Scale, top_px: i32) {
    let mut runs: Vec<(u8, usize)> = row.series.run_by_cpu.0.iter().copied().zip(0..).filter(|run| run.0 > 0).collect();
    runs.sort_unstable();
    for (run_pct, cell) in runs {
        let (left_px, width_px) = strip.span_px(cell..cell + 1);
        let inset_px = match width_px {
            1 => -1,
            2..8 => 0,
            _ => 2,
        };
        let size_px = (width_px - 2 * inset_px, BAR_PX - 4);
        sheet.fill((left_px + inset_px, top_px + 2), size_px, scale.colour(run_pct.into()));
    }
}

/// By device, with the threads that serve none last.
fn chosen_rows<'a>(heatmap: &Heatmap<'a>) -> Vec<ThreadRow<'a>> {
    let mut rows = thread_rows(heatmap);
    let totals = |row: &ThreadRow| &heatmap.model.activity.threads[row.series.thread];
    let is_idle = |row: &ThreadRow| row.series.reason == Reason::Key && totals(row).run_us == Some(0);
    // Loaders are many, and would take the rows of some devices' dispatch threads.
    let is_loader = |row: &ThreadRow| heatmap.model.jobs.roles[row.series.thread] == Some(Role::Loader);
    rows.sort_by_key(|row| (is_idle(row), row.series.reason, is_loader(row)));
    let notable_count = rows.iter().filter(|row| row.series.reason != Reason::Other && !is_idle(row)).count();
    let other_count = rows.iter().filter(|row| row.series.reason == Reason::Other).count().min(MAX_OTHER_ROWS);
    rows.truncate((notable_count + other_count).clamp(LEAST_ROWS, MAX_ROWS));
    rows.sort_by_key(|row| {
        let role = heatmap.model.jobs.roles[row.series.thread];
        (row.device.is_none(), row.device.map(|device| device.id), role.is_none(), role, row.process, row.series.thread)
    });
    rows
}
