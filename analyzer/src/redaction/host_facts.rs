//! The host's files. One table says which stay, and how each is read.

use std::collections::HashSet;

use schema::{
    bundle::{Error, Fact, FactValue, Reader},
    host::matches_pattern,
};

use self::Rule::*;
use super::{
    pseudonyms::Pseudonyms,
    text::{is_among, rewrite_lines},
    vocabulary::{SETTINGS, SYSFS, VENDOR},
};

#[derive(Clone, Copy, PartialEq)]
enum Rule {
    /// Numbers, masks, the kernel's words, and links and listings in sysfs.
    Plain,
    /// What a maker calls all its products of one kind.
    Model,
    /// The page of a disk's own data that gives its rotation rate.
    Binary,
    Version,
    VersionFile,
    Name,
    Uuid,
    Namespace,
    Path,
    VolumeName,
    VolumeOwner,
    Mounts,
    BootOptions,
    KernelBanner,
    DriverBanner,
    CpuInfo,
    GpuInfo,
    KfdProperties,
}

/// A folder, in which `#` is a number and `*` any name; the names in it, of which `.` is itself; and their rule.
const KEPT: &[(&str, &str, Rule)] = &[
    ("proc", "version", KernelBanner),
    ("proc", "cmdline", BootOptions),
    ("proc", "cpuinfo", CpuInfo),
    ("proc", "1/mountinfo self/mountinfo mounts", Mounts),
    ("proc", "1/ns/pid 1/ns/mnt self/ns/pid self/ns/mnt", Namespace),
    ("proc/sys/kernel", "hostname", Name),
    ("proc/sys/kernel", "random/boot_id", Uuid),
    ("proc/sys/kernel", "osrelease arch", Version),
    (
        "proc/sys/kernel",
        "pid_max numa_balancing sched_autogroup_enabled sched_schedstats task_delayacct sched_rt_runtime_us sched_rt_period_us",
        Plain,
    ),
    ("proc/sys/vm", "zone_reclaim_mode nr_hugepages swappiness compaction_proactiveness", Plain),
    ("proc/irq", "default_smp_affinity", Plain),
    ("proc/irq/#", "smp_affinity_list smp_affinity effective_affinity_list", Plain),
    ("proc/driver/nvidia", "version", DriverBanner),
    ("proc/driver/nvidia/gpus/*", "information", GpuInfo),
    ("etc", "os-release", VersionFile),
    ("usr/local/Ascend", "driver/version.info firmware/version.info ascend-toolkit/latest/version.cfg", VersionFile),
    ("sys/class/dmi/id", "sys_vendor product_name board_name", Model),
    (
        "sys/devices/system/cpu",
        ". possible present kernel_max online isolated nohz_full smt/control cpuidle/current_driver",
        Plain,
    ),
    ("sys/devices/system/cpu/cpu#", "online cpu_capacity regs/identification/midr_el1", Plain),
    ("sys/devices/system/cpu/cpu#/cpufreq", "base_frequency cpuinfo_max_freq scaling_governor scaling_max_freq", Plain),
    (
        "sys/devices/system/cpu/cpu#/topology",
        "physical_package_id core_id die_id thread_siblings_list core_cpus_list thread_siblings core_siblings_list \
         package_cpus_list core_siblings cluster_cpus_list die_cpus_list",
        Plain,
    ),
    ("sys/devices/system/cpu/cpu#/cache/index#", "level type size shared_cpu_list shared_cpu_map", Plain),
    ("sys/devices/system/node", ". online possible", Plain),
    ("sys/devices/system/node/node#", "cpulist cpumap distance", Plain),
    ("sys/devices/virtual/workqueue", "cpumask", Plain),
    ("sys/devices/virtual/workqueue/*", "cpumask", Plain),
    ("sys/kernel/mm/transparent_hugepage", "enabled defrag", Plain),
    (
        "sys/bus/pci/devices/*",
        ". vendor device class numa_node local_cpulist local_cpus irq driver physfn msi_irqs drm accel max_link_speed \
         max_link_width dev_id chip_id mem_info_vram_total",
        Plain,
    ),
    ("sys/bus/pci/devices/*", "product_name", Model),
    ("sys/class/kfd/kfd/topology/nodes/#", "gpu_id", Plain),
    ("sys/class/kfd/kfd/topology/nodes/#", "properties", KfdProperties),
    ("sys/class/kfd/kfd/topology/nodes/#/io_links/#", "properties", KfdProperties),
    ("sys/class/net/*", ". device operstate speed mtu", Plain),
    ("sys/class/infiniband/*", ". device ports/1/rate ports/1/state ports/1/link_layer", Plain),
    ("sys/class/nvme/*", ". transport", Plain),
    ("sys/class/nvme/*", "model", Model),
    (
        "sys/block/*",
        ". dev size ro removable hidden alignment_offset slaves holders multipath mq mq/0/nr_tags md/level device \
         device/driver device/transport device/queue_depth device/numa_node queue/rotational queue/scheduler \
         queue/nr_requests queue/read_ahead_kb queue/logical_block_size queue/physical_block_size \
         queue/minimum_io_size queue/optimal_io_size",
        Plain,
    ),
    ("sys/block/*", "device/vendor device/model", Model),
    ("sys/block/*", "device/vpd_pgb1", Binary),
    ("sys/block/*", "dm/name", VolumeName),
    ("sys/block/*", "dm/uuid", VolumeOwner),
    ("sys/block/*", "loop/backing_file", Path),
    ("sys/dev/block/*", ". dev partition start size alignment_offset holders", Plain),
    ("sys/fs/btrfs/*", "devices", Plain),
];

