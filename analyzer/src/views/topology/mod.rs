//! The host's topology as a text tree, as JSON and as a picture.

mod attachments;
mod canvas;
mod core_grid;
mod cpu_summary;
mod drawing;
mod json;
mod matrix;
mod matrix_drawing;
mod outline;
mod palette;
#[cfg(test)]
mod tests;
mod text;
mod wording;

pub use canvas::Spot;
pub use drawing::Drawing;
pub use json::json;
pub use text::text;

pub use self::palette::ink_on;
