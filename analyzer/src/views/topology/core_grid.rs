//! Draws a node's CPUs: siblings stacked in their core, cores in their cluster, clusters under their L3.

use schema::host::{CpuId, CpuSet};

use super::{
    canvas::{Canvas, Column, DIGITS, NOTE, Rect, Spot, Subject},
    cpu_summary::parts_within,
    palette,
    wording::{binary_size, grouped, present_parts},
};
use crate::model::machine::{Cache, Machine};

const CPU_HEIGHT: i32 = 14;
const WIDEST_CORE: i32 = 44;
const CORE_GAP: i32 = 2;
const CLUSTER_PADDING: i32 = 2;
const CLUSTER_GAP: i32 = 5;
const DOMAIN_PADDING: i32 = 4;
const DOMAIN_GAP: i32 = 5;

/// The CPUs of a node that share a package and an L3.
struct Domain {
    label: String,
    has_l3: bool,
    runs: Vec<Run>,
}

/// A cluster's cores, or one core that is in no cluster.
struct Run {
    is_cluster: bool,
    cores: Vec<CpuSet>,
}

pub struct CoreGrid<'a> {
    machine: &'a Machine,
    narrowest_core: i32,
}

impl<'a> CoreGrid<'a> {
    pub fn new(machine: &'a Machine) -> Self {
        let highest_cpu = machine.cpus.last().map_or(0, |cpu| cpu.id.0);
        Self { machine, narrowest_core: (DIGITS.width_of(&highest_cpu.to_string()) + 5).max(22) }
    }

    /// Returns the bottom.
    pub fn draw(&self, canvas: &mut Canvas, cpus: &CpuSet, column: Column) -> i32 {
        let domains = self.domains(cpus);
        let widest = domains.iter().map(|domain| self.natural_width(domain)).max().unwrap_or(1);
        let most_per_row = ((column.width + DOMAIN_GAP) / (widest + DOMAIN_GAP)).max(1) as usize;
        let per_row = domains.len().div_ceil(domains.len().div_ceil(most_per_row).max(1)).max(1);
        let mut bottom = column.top;
        for row in domains.chunks(per_row) {
            let cell = |index| column.below(bottom).part(index, 1, per_row, DOMAIN_GAP);
            let contents = row.iter().enumerate().map(|(index, domain)| self.draw_domain(canvas, domain, cell(index)));
            let row_bottom = contents.max().unwrap_or(bottom);
            for (index, domain) in row.iter().enumerate().filter(|(_, domain)| !domain.label.is_empty()) {
                let fill = if domain.has_l3 { palette::CACHE } else { palette::PACKAGE };
                canvas.box_behind(cell(index).down_to(row_bottom), fill, None);
            }
            bottom = row_bottom + DOMAIN_GAP;
        }
        bottom
    }

    fn domains(&self, cpus: &CpuSet) -> Vec<Domain> {
        let l3_caches: Vec<&Cache> = self.machine.caches.iter().filter(|cache| cache.level == 3).collect();
        let l3_of = |cpu| l3_caches.iter().copied().find(|cache| cache.cpus.contains(cpu));
        let package_of = |cpu| self.machine.cpu(cpu).and_then(|cpu| cpu.package);
        let spans_packages = grouped(cpus.iter(), |&cpu| package_of(cpu)).len() > 1;
        let domain = |((package, l3), members): ((Option<u32>, Option<&Cache>), Vec<CpuId>)| {
            let members: CpuSet = members.into_iter().collect();
            let package = package.filter(|_| spans_packages).map(|package| t!("Package {package}", package));
            let cache = l3.map(|cache| {
                let size = cache.size_bytes.map(|bytes| format!(" {}", binary_size(bytes))).unwrap_or_default();
                let cache_name = format!("L3{size}");
                if cache.cpus == members { cache_name } else { t!("Part of {cache}", cache = cache_name) }
            });
            Domain { label: present_parts([package, cache]), has_l3: l3.is_some(), runs: self.runs(&members) }
        };
        grouped(cpus.iter(), |&cpu| (package_of(cpu), l3_of(cpu))).into_iter().map(domain).collect()
    }

    fn runs(&self, cpus: &CpuSet) -> Vec<Run> {
        let mut cores = parts_within(&self.machine.cores, cpus);
        let has_no_core = |&cpu: &CpuId| self.machine.cpu(cpu).is_none_or(|cpu| cpu.core.is_none());
        cores.extend(cpus.iter().filter(has_no_core).map(|cpu| CpuSet::from_iter([cpu])));
        let cluster_of = |core: &CpuSet| self.machine.clusters.iter().position(|cluster| core.is_subset(cluster));
        let runs = grouped(cores, |core| cluster_of(core).ok_or_else(|| core.clone()));
        runs.into_iter().map(|(cluster, cores)| Run { is_cluster: cluster.is_ok(), cores }).collect()
    }