const BOOT_OPTIONS: &str = "isolcpus nohz nohz_full rcu_nocbs rcu_nocb_poll irqaffinity nosmt maxcpus nr_cpus idle \
    preempt mitigations intel_pstate amd_pstate intel_idle.max_cstate processor.max_cstate numa numa_balancing \
    transparent_hugepage hugepages hugepagesz default_hugepagesz iommu iommu.passthrough iommu.strict intel_iommu \
    amd_iommu pci psi delayacct schedstats cgroup_disable systemd.unified_cgroup_hierarchy";
const CPU_KEYS: &str = "processor,vendor_id,cpu family,model,model name,Model Name,stepping,physical id,core id,flags,\
    Features,CPU implementer,CPU architecture,CPU variant,CPU part,CPU revision,cpu,uarch";
const KFD_KEYS: &str =
    "location_id domain drm_render_minor vendor_id device_id simd_count type node_from node_to weight";
const VERSION_KEYS: &str = "NAME PRETTY_NAME ID VERSION_ID Version version package_version runtime_running_version \
    toolkit_running_version";
/// These storage servers give a volume's name as its model.
const SOFTWARE_TARGETS: [&str; 4] = ["LIO-ORG*", "SCST*", "TrueNAS*", "FreeNAS*"];

pub struct HostFactRules {
    /// Folders whose `model` an administrator chose.
    served_disks: HashSet<String>,
}

impl HostFactRules {
    pub fn new(reader: &Reader) -> Result<Self, Error> {
        let mut served_disks = HashSet::new();
        for fact in reader.records::<Fact>() {
            let Fact { path, value, .. } = fact?;
            let Some(((folder, name), content)) = path.rsplit_once('/').zip(value.content()) else { continue };
            if name == "transport" && content.trim_ascii() != b"pcie"
                || name == "vendor" && SOFTWARE_TARGETS.iter().any(|target| matches_pattern(target, content))
            {
                served_disks.insert(folder.to_owned());
            }
        }
        Ok(Self { served_disks })
    }

    /// The fact, and the name of its group in the table. `None` for a fact that has no rule.
    pub fn apply(&self, fact: &Fact, names: &Pseudonyms) -> Option<(&'static str, Fact)> {
        let (group, rule) = KEPT.iter().find_map(|&(folder, files, rule)| {
            is_among(name_in(folder, &fact.path)?, files).then_some((folder, rule))
        })?;
        let is_served = fact.path.strip_suffix("/model").is_some_and(|folder| self.served_disks.contains(folder));
        let value = names.host_value(if is_served { Name } else { rule }, &fact.value)?;
        let patterns = group.split('/').chain(std::iter::repeat(""));
        let part = |(part, pattern): (&str, &str)| if pattern == "*" { names.text(part, &SYSFS) } else { part.into() };
        let path = fact.path.split('/').zip(patterns).map(part).collect::<Vec<_>>().join("/");
        Some((group, Fact { at_us: fact.at_us, path, value }))
    }
}

