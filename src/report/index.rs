//! `index.html`: the findings of a folder by driver, in one page that needs no other file.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{Annotation, escape_markup as escape, graph, listing, privacy};
use crate::finding::Entry;
use crate::validate::validate;

/// By this a later run knows the page for one that it may replace.
pub const INDEX_HEAD: &str = "<!doctype html>\n<meta name=\"generator\" content=\"clshake\">";
/// Larger files are linked, and so need the folder.
const MAX_EMBEDDED_BYTES: u64 = 64 << 10;
const FILES: [&str; 6] = ["report.md", "repro.c", "min.ron", "min.cltrace", "finding.json", "finding.zip"];

const STYLE: &str = "body{font:15px/1.45 system-ui,sans-serif;color:#1b1f24;background:#fff;max-width:72em;margin:2em auto;padding:0 1em}\
h2{margin-top:1.8em;font-size:1.15em}details{border:1px solid #d0d7de;border-radius:6px;margin:.4em 0}\
summary{padding:.45em .8em;cursor:pointer}details[open] summary{font-weight:600;border-bottom:1px solid #d0d7de}\
details>div{padding:0 1em 1em}small{color:#57606a;font-weight:400;white-space:nowrap}a{color:#0969da;margin-right:1em}\
pre{background:#f3f5f7;padding:.8em;font-size:13px}pre,figure{overflow:auto;max-height:36em;margin:1em 0}";

/// `notes` head the page. `entries` lie below `folder`.
pub fn index(folder: &Path, notes: &[String], entries: &[Entry]) -> anyhow::Result<String> {
    let mut drivers: BTreeMap<String, Vec<&Entry>> = BTreeMap::new();
    entries.iter().for_each(|entry| drivers.entry(entry.record.device.to_string()).or_default().push(entry));
    let mut out = format!(
        "{INDEX_HEAD}\n<html lang=\"en\"><meta charset=\"utf-8\"><meta name=\"viewport\" content=\"width=device-width\">\n\
         <title>clshake findings</title>\n<style>{STYLE}</style>\n<h1>clshake findings</h1>\n"
    );
    notes.iter().for_each(|note| _ = writeln!(out, "<p>{}</p>", escape(&privacy::scrub(note))));
    if entries.is_empty() {
        out.push_str("<p>No findings.</p>\n");
    }
    for (driver, entries) in drivers {
        _ = writeln!(out, "<h2>{} <small>{} finding(s)</small></h2>", escape(&driver), entries.len());
        entries.into_iter().try_for_each(|entry| finding(&mut out, folder, entry))?;
    }
    Ok(out + "</html>\n")
}

fn finding(out: &mut String, folder: &Path, entry: &Entry) -> anyhow::Result<()> {
    let (record, case) = (&entry.record, entry.case()?);
    let (plan, divergence) = (validate(&case.trace)?, &record.divergence);
    let rate = record.frequency();
    _ = writeln!(
        out,
        "<details><summary>{} <small>{} · {} command(s) · {rate}</small></summary><div>",
        escape(&record.title),
        record.rule,
        record.commands
    );
    _ = writeln!(
        out,
        "<p><b>Expected</b> {}<br><b>Got</b> {}</p>",
        escape(&divergence.expected),
        escape(&privacy::scrub(&divergence.actual))
    );
    privacy::foreign_contents(&case.trace)
        .iter()
        .for_each(|contents| _ = writeln!(out, "<p><b>Its files hold {contents}.</b></p>"));
    let picture = BASE64_STANDARD.encode(graph(&plan, Some(&Annotation::from(record))));
    _ = writeln!(out, "<pre>{}</pre>", escape(&listing(&plan, Some(divergence))));
    _ = writeln!(
        out,
        "<figure><img alt=\"The graph of the trace\" src=\"data:image/svg+xml;base64,{picture}\"></figure>"
    );
    for (name, path) in FILES.map(|name| (name, entry.folder.join(name))) {
        let Ok(metadata) = path.metadata() else { continue };
        let target = match metadata.len() <= MAX_EMBEDDED_BYTES {
            true => format!(
                "data:application/octet-stream;base64,{}",
                BASE64_STANDARD.encode(crate::file::read(&path)?)
            ),
            false => format!("./{}", path.strip_prefix(folder).unwrap_or(&path).display()),
        };
        _ = write!(out, "<a download=\"{name}\" href=\"{}\">{name}</a> ", escape(&target));
    }
    _ = writeln!(
        out,
        "<small>in {}</small></div></details>",
        escape(&entry.folder.strip_prefix(folder).unwrap_or(&entry.folder).to_string_lossy())
    );
    Ok(())
}
