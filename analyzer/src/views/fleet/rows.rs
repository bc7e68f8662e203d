//! The rows of the fleet's JSON, which its text and page draw on too.

use std::collections::BTreeMap;

use language::sentences;
use schema::host::DeviceId;
use serde::Serialize;

use super::name_list;
use crate::{
    fleet::{Group, Node, RankLoss, Share, Straggler},
    format::{in_pct, or_dash, pct, rounded, seconds},
    model::{pace::PaceSummary, setup},
    rules::{Outcome, Rule, Severity},
};

#[derive(Serialize)]
pub struct NodeRow<'a> {
    pub node: &'a str,
    host: &'a str,
    file: &'a str,
    pub report: Option<&'a str>,
    pub group: Option<&'a str>,
    labels: &'a BTreeMap<String, String>,
    complete: bool,
    start_unix_s: f64,
    duration_s: f64,
    clock_offset_s: Option<f64>,
    pub severity: Option<Severity>,
    pub is_straggler: bool,
    pub lost_pct: Option<f64>,
    pace: &'a PaceSummary,
    outcome: Outcome,
    pub ranks: Vec<RankRow<'a>>,
    warnings: &'a [String],
}

#[derive(Serialize)]
pub struct RankRow<'a> {
    rank: Option<u32>,
    pub device: Option<DeviceId>,
    pid: u32,
    pub lost_pct: Option<f64>,
    lost_s: Option<f64>,
    thread: Option<&'a str>,
    rule: Option<Rule>,
    /// `rank 11 (NPU 3)`.
    #[serde(skip)]
    pub title: String,
    #[serde(skip)]
    pub device_noun: Option<&'static str>,
}

#[derive(Serialize)]
pub struct StragglerRow<'a> {
    pub node: &'a str,
    host: &'a str,
    pub group: Option<&'a str>,
    pub report: Option<&'a str>,
    pub lost_pct: f64,
    usual_lost_pct: f64,
    rule: Option<Rule>,
    ranks: Vec<RankRow<'a>>,
    pub summary: String,
    pub cause: String,
    pub remedy: &'a str,
}

#[derive(Serialize)]
pub struct FindingRow<'a> {
    rule: Rule,
    pub severity: Severity,
    pub group: Option<&'a str>,
    pub nodes: Vec<&'a str>,
    /// Those of the first node.
    pub summary: &'a str,
    pub remedy: &'a str,
    #[serde(skip)]
    pub title: String,
}

#[derive(Serialize)]
pub struct SettingRow<'a> {
    name: &'static str,
    pub group: Option<&'a str>,
    majority: Option<ValueRow<'a>>,
    others: Vec<ValueRow<'a>>,
}

#[derive(Serialize)]
struct ValueRow<'a> {
    value: Option<&'a str>,
    nodes: Vec<&'a str>,
}

fn names<'a>(group: &'a Group, nodes: &[usize]) -> Vec<&'a str> {
    nodes.iter().map(|&node| &*group.nodes[node].name).collect()
}

impl<'a> NodeRow<'a> {
    pub fn of_group(group: &'a Group) -> impl Iterator<Item = Self> {
        group.nodes.iter().enumerate().map(|(position, node)| Self {
            node: &node.name,
            host: &node.host,
            file: &node.file,
            report: node.link.as_deref(),
            group: group.name.as_deref(),
            labels: &node.labels,
            complete: node.is_complete,
            start_unix_s: rounded(node.span_unix_s.0),
            duration_s: rounded(node.span_unix_s.1 - node.span_unix_s.0),
            clock_offset_s: node.clock_offset_s,
            severity: node.findings.iter().map(|finding| finding.severity).max(),
            is_straggler: group.stragglers.binary_search_by_key(&position, |straggler| straggler.node).is_ok(),
            lost_pct: node.lost_share().map(in_pct),
            pace: &node.pace,
            outcome: node.outcome,
            ranks: node.ranks.iter().map(|rank| RankRow::new(node, rank)).collect(),
            warnings: &node.warnings,
        })
    }
}