    /// The width at which the domain takes one row.
    fn natural_width(&self, domain: &Domain) -> i32 {
        let runs = domain.runs.iter().map(|run| run.width(run.cores.len(), self.narrowest_core) + run.gap());
        (runs.sum::<i32>() - CORE_GAP).max(NOTE.width_of(&domain.label)) + 2 * DOMAIN_PADDING
    }

    fn draw_domain(&self, canvas: &mut Canvas, domain: &Domain, column: Column) -> i32 {
        let mut inside = column.inset(DOMAIN_PADDING);
        if !domain.label.is_empty() {
            inside.top = canvas.paragraph(&domain.label, NOTE, inside) + 1;
        }
        // The widest cores that need no extra row fill the space, and even out the rows.
        let tightest = Arrangement::new(&domain.runs, self.narrowest_core, inside);
        let wider = (self.narrowest_core..=WIDEST_CORE).map(|width| Arrangement::new(&domain.runs, width, inside));
        let arrangement = wider.take_while(|wider| wider.bottom <= tightest.bottom).last().unwrap_or(tightest);
        for (core, column) in arrangement.cores {
            self.draw_core(canvas, core, column);
        }
        for cluster in arrangement.clusters {
            canvas.box_behind(cluster, palette::CLUSTER, None);
        }
        arrangement.bottom + DOMAIN_PADDING
    }

    fn draw_core(&self, canvas: &mut Canvas, core: &CpuSet, column: Column) {
        for (cpu, y) in core.iter().zip((column.top + 1..).step_by(CPU_HEIGHT as usize)) {
            let slot = Rect { x: column.x, y, width: column.width, height: CPU_HEIGHT };
            canvas.spots.push(Spot { rect: slot, subject: Subject::Cpu { cpu } });
            let is_isolated = self.machine.isolated.contains(cpu);
            if is_isolated {
                canvas.box_behind(slot, palette::ISOLATED, None);
            }
            canvas.centred(
                &cpu.to_string(),
                DIGITS.on(if is_isolated { palette::ISOLATED } else { palette::CORE }),
                slot,
            );
        }
        canvas.box_behind(column.down_to(column.top + core_height(core)), palette::CORE, Some(palette::CLUSTER));
    }
}

fn core_height(core: &CpuSet) -> i32 {
    core.len() as i32 * CPU_HEIGHT + 2
}

/// Where the cores and clusters of a domain go, set in rows like words.
struct Arrangement<'a> {
    cores: Vec<(&'a CpuSet, Column)>,
    clusters: Vec<Rect>,
    bottom: i32,
}

impl<'a> Arrangement<'a> {
    fn new(runs: &'a [Run], core_width: i32, column: Column) -> Self {
        let mut arrangement = Self { cores: Vec::new(), clusters: Vec::new(), bottom: column.top };
        let most_cores_per_row = ((column.width - 2 * CLUSTER_PADDING + CORE_GAP) / (core_width + CORE_GAP)).max(1);
        let (mut x, mut top) = (column.x, column.top);
        for run in runs {
            let cores_per_row = run.cores.len().clamp(1, most_cores_per_row as usize);
            let width = run.width(cores_per_row, core_width);
            if x > column.x && x + width > column.x + column.width {
                (x, top) = (column.x, arrangement.bottom + CLUSTER_GAP);
            }
            arrangement.add(run, cores_per_row, core_width, Column { x, top, width });
            x += width + run.gap();
        }
        arrangement
    }

    fn add(&mut self, run: &'a Run, cores_per_row: usize, core_width: i32, column: Column) {
        let mut inside = column.inset(run.padding());
        for row in run.cores.chunks(cores_per_row) {
            let lefts = (inside.x..).step_by((core_width + CORE_GAP) as usize);
            self.cores.extend(row.iter().zip(lefts.map(|x| Column { x, top: inside.top, width: core_width })));
            inside.top += row.iter().map(core_height).max().unwrap_or(0) + CORE_GAP;
        }
        let bottom = inside.top - CORE_GAP + run.padding();
        self.clusters.extend(run.is_cluster.then(|| column.down_to(bottom)));
        self.bottom = self.bottom.max(bottom);
    }
}

impl Run {
    fn width(&self, cores_per_row: usize, core_width: i32) -> i32 {
        cores_per_row as i32 * (core_width + CORE_GAP) - CORE_GAP + 2 * self.padding()
    }

    fn padding(&self) -> i32 {
        if self.is_cluster { CLUSTER_PADDING } else { 0 }
    }

    fn gap(&self) -> i32 {
        if self.is_cluster { CLUSTER_GAP } else { CORE_GAP + 1 }
    }
}
