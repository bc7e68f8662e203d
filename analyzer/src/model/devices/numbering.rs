//! Gives each device one id that no other device of the host has.

use std::collections::BTreeSet;

use schema::host::DeviceId;

use super::{Device, IdSource, Listing, Vendor};

/// Leaves the devices in the order of their ids.
pub fn assign_ids(devices: &mut Vec<Device>) {
    let mut claims: Vec<_> = devices.iter().map(|device| (usual_id(device, devices), device.clone())).collect();
    claims.sort_by_key(|(claim, device)| {
        (claim.is_none(), device.listing != Listing::Tool, device.vendor, claim.map(|claim| claim.0), device.bus_id)
    });
    let mut taken = BTreeSet::new();
    let mut unnumbered = Vec::new();
    devices.clear();
    for (claim, device) in claims {
        match claim.filter(|&(_, id)| taken.insert(id)) {
            Some((id_source, id)) => devices.push(Device { id: DeviceId(id), id_source, ..device }),
            None => unnumbered.push(device),
        }
    }
    unnumbered.sort_by_key(|device| (device.vendor, device.bus_id, device.card, device.chip));
    // A gap below a known id belongs to some real device, so a made-up id in it would pass for that one.
    let first_free = taken.last().and_then(|highest| highest.checked_add(1)).unwrap_or(0);
    let free_ids = (first_free..=u32::MAX).chain(0..first_free).filter(|id| !taken.contains(id));
    devices.extend(unnumbered.into_iter().zip(free_ids).map(|(device, id)| Device {
        id: DeviceId(id),
        id_source: IdSource::BusOrder,
        ..device
    }));
    devices.sort_by_key(|device| device.id);
}

/// The number that the vendor's software and its users know the device by.
fn usual_id(device: &Device, all: &[Device]) -> Option<(IdSource, u32)> {
    let physical = device.physical_id.filter(|_| device.vendor == Vendor::Ascend);
    let has_card_to_itself = all.iter().filter(|other| other.card == device.card).count() == 1;
    let card = device.card.filter(|_| has_card_to_itself && device.chip == Some(0));
    let choices = [(IdSource::Physical, physical), (IdSource::Logical, device.logical_id), (IdSource::Card, card)];
    choices.into_iter().find_map(|(source, id)| Some((source, id?)))
}
