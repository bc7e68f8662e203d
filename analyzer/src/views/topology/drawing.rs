//! The topology as a picture: packages that hold nodes, which hold cores and devices; then the matrices.

use plotters::style::RGBColor;
use schema::host::printable;

use super::{
    attachments::{Attachment, AttachmentKind},
    canvas::{BODY, Canvas, Column, HEADING, NOTE, Rect, Spot, Subject, TITLE},
    core_grid::CoreGrid,
    cpu_summary,
    matrix::Matrix,
    matrix_drawing,
    outline::{Outline, Place, Section, unplaced_title},
    palette,
};
use crate::{
    model::{devices::Devices, machine::Machine},
    views::picture::{Glyphs, Picture, Style},
};

const WIDTH_PX: i32 = 1150;
const MARGIN: i32 = 14;
const GAP: i32 = 8;
const PADDING: i32 = 7;
const MOST_NODES_PER_ROW: usize = 4;
const NARROWEST_CARD: i32 = 240;

pub struct Drawing {
    canvas: Canvas,
    height_px: i32,
}

impl Drawing {
    pub fn new(host_name: &str, machine: &Machine, devices: &Devices) -> Self {
        let subject = if host_name.is_empty() { t!("Topology") } else { t!("Topology of {host}", host = host_name) };
        // First, so that no long name can push it out.
        let title = if machine.system.is_simulated { t!("[simulated] {subject}", subject) } else { subject };
        Self::with_title(Some(&title), machine, devices)
    }

    /// For a page that has a heading of its own.
    pub fn untitled(machine: &Machine, devices: &Devices) -> Self {
        Self::with_title(None, machine, devices)
    }

    pub fn picture(&self) -> Picture<'_> {
        let size_px = (WIDTH_PX as u32, self.height_px as u32);
        Picture { glyphs: Glyphs::Viewers, size_px, shapes: &self.canvas.shapes, labels: &self.canvas.labels }
    }

    pub fn spots(&self) -> &[Spot] {
        &self.canvas.spots
    }

    fn with_title(title: Option<&str>, machine: &Machine, devices: &Devices) -> Self {
        let outline = Outline::new(machine, devices);
        let common_lines = cpu_summary::common_lines(&outline, machine);
        let mut layout = Layout {
            canvas: Canvas::default(),
            machine,
            grid: CoreGrid::new(machine),
            describes_each_node: common_lines.is_none(),
        };
        let mut page = Column { x: 0, top: 0, width: WIDTH_PX }.inset(MARGIN);

        if let Some(title) = title {
            page.top = layout.canvas.line(title, TITLE, page) + 4;
        }
        let each_node = common_lines
            .filter(|lines| !lines.is_empty())
            .map(|lines| t!("In each node with CPUs: {facts}", facts = lines.join("; ")));
        for line in outline.summary.iter().chain(&each_node) {
            page.top = layout.canvas.paragraph(line, Style { colour: palette::SOFT_INK, ..BODY }, page) + 1;
        }
        page.top += GAP;

        for row in rows_of(&outline.sections) {
            page.top = layout.section_row(row, page) + GAP;
        }
        if !outline.unplaced.is_empty() {
            page.top = layout.unplaced(&outline.unplaced, page) + GAP;
        }
        page.top = layout.legend(&outline, page) + GAP;
        let matrices: Vec<Matrix> =
            [Matrix::links(devices), Matrix::distances(machine)].into_iter().flatten().collect();
        let height_px = matrix_drawing::draw_all(&mut layout.canvas, &matrices, page);
        Self { canvas: layout.canvas, height_px }
    }
}

/// How many nodes a section sets side by side. Its rows are filled evenly: six nodes make two rows of three.
fn span_of(section: &Section) -> usize {
    let count = section.places.len().max(1);
    let most = if has_cpus(section) { MOST_NODES_PER_ROW } else { 2 * MOST_NODES_PER_ROW };
    count.div_ceil(count.div_ceil(most))
}

fn has_cpus(section: &Section) -> bool {
    section.places.iter().any(|place| !place.cpus.is_empty())
}

fn rows_of(sections: &[Section]) -> impl Iterator<Item = &[Section]> {
    let mut filled = sections.first().map_or(0, span_of);
    sections.chunk_by(move |_, next| {
        let fits = has_cpus(next) && filled + span_of(next) <= MOST_NODES_PER_ROW;
        filled = span_of(next) + if fits { filled } else { 0 };
        fits
    })
}

/// Each method fills a column from its top, and returns the bottom of what it drew.
struct Layout<'a> {
    canvas: Canvas,
    machine: &'a Machine,
    grid: CoreGrid<'a>,
    describes_each_node: bool,
}

