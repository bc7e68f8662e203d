//! The host's jobs, and why each process counts as a rank or a frontend.

use language::{enumerated, joined};
use serde::Serialize;

use crate::{
    ids::ProcessIndex,
    model::{
        Model,
        jobs::{FrontendEvidence, Job, Rank, RankEvidence},
        selection::ProcessSet,
    },
};

const JOBS_IN_TEXT: usize = 4;
const PIDS_IN_TEXT: usize = 8;

#[derive(Serialize)]
pub struct JobRow {
    /// The PID of its topmost process.
    job: u32,
    name: String,
    /// Whether it is judged. Any other is only a possible culprit.
    subject: bool,
    ranks: Vec<u32>,
    frontends: Vec<u32>,
}

#[derive(Serialize)]
pub struct FrontendRow {
    job: u32,
    pid: u32,
    name: String,
    evidence: FrontendEvidence,
}

pub fn rows(model: &Model) -> Vec<JobRow> {
    let pid = |process: &ProcessIndex| model.processes.list[*process].pid;
    let row = |job: &Job| JobRow {
        job: pid(&job.root),
        name: model.processes.list[job.root].name.clone(),
        subject: job.is_subject,
        ranks: job.ranks.iter().map(pid).collect(),
        frontends: job.frontends.keys().map(pid).collect(),
    };
    model.jobs.all.iter().map(row).collect()
}

pub fn frontend_rows(model: &Model, selection: &ProcessSet) -> Vec<FrontendRow> {
    let list = &model.processes.list;
    let row = |(job, process, evidence): (ProcessIndex, ProcessIndex, _)| FrontendRow {
        job: list[job].pid,
        pid: list[process].pid,
        name: list[process].name.clone(),
        evidence,
    };
    model.jobs.frontends().filter(|(_, process, _)| selection.contains(process)).map(row).collect()
}

/// Labels and their texts, for `info`.
pub fn lines(model: &Model) -> Vec<(&'static str, String)> {
    let (subjects, others): (Vec<&Job>, Vec<&Job>) = model.jobs.all.iter().partition(|job| job.is_subject);
    let mut lines = Vec::new();
    for job in subjects.iter().take(JOBS_IN_TEXT) {
        lines.push((t_str!("Job"), describe(model, job)));
        let mut ranks: Vec<&Rank> = model.jobs.ranks.iter().filter(|rank| rank.job == job.root).collect();
        ranks.sort_by_key(|rank| &rank.evidence);
        for alike in ranks.chunk_by(|one, next| one.evidence == next.evidence) {
            let pids = pid_list(model, alike.iter().map(|rank| rank.process).collect());
            lines.push((t_str!("Ranks"), t!("{pids}: {reasons}", pids, reasons = why_rank(alike[0]))));
        }
    }
    if let Some(more) = subjects.get(JOBS_IN_TEXT..).filter(|more| !more.is_empty()) {
        lines.push((t_str!("More jobs"), pid_list(model, more.iter().map(|job| job.root).collect())));
    }
    if !others.is_empty() {
        let pids = pid_list(model, others.iter().map(|job| job.root).collect());
        lines.push((t_str!("Other jobs"), t!("{pids}: only possible culprits; --job PID judges one", pids)));
    } else if subjects.len() > 1 {
        lines.push((t_str!("Judged"), t!("all of these; --job PID picks one")));
    }
    lines
}

fn describe(model: &Model, job: &Job) -> String {
    let root = &model.processes.list[job.root];
    let loader_count: usize =
        model.jobs.ranks.iter().filter(|rank| rank.job == job.root).map(|rank| rank.loaders.len()).sum();
    let parts = [
        Some(tn!(job.ranks.len(), "{count} rank", "{count} ranks")),
        (loader_count > 0).then(|| tn!(loader_count, "{count} loader process", "{count} loader processes")),
        (!job.frontends.is_empty()).then(|| tn!(job.frontends.len(), "{count} frontend", "{count} frontends")),
    ];
    t!(
        "{pid} ({name}), with {parts}",
        pid = root.pid,
        name = root.name,
        parts = enumerated(parts.into_iter().flatten())
    )
}

fn pid_list(model: &Model, processes: Vec<ProcessIndex>) -> String {
    let names = joined(processes.iter().take(PIDS_IN_TEXT).map(|&process| model.processes.list[process].pid), ", ");
    match processes.len().saturating_sub(PIDS_IN_TEXT) {
        0 => names,
        count => t!("{names} and {count} more", names, count),
    }
}

pub fn why_rank(rank: &Rank) -> String {
    enumerated(rank.evidence.iter().map(|evidence| match evidence {
        RankEvidence::DrivesDevice => t_str!("drives a device"),
        RankEvidence::DispatchThread => t_str!("has a dispatch thread"),
        RankEvidence::Title => t_str!("has a worker's title"),
        RankEvidence::RankVariable => t_str!("has a rank variable"),
        RankEvidence::FedByLoaders => t_str!("is fed by loaders"),
        RankEvidence::RunsFramework => t_str!("runs a framework"),
        RankEvidence::Named => t_str!("was named"),
        RankEvidence::BusyInCommand => t_str!("does the command's work"),
    }))
}

pub fn why_frontend(evidence: FrontendEvidence) -> &'static str {
    match evidence {
        FrontendEvidence::Title => t_str!("has a frontend's title"),
        FrontendEvidence::Serves => t_str!("started the ranks and listens on a port"),
        FrontendEvidence::Feeds => t_str!("is busy and writes to the job's pipe"),
        FrontendEvidence::HelpsFrontend => t_str!("works for a frontend"),
    }
}
