//! Access to a host's files, live or recorded.

/// sysfs counts in these, whatever a disk's own sector size.
const SECTOR_BYTES: u64 = 512;

/// A host's files, by paths with no leading slash, such as `sys/block/sda/size`.
pub trait FileSource {
    /// A file's bytes.
    fn content(&self, path: &str) -> Option<Vec<u8>>;

    /// A symbolic link's target.
    fn link(&self, path: &str) -> Option<String>;

    /// The names in a folder, sorted.
    fn names(&self, folder: &str) -> Vec<String>;

    /// Whether a path outside /proc and /sys exists. Only a live host can tell.
    fn exists(&self, _path: &str) -> Option<bool> {
        None
    }

    /// Whether two paths are known to draw on the same space. Only a live host can tell.
    fn shares_space(&self, _path: &str, _other: &str) -> bool {
        false
    }
}

/// One folder of sysfs.
pub(super) struct Folder<'a> {
    pub files: &'a dyn FileSource,
    pub path: String,
}

impl Folder<'_> {
    pub fn content(&self, name: &str) -> Option<Vec<u8>> {
        self.files.content(&format!("{}/{name}", self.path))
    }

    pub fn names(&self, name: &str) -> Vec<String> {
        self.files.names(&format!("{}/{name}", self.path))
    }

    /// Without the padding around it. An empty file says nothing.
    pub fn text(&self, name: &str) -> Option<String> {
        let content = self.content(name)?;
        let text = String::from_utf8_lossy(&content);
        Some(text.trim_matches(|c: char| c.is_ascii_whitespace() || c == '\0').to_owned())
            .filter(|text| !text.is_empty())
    }

    pub fn number(&self, name: &str) -> Option<u32> {
        self.text(name)?.parse().ok()
    }

    pub fn sectors_as_bytes(&self, name: &str) -> Option<u64> {
        self.text(name)?.parse::<u64>().ok()?.checked_mul(SECTOR_BYTES)
    }
}

pub(super) fn matches_any(patterns: &str, text: &str) -> bool {
    patterns.split('|').any(|pattern| crate::host::matches_pattern(pattern, text.as_bytes()))
}
