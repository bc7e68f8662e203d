//! A host's block devices in sysfs, by name, number or path.

use super::{DeviceNumber, FileSource, Folder};

/// The kernel's own limit.
const MAX_LINKS: usize = 40;

/// A block device in sysfs.
pub(super) struct Entry {
    /// With `!` for `/`.
    pub name: String,
    pub number: Option<DeviceNumber>,
    /// The device that a partition is part of.
    pub whole: Option<String>,
}

pub(super) struct Sysfs<'a> {
    pub files: &'a dyn FileSource,
    entries: Vec<Entry>,
}

impl<'a> Sysfs<'a> {
    pub fn read(files: &'a dyn FileSource) -> Self {
        let mut sysfs = Self { files, entries: Vec::new() };
        for name in files.names("sys/block") {
            let number = sysfs.folder(&name).text("dev").and_then(|number| DeviceNumber::parse(&number));
            sysfs.entries.push(Entry { name, number, whole: None });
        }
        for number in files.names("sys/dev/block") {
            let folder = Folder { files, path: format!("sys/dev/block/{number}") };
            let Some(link) = folder.content("partition").and_then(|_| files.link(&folder.path)) else { continue };
            // A partition's folder lies in that of its disk.
            let mut names = link.rsplit('/').map(str::to_owned);
            if let (Some(name), whole @ Some(_), number @ Some(_)) =
                (names.next(), names.next(), DeviceNumber::parse(&number))
            {
                sysfs.entries.push(Entry { name, number, whole });
            }
        }
        sysfs
    }

    /// Resolves dots and symbolic links.
    pub fn real_path(&self, path: &str) -> Option<String> {
        let (mut done, mut rest) = (String::new(), path.strip_prefix('/')?.to_owned());
        let mut link_count = 0;
        while !rest.is_empty() {
            let (part, tail) = rest.split_once('/').unwrap_or((&rest, ""));
            let mut tail = tail.to_owned();
            let next = format!("{done}/{part}");
            match part {
                "" | "." => {}
                ".." => done.truncate(done.rfind('/').unwrap_or(0)),
                _ => match self.files.link(&next[1..]) {
                    None => done = next,
                    Some(_) if link_count == MAX_LINKS => return None,
                    Some(target) => {
                        if target.starts_with('/') {
                            done.clear();
                        }
                        (tail, link_count) = (format!("{target}/{tail}"), link_count + 1);
                    }
                },
            }
            rest = tail;
        }
        Some(if done.is_empty() { "/".to_owned() } else { done })
    }

    /// By the kernel's whole name for it, or the device mapper's.
    pub fn at_dev_path(&self, path: &str) -> Option<&Entry> {
        let path = self.real_path(path)?;
        let name = path.strip_prefix("/dev/")?;
        self.named(&name.replace('/', "!")).or_else(|| {
            let mapped_name = match name.split_once('/')? {
                ("mapper", name) => name.to_owned(),
                (group, volume) => format!("{}-{}", group.replace('-', "--"), volume.replace('-', "--")),
            };
            self.entries.iter().find(|entry| self.folder_of(entry).text("dm/name").as_ref() == Some(&mapped_name))
        })
    }

    pub fn named(&self, name: &str) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.name == name)
    }

    pub fn numbered(&self, number: DeviceNumber) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.number == Some(number))
    }

    pub fn whole_names(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().filter(|entry| entry.whole.is_none()).map(|entry| entry.name.as_str())
    }

    pub fn folder(&self, whole_name: &str) -> Folder<'a> {
        Folder { files: self.files, path: format!("sys/block/{whole_name}") }
    }

    pub fn folder_of(&self, entry: &Entry) -> Folder<'a> {
        match (&entry.whole, entry.number) {
            (Some(_), Some(number)) => Folder { files: self.files, path: format!("sys/dev/block/{number}") },
            _ => self.folder(&entry.name),
        }
    }
}