impl<'a> RankRow<'a> {
    fn new(node: &Node, loss: &'a RankLoss) -> Self {
        let device = loss.device.map(|(noun, id)| format!("{noun} {id}"));
        Self {
            rank: loss.rank,
            device: loss.device.map(|(_, id)| id),
            pid: loss.pid,
            lost_pct: loss.lost_share.map(in_pct),
            lost_s: loss.lost_share.map(|_| seconds(loss.lost_us)),
            thread: loss.thread.as_deref(),
            rule: loss.cause.map(|cause| node.findings[cause].rule),
            title: match (loss.rank.map(|number| format!("rank {number}")), device) {
                (Some(name), Some(remark)) => t!("{name} ({remark})", name, remark),
                (rank, device) => rank.or(device).unwrap_or_else(|| format!("PID {}", loss.pid)),
            },
            device_noun: loss.device.map(|(noun, _)| noun),
        }
    }
}

impl<'a> StragglerRow<'a> {
    pub fn of_group(group: &'a Group) -> impl Iterator<Item = Self> {
        group.stragglers.iter().map(|straggler| Self::new(group, straggler))
    }

    fn new(group: &'a Group, straggler: &Straggler) -> Self {
        let node = &group.nodes[straggler.node];
        let ranks: Vec<RankRow> = straggler.ranks.iter().map(|&rank| RankRow::new(node, &node.ranks[rank])).collect();
        let cause = node.ranks[straggler.ranks[0]].cause.map(|cause| &node.findings[cause]);
        let (worst, usual_lost_pct) = (&ranks[0], in_pct(straggler.usual_share));
        let loss = t!(
            "On this node {rank} lost {share} of its time, against {usual_share} for the worst rank of a typical node.",
            rank = worst.title,
            share = pct(worst.lost_pct),
            usual_share = pct(Some(usual_lost_pct))
        );
        let more = match ranks.len() - 1 {
            0 => String::new(),
            count => tn!(count, "{count} more rank here stands out.", "{count} more ranks here stand out."),
        };
        let unexplained = || {
            t!("Its thread {thread} was queued or blocked, and no rule explains why.", thread = or_dash(worst.thread))
        };
        Self {
            node: &node.name,
            host: &node.host,
            group: group.name.as_deref(),
            report: node.link.as_deref(),
            lost_pct: worst.lost_pct.unwrap_or(0.0),
            usual_lost_pct,
            rule: worst.rule,
            summary: sentences([loss, more]),
            cause: cause.map_or_else(unexplained, |cause| format!("{}: {}", cause.rule.id(), cause.summary)),
            remedy: cause
                .map_or(t_str!("Open this node's report, and look at its key threads."), |cause| &cause.remedy),
            ranks,
        }
    }
}

impl<'a> FindingRow<'a> {
    pub fn of_group(group: &'a Group) -> impl Iterator<Item = Self> {
        group.findings.iter().map(|shared| {
            let example = &group.nodes[shared.nodes[0]].findings[shared.example];
            Self {
                rule: shared.rule,
                severity: shared.severity,
                group: group.name.as_deref(),
                nodes: names(group, &shared.nodes),
                summary: &example.summary,
                remedy: &example.remedy,
                title: t!(
                    "{severity}: {rule}, on {count} of {all}",
                    severity = shared.severity.label(),
                    rule = shared.rule.id(),
                    count = shared.nodes.len(),
                    all = tn!(group.nodes.len(), "{count} node", "{count} nodes")
                ),
            }
        })
    }
}

impl<'a> SettingRow<'a> {
    pub fn of_group(group: &'a Group) -> impl Iterator<Item = Self> {
        let value = |share: &'a Share| ValueRow { value: share.value.as_deref(), nodes: names(group, &share.nodes) };
        group.settings.iter().map(move |setting| Self {
            name: setting.name,
            group: group.name.as_deref(),
            majority: setting.majority.as_ref().map(value),
            others: setting.others.iter().map(value).collect(),
        })
    }

    /// For each value: the setting's name, once; the nodes; the value.
    pub fn cells(&self) -> Vec<[String; 3]> {
        let most = self.majority.iter().map(|row| (tn!(row.nodes.len(), "{count} node", "{count} nodes"), row.value));
        let rows = most.chain(self.others.iter().map(|row| (name_list(&row.nodes), row.value)));
        let name = |place: usize| if place == 0 { setup::label(self.name).to_owned() } else { String::new() };
        rows.enumerate().map(|(place, (nodes, value))| [name(place), nodes, or_dash(value)]).collect()
    }
}
