//! A device idles while its rank's loaders are blocked on slow storage.

use super::{
    Finding, Rule,
    context::Context,
    storage_cause::{SlowStorage, Waiters},
    wording::percent,
};
use crate::model::evidence::io_waits::RankIoWaits;

pub fn judge(cx: &Context) -> Vec<Finding> {
    cx.evidence.io_waits.by_rank.iter().filter_map(|rank_waits| finding(cx, rank_waits)).collect()
}

fn finding<'a>(cx: &Context<'a>, rank_waits: &'a RankIoWaits) -> Option<Finding> {
    let rank = Some(&cx.model.jobs.ranks[rank_waits.rank?]).filter(|rank| cx.model.is_selected(rank.process))?;
    let slow = SlowStorage::find(cx, rank_waits, Waiters::Loaders)?;
    let starved = &slow.stall.starved;
    // A job that is short of memory reads its own pages again and again, and the disk is not to blame.
    if !cx.is_lasting(starved) || cx.explains_io_wait(rank_waits, starved) {
        return None;
    }
    let summary = t!(
        "{name} was only {share} busy, {when}, while its loaders waited for {place}.",
        name = cx.rank_name(rank),
        share = percent(slow.stall.starved_busy_share()),
        when = cx.when(starved),
        place = slow.name()
    );
    let main = cx.process(rank.process).threads[0];
    let finding = Finding::measured(Rule::InputStarved, cx.severity(starved)?, summary).with_loss(main, starved);
    Some(slow.explain(cx, finding, Waiters::Loaders))
}
