//! How the two hosts and jobs were set up differently.

use std::collections::{BTreeMap, BTreeSet};

use schema::host::printable;
use serde::Serialize;

use super::Side;
use crate::model::setup;

#[derive(Serialize)]
pub struct SettingChange {
    pub name: &'static str,
    /// The name in the reader's language.
    #[serde(skip)]
    pub label: &'static str,
    /// `None` where it was off, absent or not seen.
    pub before: Option<String>,
    pub after: Option<String>,
}

pub fn compare(before: &Side, after: &Side) -> Vec<SettingChange> {
    let (before, after) = (describe(before), describe(after));
    let names: BTreeSet<&'static str> = before.keys().chain(after.keys()).copied().collect();
    let change = |name: &'static str| SettingChange {
        name,
        label: setup::label(name),
        before: before.get(name).cloned(),
        after: after.get(name).cloned(),
    };
    names.into_iter().map(change).filter(|change| change.before != change.after).collect()
}

fn describe(side: &Side) -> BTreeMap<&'static str, String> {
    let mut settings = setup::describe(&side.analysis.model, &side.analysis.evidence, &side.analysis.storage);
    let host = Some(&side.analysis.model.recording.header().host).filter(|host| !host.is_empty());
    settings.extend(host.map(|host| (setup::HOST, printable(host))));
    settings
}
