//! Turns the kernel's text tables into counter rows.

use std::io::BufRead;

use schema::bundle::{Counters, keys};

/// The numbers among `words`. The kernel spells "no limit" as `max` or `-1`.
pub fn numbers<'a>(words: impl Iterator<Item = &'a str>) -> Vec<u64> {
    words.filter_map(|word| if matches!(word, "max" | "-1") { Some(u64::MAX) } else { word.parse().ok() }).collect()
}

/// Adds a row for each line of `NAME NUMBER...`, under `prefix` and that name. `skip` words come before the name.
pub fn add_keyed(counters: &mut Counters, prefix: &str, text: &str, skip: usize) {
    for line in text.lines() {
        let mut words = line.split_ascii_whitespace().skip(skip);
        let Some(name) = words.next() else { continue };
        // Pressure files give averages too, but those follow from the total.
        let values = numbers(words.map(|word| word.trim_start_matches("total=")));
        if !values.is_empty() {
            counters.insert([prefix, name.trim_end_matches(':')].concat(), values);
        }
    }
}

/// Adds a file that is either one line of numbers or keyed lines.
pub fn add_file(counters: &mut Counters, key: &str, text: &str) {
    if numbers(text.split_ascii_whitespace().take(1)).is_empty() {
        add_keyed(counters, &format!("{key}/"), text, 0);
    } else {
        counters.insert(key.to_owned(), numbers(text.split_ascii_whitespace()));
    }
}

/// Adds /proc/stat.
pub fn add_stat(counters: &mut Counters, text: &str) {
    for line in text.lines() {
        let mut words = line.split_ascii_whitespace();
        match words.next().map(|name| (name, name.strip_prefix("cpu"))) {
            None | Some((_, Some(""))) => None,
            Some((_, Some(cpu))) => counters.insert([keys::host::CPU, cpu].concat(), numbers(words)),
            // `intr` goes on for thousands of columns after its total.
            Some((name, None)) => counters.insert([keys::host::STAT, name].concat(), numbers(words.take(1))),
        };
    }
}

/// Adds /proc/diskstats.
pub fn add_disks(counters: &mut Counters, text: &str) {
    for line in text.lines() {
        let mut words: Vec<&str> = line.split_ascii_whitespace().collect();
        if words.len() > 3 {
            let name = words.remove(2);
            counters.insert([keys::host::DISK, name].concat(), numbers(words.into_iter()));
        }
    }
}

/// Adds /proc/interrupts or /proc/softirqs.
pub fn add_table(counters: &mut Counters, prefix: &str, table: impl BufRead) {
    let mut lines = table.split(b'\n').map_while(Result::ok);
    let heading = lines.next().unwrap_or_default();
    // Offline CPUs have no column.
    let cpus: Vec<u64> = String::from_utf8_lossy(&heading)
        .split_ascii_whitespace()
        .filter_map(|word| word.strip_prefix("CPU")?.parse().ok())
        .collect();
    for line in lines {
        let line = String::from_utf8_lossy(&line);
        let Some((id, rest)) = line.split_once(':') else { continue };
        let mut words = rest.split_ascii_whitespace();
        let counts: Vec<u64> = words.by_ref().take(cpus.len()).map_while(|word| word.parse().ok()).collect();
        // `ERR` and `MIS` have one total, which belongs to no CPU.
        if counts.len() == cpus.len() {
            let name = [id.trim()].into_iter().chain(words).collect::<Vec<_>>().join(" ");
            let pairs = cpus.iter().zip(counts).filter(|&(_, count)| count > 0).flat_map(|(&cpu, count)| [cpu, count]);
            counters.insert([prefix, &name].concat(), pairs.collect());
        }
    }
}

/// The rows of /proc/PID/mountstats.
pub fn nfs_rows(mountstats: &str) -> Counters {
    const LINES: [&str; 7] = ["bytes:", "READ:", "WRITE:", "GETATTR:", "LOOKUP:", "ACCESS:", "OPEN:"];
    let mut counters = Counters::new();
    let mut prefix = None;
    for line in mountstats.lines() {
        if line.starts_with("device ") {
            let mount_point = line.split_once(" mounted on ").and_then(|(_, rest)| rest.split_once(" with fstype nfs"));
            prefix = mount_point.map(|(mount_point, _)| {
                format!("{}{}/", keys::process_counters::NFS, mount_point.trim_start_matches('/'))
            });
        } else if let Some(prefix) =
            prefix.as_ref().filter(|_| LINES.iter().any(|name| line.trim_start().starts_with(name)))
        {
            add_keyed(&mut counters, prefix, line, 0);
        }
    }
    counters
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn limits_keyed_lines_and_pressure_become_rows() {
        let mut counters = Counters::new();
        add_file(&mut counters, "cpu.max", "max 100000\n");
        add_file(&mut counters, "cpu.stat", "nr_throttled 4\n");
        add_file(&mut counters, "io", "some avg10=0.50 avg60=0.00 avg300=0.00 total=77\n");
        add_file(&mut counters, "unreadable", "");
        add_keyed(&mut counters, "node/3/", "\nNode 3 MemFree:   12 kB\n", 2);
        let rows: Vec<_> = counters.iter().map(|(key, values)| (key.as_str(), values.as_slice())).collect();
        let expected: [(_, &[u64]); 4] = [
            ("cpu.max", &[u64::MAX, 100_000]),
            ("cpu.stat/nr_throttled", &[4]),
            ("io/some", &[77]),
            ("node/3/MemFree", &[12]),
        ];
        assert_eq!(rows, expected);
    }

    #[test]
    fn counts_go_to_the_cpus_that_the_heading_names() {
        let table = "      CPU0  CPU2  CPU3\n 45:  0  17  4  ITS-MSI 81 Edge  cq_update_irq\nERR:  9\n";
        let mut counters = Counters::new();
        add_table(&mut counters, "irq/", table.as_bytes());
        assert_eq!(counters, [("irq/45 ITS-MSI 81 Edge cq_update_irq".to_owned(), vec![2, 17, 3, 4])].into());
    }

    #[test]
    fn only_nfs_mounts_have_rows() {
        let mountstats = "device nas:/v mounted on /mnt/data with fstype nfs4 statvers=1.1\n\tage:\t9\n\tbytes:\t1 2\n\
                          \t        READ: 3 4 5\ndevice x mounted on /y with fstype cifs\n\tbytes: 7\n";
        let expected = [("nfs/mnt/data/READ".to_owned(), vec![3, 4, 5]), ("nfs/mnt/data/bytes".to_owned(), vec![1, 2])];
        assert_eq!(nfs_rows(mountstats), expected.into());
    }
}
