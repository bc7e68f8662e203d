//! The host-wide counters of one tick.

use std::collections::BTreeSet;

use schema::bundle::{Counters, keys::host as key};

use crate::{
    cost,
    counter_text::{add_disks, add_file, add_keyed, add_stat},
    header::unix_now_us,
    host_files::HostFiles,
    shared_state::CgroupFile,
};

const NODES: &str = "sys/devices/system/node";

pub struct HostCounters {
    files: HostFiles,
    nodes: Vec<u32>,
}

impl HostCounters {
    pub fn new(files: HostFiles) -> Self {
        Self { nodes: files.numbered(NODES, "node"), files }
    }

    pub fn read(&mut self, cgroup_files: &BTreeSet<CgroupFile>) -> Counters {
        let mut counters = Counters::new();
        counters.insert(key::WALL_CLOCK_US.to_owned(), vec![unix_now_us() as u64]);
        counters.insert(key::RECORDER_CPU_US.to_owned(), vec![cost::own_cpu_us()]);
        add_stat(&mut counters, &self.files.text("proc/stat"));
        add_disks(&mut counters, &self.files.text("proc/diskstats"));
        add_keyed(&mut counters, key::MEMINFO, &self.files.text("proc/meminfo"), 0);
        add_keyed(&mut counters, key::VMSTAT, &self.files.text("proc/vmstat"), 0);
        for resource in ["cpu", "memory", "io", "irq"] {
            add_file(
                &mut counters,
                &[key::PRESSURE, resource].concat(),
                &self.files.text(&format!("proc/pressure/{resource}")),
            );
        }
        for node in &self.nodes {
            let prefix = format!("{}{node}/", key::NODE);
            add_keyed(&mut counters, &prefix, &self.files.text(&format!("{NODES}/node{node}/meminfo")), 2);
            add_keyed(&mut counters, &prefix, &self.files.text(&format!("{NODES}/node{node}/numastat")), 0);
        }
        for file in cgroup_files {
            add_file(&mut counters, &file.key, &self.files.text(&file.path));
        }
        counters
    }
}
