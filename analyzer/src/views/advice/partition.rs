//! The guide's table of who gets which CPUs, and the reasons for it.

use std::collections::BTreeSet;

use language::{joined, sentences};
use schema::host::CpuSet;

use super::{
    AdviceView,
    document::{Document, plain},
    guide::some_of,
    rows::ShareRow,
};
use crate::{
    format::or_dash,
    plan::{Locality, assignments::Place, layout::union_of},
    views::table::Table,
};

impl AdviceView<'_> {
    pub(super) fn write_partition(&self, page: &mut Document) {
        let list = |items: String| if items.is_empty() { "-".to_owned() } else { items };
        let row = |share: &ShareRow| {
            [
                share.label.trim_start_matches("rank ").to_owned(),
                list(joined(&share.devices, ",")),
                list(share.nodes.to_string()),
                share.cpus.to_string(),
                list(union_of(&share.dispatch).to_string()),
                or_dash(share.driver.as_ref()),
                or_dash(share.interrupts.as_ref()),
                or_dash(share.release.as_ref()),
                share.main.to_string(),
                or_dash(Some(&share.others).filter(|others| **others != share.main)),
                share.loaders.to_string(),
            ]
        };
        let heading = [
            "Rank",
            self.device_noun,
            t_str!("Node"),
            t_str!("Share"),
            t_str!("Dispatch"),
            t_str!("Driver"),
            t_str!("IRQs"),
            t_str!("Release"),
            t_str!("Main"),
            t_str!("Others"),
            t_str!("Loaders"),
        ];
        let mut table = Table::new(&heading);
        self.shares.iter().for_each(|share| table.row(row(share)));
        page.table(table.without_empty_columns());
    }

    pub(super) fn reasons(&self) -> Vec<String> {
        let any = |holds: fn(&ShareRow) -> bool, text: &str| self.shares.iter().any(holds).then(|| text.to_owned());
        let main = match self.request.pins_main {
            true => {
                t_str!(
                    "**Main** is pinned, so new threads and workers start on its core: run `apply` again after each \
                     start."
                )
            }
            false => {
                t_str!(
                    "**Main** keeps the rest of the share, because new threads and workers inherit its mask. \
                     Communication and other threads have the same."
                )
            }
        };
        let most_cpus = self.shares.iter().filter_map(|share| share.loader_demand_cpus).max_by(f64::total_cmp);
        let loaders = match most_cpus {
            Some(cpus) => t!(
                "**Loaders** and other child processes stay away from dispatch. They wanted up to {cpus} CPUs a rank, \
                 and get twice that where it fits.",
                cpus = format!("{cpus:.1}")
            ),
            None => t!("**Loaders** and other child processes stay away from dispatch. No load of theirs was \
                        measured, so they get all the room there is."),
        };
        let servers = self.assignments.iter().filter(|row| row.place == Place::JobServer && row.pid == row.tid);
        let servers = some_of(servers.map(|row| t!("{name} (PID {pid})", name = plain(&row.name), pid = row.pid)));
        [
            Some(t!("**Share**: {reasons}", reasons = sentences(self.share_reasons()))),
            any(
                |share| share.dispatch.iter().any(|cpus| *cpus != share.main),
                t_str!(
                    "**Dispatch** threads have their CPUs to themselves, since the device idles whenever one is \
                     late."
                ),
            ),
            any(
                |share| share.driver.is_some(),
                t_str!(
                    "**Driver**: `devN_sq_task` runs at real-time priority and pre-empts whatever shares its CPU. Its \
                     workqueues go with it."
                ),
            ),
            any(
                |share| share.release.as_ref().is_some_and(|cpus| *cpus != share.main),
                t_str!("**Release** threads poll, which would keep interrupting a neighbour."),
            ),
            Some(main.to_owned()),
            Some(loaders),
            (!servers.is_empty()).then(|| t!("**The job's servers** go beside the loaders: {servers}.", servers)),
            (!self.system_cpus.is_empty()).then(|| self.system_reason()),
        ]
        .into_iter()
        .flatten()
        .collect()
    }

    fn share_reasons(&self) -> Vec<String> {
        let noun = self.device_noun;
        let nouns = t!("{noun}s", noun);
        let localities: BTreeSet<Locality> = self.shares.iter().map(|share| share.locality).collect();
        let reason = |locality| match locality {
            Locality::Local => Some(t!("CPUs of the {noun}'s own node.", noun)),
            Locality::Neighbour => {
                Some(t!("Where {nouns} have a node in common, some ranks take the free node next to it.", nouns))
            }
            Locality::Far => None,
            Locality::Unknown => Some(t!(
                "The host does not tell the {nouns}' nodes, so these are equal slices in the order of their ids. If \
                 you know better, give `--device-node ID=NODE`.",
                nouns
            )),
            Locality::NoDevice => Some(t!("With no device to be near, ranks get equal parts, each within one node.")),
        };
        let mut reasons: Vec<String> = localities.into_iter().filter_map(reason).collect();
        if !self.idle_devices.is_empty() {
            let (ids, cpus) = (joined(self.idle_devices.keys(), ","), union_of(self.idle_devices.values()));
            reasons.push(t!(
                "CPUs {cpus} are kept for {noun} {ids}, so that another job does not collide with this one.",
                cpus,
                noun,
                ids
            ));
        }
        let shares = union_of(self.shares.iter().map(|share| &share.cpus));
        let (reserved, isolated) = (self.reserved_cpus.difference(&shares), &self.isolated_cpus);
        if !reserved.is_empty() {
            reasons.push(t!("The reserved CPUs {reserved} are left out.", reserved));
        }
        if !isolated.is_empty() && isolated.intersection(&shares).is_empty() {
            reasons.push(t!("The isolated CPUs {isolated} are left out.", isolated));
        }
        reasons
    }

    pub(super) fn is_in_shares(&self, cpus: &CpuSet) -> bool {
        self.shares.iter().any(|share| !share.cpus.intersection(cpus).is_empty())
    }

    fn system_reason(&self) -> String {
        match self.is_in_shares(&self.system_cpus) {
            true => t!("**Other processes** have no CPUs of their own, and belong beside the loaders. `--reserve \
                        CPUS` sets some aside."),
            false => t!("**Other processes** belong on CPUs {cpus}.", cpus = self.system_cpus),
        }
    }
}
