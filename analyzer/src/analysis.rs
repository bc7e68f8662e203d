//! All that is concluded from one window of one recording. Commands and views only read it.

use anyhow::Result;

use crate::{
    model::{Model, Scope, evidence::Evidence, marks::Marks, pace::Pace, storage::Storage},
    replay::recording::Recording,
    rules::Verdict,
};

pub struct Analysis {
    pub model: Model,
    pub evidence: Evidence,
    pub storage: Storage,
    pub marks: Marks,
    pub pace: Pace,
    pub verdict: Verdict,
}

impl Analysis {
    pub fn new(recording: Recording, scope: &Scope) -> Result<Self> {
        let model = Model::load(recording, scope)?;
        let marks = Marks::load(&model.recording, model.window)?;
        let pace = Pace::load(&model, &marks)?;
        let (evidence, storage) = (Evidence::gather(&model, &pace)?, Storage::load(&model)?);
        let verdict = Verdict::of_recording(&model, (&marks, &pace), &evidence, &storage);
        Ok(Self { model, evidence, storage, marks, pace, verdict })
    }
}
