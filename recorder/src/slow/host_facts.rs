//! Which host files are stored as facts, and the walk that finds them.

use std::{collections::BTreeMap, time::Duration};

use schema::{
    bundle::FactValue,
    host::{mask_secrets, matches_pattern},
};

use super::{Cadence, Source};
use crate::{
    host_files::HostFiles,
    messages::{Message, Outbox},
};

/// A folder pattern, and the names to store from each folder that fits it.
///
/// In a pattern `#` stands for a number and a final `*` for any ending. Of the names, `a|b` stores `b` only
/// where `a` is missing, `name@` stores a link's target, `name/` a folder's listing, and `@` alone the target
/// of the folder itself.
type Wanted = (&'static str, &'static str);

/// What changes only when hardware comes or goes.
const TOPOLOGY: &[Wanted] = &[
    ("proc", "version cmdline cpuinfo"),
    ("proc/sys/kernel", "hostname osrelease arch pid_max random/boot_id"),
    ("proc/1", "ns/pid@ ns/mnt@"),
    ("proc/self", "ns/pid@ ns/mnt@"),
    ("proc/driver/nvidia", "version"),
    ("proc/driver/nvidia/gpus/*", "information numa_status"),
    ("etc", "os-release ascend_install.info"),
    ("usr/local/Ascend", "driver/version.info firmware/version.info ascend-toolkit/latest/version.cfg"),
    ("sys/class/dmi/id", "sys_vendor product_name board_name bios_version"),
    ("sys/devices/system/cpu", "./ possible present kernel_max"),
    (
        "sys/devices/system/cpu/cpu#",
        "online cpu_capacity regs/identification/midr_el1 cpufreq/cpuinfo_max_freq cpufreq/base_frequency",
    ),
    (
        "sys/devices/system/cpu/cpu#/topology",
        "physical_package_id core_id die_id thread_siblings_list|core_cpus_list|thread_siblings \
         core_siblings_list|package_cpus_list|core_siblings cluster_cpus_list die_cpus_list",
    ),
    ("sys/devices/system/cpu/cpu#/cache/index#", "level type size shared_cpu_list|shared_cpu_map"),
    ("sys/devices/system/node", "./ online possible"),
    ("sys/devices/system/node/node#", "cpulist|cpumap distance"),
    (
        "sys/bus/pci/devices/*",
        "@ vendor device class numa_node local_cpulist|local_cpus irq driver@ physfn@ msi_irqs/ drm/ accel/ \
         max_link_speed max_link_width dev_id chip_id product_name mem_info_vram_total",
    ),
    ("sys/class/kfd/kfd/topology/nodes/#", "gpu_id properties"),
    ("sys/class/kfd/kfd/topology/nodes/#/io_links/#", "properties"),
    ("sys/class/net/*", "@ device@ operstate speed mtu"),
    ("sys/class/infiniband/*", "@ device@ ports/1/rate ports/1/state ports/1/link_layer"),
    ("sys/class/nvme/*", "@ transport model"),
    (
        "sys/block/*",
        "@ dev size ro removable hidden alignment_offset slaves/ holders/ multipath/ mq/ mq/0/nr_tags dm/name dm/uuid \
         md/level loop/backing_file device@ device/driver@ device/vendor device/model device/transport \
         device/queue_depth device/numa_node device/vpd_pgb1 \
         queue/rotational queue/scheduler queue/nr_requests queue/read_ahead_kb \
         queue/logical_block_size queue/physical_block_size queue/minimum_io_size queue/optimal_io_size",
    ),
    ("sys/dev/block/*", "@ dev partition start size alignment_offset holders/"),
    ("sys/fs/btrfs/*", "devices/"),
];

