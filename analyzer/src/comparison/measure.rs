//! What is compared.

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    #[serde(rename = "wait_pct")]
    Wait,
    #[serde(rename = "utilisation_pct")]
    Utilisation,
    #[serde(rename = "remote_memory_pct")]
    RemoteMemory,
    #[serde(rename = "involuntary_switches_per_s")]
    Preemptions,
    #[serde(rename = "voluntary_switches_per_s")]
    VoluntarySwitches,
    #[serde(rename = "migrations_per_s")]
    Migrations,
    #[serde(rename = "blocked_pct")]
    Blocked,
    #[serde(rename = "read_await_ms")]
    ReadAwait,
    #[serde(rename = "read_mb_per_s")]
    ReadThroughput,
    #[serde(rename = "reads_per_s")]
    Reads,
}
