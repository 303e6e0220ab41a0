//! `clshake validate`

use std::path::PathBuf;

use clap::Args;
use clshake::file;
use clshake::report::{self, Problem};
use clshake::rule::Rule;
use clshake::trace::Case;
use clshake::validate::Diagnosis;
use enumset::EnumSet;
use serde_json::{Value, json};

use super::shared::{print_json, printable, trace_files};
use super::{Exit, complain};

/// The rest are counted, and `--json` has them all.
const MAX_SHOWN: usize = 20;

#[derive(Args)]
pub struct Validate {
    /// Trace files, or folders of them
    #[arg(required = true, value_name = "FILE")]
    paths: Vec<PathBuf>,
}

impl Validate {
    pub fn run(self, json: bool) -> anyhow::Result<Exit> {
        let (mut exit, mut rows) = (Exit::Clean, Vec::new());
        for path in trace_files(&self.paths)? {
            let file = path.to_string_lossy();
            let mut row = match file::load(&path).map(|case| Answer::of(&case)) {
                Ok(answer) => {
                    exit = exit.and(if answer.is_undefined() { Exit::Diverged } else { Exit::Clean });
                    if !json {
                        say!("{}", printable(&format!("{file}: {}", answer.text())));
                    }
                    answer.json()
                }
                Err(error) => {
                    exit = exit.and(complain(&error));
                    json!({"verdict": "unreadable", "message": format!("{error:#}")})
                }
            };
            row["file"] = file.into();
            rows.push(row);
        }
        if json {
            print_json(&rows)?;
        }
        Ok(exit)
    }
}

#[derive(Default)]
struct Answer {
    /// The certain ones first.
    problems: Vec<Problem>,
    grey: EnumSet<Rule>,
    unrecorded: Vec<String>,
}

impl Answer {
    fn of(case: &Case) -> Answer {
        let mut answer = Answer::default();
        for trace in case.traces() {
            let diagnosis = Diagnosis::of(trace);
            answer.problems.extend(report::problems(trace, &diagnosis));
            answer.grey |= diagnosis.grey() - Rule::G18 - Rule::G19;
            answer.unrecorded.extend(trace.unrecorded().map(String::from));
        }
        answer.problems.sort_by_key(|problem| !problem.certain);
        answer
    }

    fn is_undefined(&self) -> bool {
        self.problems.first().is_some_and(|problem| problem.certain)
    }

    fn verdict(&self) -> &'static str {
        match self.problems.first() {
            Some(problem) if problem.certain => "undefined",
            Some(_) => "possibly undefined",
            None if !self.unrecorded.is_empty() => "incomplete",
            None if !self.grey.is_empty() => "grey",
            None => "legal",
        }
    }

    fn text(&self) -> String {
        let mut parts: Vec<String> = self.problems.iter().take(MAX_SHOWN).map(Problem::to_string).collect();
        if self.problems.len() > MAX_SHOWN {
            parts.push(format!("and {} other kind(s) of problem", self.problems.len() - MAX_SHOWN));
        }
        if !self.unrecorded.is_empty() {
            parts.push(format!("the recording lacks {}", self.unrecorded.join("; ")));
        }
        parts.extend(
            self.grey
                .iter()
                .filter(|_| !self.is_undefined())
                .map(|rule| format!("{rule}: {}", rule.statement())),
        );
        if parts.is_empty() {
            self.verdict().into()
        } else {
            format!("{}: {}", self.verdict(), parts.join("\n"))
        }
    }

    fn json(&self) -> Value {
        let mut row = json!({"verdict": self.verdict(), "problems": self.problems, "rules": self.grey.iter().collect::<Vec<_>>(), "unrecorded": self.unrecorded});
        if let Some(Problem { step, other_step, rule, message, .. }) = self.problems.first() {
            (row["step"], row["other_step"], row["rule"], row["message"]) =
                (json!(step), json!(other_step), json!(rule), json!(message));
        }
        row
    }
}
