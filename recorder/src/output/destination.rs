//! Where the bundle goes, and how that is made.

use std::{
    fs::{self, DirBuilder, File, OpenOptions, Permissions},
    io::{self, ErrorKind, IsTerminal},
    os::{
        fd::AsFd,
        unix::fs::{DirBuilderExt, FileTypeExt, OpenOptionsExt, PermissionsExt},
    },
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use rustix::fs::{Access, FileType, StatVfs, access, fstat, fstatvfs, statvfs};
use schema::bundle::{Header, Writer};

use crate::{header::default_file_stem, options::Options};

/// Command lines and paths are nobody else's business.
const FILE_MODE: u32 = 0o600;
const FOLDER_MODE: u32 = 0o700;

#[derive(Clone)]
pub enum Destination {
    File(PathBuf),
    /// Of segments.
    Folder(PathBuf),
    /// A FIFO or a character device, which takes the stream form.
    Pipe(PathBuf),
    Stdout,
}

impl Destination {
    pub fn name(&self) -> String {
        match self {
            Self::File(path) | Self::Folder(path) | Self::Pipe(path) => path.display().to_string(),
            Self::Stdout => "standard output".to_owned(),
        }
    }

    /// Finds most of what would keep [`Self::create`] from working, and changes nothing.
    pub fn check(options: &Options) -> Result<()> {
        let path = options.output.as_deref().unwrap_or(Path::new("."));
        let check = || {
            let is_new = match (&options.output, options.rotate) {
                (Some(_), None) => Self::inspect_file(path, options.force)?.is_none(),
                _ => !Self::inspect_folder(path)?,
            };
            // A folder of segments is made with its parents.
            let depth = if options.rotate.is_some() { usize::MAX } else { 1 };
            let mut parents = path.ancestors().skip(1).take(depth).map(|parent| Path::new(".").join(parent));
            let place = if is_new { parents.find(|parent| parent.exists()) } else { Some(path.into()) };
            anyhow::Ok(access(place.context("its folder does not exist")?, Access::WRITE_OK)?)
        };
        if options.writes_to_stdout() { Ok(()) } else { check() }
            .with_context(|| format!("cannot write {}", path.display()))
    }

    /// Creates an empty file, or the folder. An existing file is replaced only with `--force`.
    pub fn create(options: &Options, header: &Header) -> Result<Self> {
        let (stem, rotates) = (default_file_stem(header), options.rotate.is_some());
        let Some(path) = &options.output else {
            let made = match rotates {
                true => create_unused(Path::new(""), &stem, "", |path| create_folder(path, false)),
                false => create_unused(Path::new(""), &stem, ".pinscope", create_file),
            };
            let (_, path) =
                made.with_context(|| format!("cannot write {stem} in this folder; choose a place with -o"))?;
            return Ok(if rotates { Self::Folder(path) } else { Self::File(path) });
        };
        if options.writes_to_stdout() {
            ensure!(!rotates, "--rotate needs a folder, so it cannot go with -o -");
            return Ok(Self::Stdout);
        }
        let made = if rotates { Self::prepare_folder(path) } else { Self::prepare_file(path, options.force) };
        made.with_context(|| format!("cannot write {}", path.display()))
    }

    /// Whether it exists.
    fn inspect_folder(path: &Path) -> Result<bool> {
        ensure!(path.is_dir() || !path.exists(), "it is not a folder, which --rotate needs");
        Ok(path.is_dir())
    }

    fn prepare_folder(path: &Path) -> Result<Self> {
        Self::inspect_folder(path)?;
        create_folder(path, true)?;
        Ok(Self::Folder(path.into()))
    }

    /// What is there to be written to, if anything is.
    fn inspect_file(path: &Path, may_replace: bool) -> Result<Option<Self>> {
        match fs::metadata(path).map(|metadata| metadata.file_type()) {
            Ok(kind) if kind.is_fifo() || kind.is_char_device() => Ok(Some(Self::Pipe(path.into()))),
            Ok(kind) if kind.is_dir() => bail!("it is a folder; give a file name"),
            Ok(kind) if !kind.is_file() => bail!("it is not a file"),
            Ok(_) if !may_replace => bail!("it exists; choose another name, or give --force to replace it"),
            Ok(_) => Ok(Some(Self::File(path.into()))),
            Err(_) => Ok(None),
        }
    }

    fn prepare_file(path: &Path, may_replace: bool) -> Result<Self> {
        match Self::inspect_file(path, may_replace)? {
            Some(pipe @ Self::Pipe(_)) => return Ok(pipe),
            Some(_) => File::create(path)?.set_permissions(Permissions::from_mode(FILE_MODE))?,
            None => create_file(path)?,
        }
        Ok(Self::File(path.into()))
    }

    /// The writer of anything but a folder.
    pub(super) fn writer(&self, header: &Header) -> Result<Writer> {
        let stream = match self {
            Self::File(path) | Self::Folder(path) => return file_writer(path, header),
            Self::Pipe(path) => OpenOptions::new().write(true).open(path)?,
            Self::Stdout => io::stdout().as_fd().try_clone_to_owned()?.into(),
        };
        ensure!(!stream.is_terminal(), "it is a terminal; redirect it to a file or a pipe");
        Ok(Writer::to_stream(Box::new(stream), header)?)
    }

    /// `None` for a pipe, and for a filesystem that states no size.
    pub(super) fn filesystem(&self) -> Option<StatVfs> {
        let is_file = || fstat(io::stdout()).is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode).is_file());
        let filesystem = match self {
            Self::File(path) | Self::Folder(path) => statvfs(path).ok(),
            Self::Stdout if is_file() => fstatvfs(io::stdout()).ok(),
            Self::Pipe(_) | Self::Stdout => None,
        };
        filesystem.filter(|filesystem| filesystem.f_blocks > 0)
    }
}

/// Makes a bundle of a file that we have just created.
pub fn file_writer(path: &Path, header: &Header) -> Result<Writer> {
    // It holds nothing yet, and would only stand in the next try's way.
    Ok(Writer::to_file(path, header).inspect_err(|_| drop(fs::remove_file(path)))?)
}

pub fn create_file(path: &Path) -> io::Result<()> {
    OpenOptions::new().write(true).create_new(true).mode(FILE_MODE).open(path).map(drop)
}

fn create_folder(path: &Path, may_exist: bool) -> io::Result<()> {
    DirBuilder::new().recursive(may_exist).mode(FOLDER_MODE).create(path)
}

/// Two recorders may start in the same second. Gives the stem that was free, and the path.
pub fn create_unused(
    folder: &Path,
    stem: &str,
    ending: &str,
    create: fn(&Path) -> io::Result<()>,
) -> io::Result<(String, PathBuf)> {
    let (mut free_stem, mut number) = (stem.to_owned(), 1);
    loop {
        let path = folder.join(format!("{free_stem}{ending}"));
        match create(&path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => number += 1,
            result => return result.map(|()| (free_stem, path)),
        }
        free_stem = format!("{stem}-{number}");
    }
}
