//! Findings: one folder for each bug, and the memory of those already found.

mod kinship;
mod known;
mod store;

pub use crate::device::Identity;
pub use known::{Entry, Known};
pub use store::{SUMMARY_FILE, Store};

use std::path::Path;

use anyhow::Context;
use serde::{Deserialize, Serialize};

use crate::device::DeviceInfo;
use crate::file::read_json;
use crate::minimize::Minimized;
use crate::report;
use crate::rule::Rule;
use crate::trigger::{Trigger, title};
use crate::validate::{validate, validate_case};
use crate::verdict::Divergence;

/// The version of `finding.json`, triggers included.
pub const RECORD_VERSION: u32 = 1;
pub const RECORD_FILE: &str = "finding.json";

/// The contents of `finding.json`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub version: u32,
    pub title: String,
    pub kind: String,
    pub rule: Rule,
    /// Whether the divergence is a violation of the spec: the trace is strictly legal, and a stall was confirmed.
    pub proven: bool,
    pub grey: Vec<Rule>,
    /// Whether it has come back in a fresh process.
    pub reproduced: bool,
    pub found_after_seconds: f64,
    pub shrink_seconds: f64,
    /// In the minimized trace.
    pub commands: usize,
    /// Per pass, from 0 to 1.
    pub hit_rate: f64,
    pub passes: u64,
    pub repeat: u32,
    pub device: Identity,
    pub seed: u64,
    pub trace_number: u64,
    pub divergence: Divergence,
    pub triggers: Vec<Trigger>,
}

/// Where in a campaign something was found.
#[derive(Clone, Copy, Debug, Default)]
pub struct Discovery {
    pub seed: u64,
    pub trace_number: u64,
    pub found_after_seconds: f64,
    pub shrink_seconds: f64,
}

/// A rare failure is not tested for which of its calls matter, so among many its trigger is a guess.
fn is_rough(commands: usize, hit_rate: f64) -> bool {
    commands > 10 && hit_rate > 0.0 && hit_rate < 0.5
}

impl Record {
    pub fn new(minimized: &Minimized, device: &DeviceInfo, discovery: Discovery) -> anyhow::Result<Record> {
        let Minimized { case, divergence, passes, hits, triggers, .. } = minimized;
        let (grey, proves) = (validate_case(case)?, validate(&case.trace)?.proves(&divergence.symptom));
        let (commands, hit_rate) = (case.trace.commands(), *hits as f64 / (*passes).max(1) as f64);
        let is_rough = is_rough(commands, hit_rate);
        let mut title =
            title(triggers.first().filter(|_| !is_rough).map(|trigger| &trigger.key), &divergence.symptom);
        let labels = [
            (*hits == 0, "not reproduced"),
            (is_rough, "rare, and only partly shrunk"),
            (!grey.is_empty(), "grey area, not a proven violation"),
            (grey.is_empty() && !proves, "with recorded kernels, not a proven violation"),
            (!case.history.is_empty(), "after earlier traces"),
        ];
        labels.iter().filter(|(applies, _)| *applies).for_each(|(_, label)| title += &format!(" ({label})"));
        let Discovery { seed, trace_number, found_after_seconds, shrink_seconds } = discovery;
        Ok(Record {
            version: RECORD_VERSION,
            title,
            kind: divergence.symptom.kind().into(),
            rule: divergence.rule,
            proven: grey.is_empty() && proves && (*hits > 0 || !divergence.symptom.is_stall()),
            grey: grey.iter().collect(),
            reproduced: *hits > 0,
            found_after_seconds,
            shrink_seconds,
            commands,
            hit_rate,
            passes: *passes,
            repeat: case.repeat,
            device: device.into(),
            seed,
            trace_number,
            // A sanitizer's summary has paths in it, and a record is made to be shared.
            divergence: Divergence { actual: report::scrub(&divergence.actual), ..divergence.clone() },
            triggers: triggers.clone(),
        })
    }

    pub fn load(folder: &Path) -> anyhow::Result<Record> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let path = folder.join(RECORD_FILE);
        let read = || -> anyhow::Result<Record> {
            let Versioned { version } = read_json(&path)?;
            anyhow::ensure!(
                version == RECORD_VERSION,
                "version {version} is not one that this clshake reads; try a newer clshake"
            );
            read_json(&path)
        };
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    /// The record of the finding that a minimized trace file belongs to, if it does.
    pub fn beside(trace_file: &Path) -> Option<Record> {
        trace_file
            .file_stem()
            .filter(|stem| *stem == "min")
            .and_then(|_| Record::load(trace_file.parent()?).ok())
    }

    fn is_rough(&self) -> bool {
        is_rough(self.commands, self.hit_rate)
    }

    /// How often it fails, as a phrase.
    pub fn frequency(&self) -> String {
        match self.reproduced {
            true => format!("fails {} of passes", report::percent(self.hit_rate)),
            false => "seen once".into(),
        }
    }

    fn to_json(&self) -> Vec<u8> {
        let mut json = serde_json::to_vec_pretty(self).expect("plain data always encodes");
        json.push(b'\n');
        json
    }
}
