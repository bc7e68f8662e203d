//! How a host and its job are set up, as texts that can be held against another recording's.

use std::collections::{BTreeMap, BTreeSet};

use language::joined;
use schema::{bundle::keys::process as key, host::printable};

use super::{Model, binders::binders_of, evidence::Evidence, jobs::Rank, settings::settings, storage::Storage};

pub const HOST: &str = "host";
pub const BOOT_OPTIONS: &str = "boot options";
pub const BINDING: &str = "binding";

/// In the reader's language. The others are names of variables and kernel settings.
pub fn label(name: &'static str) -> &'static str {
    match name {
        BINDING => t_str!("binding"),
        HOST => t_str!("host"),
        "kernel" => t_str!("kernel"),
        BOOT_OPTIONS => t_str!("boot options"),
        "CPU model" => t_str!("CPU model"),
        "online CPUs" => t_str!("online CPUs"),
        "isolated CPUs" => t_str!("isolated CPUs"),
        "driver" => t_str!("driver"),
        "CPU quota" => t_str!("CPU quota"),
        "data storage" => t_str!("data storage"),
        "packages" => t_str!("packages"),
        "binders" => t_str!("binders"),
        _ => name,
    }
}

/// Those that the recording shows, by name, safe to print.
pub fn describe(model: &Model, evidence: &Evidence, storage: &Storage) -> BTreeMap<&'static str, String> {
    let machine = &model.hardware.machine;
    let of_ranks = |values: &dyn Fn(&Rank) -> Vec<String>| {
        Some(joined(model.jobs.ranks.iter().flat_map(values).collect::<BTreeSet<_>>(), "; "))
    };
    let process = |rank: &Rank| &model.processes.list[rank.process];
    let drivers =
        model.hardware.devices.driver_versions.iter().map(|(vendor, version)| format!("{} {version}", vendor.name()));
    let quotas = evidence
        .quotas
        .list
        .iter()
        .filter_map(|quota| quota.quota_cpus)
        .map(|cpus| t!("{count} CPUs", count = format!("{cpus:.2}")));
    let general = [
        ("kernel", machine.system.kernel.clone()),
        (BOOT_OPTIONS, machine.system.boot_options.clone()),
        ("CPU model", machine.system.cpu_model.clone()),
        ("online CPUs", Some(machine.online.to_string())),
        ("isolated CPUs", Some(machine.isolated.to_string())),
        ("driver", Some(joined(drivers, ", "))),
        ("CPU quota", Some(joined(quotas.collect::<BTreeSet<_>>(), "; "))),
        (
            "cpuset",
            of_ranks(&|rank| {
                process(rank).facts.text(key::CPUSET_CPUS).map(|cpus| cpus.trim().to_owned()).into_iter().collect()
            }),
        ),
        ("data storage", storage.describe(model)),
        ("packages", of_ranks(&|rank| process(rank).facts.listing(key::PACKAGES).unwrap_or_default().to_vec())),
        ("binders", of_ranks(&|rank| binders_of(model, rank).into_iter().map(|binder| binder.setting).collect())),
    ];
    let variables = ["TASK_QUEUE_ENABLE", "OMP_NUM_THREADS", "ASCEND_LAUNCH_BLOCKING", "CUDA_LAUNCH_BLOCKING"]
        .map(|name| (name, of_ranks(&|rank| process(rank).variable(name).map(str::to_owned).into_iter().collect())));
    let known = general
        .into_iter()
        .chain(variables)
        .filter_map(|(name, value)| Some((name, value.filter(|value| !value.is_empty())?)));
    known.chain(settings(model)).map(|(name, value)| (name, printable(value))).collect()
}
