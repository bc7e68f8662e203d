//! The disks as tables, for the terminal and the report.

use language::{enumerated, joined, sentences};
use schema::host::format_bytes;

use super::{
    DiskRow, Disks, Identity,
    users::{ProcessRow, UseRow},
};
use crate::{
    format::{offset, or_dash, pct, shortened},
    model::storage::{DiskStats, Rates, UseBasis, millis},
    views::table::{Listing, Table},
};

const MOST_ROWS: usize = 64;
const DISKS_OVER_TIME: usize = 4;
const STEPS_OVER_TIME: usize = 12;
const NAME_CHARS: usize = 40;

impl Disks {
    pub fn text(&self) -> String {
        let mut parts = Vec::new();
        if self.disks.is_empty() {
            parts.push(t!("This recording shows no disk.") + "\n");
        }
        parts.extend(self.sections().iter().map(Listing::to_string));
        let has_job_disk = self.disks.iter().any(|row| row.used_by_job);
        let charted = self.most_telling(DISKS_OVER_TIME).into_iter().filter(|row| row.used_by_job || !has_job_disk);
        for (row, table) in charted.filter_map(|row| Some((row, self.over_time(row)?))) {
            parts.push(format!("{}\n{table}", t!("{name} over time", name = row.name())));
        }
        parts.join("\n")
    }

    /// Those that have any row.
    pub fn sections(&self) -> Vec<Listing> {
        let has_rates = self.disks.iter().any(|row| row.rates.is_some());
        let sections = [
            (!self.disks.is_empty()).then(|| self.facts()),
            has_rates.then(|| self.means()),
            (!self.filesystems.is_empty()).then(|| self.filesystems()),
            (!self.processes.is_empty()).then(|| readers(t_str!("The job's processes"), &self.processes)),
            (!self.other_readers.is_empty()).then(|| readers(t_str!("Other processes that read"), &self.other_readers)),
        ];
        sections.into_iter().flatten().collect()
    }

    fn facts(&self) -> Listing {
        let mut table = Table::new(&[
            t_str!("DISK"),
            t_str!("JOB"),
            t_str!("MEDIA"),
            t_str!("TRANSPORT"),
            ">RPM",
            t_str!(">SIZE"),
            t_str!(">SECTORS"),
            t_str!(">QUEUE DEPTH"),
            t_str!("SCHEDULER"),
            t_str!(">NODE"),
            t_str!("MODEL"),
            t_str!("CONCERNS"),
        ]);
        for row in self.disks.iter().take(MOST_ROWS) {
            let facts = match &row.identity {
                Identity::Other { .. } => vec![row.kind.to_owned()],
                Identity::Disk(disk) => vec![
                    disk.media.name().to_owned(),
                    disk.transport.name().to_owned(),
                    or_dash(disk.rotation_rpm),
                    or_dash(disk.size_bytes.map(format_bytes)),
                    format!("{}/{}", or_dash(disk.logical_sector_bytes), or_dash(disk.physical_sector_bytes)),
                    or_dash(disk.queue_depth),
                    or_dash(disk.scheduler.as_ref()),
                    or_dash(disk.numa_node),
                    shortened(&or_dash(disk.model.as_ref()), NAME_CHARS),
                    joined(&row.concerns, ", "),
                ],
            };
            table.row(
                [row.name(), if row.used_by_job { t!("uses it") } else { String::new() }].into_iter().chain(facts),
            );
        }
        Listing::new(t_str!("The host's disks"), table.without_empty_columns(), rest(self.disks.len()))
    }

    fn means(&self) -> Listing {
        let mut table = rates_table(t_str!("DISK"));
        self.disks.iter().take(MOST_ROWS).for_each(|row| table.row(rates_cells(row.name(), row.rates)));
        let pressure = self.io_pressure_pct.map(|share_pct| {
            t!("Some task of the host waited for I/O {share} of the time.", share = pct(Some(share_pct)))
        });
        let caution = t!("A disk that serves requests side by side can be 100% busy and have room for more.");
        Listing::new(t_str!("Their work"), table, Some(sentences(pressure.into_iter().chain([caution]))))
    }

