//! Alterations of a described host that several scenes share. Ranks are named by their device.

use std::{ops::Range, time::Duration};

use fixtures::simulated::{Cgroup, Host, Load, Process, Thread};
use schema::host::CpuSet;

pub fn cpus(list: &str) -> CpuSet {
    list.parse().unwrap()
}

pub trait Plant {
    fn pid_of(&self, device: u32) -> u32;
    fn thread_of(&mut self, device: u32, name: &str) -> &mut Thread;
    fn main_of(&mut self, device: u32) -> &mut Thread;
    /// The rank's threads and its loaders'.
    fn threads_of(&mut self, device: u32) -> Vec<&mut Thread>;
    fn tids_of(&mut self, devices: impl IntoIterator<Item = u32>) -> Vec<u32>;
    fn pids_of(&self, devices: impl IntoIterator<Item = u32>) -> Vec<u32>;
    /// The parent of the ranks.
    fn launcher(&mut self) -> &mut Process;
    fn job_cgroup(&mut self) -> &mut Cgroup;

    /// Sets a variable in the launcher, the ranks and their loaders.
    fn export(&mut self, name: &str, value: &str);
    /// Takes away torch_npu's request to bind, for a scene in which the masks come from elsewhere.
    fn drop_affinity_conf(&mut self);
    /// Ends the other ranks, and lets their devices fall idle.
    fn keep_ranks(&mut self, devices: &[u32]);
    fn drop_loaders(&mut self);
    fn set_utilization(&mut self, pct: u32);
    /// Moves a rank's masks and threads by so many CPUs, and its memory with them.
    fn shift_rank(&mut self, device: u32, by_cpus: i32);
    /// Gives all of a rank one mask. Threads that are inside it stay where they are.
    fn bind_rank(&mut self, device: u32, mask: &CpuSet);
    /// Adds a service that is pinned to `cpu`, and asleep.
    fn add_outsider(&mut self, pid: u32, name: &str, cpu: u32) -> &mut Thread;
    /// Adds a service that wants all of `cpu` for a while, and gets its share.
    fn add_hog(&mut self, pid: u32, name: &str, cpu: u32, during: Range<Duration>);
}

impl Plant for Host {
    fn pid_of(&self, device: u32) -> u32 {
        let drives = |process: &&Process| process.device.as_ref().is_some_and(|used| used.logical_id == device);
        self.processes.iter().find(drives).unwrap_or_else(|| panic!("device {device} has no rank")).pid
    }

    fn thread_of(&mut self, device: u32, name: &str) -> &mut Thread {
        self.thread_mut(self.pid_of(device), name)
    }

    fn main_of(&mut self, device: u32) -> &mut Thread {
        &mut self.process_mut(self.pid_of(device)).threads[0]
    }

    fn threads_of(&mut self, device: u32) -> Vec<&mut Thread> {
        let pids = self.pids_of([device]);
        let family = self.processes.iter_mut().filter(|process| pids.contains(&process.pid));
        family.flat_map(|process| &mut process.threads).collect()
    }

    fn tids_of(&mut self, devices: impl IntoIterator<Item = u32>) -> Vec<u32> {
        let pids = self.pids_of(devices);
        self.threads().filter(|(process, _)| pids.contains(&process.pid)).map(|(_, thread)| thread.tid).collect()
    }

    fn pids_of(&self, devices: impl IntoIterator<Item = u32>) -> Vec<u32> {
        let ranks: Vec<u32> = devices.into_iter().map(|device| self.pid_of(device)).collect();
        let family = self.processes.iter().filter(|p| ranks.contains(&p.pid) || ranks.contains(&p.parent_pid));
        family.map(|process| process.pid).collect()
    }

    fn launcher(&mut self) -> &mut Process {
        let rank = self.processes.iter().find(|process| process.device.is_some()).unwrap();
        self.process_mut(rank.parent_pid)
    }

    fn job_cgroup(&mut self) -> &mut Cgroup {
        let path = self.launcher().cgroup.clone();
        self.cgroups.iter_mut().find(|cgroup| cgroup.path == path).unwrap()
    }

    fn export(&mut self, name: &str, value: &str) {
        let mut pids = self.pids_of(self.ranks().iter().map(|rank| rank.device.logical_id));
        pids.push(self.launcher().pid);
        pids.into_iter().for_each(|pid| self.process_mut(pid).set_variable(name, value));
    }

    fn drop_affinity_conf(&mut self) {
        self.processes.iter_mut().for_each(|process| _ = process.environment.remove("CPU_AFFINITY_CONF"));
    }

    fn keep_ranks(&mut self, devices: &[u32]) {
        for device in self.ranks().into_iter().map(|rank| rank.device).filter(|d| !devices.contains(&d.logical_id)) {
            let pids = self.pids_of([device.logical_id]);
            self.processes.retain(|process| !pids.contains(&process.pid));
            self.accelerators.devices[device.logical_id as usize].utilization_pct = 0;
            self.interrupts.iter_mut().filter(|irq| irq.bus_id == device.bus_id).for_each(|irq| irq.rate_per_s = 0.0);
        }
    }

    fn drop_loaders(&mut self) {
        self.processes.retain(|process| process.threads[0].name != "pt_data_worker");
    }

    fn set_utilization(&mut self, pct: u32) {
        let used = self.accelerators.devices.iter_mut().filter(|device| device.utilization_pct > 0);
        used.for_each(|device| device.utilization_pct = pct);
    }

    fn shift_rank(&mut self, device: u32, by_cpus: i32) {
        for thread in self.threads_of(device) {
            thread.allowed = thread.allowed.numbers().map(|cpu| cpu.strict_add_signed(by_cpus)).collect();
            thread.last_cpu = thread.last_cpu.strict_add_signed(by_cpus);
        }
        let main_cpu = self.main_of(device).last_cpu;
        let node = self.node_of_cpu(main_cpu).unwrap();
        for pid in self.pids_of([device]) {
            let memory_kib = &mut self.process_mut(pid).memory_kib;
            *memory_kib = [(node, memory_kib.values().sum())].into();
        }
    }

    fn bind_rank(&mut self, device: u32, mask: &CpuSet) {
        for thread in self.threads_of(device) {
            let cpu = thread.last_cpu;
            thread.bind(mask);
            if mask.contains(cpu) {
                thread.run_on(cpu);
            }
        }
    }

    fn add_outsider(&mut self, pid: u32, name: &str, cpu: u32) -> &mut Thread {
        let process = Process::new(pid, 1, name, &CpuSet::from_iter([cpu]));
        self.processes.push(Process { cgroup: format!("/system.slice/service-{pid}.service"), ..process });
        &mut self.process_mut(pid).threads[0]
    }

    fn add_hog(&mut self, pid: u32, name: &str, cpu: u32, during: Range<Duration>) {
        self.add_outsider(pid, name, cpu).set_load(during.clone(), Load::running(1.0));
        self.share_cpu(cpu, during);
    }
}
