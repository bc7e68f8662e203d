//! The CPUs that each device and each rank has to itself. Measured load plays no part here.

use std::collections::BTreeMap;

use schema::host::{CpuSet, DeviceId, NodeId};
use typed_index_collections::TiVec;

use super::{
    division::{Part, deal, divide},
    input::{PlanInput, RankInput},
    layout::{Layout, first_filled, overlap, union_of},
    node_choice::CpuRequest,
};
use crate::ids::PlanRankIndex;

/// One for dispatch, and one for the rest.
const LEAST_CORES: usize = 2;

pub struct Shares {
    /// What may be handed out.
    pub available: CpuSet,
    /// From the hardware alone, so every container that plans on this host comes to the same.
    pub by_device: BTreeMap<DeviceId, Part>,
    pub by_rank: TiVec<PlanRankIndex, Share>,
}

#[derive(Clone, Debug)]
pub struct Share {
    pub part: Part,
    pub basis: Basis,
}

/// What a share was cut from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basis {
    DeviceShare,
    /// The cpuset, since it leaves out most of the device's share.
    NarrowCpuset,
    /// The cpuset, for a rank with no device or on a host too small to keep shares for idle devices.
    WholeCpuset,
}

impl Shares {
    pub fn of(layout: &Layout, input: &PlanInput, reserved: &CpuSet) -> Self {
        let available = available(layout, reserved);
        let requests: Vec<CpuRequest> = (input.devices.iter())
            .map(|device| CpuRequest {
                allowed: available.clone(),
                node: device.node,
                is_ascend: device.is_ascend,
                present_node: None,
            })
            .collect();
        let by_device = input.devices.iter().map(|device| device.id).zip(divide(layout, &requests)).collect();
        let mut shares = Self { available, by_device, by_rank: TiVec::new() };
        shares.by_rank = input.ranks.iter().map(|rank| shares.own_cpus(layout, rank, reserved)).collect();
        shares.divide_overlaps(layout, input);
        shares.lend_idle_shares(layout, input);
        shares
    }

    /// Its devices' parts if its cpuset holds at least half of them; otherwise all of its cpuset.
    fn own_cpus(&self, layout: &Layout, rank: &RankInput, reserved: &CpuSet) -> Share {
        let cpuset = &rank.main.cpuset;
        let parts = || rank.devices.iter().filter_map(|device| self.by_device.get(device));
        let whole = union_of(parts().map(|part| &part.cpus));
        let cpus = whole.intersection(cpuset);
        let [core_count, whole_count] = [&cpus, &whole].map(|cpus| layout.cores_in(cpus).len());
        if core_count >= LEAST_CORES && 2 * core_count >= whole_count {
            let spare = union_of(parts().map(|part| &part.spare)).intersection(cpuset);
            return Share { part: Part { cpus, spare }, basis: Basis::DeviceShare };
        }
        let cpus = first_filled([cpuset.intersection(&self.available), cpuset.difference(reserved)]);
        let part = Part { cpus: cpus.unwrap_or_else(|| cpuset.clone()), spare: CpuSet::default() };
        Share { part, basis: if whole_count >= LEAST_CORES { Basis::NarrowCpuset } else { Basis::WholeCpuset } }
    }

    /// Divides anew wherever a territory is a whole cpuset or meets another.
    fn divide_overlaps(&mut self, layout: &Layout, input: &PlanInput) {
        let shares = &mut self.by_rank;
        let cpus = |rank: PlanRankIndex| &shares[rank].part.cpus;
        let meets_another =
            |rank: PlanRankIndex| shares.keys().any(|other| other != rank && overlap(cpus(rank), cpus(other)));
        let overlapping: Vec<PlanRankIndex> =
            shares.keys().filter(|&rank| shares[rank].basis != Basis::DeviceShare || meets_another(rank)).collect();
        let request = |&position: &PlanRankIndex| {
            let rank = &input.ranks[position];
            let device = input.devices.iter().find(|device| rank.devices.contains(&device.id));
            let node = device.and_then(|device| device.node);
            CpuRequest {
                allowed: cpus(position).clone(),
                node,
                is_ascend: device.is_some_and(|device| device.is_ascend),
                present_node: present_node(layout, rank).filter(|_| node.is_none()),
            }
        };
        let requests: Vec<CpuRequest> = overlapping.iter().map(request).collect();
        for (&rank, part) in overlapping.iter().zip(divide(layout, &requests)) {
            shares[rank].part = part;
        }
        let mut taken = union_of(shares.iter().map(|share| &share.part.cpus));
        for share in shares {
            share.part.spare = share.part.spare.difference(&layout.with_siblings(&taken));
            taken = taken.union(&share.part.spare);
        }
    }

    /// Adds nearby shares of idle devices to the ranks' spare CPUs. A device hidden from the recorder may be another pod's.
    fn lend_idle_shares(&mut self, layout: &Layout, input: &PlanInput) {
        let is_used = |id: DeviceId| input.ranks.iter().any(|rank| rank.devices.contains(&id));
        let idle = input.devices.iter().filter(|device| device.is_visible && !is_used(device.id));
        let taken = union_of(self.by_rank.iter().flat_map(|share| [&share.part.cpus, &share.part.spare]));
        let spare =
            union_of(idle.map(|device| &self.by_device[&device.id].cpus)).difference(&layout.with_siblings(&taken));
        let reach = |(rank, share): (&RankInput, &Share)| {
            layout.surroundings(&share.part.cpus).intersection(&rank.main.cpuset).intersection(&spare)
        };
        let reaches: Vec<CpuSet> = input.ranks.iter().zip(&self.by_rank).map(reach).collect();
        for (share, loan) in self.by_rank.iter_mut().zip(deal(layout.cores_in(&spare), &reaches)) {
            share.part.spare = share.part.spare.union(&loan);
        }
    }
}

/// Reserving a CPU reserves its core. Isolated CPUs are somebody else's, unless they are most of the machine.
fn available(layout: &Layout, reserved: &CpuSet) -> CpuSet {
    let machine = layout.machine;
    let usable = match 2 * machine.isolated.len() > machine.online.len() {
        true => machine.isolated.clone(),
        false => machine.online.difference(&machine.isolated),
    };
    let choices = [
        usable.difference(&layout.with_siblings(reserved)),
        usable.difference(reserved),
        machine.online.difference(reserved),
    ];
    first_filled(choices).unwrap_or_else(|| machine.online.clone())
}

/// The one node that it is bound to, or else the one that holds most of its memory.
fn present_node(layout: &Layout, rank: &RankInput) -> Option<NodeId> {
    let nodes = layout.machine.nodes_of(rank.home_mask());
    let fullest = || rank.private_bytes.iter().max_by_key(|&(_, bytes)| bytes).map(|(&node, _)| node);
    nodes.iter().next().filter(|_| nodes.len() == 1).or_else(fullest)
}
