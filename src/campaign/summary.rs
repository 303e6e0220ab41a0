//! What a campaign has come to so far.

use serde::{Deserialize, Serialize};

use super::{Checkpoint, Shard, Stats};
use crate::finding::{Entry, Identity};
use crate::generate::Options;

/// The contents of `summary.json`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Summary {
    pub device: String,
    pub driver: Identity,
    pub seed: u64,
    pub options: Options,
    pub traces: u64,
    /// The generated enqueues of the traces that were run and judged.
    pub commands: u64,
    /// Wall time less shrinking.
    pub seconds: f64,
    pub shrink_seconds: f64,
    pub findings: Vec<Line>,
    pub known: Vec<Line>,
    /// Traces that proved nothing, and stalls that turned out to end.
    pub inconclusive: u64,
    pub slow: u64,
    pub suspected_leaks: Vec<String>,
    /// False until the campaign has ended; for a shard, until it has reached its bound.
    pub finished: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<Shard>,
    /// Where a shard resumes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checkpoint: Option<Checkpoint>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stats: Option<Stats>,
}

/// One finding in a summary.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Line {
    pub title: String,
    pub kind: String,
    pub folder: String,
    pub commands: usize,
    pub found_after_seconds: f64,
    /// How often it was met again, and how many traces were steered round it.
    pub hits: u64,
    pub avoided: u64,
    /// What is steered round.
    pub avoiding: Vec<String>,
}

impl From<&Entry> for Line {
    fn from(entry: &Entry) -> Line {
        let record = &entry.record;
        Line {
            title: record.title.clone(),
            kind: record.kind.clone(),
            folder: entry.folder.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            commands: record.commands,
            found_after_seconds: record.found_after_seconds,
            hits: entry.hits,
            avoided: entry.avoided,
            avoiding: record.triggers.iter().map(|trigger| trigger.key.to_string()).collect(),
        }
    }
}
