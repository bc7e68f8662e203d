//! Nsight Systems' SQLite export. The file may be a stranger's, so only plain tables are read, each by a plain scan.

use std::{collections::HashMap, path::Path};

use anyhow::{Context, Result, ensure};
use language::joined;
use rusqlite::{Connection, ErrorCode, OpenFlags, Row, config::DbConfig, limits::Limit};

use super::{
    Capture, Format, Kind, Route,
    capture::{Payload, Piece},
    short_name,
};

const KERNELS: &str = "CUPTI_ACTIVITY_KIND_KERNEL";
const PAGEABLE: i64 = 0;
const MAX_NAMES_BYTES: usize = 128 << 20;

pub fn recognises(start: &[u8]) -> bool {
    start.starts_with(b"SQLite format 3\0")
}

pub fn read(path: &Path) -> Result<Capture> {
    Export::open(path).and_then(|export| export.read()).map_err(|error| {
        match error.downcast_ref().and_then(rusqlite::Error::sqlite_error_code) {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
                anyhow::anyhow!("the database is damaged or cut short; copy or export it again")
            }
            // SQLite's error is its own source, and would be printed twice.
            Some(_) => anyhow::anyhow!("SQLite refuses it: {error}"),
            None => error,
        }
    })
}

struct Export {
    connection: Connection,
    /// A crafted tree can lead to the same pages without end.
    max_rows: u64,
}

impl Export {
    fn open(path: &Path) -> Result<Self> {
        let escaped = |&byte: &u8| format!("%{byte:02x}");
        let location: String = path.canonicalize()?.as_os_str().as_encoded_bytes().iter().map(escaped).collect();
        // Immutable: no locks are taken, and no journal beside the file is read or made.
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(format!("file:{location}?immutable=1"), flags)?;
        for (setting, is_on) in [
            (DbConfig::SQLITE_DBCONFIG_DEFENSIVE, true),
            (DbConfig::SQLITE_DBCONFIG_TRUSTED_SCHEMA, false),
            (DbConfig::SQLITE_DBCONFIG_ENABLE_VIEW, false),
            (DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER, false),
        ] {
            connection.set_db_config(setting, is_on)?;
        }
        for (limit, value) in [
            (Limit::SQLITE_LIMIT_LENGTH, 64 << 20),
            (Limit::SQLITE_LIMIT_SQL_LENGTH, 1 << 20),
            (Limit::SQLITE_LIMIT_COLUMN, 500),
            (Limit::SQLITE_LIMIT_EXPR_DEPTH, 50),
            (Limit::SQLITE_LIMIT_VDBE_OP, 25_000),
            (Limit::SQLITE_LIMIT_ATTACHED, 0),
        ] {
            connection.set_limit(limit, value)?;
        }
        connection.execute_batch("PRAGMA cell_size_check = ON; PRAGMA mmap_size = 0; PRAGMA query_only = ON")?;
        Ok(Self { connection, max_rows: path.metadata()?.len() / 4 })
    }

    fn read(&self) -> Result<Capture> {
        let mut capture = Capture::new(Format::Nsight);
        let has_kernels = self.read_kernels(&mut capture)?;
        let columns = ["start", "end", "deviceId", "bytes", "copyKind", "srcKind", "dstKind"];
        let has_copies = self.scan("CUPTI_ACTIVITY_KIND_MEMCPY", &columns, |row| {
            let payload = Payload {
                bytes: integer(row, 3).and_then(|bytes| bytes.try_into().ok()),
                is_pageable: [5, 6].iter().any(|&column| integer(row, column) == Some(PAGEABLE)),
            };
            let (route, name) = copy_kind(integer(row, 4));
            capture.add(Piece { payload, ..piece(row, Kind::Copy(route), name.as_bytes()) })
        })?;
        self.scan("CUPTI_ACTIVITY_KIND_MEMSET", &columns[..3], |row| capture.add(piece(row, Kind::Memset, b"Memset")))?;
        // By default a graph's launch is traced whole, and its kernels are not listed.
        self.scan("CUPTI_ACTIVITY_KIND_GRAPH_TRACE", &columns[..3], |row| {
            capture.add(piece(row, Kind::Compute, b"CUDA graph"))
        })?;
        let has_session = self.read_target(&mut capture)?;
        capture.close()?;
        ensure!(
            !capture.rows.is_empty() || has_kernels || has_copies || has_session || self.is_table("StringIds")?,
            "it is no trace: this SQLite database is not an export of Nsight Systems"
        );
        ensure!(!capture.rows.is_empty(), "the trace has no device events; profile with `nsys profile --trace cuda`");
        Ok(capture)
    }

