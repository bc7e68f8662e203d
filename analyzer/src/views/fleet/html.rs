//! The fleet as one page without a script, which links each node's report.

use std::collections::HashMap;

use anyhow::Result;
use plotters::style::RGBColor;
use serde::Serialize;

use super::{
    FleetView, GroupRow,
    grid::Grid,
    rows::{RankRow, StragglerRow},
};
use crate::{
    format::{or_dash, pct},
    rules::Severity,
    views::{heatmap::scale::embers, template, topology::ink_on},
};

/// The scale is the same on every page, so that a healthy fleet looks it.
const PALEST: RGBColor = RGBColor(244, 246, 248);
const ORANGE_PCT: f64 = 10.0;
const DARKEST_PCT: f64 = 50.0;
const LEGEND_PCTS: [f64; 6] = [0.0, 2.0, 5.0, 10.0, 20.0, DARKEST_PCT];

#[derive(Serialize)]
struct Page<'a> {
    fleet: &'a FleetView<'a>,
    pace: Option<&'a str>,
    sections: Vec<Section<'a>>,
    legend: [Cell; LEGEND_PCTS.len()],
    remarks: Vec<&'static str>,
}

#[derive(Serialize)]
struct Section<'a> {
    title: Option<&'a str>,
    remarks: &'a [String],
    stragglers: Vec<&'a StragglerRow<'a>>,
    grid_title: String,
    columns: Vec<u32>,
    strips: Vec<Strip<'a>>,
    findings: Vec<Card<'a>>,
    settings: Vec<[String; 3]>,
}

#[derive(Clone, Copy, Serialize)]
struct Link<'a> {
    node: &'a str,
    report: Option<&'a str>,
}

#[derive(Serialize)]
struct Strip<'a> {
    link: Link<'a>,
    is_straggler: bool,
    cells: Vec<Option<Cell>>,
}

#[derive(Serialize)]
struct Cell {
    text: String,
    hint: String,
    style: String,
}

#[derive(Serialize)]
struct Card<'a> {
    title: &'a str,
    is_problem: bool,
    example: String,
    remedy: &'a str,
    links: Vec<Link<'a>>,
}

fn colour_of(lost_pct: f64) -> RGBColor {
    let RGBColor(red, green, blue) = embers(((lost_pct - ORANGE_PCT) / (DARKEST_PCT - ORANGE_PCT)).clamp(0.0, 1.0));
    let strength = (lost_pct / ORANGE_PCT).min(1.0);
    let mix = |pale: u8, full: u8| (f64::from(pale) + strength * (f64::from(full) - f64::from(pale))) as u8;
    RGBColor(mix(PALEST.0, red), mix(PALEST.1, green), mix(PALEST.2, blue))
}

impl Cell {
    fn new(lost_pct: Option<f64>, hint: String) -> Self {
        let css = |RGBColor(red, green, blue)| format!("#{red:02x}{green:02x}{blue:02x}");
        let colour = lost_pct.map(colour_of);
        let style = colour.map(|colour| format!("background:{};color:{}", css(colour), css(ink_on(colour))));
        Self { text: or_dash(lost_pct.map(f64::round)), hint, style: style.unwrap_or_default() }
    }
}

impl FleetView<'_> {
    pub fn html(&self) -> Result<String> {
        let page = Page {
            fleet: self,
            pace: self.pace.as_ref().map(|pace| &*pace.text),
            sections: self.groups.iter().map(|group| self.section(group)).collect(),
            legend: LEGEND_PCTS.map(|lost_pct| Cell::new(Some(lost_pct), pct(Some(lost_pct)))),
            remarks: self.scope(),
        };
        template::render(include_str!("page.html"), &[template::PLAIN_STYLE, include_str!("page.css")].concat(), &page)
    }

    fn section<'a>(&'a self, group: &'a GroupRow) -> Section<'a> {
        let grid = Grid::new(self.nodes.iter().filter(|row| row.group == group.group).collect());
        let links: HashMap<&str, Link> =
            grid.rows.iter().map(|(row, _)| (row.node, Link { node: row.node, report: row.report })).collect();
        let cell = |rank: &RankRow| Cell::new(rank.lost_pct, format!("{}: {}", rank.title, pct(rank.lost_pct)));
        let strips = grid.rows.iter().map(|(row, ranks)| Strip {
            link: links[row.node],
            is_straggler: row.is_straggler,
            cells: ranks.iter().map(|rank| rank.map(cell)).collect(),
        });
        let findings = self.findings.iter().filter(|row| row.group == group.group).map(|row| Card {
            title: &row.title,
            is_problem: row.severity > Severity::Note,
            example: t!("On {node}: {summary}", node = row.nodes[0], summary = row.summary),
            remedy: row.remedy,
            links: row.nodes.iter().map(|node| links[node]).collect(),
        });
        Section {
            title: group.title.as_deref(),
            remarks: &group.remarks,
            stragglers: self.stragglers.iter().filter(|row| row.group == group.group).collect(),
            grid_title: grid.title(),
            strips: strips.collect(),
            findings: findings.collect(),
            settings: self.settings.iter().filter(|row| row.group == group.group).flat_map(|row| row.cells()).collect(),
            columns: grid.columns,
        }
    }
}
