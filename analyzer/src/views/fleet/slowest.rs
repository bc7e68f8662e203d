//! The fleet's pace, which is that of its slowest node.

use language::sentences;
use serde::Serialize;

use crate::{
    fleet::{Group, Node},
    model::pace::PaceSummary,
    views::pace,
};

#[derive(Serialize)]
pub struct FleetPace<'a> {
    node: &'a str,
    #[serde(flatten)]
    summary: &'a PaceSummary,
    #[serde(skip)]
    pub text: String,
}

impl<'a> FleetPace<'a> {
    /// Only nodes with the best kind of source are compared. `None` if there is no node.
    pub fn new(groups: &'a [Group]) -> Option<Self> {
        let nodes = || groups.iter().flat_map(|group| &group.nodes);
        let measures: [fn(&PaceSummary) -> Option<f64>; 3] =
            [|pace| pace.times.steps_per_s, |pace| pace.value, |pace| pace.source.and(pace.utilisation_pct)];
        let speeds = |measure: fn(&PaceSummary) -> Option<f64>| -> Vec<(f64, &Node)> {
            nodes().filter_map(|node| Some((measure(&node.pace)?, node))).collect()
        };
        let mut known = measures.map(speeds).into_iter().find(|known| !known.is_empty()).unwrap_or_default();
        known.sort_by(|one, other| one.0.total_cmp(&other.0));
        let slowest = known.first().map(|&(_, node)| node).or_else(|| nodes().next())?;
        let comparison = match known[..] {
            [] => None,
            [_] => Some(t!("Only {node} shows it.", node = slowest.name)),
            [.., (_, fastest)] => pace::speed(&fastest.pace).map(|speed| {
                t!(
                    "That is {slowest}, the slowest of {count}. The fastest is {fastest}: {speed}.",
                    slowest = slowest.name,
                    count = known.len(),
                    fastest = fastest.name,
                    speed
                )
            }),
        };
        let text = sentences([pace::headline(&slowest.pace)].into_iter().chain(comparison));
        Some(Self { node: &slowest.name, summary: &slowest.pace, text })
    }
}
