//! The processor's name. arm64 gives only the numbers of its maker and of its core design.

use schema::host::CpuId;

use super::{CPU_FOLDER, numbered_entries, parse_hex, single_spaced, values_of};
use crate::replay::facts::HostFacts;

const ARM_IMPLEMENTERS: &[(u32, &str)] = &[
    (0x41, "Arm"),
    (0x43, "Cavium"),
    (0x46, "Fujitsu"),
    (0x48, "HiSilicon"),
    (0x4e, "NVIDIA"),
    (0x51, "Qualcomm"),
    (0x61, "Apple"),
    (0x6d, "Microsoft"),
    (0x70, "Phytium"),
    (0xc0, "Ampere"),
];

/// Implementer, part and name.
const ARM_PARTS: &[(u32, u32, &str)] = &[
    (0x41, 0xd03, "Cortex-A53"),
    (0x41, 0xd05, "Cortex-A55"),
    (0x41, 0xd07, "Cortex-A57"),
    (0x41, 0xd08, "Cortex-A72"),
    (0x41, 0xd0b, "Cortex-A76"),
    (0x41, 0xd0c, "Neoverse N1"),
    (0x41, 0xd40, "Neoverse V1"),
    (0x41, 0xd42, "Cortex-A78AE"),
    (0x41, 0xd49, "Neoverse N2"),
    (0x41, 0xd4f, "Neoverse V2"),
    (0x41, 0xd84, "Neoverse V3"),
    (0x41, 0xd85, "Cortex-X925"),
    (0x41, 0xd87, "Cortex-A725"),
    (0x41, 0xd8e, "Neoverse N3"),
    (0x43, 0x0a1, "ThunderX"),
    (0x43, 0x0af, "ThunderX2"),
    (0x46, 0x001, "A64FX"),
    (0x48, 0xd01, "Kunpeng 920"),
    (0x48, 0xd02, "TaiShan v120"),
    (0x4e, 0x004, "Carmel"),
    (0x6d, 0xd49, "Cobalt 100"),
    (0x70, 0x662, "FTC662"),
    (0x70, 0x663, "FTC663"),
    (0xc0, 0xac3, "AmpereOne"),
    (0xc0, 0xac4, "AmpereOne"),
];

/// A chip with several kinds of core gets all their names, joined by ` + `.
pub fn read(facts: &HostFacts) -> Option<String> {
    let cpuinfo = facts.text("proc/cpuinfo").unwrap_or_default();
    let values = |key| values_of(cpuinfo, key, ':');
    // Some arm64 kernels fill in a name that only gives the instruction set.
    let mut names: Vec<String> =
        values("model name").filter(|name| !name.starts_with("ARMv")).filter_map(single_spaced).collect();
    if names.is_empty() {
        let parts = values("CPU implementer").zip(values("CPU part"));
        names.extend(parts.filter_map(|(maker, part)| Some(arm_name(parse_hex(maker)?, parse_hex(part)?))));
    }
    if names.is_empty() {
        names.extend(numbered_entries(facts, CPU_FOLDER, "cpu").iter().filter_map(|cpu| name_in_register(facts, cpu)));
    }
    if names.is_empty() {
        // POWER, LoongArch and RISC-V.
        let others = values("cpu").chain(values("Model Name")).chain(values("uarch"));
        names.extend(others.filter_map(|name| single_spaced(name.split(", altivec").next()?)));
    }
    names.sort();
    names.dedup();
    single_spaced(&names.join(" + "))
}

fn name_in_register(facts: &HostFacts, cpu: CpuId) -> Option<String> {
    let midr = parse_hex(facts.text(&format!("{CPU_FOLDER}/cpu{cpu}/regs/identification/midr_el1"))?)?;
    Some(arm_name(midr >> 24, (midr >> 4) & 0xfff))
}

fn arm_name(implementer: u32, part: u32) -> String {
    let maker = ARM_IMPLEMENTERS.iter().find(|known| known.0 == implementer);
    let design = ARM_PARTS.iter().find(|known| (known.0, known.1) == (implementer, part));
    match (maker, design) {
        (Some((_, maker)), Some((.., design))) => format!("{maker} {design}"),
        (Some((_, maker)), None) => format!("{maker} part {part:#05x}"),
        (None, _) => format!("implementer {implementer:#04x} part {part:#05x}"),
    }
}
