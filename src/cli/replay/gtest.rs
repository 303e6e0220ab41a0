//! The flags and the output by which a googletest binary is driven.

use std::collections::HashSet;
use std::path::PathBuf;

use clap::Args;
use wildmatch::WildMatch;

use super::{Outcome, Row, overall};
use crate::cli::Exit;

const SUITE: &str = "clshake.";

#[derive(Args)]
pub struct Gtest {
    /// List the traces as tests, and run nothing
    #[arg(long = "gtest_list_tests")]
    lists: bool,
    /// Run the tests that match, and print results as googletest does
    #[arg(long = "gtest_filter", value_name = "PATTERN:...[-PATTERN:...]", allow_hyphen_values = true)]
    filter: Option<String>,
}

impl Gtest {
    pub fn is_on(&self) -> bool {
        self.filter.is_some()
    }

    /// The files that pass the filter, each with its name as a test.
    pub fn select(&self, files: Vec<PathBuf>) -> Vec<(String, PathBuf)> {
        let filter = self.filter.as_deref().unwrap_or("");
        let (wanted, unwanted) = filter.split_once('-').unwrap_or((filter, ""));
        let [wanted, unwanted] = [if wanted.is_empty() { "*" } else { wanted }, unwanted]
            .map(|list| list.split(':').map(WildMatch::new).collect::<Vec<_>>());
        let mut taken = HashSet::new();
        let named = files.into_iter().map(|path| {
            let is_finding = path.file_stem().is_some_and(|stem| stem == "min");
            let place =
                path.parent().filter(|_| is_finding).map_or_else(|| path.with_extension(""), PathBuf::from);
            let plain = place
                .to_string_lossy()
                .trim_start_matches(['.', '/'])
                .replace(|letter: char| !letter.is_ascii_alphanumeric() && letter != '/', "_");
            let mut name = format!("{SUITE}{plain}");
            while plain.is_empty() && name == SUITE || !taken.insert(name.clone()) {
                name.push('_');
            }
            (name, path)
        });
        let matches =
            |patterns: &[WildMatch], name: &str| patterns.iter().any(|pattern| pattern.matches(name));
        named.filter(|(name, _)| matches(&wanted, name) && !matches(&unwanted, name)).collect()
    }

    /// Gives whether a list is all that is wanted.
    pub fn list(&self, tests: &[(String, PathBuf)]) -> bool {
        if self.lists {
            say!("{SUITE}");
            tests.iter().for_each(|(name, _)| say!("  {}", &name[SUITE.len()..]));
        }
        self.lists
    }

    pub fn start(&self, name: &str) {
        if self.is_on() {
            say!("[ RUN      ] {name}");
        }
    }

    pub fn end(&self, name: &str, rows: &[Row]) {
        if self.is_on() {
            // A runner would take a bracket in these for a result.
            rows.iter()
                .filter(|row| row.verdict != Outcome::Agrees)
                .for_each(|row| eprintln!("{} on {}", row.describe(), row.device.name));
            let result = match overall(rows) {
                Exit::Clean => "      OK",
                Exit::CannotRun if !rows.is_empty() => " SKIPPED",
                _ => " FAILED ",
            };
            say!("[ {result} ] {name}");
        }
    }

    /// A runner takes any status but 0 and 1 for a crash, and a skipped test is no failure.
    pub fn status(&self, exit: Exit) -> Exit {
        match exit {
            Exit::CannotRun if self.is_on() => Exit::Clean,
            Exit::BadInput if self.is_on() => Exit::Diverged,
            exit => exit,
        }
    }
}