/// What an operator or a binder can change while the job runs.
const SETTINGS: &[Wanted] = &[
    ("proc", "1/mountinfo|self/mountinfo|mounts"),
    (
        "proc/sys/kernel",
        "numa_balancing sched_autogroup_enabled sched_schedstats task_delayacct sched_rt_runtime_us sched_rt_period_us",
    ),
    ("proc/sys/vm", "zone_reclaim_mode nr_hugepages swappiness compaction_proactiveness"),
    ("proc/irq", "default_smp_affinity"),
    ("proc/irq/#", "smp_affinity_list|smp_affinity effective_affinity_list"),
    ("sys/devices/system/cpu", "online isolated nohz_full smt/control cpuidle/current_driver"),
    ("sys/devices/system/cpu/cpu#/cpufreq", "scaling_governor scaling_max_freq"),
    ("sys/devices/virtual/workqueue", "cpumask"),
    ("sys/devices/virtual/workqueue/*", "cpumask"),
    ("sys/kernel/mm/transparent_hugepage", "enabled defrag"),
];

/// Reads one of the two tables over and over; only what changed is stored.
pub struct HostFacts {
    name: &'static str,
    wanted: &'static [Wanted],
    period: Duration,
    files: HostFiles,
    /// Kept from the first pass: reading it interrupts every CPU on some kernels, and its clock rates never rest.
    cpuinfo: Option<FactValue>,
}

impl HostFacts {
    pub fn topology(files: HostFiles) -> Self {
        Self { name: "topology", wanted: TOPOLOGY, period: Duration::from_secs(60), files, cpuinfo: None }
    }

    pub fn settings(files: HostFiles) -> Self {
        Self { name: "settings", wanted: SETTINGS, period: Duration::from_secs(5), files, cpuinfo: None }
    }

    fn folders(&self, pattern: &str) -> Vec<String> {
        let (first, rest) = pattern.split_once('/').unwrap_or((pattern, ""));
        rest.split('/').filter(|part| !part.is_empty()).fold(vec![first.to_owned()], |parents, part| {
            let children = |parent: &String| -> Vec<String> {
                let names = match part.contains(['#', '*']) {
                    true => self.files.list(parent).unwrap_or_default(),
                    false => vec![part.to_owned()],
                };
                let fitting = names.into_iter().filter(|name| matches_pattern(part, name.as_bytes()));
                fitting.map(|name| format!("{parent}/{name}")).collect()
            };
            parents.iter().flat_map(children).collect()
        })
    }

    fn read(&mut self, folder: &str, name: &str) -> Option<(String, FactValue)> {
        let path = match name.trim_end_matches(['@', '/']) {
            "" | "." => folder.to_owned(),
            relative => format!("{folder}/{relative}"),
        };
        let value = match name.chars().last() {
            Some('@') => self.files.link_fact(&path),
            Some('/') => self.files.listing_fact(&path),
            _ if name == "cpuinfo" => {
                self.cpuinfo = self.cpuinfo.take().or_else(|| self.files.content_fact(&path, <[u8]>::to_vec));
                self.cpuinfo.clone()
            }
            _ if name == "dm/uuid" => self.files.content_fact(&path, volume_owner),
            _ if folder == "proc" => self.files.content_fact(&path, mask_secrets),
            _ => self.files.content_fact(&path, <[u8]>::to_vec),
        };
        Some((path, value?))
    }
}

/// `LVM-` or `mpath-`. The rest of a volume's id can be a disk's serial number.
fn volume_owner(uuid: &[u8]) -> Vec<u8> {
    uuid[..uuid.iter().position(|&byte| byte == b'-').map_or(0, |dash| dash + 1)].to_vec()
}

impl Source for HostFacts {
    fn cadence(&self) -> Cadence {
        Cadence { name: self.name, period: self.period, duty: 0.005 }
    }

    fn pass(&mut self, outbox: &Outbox) {
        let at_us = outbox.now_us();
        let mut facts = BTreeMap::new();
        for (pattern, names) in self.wanted {
            for folder in self.folders(pattern) {
                for choices in names.split_whitespace() {
                    for name in choices.split('|') {
                        let Some((path, value)) = self.read(&folder, name) else { continue };
                        let was_read = !matches!(value, FactValue::Denied | FactValue::Unread(_));
                        facts.insert(path, value);
                        if was_read {
                            break;
                        }
                    }
                }
            }
        }
        outbox.send(Message::HostFacts { source: self.name, at_us, facts });
    }
}
