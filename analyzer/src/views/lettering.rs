//! Text for bitmaps. plotters drops each glyph's side bearing, so that `cl` runs together as `d`.

use std::sync::LazyLock;

use ab_glyph::{Font, FontRef, ScaleFont, point};
use plotters::{coord::Shift, prelude::*};

pub fn draw<Backend: DrawingBackend>(
    area: &DrawingArea<Backend, Shift>,
    text: &str,
    (left_px, middle_px): (i32, i32),
    size_px: i32,
    colour: RGBColor,
) -> Drawn<Backend> {
    let Some(font) = face().map(|face| face.as_scaled(size_px as f32)) else { return Ok(()) };
    let (mut pen, mut pixels) = (point(left_px as f32, (middle_px + size_px * 3 / 10) as f32), Vec::new());
    for c in text.chars() {
        let glyph = font.glyph_id(c).with_scale_and_position(font.scale(), pen);
        pen.x += font.h_advance(glyph.id);
        if let Some(outline) = font.outline_glyph(glyph) {
            let corner = outline.px_bounds().min;
            outline.draw(|x, y, cover| pixels.push(((corner.x as i32 + x as i32, corner.y as i32 + y as i32), cover)));
        }
    }
    let mut inked = pixels.into_iter().filter(|&(_, cover)| cover > 0.02);
    inked.try_for_each(|(at, cover)| area.draw_pixel(at, &colour.mix(f64::from(cover.min(1.0)))))
}

pub fn width_px(text: &str, size_px: i32) -> i32 {
    let Some(font) = face().map(|face| face.as_scaled(size_px as f32)) else { return 0 };
    text.chars().map(|c| font.h_advance(font.glyph_id(c))).sum::<f32>().ceil() as i32
}

pub type Drawn<Backend> = Result<(), DrawingAreaErrorKind<<Backend as DrawingBackend>::ErrorType>>;

/// The embedded font.
fn face() -> Option<&'static FontRef<'static>> {
    static FACE: LazyLock<Option<FontRef>> = LazyLock::new(|| FontRef::try_from_slice(dejavu::sans::regular()).ok());
    FACE.as_ref()
}

pub fn has_glyph(c: char) -> bool {
    face().is_some_and(|face| face.glyph_id(c).0 != 0)
}

/// Spells as escapes what the embedded font would draw as empty boxes, such as Chinese.
pub fn with_known_glyphs(text: &str) -> String {
    text.chars().map(|c| if has_glyph(c) { c.to_string() } else { c.escape_unicode().to_string() }).collect()
}