impl Layout<'_> {
    fn section_row(&mut self, sections: &[Section], column: Column) -> i32 {
        let total_span = sections.iter().map(span_of).sum();
        let mut first = 0;
        let (mut frames, mut last_places) = (Vec::new(), Vec::new());
        let mut bottom = column.top;
        for section in sections {
            let span = span_of(section);
            let frame = column.part(first, span, total_span, GAP);
            let mut inside = frame.inset(PADDING);
            inside.top = self.canvas.line(&section.title, HEADING, inside) + 3;
            let mut rows = section.places.chunks(span).peekable();
            while let Some(places) = rows.next() {
                let cells: Vec<Column> = (0..places.len()).map(|index| inside.part(index, 1, span, PADDING)).collect();
                let contents = places.iter().zip(&cells).map(|(place, &cell)| self.place(place, cell));
                let row_bottom = contents.max().unwrap_or(inside.top);
                match rows.peek() {
                    Some(_) => self.place_frames(&cells, row_bottom),
                    // These grow to the height of the tallest section beside them.
                    None => last_places.extend(cells),
                }
                (inside.top, bottom) = (row_bottom + PADDING, bottom.max(row_bottom));
            }
            frames.push(frame);
            first += span;
        }
        self.place_frames(&last_places, bottom);
        for frame in frames {
            self.canvas.box_behind(frame.down_to(bottom + PADDING), palette::PACKAGE, Some(palette::RULE));
        }
        bottom + PADDING
    }

    fn place_frames(&mut self, cells: &[Column], bottom: i32) {
        for cell in cells {
            self.canvas.box_behind(cell.down_to(bottom), palette::PAPER, Some(palette::RULE));
        }
    }

    fn place(&mut self, place: &Place, column: Column) -> i32 {
        let mut inside = column.inset(PADDING);
        inside.top = self.titled(&place.title, &place.details, inside);
        if self.describes_each_node {
            for line in cpu_summary::lines(&place.cpus, self.machine) {
                inside.top = self.canvas.paragraph(&line, NOTE, inside);
            }
        }
        inside.top = self.grid.draw(&mut self.canvas, &place.cpus, inside.below(inside.top + 3));
        self.cards(&place.attachments, inside) + 2
    }

    /// As many of the details as fit follow the title on its line.
    fn titled(&mut self, title: &str, details: &str, column: Column) -> i32 {
        let bottom = self.canvas.line(title, BODY, column);
        let indent = BODY.width_of(title) + 10;
        let beside = Column { x: column.x + indent, top: column.top + 1, width: column.width - indent };
        let splits = details.match_indices(", ").map(|(end, gap)| (&details[..end], &details[end + gap.len()..]));
        let fitting = splits.chain([(details, "")]).take_while(|(start, _)| NOTE.width_of(start) <= beside.width);
        let (start, rest) = fitting.last().unwrap_or(("", details));
        self.canvas.line(start, NOTE, beside);
        self.canvas.paragraph(rest, NOTE, column.below(bottom))
    }

    fn unplaced(&mut self, attachments: &[Attachment], column: Column) -> i32 {
        let inside = column.inset(PADDING);
        let top = self.canvas.line(unplaced_title(), HEADING, inside) + 3;
        let bottom = self.cards(attachments, inside.below(top)) + 2;
        self.canvas.box_behind(column.down_to(bottom), palette::PAPER, Some(palette::RULE));
        bottom
    }

    fn cards(&mut self, attachments: &[Attachment], mut column: Column) -> i32 {
        const CARD_GAP: i32 = 5;
        const STRIPE_WIDTH: i32 = 4;
        let per_row = (column.width / NARROWEST_CARD).max(1) as usize;
        for row in attachments.chunks(per_row) {
            let cell = |index| column.part(index, 1, per_row, CARD_GAP);
            let contents = row.iter().enumerate().map(|(index, attachment)| {
                let padded = cell(index).inset(4);
                let inside = Column { x: padded.x + STRIPE_WIDTH + 1, width: padded.width - STRIPE_WIDTH, ..padded };
                self.titled(&attachment.title, &attachment.details, inside)
            });
            let bottom = contents.max().unwrap_or(column.top) + 2;
            for (index, attachment) in row.iter().enumerate() {
                let card = cell(index).down_to(bottom);
                let (title, details) = (printable(&attachment.title), printable(&attachment.details));
                let subject = Subject::Card { device: attachment.device, title, details };
                self.canvas.spots.push(Spot { rect: card, subject });
                self.canvas.box_behind(
                    Rect { width: STRIPE_WIDTH, ..card },
                    palette::attachment(attachment.kind),
                    None,
                );
                self.canvas.box_behind(card, card_fill(attachment.kind), None);
            }
            column.top = bottom + CARD_GAP;
        }
        column.top
    }

    /// Explains only what the picture holds.
    fn legend(&mut self, outline: &Outline, column: Column) -> i32 {
        let machine = self.machine;
        let placed = outline.sections.iter().flat_map(|section| &section.places).flat_map(|place| &place.attachments);
        let kinds: Vec<AttachmentKind> = placed.chain(&outline.unplaced).map(|attachment| attachment.kind).collect();
        let card = |kind, meaning| (kinds.contains(&kind), "", palette::attachment(kind), meaning);
        let core = match machine.core_count() {
            Some(count) if count < machine.cpus.len() => t_str!("core, with its sibling CPUs stacked"),
            Some(_) => t_str!("core, with its CPU number"),
            None => "CPU",
        };
        let entries = [
            (!machine.cpus.is_empty(), "n", palette::CORE, core),
            (!machine.isolated.is_empty(), "n", palette::ISOLATED, t_str!("isolated CPU")),
            (!machine.clusters.is_empty(), "", palette::CLUSTER, t_str!("cluster")),
            (machine.caches.iter().any(|cache| cache.level == 3), "", palette::CACHE, t_str!("cores that share an L3")),
            card(AttachmentKind::Accelerator, t_str!("accelerator")),
            card(AttachmentKind::Nic, t_str!("NIC")),
            card(AttachmentKind::Disk, t_str!("disk")),
        ];
        let shown = entries.into_iter().filter(|(is_shown, ..)| *is_shown);
        self.canvas.legend(shown.map(|(_, label, fill, meaning)| (label, fill, meaning)), column)
    }
}

fn card_fill(kind: AttachmentKind) -> RGBColor {
    palette::tint(palette::attachment(kind), 0.16)
}
