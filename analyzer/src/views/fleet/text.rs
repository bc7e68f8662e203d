//! The fleet for a terminal.

use super::{FleetView, GroupRow, grid::Grid, name_list, rows::RankRow};
use crate::{
    format::{or_dash, wrapped},
    views::table::Table,
};

const NODES_IN_TERMINAL: usize = 16;
const STRAGGLERS_IN_TERMINAL: usize = 8;

/// From these percentages on, a cell gets the shade.
const SHADES: [(f64, &str); 4] = [(40.0, "█"), (20.0, "▓"), (5.0, "▒"), (2.0, "░")];

impl FleetView<'_> {
    pub fn text(&self) -> String {
        let pace = self.pace.as_ref().map(|pace| wrapped(&pace.text, "", "  ")).unwrap_or_default();
        let mut parts = vec![pace + &wrapped(&self.verdict, "", "")];
        parts.extend(self.groups.iter().flat_map(|group| self.group_parts(group)));
        if !self.unreadable.is_empty() {
            let lines =
                self.unreadable.iter().map(|one| wrapped(&format!("{}: {}", one.file, one.error), "  ", "    "));
            parts.push(format!("{}\n{}", t!("Not read"), lines.collect::<String>()));
        }
        let remarks = self.warnings.iter().map(String::as_str).chain(self.scope());
        parts.push(remarks.map(|remark| wrapped(remark, "", "  ")).collect());
        parts.join("\n")
    }

    fn group_parts(&self, group: &GroupRow) -> Vec<String> {
        let mut parts: Vec<String> = group.title.iter().map(|title| format!("== {title}\n")).collect();
        let indented = |lines: [&str; 3]| lines.map(|line| wrapped(line, "  ", "  ")).concat();
        let mut stragglers = self.stragglers.iter().filter(|row| row.group == group.group);
        for row in stragglers.by_ref().take(STRAGGLERS_IN_TERMINAL) {
            let title = t!("Straggler: {node}", node = row.node);
            parts.push(format!("{title}\n{}", indented([&row.summary, &row.cause, row.remedy])));
        }
        if let count @ 1.. = stragglers.count() {
            parts.push(t!("{count} more are in the JSON.", count) + "\n");
        }
        parts.extend(group.remarks.iter().map(|remark| wrapped(remark, "", "  ")));
        let grid = Grid::new(self.nodes.iter().filter(|row| row.group == group.group).collect());
        parts.extend((!grid.columns.is_empty()).then(|| heatmap(&grid)));
        for row in self.findings.iter().filter(|row| row.group == group.group) {
            let example = t!("On {node}: {summary}", node = row.nodes[0], summary = row.summary);
            let others = if row.nodes.len() > 1 { name_list(&row.nodes) } else { String::new() };
            let lines = [others, example].into_iter().filter(|line| !line.is_empty());
            parts.push(format!("{}\n{}", row.title, lines.map(|line| wrapped(&line, "  ", "  ")).collect::<String>()));
        }
        let settings = self.settings.iter().filter(|row| row.group == group.group).flat_map(|row| row.cells());
        let lines = settings.map(|[name, nodes, value]| {
            let heading = if name.is_empty() { name } else { format!("  {name}\n") };
            heading + &wrapped(&format!("{nodes}: {value}"), "    ", "      ")
        });
        let lines: String = lines.collect();
        parts.extend((!lines.is_empty()).then(|| format!("{}\n{lines}", t!("Settings that differ"))));
        parts
    }
}

fn heatmap(grid: &Grid) -> String {
    let numbers: Vec<String> = grid.columns.iter().map(|column| format!(">{column}")).collect();
    let mut table = Table::new(&[""].into_iter().chain(numbers.iter().map(String::as_str)).collect::<Vec<_>>());
    let cell = |rank: &Option<&RankRow>| {
        let shaded = |lost_pct: f64| {
            let shade = SHADES.iter().find(|(from_pct, _)| lost_pct >= *from_pct).map_or("", |(_, shade)| shade);
            format!("{shade}{lost_pct:.1}")
        };
        rank.map_or(String::new(), |rank| or_dash(rank.lost_pct.map(shaded)))
    };
    for (node, ranks) in grid.rows.iter().take(NODES_IN_TERMINAL) {
        table.row([node.node.to_owned()].into_iter().chain(ranks.iter().map(cell)));
    }
    let rest = match grid.rows.len().saturating_sub(NODES_IN_TERMINAL) {
        0 => String::new(),
        count => t!("{count} more lost no more than these; --format html shows all.", count) + "\n",
    };
    format!("{}\n{table}{rest}", grid.title())
}
