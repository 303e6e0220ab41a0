//! Joins campaigns: groups their equal findings, and names the shards that are missing or unfinished.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Context;
use serde::Serialize;

use super::grouping::{Group, group};
use super::{Shard, Summary};
use crate::file::visible_entries;
use crate::finding::{Identity, Known, SUMMARY_FILE, Store};
use crate::report;

/// Campaigns are looked for this far below a given folder.
const MAX_DEPTH: usize = 3;

/// The contents of a merge's `summary.json`.
#[derive(Debug, Serialize)]
pub struct Merged {
    /// The names of all the devices.
    pub device: String,
    /// `None` unless the campaigns have one seed.
    pub seed: Option<u64>,
    pub traces: u64,
    pub commands: u64,
    pub seconds: f64,
    pub findings: Vec<Group>,
    pub campaigns: Vec<Part>,
    pub missing_shards: Vec<String>,
    pub unfinished: Vec<String>,
    /// Failing traces that a campaign kept without a finding of their own.
    pub unshrunk: Vec<String>,
    pub finished: bool,
}

#[derive(Clone, Debug, Serialize, serde::Deserialize)]
pub struct Part {
    pub folder: String,
    pub driver: Identity,
    pub seed: u64,
    pub shard: Option<Shard>,
    pub traces: u64,
    pub commands: u64,
    pub seconds: f64,
    pub finished: bool,
}

impl Merged {
    /// What the results lack, a line each.
    pub fn gaps(&self) -> impl Iterator<Item = String> {
        let lists = [
            ("missing", &self.missing_shards),
            ("unfinished", &self.unfinished),
            ("unshrunk failure", &self.unshrunk),
        ];
        lists.into_iter().flat_map(|(what, list)| list.iter().map(move |item| format!("{what}: {item}")))
    }
}

pub fn merge(folders: &[PathBuf], out: &Path) -> anyhow::Result<Merged> {
    let (mut sources, mut unfinished) = (Vec::new(), Vec::new());
    for folder in folders {
        let found = if folder.exists() { campaigns_under(folder, MAX_DEPTH)? } else { Vec::new() };
        anyhow::ensure!(
            !is_same(folder, out) || !found.contains(folder),
            "{} is one of the campaigns; merge into another folder",
            out.display()
        );
        unfinished.extend(found.is_empty().then(|| format!("{}, which holds no campaign", folder.display())));
        sources.extend(found);
    }
    let mut seen = BTreeSet::new();
    sources.retain(|folder| !is_same(folder, out) && seen.insert(folder.canonicalize().ok()));
    anyhow::ensure!(!sources.is_empty(), "no campaign was found: none of these folders has a {SUMMARY_FILE}");

    let mut campaigns: Vec<Part> =
        sources.iter().map(|folder| parts(folder)).collect::<anyhow::Result<Vec<_>>>()?.concat();
    // An earlier merge lists its campaigns again, and a shard may have been run twice.
    campaigns.sort_by_key(|part| std::cmp::Reverse((part.finished, part.traces)));
    let mut seen = BTreeSet::new();
    campaigns.retain(|part| {
        seen.insert((
            part.driver.to_string(),
            part.seed,
            part.shard,
            part.shard.is_none().then(|| part.folder.clone()),
        ))
    });
    campaigns.sort_by_key(|part| (part.driver.to_string(), part.seed, part.shard));
    let name = |part: &Part| {
        part.shard.map_or(part.folder.clone(), |shard| {
            format!("shard {shard} of seed {}, in {}", part.seed, part.folder)
        })
    };
    unfinished.extend(campaigns.iter().filter(|part| !part.finished).map(name));

    let store = Store::open(out)?;
    store.keep_earlier_summary()?;
    let findings = group(Known::load(&sources)?.0, &store)?;
    let is_unshrunk =
        |path: &PathBuf| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("unshrunk-"));
    let files = sources.iter().map(|folder| visible_entries(folder)).collect::<Result<Vec<_>, _>>()?.concat();
    let devices: BTreeSet<_> = campaigns.iter().map(|part| part.driver.name.as_str()).collect();
    let missing_shards = missing(&campaigns);
    let merged = Merged {
        device: Vec::from_iter(devices).join("; "),
        seed: campaigns
            .first()
            .map(|part| part.seed)
            .filter(|&seed| campaigns.iter().all(|part| part.seed == seed)),
        traces: campaigns.iter().map(|part| part.traces).sum(),
        commands: campaigns.iter().map(|part| part.commands).sum(),
        seconds: campaigns.iter().map(|part| part.seconds).sum(),
        unshrunk: files.into_iter().filter(is_unshrunk).map(|path| path.display().to_string()).collect(),
        finished: missing_shards.is_empty() && unfinished.is_empty(),
        findings,
        campaigns,
        missing_shards,
        unfinished,
    };
    store.write_summary(&merged)?;
    let totals = format!(
        "{} campaign(s): {}",
        merged.campaigns.len(),
        report::totals(merged.traces, merged.commands, merged.seconds)
    );
    store.write_index(&[totals].into_iter().chain(merged.gaps()).collect::<Vec<_>>())?;
    Ok(merged)
}

fn is_same(first: &Path, second: &Path) -> bool {
    first.canonicalize().is_ok_and(|first| second.canonicalize().is_ok_and(|second| first == second))
}

fn campaigns_under(folder: &Path, depth: usize) -> anyhow::Result<Vec<PathBuf>> {
    if folder.join(SUMMARY_FILE).exists() {
        return Ok(vec![folder.to_owned()]);
    }
    let below = visible_entries(folder)?.into_iter().filter(|entry| depth > 0 && entry.is_dir());
    Ok(below.map(|entry| campaigns_under(&entry, depth - 1)).collect::<Result<Vec<_>, _>>()?.concat())
}

/// The campaign in a folder, or those that an earlier merge has joined.
fn parts(folder: &Path) -> anyhow::Result<Vec<Part>> {
    let read = || -> anyhow::Result<Vec<Part>> {
        let mut summary: serde_json::Value = crate::file::read_json(&folder.join(SUMMARY_FILE))?;
        if let Some(campaigns) = summary.get_mut("campaigns") {
            return Ok(serde_json::from_value(campaigns.take())?);
        }
        let Summary { driver, seed, shard, traces, commands, seconds, finished, .. } =
            serde_json::from_value(summary)?;
        Ok(vec![Part {
            folder: folder.display().to_string(),
            driver,
            seed,
            shard,
            traces,
            commands,
            seconds,
            finished,
        }])
    };
    read().with_context(|| format!("cannot read {}", folder.join(SUMMARY_FILE).display()))
}

/// The nodes of one cluster may have several kinds of device, so shards are counted by seed alone.
fn missing(campaigns: &[Part]) -> Vec<String> {
    let mut splits: BTreeMap<(u64, u64), BTreeSet<Shard>> = BTreeMap::new();
    for (seed, shard) in campaigns.iter().filter_map(|part| Some((part.seed, part.shard?))) {
        splits.entry((seed, shard.count())).or_insert_with(|| shard.siblings().collect()).remove(&shard);
    }
    splits
        .into_iter()
        .flat_map(|((seed, _), absent)| {
            absent.into_iter().map(move |shard| format!("shard {shard} of seed {seed}"))
        })
        .collect()
}
