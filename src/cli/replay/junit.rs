//! Results as JUnit XML, with a suite for each device.

use std::collections::BTreeMap;
use std::fmt::Write;

use clshake::report::escape_markup as escape;

use super::{Outcome, Row};

struct Test<'a> {
    name: &'a str,
    seconds: f64,
    /// The element that says why it did not pass, and a line for it.
    outcome: Option<(&'static str, String)>,
    details: String,
}

/// `refused` has the files that could not be run, each with the reason.
pub fn report(rows: &[Row], refused: &[(String, String)]) -> String {
    let mut suites: BTreeMap<String, Vec<Test>> = BTreeMap::new();
    for row in rows {
        let outcome = match (row.verdict, &row.known, &row.divergence) {
            (Outcome::Agrees, ..) => None,
            (_, Some(title), Some(_)) => Some(("skipped", format!("expected failure: {title}"))),
            (_, None, Some(divergence)) => Some(("failure", divergence.to_string())),
            (Outcome::Unsupported, ..) => Some(("skipped", row.reason.clone().unwrap_or_default())),
            _ => Some(("error", row.reason.clone().unwrap_or_default())),
        };
        let suite = format!("{} (driver {})", row.device.name, row.device.driver);
        suites.entry(suite).or_default().push(Test {
            name: &row.file,
            seconds: row.seconds,
            outcome,
            details: row.describe(),
        });
    }
    for (name, reason) in refused {
        let test =
            Test { name, seconds: 0.0, outcome: Some(("error", reason.clone())), details: reason.clone() };
        suites.entry("files that could not be run".into()).or_default().push(test);
    }
    let mut out = String::from("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"clshake\">\n");
    for (suite, tests) in suites.iter().map(|(suite, tests)| (escape(suite), tests)) {
        let [failures, errors, skipped] = ["failure", "error", "skipped"].map(|wanted| {
            tests.iter().filter(|test| test.outcome.as_ref().is_some_and(|(kind, _)| *kind == wanted)).count()
        });
        let (count, seconds) = (tests.len(), tests.iter().map(|test| test.seconds).sum::<f64>());
        _ = writeln!(
            out,
            r#"  <testsuite name="{suite}" tests="{count}" failures="{failures}" errors="{errors}" skipped="{skipped}" time="{seconds:.3}">"#
        );
        for Test { name, seconds, outcome, details } in tests {
            _ = writeln!(
                out,
                r#"    <testcase classname="{suite}" name="{}" time="{seconds:.3}">"#,
                escape(name)
            );
            outcome.iter().for_each(|(kind, message)| {
                _ = writeln!(out, r#"      <{kind} message="{}"/>"#, escape(message))
            });
            _ = writeln!(out, "      <system-out>{}</system-out>\n    </testcase>", escape(details));
        }
        out.push_str("  </testsuite>\n");
    }
    out + "</testsuites>\n"
}
