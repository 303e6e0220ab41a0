//! `clshake merge`

use std::path::PathBuf;

use clap::Args;
use clshake::campaign::merge;
use indicatif::HumanCount;

use super::Exit;
use super::shared::{print_json, printable};

#[derive(Args)]
pub struct Merge {
    /// The --out folders of campaigns, or folders that hold them
    #[arg(required = true, value_name = "DIR")]
    folders: Vec<PathBuf>,
    /// Where the grouped findings, summary.json and index.html go
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

impl Merge {
    pub fn run(self, json: bool) -> anyhow::Result<Exit> {
        let merged = merge(&self.folders, &self.out)?;
        if json {
            print_json(&merged)?;
        } else {
            let (traces, commands) = (HumanCount(merged.traces), HumanCount(merged.commands));
            say!(
                "{} campaign(s), {traces} traces, {commands} commands, {} finding(s)",
                merged.campaigns.len(),
                merged.findings.len()
            );
            for group in &merged.findings {
                say!(
                    "{}",
                    printable(&format!(
                        "  {}\n    found {} time(s), on {}",
                        group.title,
                        group.sources.len(),
                        group.devices.join("; ")
                    ))
                );
            }
            merged.gaps().for_each(|gap| say!("{}", printable(&gap)));
            say!("results: {}", self.out.display());
        }
        Ok(match () {
            () if !merged.findings.is_empty() => Exit::Diverged,
            () if !merged.finished => Exit::CannotRun,
            () => Exit::Clean,
        })
    }
}
