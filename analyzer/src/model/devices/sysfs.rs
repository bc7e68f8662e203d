//! Which PCI functions are accelerators, and what sysfs says about a device of any vendor.

use std::collections::BTreeMap;

use parsers::BusId;

use super::{Device, Listing, LocalitySource, Vendor, ascend, nvidia};
use crate::{
    model::machine::{Machine, PciDevice},
    replay::facts::HostFacts,
};

const NVIDIA: u32 = 0x10de;
const AMD: u32 = 0x1002;
const INTEL: u32 = 0x8086;
/// The maker of Gaudi, now part of Intel.
const HABANA: u32 = 0x1da3;
/// VGA, 3D and other display controllers. Audio functions and NVSwitch bridges have other classes.
const GPU_CLASSES: [u32; 3] = [0x0300, 0x0302, 0x0380];
const ACCELERATOR_CLASS: u32 = 0x1200;
/// Rage XL, Radeon 7000 and ES1000: the console displays of older servers.
const AMD_CONSOLE_DISPLAYS: [u32; 4] = [0x4752, 0x5159, 0x515e, 0x5969];

fn vendor_of(pci: &PciDevice) -> Option<Vendor> {
    let is_gpu = pci.class.is_some_and(|class| GPU_CLASSES.contains(&class));
    let is_accelerator = pci.class == Some(ACCELERATOR_CLASS);
    match pci.vendor_id? {
        NVIDIA if is_gpu || is_accelerator => Some(Vendor::Nvidia),
        AMD if pci.device_id.is_some_and(|id| AMD_CONSOLE_DISPLAYS.contains(&id)) => None,
        AMD if is_gpu || is_accelerator => Some(Vendor::Amd),
        INTEL if is_gpu => Some(Vendor::Intel),
        HABANA if is_accelerator => Some(Vendor::Intel),
        _ => ascend::chip_name(pci).map(|_| Vendor::Ascend),
    }
}

/// Adds the accelerators that no tool listed.
pub fn add_unreported(devices: &mut Vec<Device>, machine: &Machine, facts: &HostFacts, warnings: &mut Vec<String>) {
    // A virtual function is a slice of a device that is listed itself.
    let whole_devices = machine.pci.iter().filter(|pci| !pci.is_virtual_function);
    let mut found: BTreeMap<BusId, Vendor> =
        whole_devices.filter_map(|pci| Some((pci.bus_id, vendor_of(pci)?))).collect();
    found.extend(nvidia::driven_bus_ids(facts).map(|bus_id| (bus_id, Vendor::Nvidia)));

    for vendor in [Vendor::Ascend, Vendor::Nvidia, Vendor::Amd, Vendor::Intel] {
        let reported: Vec<Option<BusId>> =
            devices.iter().filter(|device| device.vendor == vendor).map(|device| device.bus_id).collect();
        let is_unreported = |bus_id: &BusId| found.get(bus_id) == Some(&vendor) && !reported.contains(&Some(*bus_id));
        let unreported: Vec<BusId> = found.keys().copied().filter(is_unreported).collect();
        let is_on_bus = |bus_id: BusId| found.contains_key(&bus_id) || machine.pci_device(bus_id).is_some();
        let unjoined = reported.iter().filter(|bus_id| !bus_id.is_some_and(is_on_bus)).count();
        if unjoined == 0 {
            let listing = if reported.is_empty() { Listing::Sysfs } else { Listing::NotInTool };
            devices.extend(
                unreported.into_iter().map(|bus_id| Device { bus_id: Some(bus_id), ..Device::new(vendor, listing) }),
            );
        } else if !unreported.is_empty() {
            // Adding these could show one device twice.
            let devices = |count: usize| tn!(count, "{count} {noun}", "{count} {noun}s", noun = vendor.device_noun());
            warnings.push(t!(
                "{tool} lists {listed} without a bus id that sysfs has, so {on_bus} on the PCI bus cannot be matched \
                 and only the tool's list is shown. Record on the host, where both are seen",
                tool = vendor.tool().unwrap_or_default(),
                listed = devices(unjoined),
                on_bus = devices(unreported.len())
            ));
        }
    }
}

pub fn describe(device: &mut Device, machine: &Machine, facts: &HostFacts) {
    let Some(pci) = device.bus_id.and_then(|bus_id| machine.pci_device(bus_id)) else { return };
    (device.node, device.local_cpus) = (pci.node, pci.local_cpus.clone());
    device.locality_source = (pci.node.is_some() || pci.local_cpus.is_some()).then_some(LocalitySource::Sysfs);

    let product = facts.text(&format!("{}/product_name", pci.folder)).filter(|name| !name.is_empty());
    let family = (pci.vendor_id == Some(HABANA)).then_some("Intel Gaudi");
    device.name = device.name.take().or(product.or(family).map(str::to_owned));

    for (class, prefix, dev_folder) in [("drm", "renderD", "/dev/dri"), ("accel", "accel", "/dev/accel")] {
        let names =
            facts.names_in(&format!("{}/{class}", pci.folder)).into_iter().filter(|name| name.starts_with(prefix));
        device.device_files.extend(names.map(|name| format!("{dev_folder}/{name}")));
    }
}
