//! `clshake survey`

use std::path::Path;

use clap::Args;
use clshake::file;
use clshake::survey::{self, Scenario};
use clshake::worker::Runner;

use super::Exit;
use super::replay::{Outcome, Row, overall, print_agreement};
use super::shared::{Driver, print_json};

#[derive(Args)]
pub struct Survey {
    /// An index or part of a name; may repeat
    #[arg(long, env = "CLSHAKE_DEVICE", default_value = "all")]
    device: Vec<String>,
    /// Save each trace that diverges here; --careful saves the one that it stops at in clshake-out
    #[arg(long, value_name = "DIR")]
    out: Option<std::path::PathBuf>,
    #[command(flatten)]
    driver: Driver,
}

impl Survey {
    pub fn run(self, json: bool) -> anyhow::Result<Exit> {
        let mut runners =
            self.driver.launches(&self.device)?.iter().map(Runner::new).collect::<Result<Vec<_>, _>>()?;
        let mut rows = Vec::new();
        'scenarios: for scenario in survey::scenarios() {
            for runner in &mut runners {
                let row = self.run_scenario(runner, &scenario)?;
                if !json && !matches!(row.verdict, Outcome::Agrees | Outcome::Unsupported) {
                    say!("{} on {}", row.describe(), runner.device());
                }
                let halted = row.halted;
                rows.push(row);
                if halted {
                    break 'scenarios;
                }
            }
        }
        if json {
            print_json(&rows)?;
        } else {
            print_agreement("scenario", &rows, runners.len());
        }
        Ok(overall(&rows))
    }

    /// The first of a scenario's traces that does not agree, else one that does, if the device can take any.
    fn run_scenario(&self, runner: &mut Runner, scenario: &Scenario) -> anyhow::Result<Row> {
        let mut result: Option<Row> = None;
        for case in &scenario.cases {
            let row = Row::of(runner, &scenario.name, case, 1, 1)?;
            if !matches!(row.verdict, Outcome::Agrees | Outcome::Unsupported) {
                runner.refresh();
                if let Some(out) = self.out.as_deref().or(row.halted.then_some(Path::new("clshake-out"))) {
                    eprintln!("saved {}", file::save_new(out, "survey", case)?.display());
                }
                return Ok(row);
            }
            result = result.filter(|earlier| earlier.verdict == Outcome::Agrees).or(Some(row));
        }
        Ok(result.expect("a scenario has a trace"))
    }
}
