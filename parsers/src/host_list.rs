//! A list of hosts, one a line, as MPI, DeepSpeed and people write it.

use encoding_rs::UTF_8;

/// The first word of each line that has one, with the line's number. `#` starts a comment.
pub fn parse(bytes: &[u8]) -> Vec<(usize, String)> {
    let text = UTF_8.decode(bytes).0.replace("\r\n", "\n");
    let host = |line: &str| {
        let words = line.split('#').next()?.split(|c: char| c.is_whitespace() || "\u{feff}\u{200b}\u{1a}".contains(c));
        words.map(|word| word.trim_matches(['"', '\'', ',', ';'])).find(|word| !word.is_empty()).map(str::to_owned)
    };
    text.split(['\n', '\r']).enumerate().filter_map(|(index, line)| Some((index + 1, host(line)?))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slots_comments_and_windows_endings_are_passed_over() {
        let text = "\u{feff}n1 slots=8\r\n# spare\r\n\r\n  root@n2\t# rack 4\r\n\"n3\",";
        let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [text.as_bytes(), &utf16] {
            assert_eq!(parse(bytes), [(1, "n1".into()), (4, "root@n2".into()), (5, "n3".into())]);
        }
    }
}