/// The rest of `path`, if it starts with a folder of this pattern.
fn name_in<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    let rest = folder.split('/').try_fold(path, |path, pattern| {
        let (part, rest) = path.split_once('/').unwrap_or((path, ""));
        (!part.is_empty() && matches_pattern(pattern, part.as_bytes())).then_some(rest)
    })?;
    Some(if rest.is_empty() { "." } else { rest })
}

impl Pseudonyms {
    fn host_value(&self, rule: Rule, value: &FactValue) -> Option<FactValue> {
        match (rule, value) {
            (Binary, FactValue::Content(page)) => Some(FactValue::Content(page[..page.len().min(8)].to_vec())),
            (Namespace, _) => self.value(value, None, Some(&|link| self.namespace(link))),
            (Plain, FactValue::Link(_) | FactValue::Listing(_)) => {
                self.value(value, None, Some(&|entry| self.text(entry, &SYSFS)))
            }
            _ => self.value(value, Some(&|text| self.host_content(rule, text)), None),
        }
    }

    fn host_content(&self, rule: Rule, text: &str) -> String {
        let line = text.trim_matches(|c: char| c.is_whitespace() || c == '\0');
        match rule {
            Plain if line.bytes().all(|byte| byte.is_ascii_hexdigit() || b"xK,- ".contains(&byte)) => text.to_owned(),
            Plain => self.text(text, &SYSFS),
            Model => text.to_owned(),
            Version => self.version(text),
            VersionFile => self.version_file(text),
            Name | Binary | Namespace => self.name(line),
            Uuid => self.uuid(line),
            Path => self.path(line),
            VolumeName => self.path_part(line),
            VolumeOwner => {
                let owners = ["LVM-*", "CRYPT-*", "mpath-*", "part#-*"];
                let is_known = owners.iter().any(|owner| matches_pattern(owner, line.as_bytes()));
                line.split_inclusive('-').next().filter(|_| is_known).unwrap_or_default().to_owned()
            }
            Mounts => self.mount_table(text),
            BootOptions => {
                let options = line.split_whitespace().take_while(|word| *word != "--");
                options.filter_map(|option| self.boot_option(option)).collect::<Vec<_>>().join(" ")
            }
            // The builder's name and host follow the release.
            KernelBanner => self.version(&line.split_whitespace().take(3).collect::<Vec<_>>().join(" ")),
            DriverBanner => {
                let is_version = |word: &&str| word.contains('.') && word.starts_with(|c: char| c.is_ascii_digit());
                self.version(line.split_whitespace().find(is_version).unwrap_or_default())
            }
            CpuInfo => rewrite_lines(text, |line| {
                let key = line.split(':').next()?.trim();
                (line.is_empty() || CPU_KEYS.split(',').any(|kept| kept == key)).then(|| line.to_owned())
            }),
            GpuInfo => rewrite_lines(text, |line| match line.split_once(':')? {
                ("Model", _) => Some(line.to_owned()),
                (key @ ("GPU UUID" | "Device Minor" | "Bus Location"), value) => {
                    Some(format!("{key}:{}", self.text(value, &VENDOR)))
                }
                _ => None,
            }),
            KfdProperties => rewrite_lines(text, |line| {
                let (key, number) = line.split_once(' ')?;
                (is_among(key, KFD_KEYS) && number.parse::<u32>().is_ok()).then(|| line.to_owned())
            }),
        }
    }

    fn boot_option(&self, option: &str) -> Option<String> {
        let (key, value) = option.split_at(option.find('=').unwrap_or(option.len()));
        is_among(key, BOOT_OPTIONS).then(|| format!("{key}{}", self.text(value, &SETTINGS)))
    }

    /// Lines of `KEY=VALUE`.
    pub fn version_file(&self, text: &str) -> String {
        rewrite_lines(text, |line| {
            let (key, value) = line.split_once('=').filter(|(key, _)| is_among(key, VERSION_KEYS))?;
            Some(format!("{key}={}", self.version(value)))
        })
    }
}
