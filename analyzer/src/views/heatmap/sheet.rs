//! Rectangles and text at fixed places, on a sheet that grows to hold them.

use anyhow::Result;
use base64::{Engine, engine::general_purpose::STANDARD};
use plotters::style::{Color, RGBColor};
use unicode_width::UnicodeWidthChar;

use crate::views::{
    lettering,
    lettering::{has_glyph, with_known_glyphs},
    picture::{Glyphs, Label, Picture, Shape, Style, left_edge_px},
};

pub const MARGIN_PX: i32 = 16;
pub const LINE_PX: i32 = 16;

/// An SVG with more holds them as one bitmap, under text that stays text.
const MAX_SVG_RECTANGLES: usize = 4000;

pub struct Sheet {
    glyphs: Glyphs,
    fills: Vec<Shape>,
    labels: Vec<Label>,
    pub right_px: i32,
    pub bottom_px: i32,
}

impl Sheet {
    pub fn new(glyphs: Glyphs, title: &str, subtitle: &str) -> Self {
        let mut sheet = Self { glyphs, fills: Vec::new(), labels: Vec::new(), right_px: 760, bottom_px: 0 };
        sheet.text(title, (MARGIN_PX, 24), Style { size_px: 21, ..Style::PLAIN });
        sheet.text_within(subtitle, (MARGIN_PX, 47), 900, Style::FAINT);
        sheet.bottom_px += 14;
        sheet
    }

    pub fn fill(&mut self, (left_px, top_px): (i32, i32), (width_px, height_px): (i32, i32), colour: RGBColor) {
        if width_px > 0 && height_px > 0 {
            let (right_px, bottom_px) = (left_px + width_px, top_px + height_px);
            self.fills.push(([(left_px, top_px), (right_px, bottom_px)], colour.filled()));
            (self.right_px, self.bottom_px) = (self.right_px.max(right_px), self.bottom_px.max(bottom_px));
        }
    }

    /// The text must be printable. The point is at half its height.
    pub fn text(&mut self, text: &str, at: (i32, i32), style: Style) {
        let width_px = self.width_px(text, style);
        let right_px = left_edge_px(style.side, at.0, width_px) + width_px;
        if !text.is_empty() {
            self.labels.push((self.spelled(text), at, style));
            (self.right_px, self.bottom_px) = (self.right_px.max(right_px), self.bottom_px.max(at.1 + LINE_PX / 2));
        }
    }

    /// Cuts text that is too wide, and shows that it did.
    pub fn text_within(&mut self, text: &str, at: (i32, i32), width_px: i32, style: Style) {
        if self.width_px(text, style) <= width_px {
            return self.text(text, at, style);
        }
        let ends: Vec<usize> = text.char_indices().map(|(end, _)| end).take(width_px as usize).collect();
        let cut = |end: usize| format!("{}…", &text[..end]);
        let fitting = ends.partition_point(|&end| self.width_px(&cut(end), style) <= width_px);
        self.text(&cut(ends[fitting.saturating_sub(1)]), at, style);
    }

    /// Each on a line of its own below all else.
    pub fn notes(&mut self, notes: impl IntoIterator<Item = Option<String>>) {
        self.bottom_px += 6;
        for note in notes.into_iter().flatten() {
            self.text(&note, (MARGIN_PX, self.bottom_px + LINE_PX / 2 + 2), Style::FAINT);
        }
    }

    pub fn width_px(&self, text: &str, style: Style) -> i32 {
        let (known, others): (String, String) = self.spelled(text).chars().partition(|&c| has_glyph(c));
        let known_px = lettering::width_px(&known, style.size_px);
        known_px + others.chars().map(|c| c.width().unwrap_or(1) as i32).sum::<i32>() * style.size_px / 2
    }

    fn spelled(&self, text: &str) -> String {
        match self.glyphs {
            Glyphs::Embedded => with_known_glyphs(text),
            Glyphs::Viewers => text.to_owned(),
        }
    }

    fn layers<'a>(&self, shapes: &'a [Shape], labels: &'a [Label]) -> Picture<'a> {
        let size_px = ((self.right_px + MARGIN_PX) as u32, (self.bottom_px + MARGIN_PX) as u32);
        Picture { glyphs: self.glyphs, size_px, shapes, labels }
    }

    pub fn png(&self) -> Result<Vec<u8>> {
        self.layers(&self.fills, &self.labels).to_png()
    }

    pub fn svg(&self) -> Result<String> {
        if self.fills.len() <= MAX_SVG_RECTANGLES {
            // Smoothed edges would show as seams between the cells.
            let svg = self.layers(&self.fills, &self.labels).to_svg()?;
            return Ok(svg.replacen("<svg ", r#"<svg shape-rendering="crispEdges" "#, 1));
        }
        let cells = self.layers(&self.fills, &[]);
        let ((width, height), png) = (cells.size_px, STANDARD.encode(cells.to_png()?));
        let image = format!(
            r#"<image width="{width}" height="{height}" style="image-rendering:pixelated" href="data:image/png;base64,{png}"/>"#
        );
        Ok(self.layers(&[], &self.labels).to_svg()?.replacen("<text", &format!("{image}\n<text"), 1))
    }
}