    fn read_kernels(&self, capture: &mut Capture) -> Result<bool> {
        // `StringIds` also holds every symbol and path of the host's samples, so only kernels' names are kept.
        let mut names = HashMap::<i64, Vec<u8>>::new();
        self.scan(KERNELS, &["shortName", "demangledName"], |row| {
            names.extend([0, 1].into_iter().filter_map(|column| Some((integer(row, column)?, Vec::new()))));
            ensure!(names.len() <= 1 << 20, "it has over a million kernel names");
            Ok(())
        })?;
        let mut names_bytes = 0;
        self.scan("StringIds", &["id", "value"], |row| {
            if let Some(name) = integer(row, 0).and_then(|id| names.get_mut(&id)) {
                *name = text(row, 1).to_vec();
                names_bytes += name.len();
            }
            ensure!(names_bytes <= MAX_NAMES_BYTES, "its kernel names take over {} MiB", MAX_NAMES_BYTES >> 20);
            Ok(())
        })?;
        self.scan(KERNELS, &["start", "end", "deviceId", "shortName", "demangledName"], |row| {
            let name = |column| names.get(&integer(row, column)?).map(Vec::as_slice).filter(|name| !name.is_empty());
            let full = name(4).or(name(3)).unwrap_or(b"kernel");
            capture.add(piece(row, Kind::of_kernel(name(3).unwrap_or(full)), full))
        })
    }

    fn read_target(&self, capture: &mut Capture) -> Result<bool> {
        self.scan("TARGET_INFO_GPU", &["id", "name"], |row| {
            let id = integer(row, 0).and_then(|id| u16::try_from(id).ok()).filter(|_| !text(row, 1).is_empty());
            capture.device_names.extend(id.map(|id| (id.into(), short_name(text(row, 1)))));
            Ok(())
        })?;
        self.scan("TARGET_INFO_SYSTEM_ENV", &["name", "value"], |row| {
            if text(row, 0) == b"Hostname" && !text(row, 1).is_empty() {
                capture.host = Some(short_name(text(row, 1)));
            }
            Ok(())
        })?;
        self.scan("TARGET_INFO_SESSION_START_TIME", &["utcEpochNs"], |row| {
            capture.zero_unix_ns = integer(row, 0).filter(|&unix_ns| unix_ns > 0);
            Ok(())
        })
    }

    /// Views and virtual tables have no pages of their own.
    fn is_table(&self, table: &str) -> Result<bool> {
        let query = "SELECT 1 FROM sqlite_schema WHERE type = 'table' AND name = ?1 AND rootpage > 0";
        Ok(self.connection.prepare(query)?.exists([table])?)
    }

    /// False if there is no such table: an export leaves out the empty ones. A column that it lacks is NULL.
    fn scan(&self, table: &str, columns: &[&str], mut visit: impl FnMut(&Row) -> Result<()>) -> Result<bool> {
        if !self.is_table(table)? {
            return Ok(false);
        }
        // Unlike `table_xinfo` this omits generated columns, whose expressions would be the stranger's code.
        let mut stored = Vec::<String>::new();
        self.connection.pragma(None, "table_info", table, |row| row.get(1).map(|name| stored.push(name)))?;
        let selected = |column: &&str| match stored.iter().any(|name| name == column) {
            true => format!("\"{column}\""),
            false => "NULL".to_owned(),
        };
        let query = format!("SELECT {} FROM {table} NOT INDEXED", joined(columns.iter().map(selected), ", "));
        let mut statement = self.connection.prepare(&query)?;
        let (mut rows, mut count) = (statement.query([])?, 0);
        while let Some(row) = rows.next()? {
            count += 1;
            ensure!(count <= self.max_rows, "the database is damaged: {table} has more rows than the file can hold");
            visit(row).with_context(|| format!("in {table}"))?;
        }
        Ok(true)
    }
}

/// From a row that begins with `start`, `end` and `deviceId`.
fn piece<'a>(row: &Row, kind: Kind, name: &'a [u8]) -> Piece<'a> {
    let device = integer(row, 2).and_then(|id| u32::try_from(id).ok());
    let times_ns = integer(row, 0).zip(integer(row, 1)).filter(|_| device.is_some()).map(|(start, end)| start..end);
    Piece { row: device.unwrap_or(0).into(), times_ns, kind, name, payload: Payload::default() }
}

/// By `ENUM_CUDA_MEMCPY_OPER`. Arrays lie on the device, and 11 to 13 move unified memory.
fn copy_kind(kind: Option<i64>) -> (Route, &'static str) {
    match kind {
        Some(1 | 3 | 11) => (Route::HostToDevice, "Memcpy HtoD"),
        Some(2 | 4 | 12) => (Route::DeviceToHost, "Memcpy DtoH"),
        Some(5..=8) => (Route::DeviceToDevice, "Memcpy DtoD"),
        Some(9) => (Route::HostToHost, "Memcpy HtoH"),
        Some(10 | 13) => (Route::Peer, "Memcpy PtoP"),
        _ => (Route::Unknown, "Memcpy"),
    }
}

fn integer(row: &Row, column: usize) -> Option<i64> {
    row.get_ref(column).ok()?.as_i64().ok()
}

fn text<'a>(row: &'a Row, column: usize) -> &'a [u8] {
    row.get_ref(column).ok().and_then(|value| value.as_bytes().ok()).unwrap_or_default()
}
