//! The heatmap's layout: a row for each node, and a column for each of its ranks.

use std::collections::BTreeSet;

use super::rows::{NodeRow, RankRow};

pub struct Grid<'a> {
    /// What the columns' numbers count.
    pub noun: &'static str,
    pub columns: Vec<u32>,
    pub rows: Vec<(&'a NodeRow<'a>, Vec<Option<&'a RankRow<'a>>>)>,
}

impl<'a> Grid<'a> {
    /// Columns are devices if each rank has its own, so that a bad slot shows as a stripe. Else they are places.
    pub fn new(nodes: Vec<&'a NodeRow<'a>>) -> Self {
        let devices = |node: &NodeRow| node.ranks.iter().filter_map(|rank| rank.device).collect::<BTreeSet<_>>();
        let is_by_device = nodes.iter().all(|node| devices(node).len() == node.ranks.len());
        let column_of =
            |place: usize, rank: &RankRow| rank.device.filter(|_| is_by_device).map_or(place as u32, u32::from);
        let placed =
            |node: &'a NodeRow| node.ranks.iter().enumerate().map(move |(place, rank)| (column_of(place, rank), rank));
        let columns: BTreeSet<u32> = nodes.iter().flat_map(|node| placed(node)).map(|(column, _)| column).collect();
        let cells = |node: &'a NodeRow| {
            columns.iter().map(|&column| placed(node).find(|(own, _)| *own == column).map(|(_, rank)| rank)).collect()
        };
        let noun = nodes.iter().flat_map(|node| &node.ranks).find_map(|rank| rank.device_noun).filter(|_| is_by_device);
        Self {
            noun: noun.unwrap_or(t_str!("the rank's place on its node")),
            rows: nodes.iter().map(|&node| (node, cells(node))).collect(),
            columns: columns.into_iter().collect(),
        }
    }

    pub fn title(&self) -> String {
        t!("Time lost on the host in percent, by node and {noun}", noun = self.noun)
    }
}
