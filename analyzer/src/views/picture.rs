//! Renders rectangles and text as SVG or PNG, with the font that the analyzer carries.

use std::sync::Once;

use anyhow::{Result, anyhow};
use plotters::{
    coord::Shift,
    prelude::*,
    style::text_anchor::{HPos, Pos, VPos},
};

use super::lettering::{self, Drawn};

/// The family that drawings ask for. SVG viewers use their own font of this family.
pub const FONT: &str = "sans-serif";

/// Makes [`FONT`] available, for measuring text as well as for drawing it.
pub fn register_font() {
    static FONTS: Once = Once::new();
    FONTS.call_once(|| {
        // A failure shows as an error at the first text.
        let _ = plotters::style::register_font(FONT, FontStyle::Normal, dejavu::sans::regular());
    });
}

/// Whose font will draw the text.
#[derive(Clone, Copy)]
pub enum Glyphs {
    Embedded,
    Viewers,
}

#[derive(Clone, Copy)]
pub struct Style {
    pub size_px: i32,
    pub colour: RGBColor,
    pub side: HPos,
}

impl Style {
    pub const PLAIN: Self = Self { size_px: 14, colour: RGBColor(35, 40, 47), side: HPos::Left };
    pub const FAINT: Self = Self { colour: RGBColor(92, 99, 110), ..Self::PLAIN };

    pub fn centred(self) -> Self {
        Self { side: HPos::Center, ..self }
    }

    pub fn right(self) -> Self {
        Self { side: HPos::Right, ..self }
    }
}

pub fn left_edge_px(side: HPos, anchor_px: i32, width_px: i32) -> i32 {
    match side {
        HPos::Left => anchor_px,
        HPos::Center => anchor_px - width_px / 2,
        HPos::Right => anchor_px - width_px,
    }
}

/// Two corners, of which the second is outside the rectangle, and whether it is filled or outlined.
pub type Shape = ([(i32, i32); 2], ShapeStyle);
/// The point is at half the text's height.
pub type Label = (String, (i32, i32), Style);

pub struct Picture<'a> {
    pub glyphs: Glyphs,
    pub size_px: (u32, u32),
    pub shapes: &'a [Shape],
    pub labels: &'a [Label],
}

impl Picture<'_> {
    pub fn to_svg(&self) -> Result<String> {
        let mut svg = String::new();
        self.render(SVGBackend::with_string(&mut svg, self.size_px))?;
        Ok(svg)
    }

    pub fn to_png(&self) -> Result<Vec<u8>> {
        let (width, height) = self.size_px;
        let mut pixels = vec![0; width as usize * height as usize * 3];
        self.render(BitMapBackend::with_buffer(&mut pixels, self.size_px))?;
        let mut png = Vec::new();
        let mut encoder = png::Encoder::new(&mut png, width, height);
        encoder.set_color(png::ColorType::Rgb);
        encoder.write_header()?.write_image_data(&pixels)?;
        Ok(png)
    }

    fn render(&self, backend: impl DrawingBackend) -> Result<()> {
        register_font();
        self.draw(&backend.into_drawing_area()).map_err(|error| anyhow!("cannot draw the picture: {error}"))
    }

    fn draw<Backend: DrawingBackend>(&self, area: &DrawingArea<Backend, Shift>) -> Drawn<Backend> {
        area.fill(&WHITE)?;
        self.shapes.iter().try_for_each(|&(corners, style)| area.draw(&Rectangle::new(corners, style)))?;
        for (text, at, Style { size_px, colour, side }) in self.labels.iter().filter(|label| !label.0.is_empty()) {
            if matches!(self.glyphs, Glyphs::Viewers) {
                let style = (FONT, *size_px).into_font().color(colour).pos(Pos::new(*side, VPos::Center));
                area.draw_text(text, &style, *at)?;
            } else {
                let left_px = left_edge_px(*side, at.0, lettering::width_px(text, *size_px));
                lettering::draw(area, text, (left_px, at.1), *size_px, *colour)?;
            }
        }
        area.present()
    }
}
