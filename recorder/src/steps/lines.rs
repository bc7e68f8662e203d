//! Cuts a job's output into lines of plain text, and remembers when each part of a line arrived.

/// The rest of a longer line is left out.
const MAX_LINE_BYTES: usize = 4 << 10;

const ESCAPE: u8 = 0x1b;
const BELL: u8 = 0x07;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Arrival {
    pub at_us: u64,
    /// How much earlier the text may have been written.
    pub max_delay_us: u64,
}

pub struct Line<'a> {
    pub text: &'a str,
    /// How often the cursor went up after the text, as tqdm's does after a nested bar.
    pub depth: u8,
    arrivals: &'a [(usize, Arrival)],
}

impl Line<'_> {
    /// Of the text before `end`. A progress bar's line ends only when the next is drawn, so its end is no guide.
    pub fn arrival(&self, end: usize) -> Arrival {
        self.arrivals.iter().rfind(|(start, _)| *start < end.max(1)).map_or_else(Arrival::default, |part| part.1)
    }
}

#[derive(Clone, Copy, Default)]
enum State {
    #[default]
    Text,
    AfterEscape,
    /// Colours and cursor moves.
    ControlSequence,
    /// Window titles and links.
    SystemCommand,
}

#[derive(Default)]
pub struct LineSplitter {
    text: Vec<u8>,
    /// Each with the place in `text` where it begins.
    arrivals: Vec<(usize, Arrival)>,
    depth: u8,
    state: State,
    is_skipping: bool,
}

impl LineSplitter {
    pub fn push(&mut self, bytes: &[u8], arrival: Arrival, on_line: &mut dyn FnMut(Line)) {
        for &byte in bytes {
            match (self.state, byte) {
                (_, b'\n' | b'\r') => self.end_line(on_line),
                (_, ESCAPE) => self.state = State::AfterEscape,
                (State::AfterEscape, b'[') => self.state = State::ControlSequence,
                (State::AfterEscape, b']') => self.state = State::SystemCommand,
                (State::ControlSequence, b'A') if !self.text.is_empty() => {
                    (self.state, self.depth) = (State::Text, self.depth.saturating_add(1));
                }
                (State::AfterEscape, b'0'..) | (State::ControlSequence, b'@'..) | (State::SystemCommand, BELL) => {
                    self.state = State::Text;
                }
                (State::Text, b'\t' | b' '..) if self.text.len() < MAX_LINE_BYTES => {
                    if self.arrivals.last().is_none_or(|last| last.1 != arrival) {
                        self.arrivals.push((self.text.len(), arrival));
                    }
                    self.text.push(byte);
                }
                _ => {}
            }
        }
    }

    pub fn end_line(&mut self, on_line: &mut dyn FnMut(Line)) {
        if !self.is_skipping && !self.text.is_empty() {
            // A `?` for each broken byte, so that places in the text stay as they are.
            let mut text = String::with_capacity(self.text.len());
            for chunk in self.text.utf8_chunks() {
                text.push_str(chunk.valid());
                text.extend(chunk.invalid().iter().map(|_| '?'));
            }
            on_line(Line { text: &text, depth: self.depth, arrivals: &self.arrivals });
        }
        self.text.clear();
        self.arrivals.clear();
        (self.depth, self.state, self.is_skipping) = (0, State::Text, false);
    }

    /// Drops the current line, of which a part is missing.
    pub fn skip_line(&mut self) {
        self.is_skipping = true;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Write number N arrives at time N. Gives each line's text, depth and the arrival of its first three bytes.
    fn split(writes: &[&[u8]]) -> Vec<(String, u8, u64)> {
        let (mut splitter, mut lines) = (LineSplitter::default(), Vec::new());
        let mut on_line = |line: Line| lines.push((line.text.to_owned(), line.depth, line.arrival(3).at_us));
        for (bytes, at_us) in writes.iter().zip(0..) {
            splitter.push(bytes, Arrival { at_us, max_delay_us: 0 }, &mut on_line);
        }
        splitter.end_line(&mut on_line);
        lines
    }

    #[test]
    fn a_bar_has_the_time_of_its_text_and_not_of_its_line_s_end() {
        let lines = split(&[b"\r1/9", b" and a print\r\n", b"\n\r2", b"/9", b"\x1b[A", b"\r3/9"]);
        assert_eq!(lines, [("1/9 and a print".into(), 0, 0), ("2/9".into(), 1, 3), ("3/9".into(), 0, 5)]);
    }

    #[test]
    fn escapes_go_even_when_cut_in_two_and_broken_bytes_are_replaced() {
        let lines = split(&[b"\x1b]0;title\x07\x1b[1;3", b"2mstep\x1b(B\x1b[m\0 \xff\xe6\xad", b"\xa5\n"]);
        assert_eq!(lines, [("step ?步".into(), 0, 1)]);
    }

    #[test]
    fn an_endless_line_is_cut() {
        let lengths: Vec<usize> = split(&[&[b'x'; 100_000], b"\nnext"]).iter().map(|line| line.0.len()).collect();
        assert_eq!(lengths, [MAX_LINE_BYTES, 4]);
    }
}
