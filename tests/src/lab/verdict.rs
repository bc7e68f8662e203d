//! What the real `analyzer check` says of a bundle.

use std::path::Path;

use anyhow::{Result, ensure};
use serde::Deserialize;

/// The part of its JSON that scenarios are judged by.
#[derive(Debug, Deserialize)]
pub struct Verdict {
    pub findings: Vec<Finding>,
    pub passed: Vec<String>,
    pub threads: Vec<KeyThread>,
    pub events: Vec<MaskChange>,
}

#[derive(Debug, Deserialize)]
pub struct Finding {
    pub rule: String,
    pub severity: Severity,
    pub basis: String,
    pub summary: String,
    pub evidence: Vec<String>,
    pub tids: Vec<u32>,
    pub devices: Vec<u32>,
    pub culprits: Vec<Culprit>,
    pub from_s: Option<f64>,
    pub to_s: Option<f64>,
    pub unattributed_pct: Option<f64>,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, PartialOrd)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Note,
    Warning,
    Critical,
}

#[derive(Debug, Deserialize)]
pub struct Culprit {
    pub tid: u32,
    pub name: String,
    pub kind: String,
}

#[derive(Debug, Deserialize)]
pub struct KeyThread {
    pub tid: u32,
    pub wait_pct: Option<f64>,
}

#[derive(Debug, Deserialize)]
pub struct MaskChange {
    pub at_s: f64,
    pub tids: Vec<u32>,
    pub was: String,
    pub now: String,
}

impl Verdict {
    pub fn of(bundle: &Path) -> Result<Self> {
        Ok(serde_json::from_str(&Self::printed(bundle, "json")?)?)
    }

    pub fn printed(bundle: &Path, format: &str) -> Result<String> {
        let output = crate::analyzer().arg("check").arg(bundle).args(["--format", format]).output()?;
        ensure!(output.status.success(), "analyzer check failed: {}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?)
    }
}