    fn over_time(&self, row: &DiskRow) -> Option<Table> {
        let stats = &row.history.as_ref().filter(|history| history.stats.len() > 1)?.stats;
        let (mut table, width) = (rates_table(t_str!("TIME")), stats.len().div_ceil(STEPS_OVER_TIME));
        let time = |column: usize| offset((self.columns.from_s + column as f64 * self.step_s).min(self.columns.to_s));
        for (step, parts) in stats.chunks(width).enumerate() {
            let times = format!("{}-{}", time(step * width), time(step * width + parts.len()));
            table.row(rates_cells(times, DiskStats::sum(parts).rates()));
        }
        Some(table)
    }

    fn filesystems(&self) -> Listing {
        let mut table = Table::new(&[
            t_str!("MOUNT"),
            t_str!("FILESYSTEM"),
            t_str!("SOURCE"),
            t_str!("MEDIA"),
            t_str!("BLOCK DEVICES"),
            t_str!("MISALIGNED"),
            t_str!(">READ/S"),
            t_str!(">AWAIT"),
        ]);
        for row in self.filesystems.iter().take(MOST_ROWS) {
            table.row([
                row.mount_point.clone(),
                row.fs_type.clone(),
                shortened(&row.source, NAME_CHARS),
                row.media.name().to_owned(),
                shortened(&joined(&row.devices, " "), NAME_CHARS),
                joined(&row.misaligned, " "),
                bytes(row.read_bytes_per_s),
                or_dash(row.await_ms.map(millis)),
            ]);
        }
        let note = rest(self.filesystems.len());
        Listing::new(t_str!("The job's filesystems"), table.without_empty_columns(), note)
    }
}

fn readers(title: &'static str, rows: &[ProcessRow]) -> Listing {
    let mut table = Table::new(&[
        t_str!(">PID"),
        t_str!("PROCESS"),
        t_str!(">DEVICE"),
        t_str!(">READ/S"),
        t_str!(">CACHE MISSES"),
        t_str!(">WRITTEN/S"),
        t_str!("USES"),
    ]);
    for row in rows.iter().take(MOST_ROWS) {
        table.row([
            row.pid.to_string(),
            row.name.clone(),
            or_dash(row.device),
            bytes(row.read_bytes_per_s),
            pct(row.cache_miss_pct),
            bytes(row.write_bytes_per_s),
            enumerated(row.uses.iter().map(place)),
        ]);
    }
    let is_inferred = rows.iter().flat_map(|row| &row.uses).any(|used| used.basis != UseBasis::OpenFile);
    let legend = is_inferred.then(|| t!("? marks what was inferred from a command line or from the amount read."));
    let note = Some(sentences(legend.into_iter().chain(rest(rows.len())))).filter(|note| !note.is_empty());
    Listing::new(title, table.without_empty_columns(), note)
}

/// `/data (sdb)`.
fn place(used: &UseRow) -> String {
    let (disks, mark) = (joined(&used.disks, " "), if used.basis == UseBasis::OpenFile { "" } else { "?" });
    match &used.mount_point {
        Some(point) if !disks.is_empty() => format!("{point} ({disks}){mark}"),
        point => format!("{}{mark}", point.as_ref().unwrap_or(&disks)),
    }
}

fn rates_table(first_heading: &str) -> Table {
    Table::new(&[
        first_heading,
        t_str!(">READS/S"),
        t_str!(">READ/S"),
        t_str!(">READ AWAIT"),
        t_str!(">WRITES/S"),
        t_str!(">WRITTEN/S"),
        t_str!(">WRITE AWAIT"),
        t_str!(">QUEUE"),
        t_str!(">BUSY"),
    ])
}

fn rates_cells(label: String, rates: Option<Rates>) -> [String; 9] {
    let count = |value: Option<f64>| or_dash(value.map(|value| format!("{value:.1}")));
    [
        label,
        count(rates.map(|rates| rates.reads_per_s)),
        bytes(rates.map(|rates| rates.read_bytes_per_s)),
        or_dash(rates.and_then(|rates| rates.read_await_ms).map(millis)),
        count(rates.map(|rates| rates.writes_per_s)),
        bytes(rates.map(|rates| rates.write_bytes_per_s)),
        or_dash(rates.and_then(|rates| rates.write_await_ms).map(millis)),
        count(rates.map(|rates| rates.queue_size)),
        pct(rates.map(|rates| rates.util_pct)),
    ]
}

fn bytes(amount: Option<f64>) -> String {
    or_dash(amount.map(|amount| format_bytes(amount as u64)))
}

fn rest(count: usize) -> Option<String> {
    (count > MOST_ROWS)
        .then(|| t!("These are the first {count}. `analyzer disks --format json` lists all.", count = MOST_ROWS))
}
