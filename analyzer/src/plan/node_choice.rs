//! Finds each request a node: its device's, else a neighbour without a device, else the nearest with room.

use std::cmp::Reverse;

use schema::host::{CpuSet, NodeId};

use super::layout::{Layout, Zone, overlap};

pub struct CpuRequest {
    /// Never empty.
    pub allowed: CpuSet,
    /// Its device's node.
    pub node: Option<NodeId>,
    pub is_ascend: bool,
    /// Where a rank without a device's node would rather stay.
    pub present_node: Option<NodeId>,
}

/// With this many cores on the device's own node, more of them are not worth the way to its neighbour.
const ROOMY_CORES: usize = 16;

pub struct NodeChoice<'a> {
    layout: &'a Layout<'a>,
    requests: &'a [CpuRequest],
    chosen: Vec<Option<usize>>,
    /// By request and zone, the cores that the request may use.
    core_counts: Vec<Vec<usize>>,
}

impl<'a> NodeChoice<'a> {
    /// For each request, a position in the layout's zones.
    pub fn find(layout: &'a Layout, requests: &'a [CpuRequest]) -> Vec<usize> {
        let count =
            |request: &CpuRequest, zone: &Zone| layout.cores_in(&request.allowed.intersection(&zone.cpus)).len();
        let core_counts = requests.iter().map(|request| layout.zones.iter().map(|zone| count(request, zone)).collect());
        let mut zones =
            Self { layout, requests, chosen: vec![None; requests.len()], core_counts: core_counts.collect() };
        let mut order: Vec<usize> = (0..requests.len()).collect();
        order.sort_by_key(|&request| requests[request].allowed.len());
        for step in [Self::near_device, Self::nearest_with_room, Self::emptiest] {
            for &request in &order {
                zones.chosen[request] = zones.chosen[request].or_else(|| step(&zones, request));
            }
        }
        zones.swapped()
    }

    fn zones(&self, request: usize) -> impl Iterator<Item = usize> {
        (0..self.layout.zones.len()).filter(move |&zone| self.core_counts[request][zone] > 0)
    }

    fn sharer_count(&self, request: usize, zone: usize) -> usize {
        let mine = self.requests[request].allowed.intersection(&self.layout.zones[zone].cpus);
        let is_rival =
            |(other, chosen): &(&CpuRequest, &Option<usize>)| **chosen == Some(zone) && overlap(&other.allowed, &mine);
        self.requests.iter().zip(&self.chosen).filter(is_rival).count()
    }

    /// Thousandths of a core for each request in the zone, if this one joined them.
    fn room(&self, request: usize, zone: usize) -> usize {
        1000 * self.core_counts[request][zone] / (self.sharer_count(request, zone) + 1)
    }

    fn distance(&self, request: usize, zone: usize) -> u32 {
        self.requests[request].node.map_or(0, |node| self.layout.distance(Some(node), self.layout.zones[zone].node))
    }

    fn near_device(&self, request: usize) -> Option<usize> {
        let node = self.requests[request].node?;
        let is_near = |&zone: &usize| {
            let zone = &self.layout.zones[zone];
            let has_device = self.requests.iter().any(|other| other.node.is_some() && other.node == zone.node);
            zone.node == Some(node)
                || !has_device && self.layout.is_neighbour(node, self.requests[request].is_ascend, zone)
        };
        // A neighbour has to offer clearly more than the device's own node.
        let worth = |zone: usize| {
            let room = self.room(request, zone).min(1000 * ROOMY_CORES);
            if self.distance(request, zone) == 0 { room * 5 / 4 } else { room }
        };
        let fitting = self.zones(request).filter(is_near).filter(|&zone| self.room(request, zone) >= 1000);
        fitting.min_by_key(|&zone| (Reverse(worth(zone)), self.distance(request, zone)))
    }

    fn nearest_with_room(&self, request: usize) -> Option<usize> {
        self.requests[request].node?;
        let fitting = self.zones(request).filter(|&zone| self.room(request, zone) >= 1000);
        // A far node is far either way, so it had better be a roomy one.
        fitting.min_by_key(|&zone| {
            (self.room(request, zone) < 2000, self.distance(request, zone), Reverse(self.room(request, zone)))
        })
    }

    fn emptiest(&self, request: usize) -> Option<usize> {
        let cpu_count = |zone: usize| self.requests[request].allowed.intersection(&self.layout.zones[zone].cpus).len();
        let is_full = |zone: usize| cpu_count(zone) <= self.sharer_count(request, zone);
        self.zones(request)
            .min_by_key(|&zone| (is_full(zone), Reverse(self.room(request, zone)), self.distance(request, zone)))
    }

    /// Equal requests can swap zones: each stays on its present node if it can, and the rest follow in order.
    fn swapped(&self) -> Vec<usize> {
        let mut zones: Vec<Option<usize>> = vec![None; self.requests.len()];
        for first in 0..self.requests.len() {
            let kind = |request: usize| {
                (&self.requests[request].allowed, self.requests[request].node, self.requests[request].is_ascend)
            };
            let group: Vec<usize> = (0..self.requests.len()).filter(|&request| kind(request) == kind(first)).collect();
            if group[0] == first {
                self.swap_within(&group, &mut zones);
            }
        }
        zones.into_iter().map(Option::unwrap_or_default).collect()
    }

    fn swap_within(&self, group: &[usize], zones: &mut [Option<usize>]) {
        let mut queue_cpus: Vec<usize> = group.iter().filter_map(|&request| self.chosen[request]).collect();
        queue_cpus.sort_by_key(|&zone| (self.distance(group[0], zone), zone));
        let core_counts = &self.core_counts[group[0]];
        let least_cores = queue_cpus.iter().map(|&zone| core_counts[zone]).min().unwrap_or(0);
        let present = |request: usize| {
            let node = self.requests[request].present_node?;
            self.zones(request).find(|&zone| self.layout.zones[zone].node == Some(node))
        };
        for &request in group {
            zones[request] = queue_cpus
                .iter()
                .position(|&zone| Some(zone) == present(request))
                .map(|place| queue_cpus.remove(place));
        }
        // A node that nobody else is to get is as good as the zone that the request gives up.
        for &request in group {
            let is_vacant = |&zone: &usize| !self.chosen.contains(&Some(zone)) && !zones.contains(&Some(zone));
            let vacant = present(request).filter(is_vacant).filter(|&zone| 4 * core_counts[zone] >= 3 * least_cores);
            if zones[request].is_none() && vacant.is_some() {
                zones[request] = queue_cpus.pop().and(vacant);
            }
        }
        let mut queue_cpus = queue_cpus.into_iter();
        group.iter().for_each(|&request| zones[request] = zones[request].or_else(|| queue_cpus.next()));
    }
}
