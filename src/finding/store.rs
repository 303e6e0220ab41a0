//! An `--out` folder. Nothing in it is ever overwritten by a later run, and a finding appears whole or
//! not at all.

use std::fs::{self, File, Permissions, TryLockError};
use std::io::{Cursor, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Context;
use zip::write::SimpleFileOptions;

use super::{Entry, Known, RECORD_FILE, Record};
use crate::file::{self, Encoding};
use crate::minimize::Minimized;
use crate::report::{self, Annotation};
use crate::trace::Case;
use crate::validate::validate;

pub const SUMMARY_FILE: &str = "summary.json";
const ARCHIVE_FILE: &str = "finding.zip";

pub struct Store {
    folder: PathBuf,
    _lock: File,
}

impl Store {
    pub fn open(folder: &Path) -> anyhow::Result<Store> {
        let open = || -> anyhow::Result<Store> {
            fs::create_dir_all(folder)?;
            let lock = File::open(folder)?;
            // Some network file systems have no locks; names are claimed atomically regardless.
            anyhow::ensure!(
                !matches!(lock.try_lock(), Err(TryLockError::WouldBlock)),
                "another campaign is writing to it"
            );
            tempfile::tempfile_in(folder)?;
            Ok(Store { folder: folder.to_owned(), _lock: lock })
        };
        open().with_context(|| format!("cannot use {} for findings", folder.display()))
    }

    /// Moves an earlier run's summary out of the way.
    pub fn keep_earlier_summary(&self) -> anyhow::Result<()> {
        let (summary, kept) = (
            self.folder.join(SUMMARY_FILE),
            file::unused_path(&self.folder, |number| format!("summary-{number}.json")),
        );
        if summary.exists() {
            fs::rename(&summary, kept).with_context(|| format!("cannot rename {}", summary.display()))?;
        }
        Ok(())
    }

    /// Those in the folder itself, not those of campaigns below it.
    pub fn findings(&self) -> anyhow::Result<Known> {
        Known::load(
            &file::visible_entries(&self.folder)?
                .into_iter()
                .filter(|entry| entry.join(RECORD_FILE).exists())
                .collect::<Vec<_>>(),
        )
    }

    /// Writes the page of all the findings in the folder. A page that is not ours is left alone.
    pub fn write_index(&self, notes: &[String]) -> anyhow::Result<()> {
        let is_foreign = fs::read(self.folder.join("index.html"))
            .is_ok_and(|page| !page.starts_with(report::INDEX_HEAD.as_bytes()));
        let entries =
            self.findings()?.0.iter().map(Entry::with_others).collect::<Result<Vec<_>, _>>()?.concat();
        let page = report::index(&self.folder, notes, &entries)?;
        file::write_atomically(
            &self.folder.join(if is_foreign { "clshake-index.html" } else { "index.html" }),
            page.as_bytes(),
        )
    }

    pub fn write_summary(&self, summary: &impl serde::Serialize) -> anyhow::Result<()> {
        file::write_atomically(
            &self.folder.join(SUMMARY_FILE),
            format!("{}\n", serde_json::to_string_pretty(summary)?).as_bytes(),
        )
    }

    /// Keeps a failing trace while it is being shrunk, in case this process is killed.
    pub fn hold(&self, case: &Case) -> anyhow::Result<PathBuf> {
        file::save_new(&self.folder, "unshrunk", case)
    }

    /// Writes a finding's folder, and gives its path.
    pub fn add(&self, record: &Record, minimized: &Minimized, original: &Case) -> anyhow::Result<PathBuf> {
        let (mut files, mut archive) =
            (files(record, minimized, original)?, zip::ZipWriter::new(Cursor::new(Vec::new())));
        for (name, bytes) in &files {
            archive.start_file(*name, SimpleFileOptions::default())?;
            archive.write_all(bytes)?;
        }
        files.push((ARCHIVE_FILE, archive.finish()?.into_inner()));
        write_folder(&self.folder, &record.title, &files)
    }

    /// Adds a finding from another folder.
    pub fn copy(&self, entry: &Entry) -> anyhow::Result<PathBuf> {
        write_folder(&self.folder, &entry.record.title, &read_files(&entry.folder)?)
    }

    /// Puts a finding inside an equal one, unless that has one of this driver already.
    pub fn copy_beside(&self, equal: &Entry, entry: &Entry) -> anyhow::Result<()> {
        let driver = entry.record.device.to_string();
        if equal.with_others()?.iter().all(|member| member.record.device.to_string() != driver) {
            write_folder(&equal.folder, &driver, &read_files(&entry.folder)?)?;
        }
        Ok(())
    }

    /// Saves a record that has gained a trigger.
    pub fn update(&self, folder: &Path, record: &Record) -> anyhow::Result<()> {
        file::write_atomically(&folder.join(RECORD_FILE), &record.to_json())
    }
}

fn read_files(folder: &Path) -> anyhow::Result<Vec<(PathBuf, Vec<u8>)>> {
    let files = file::visible_entries(folder)?.into_iter().filter(|path| path.is_file());
    files.map(|path| Ok((path.strip_prefix(folder)?.to_owned(), file::read(&path)?))).collect()
}

/// Makes a folder in `parent` that has the next number and the first words of `title`.
fn write_folder(
    parent: &Path,
    title: &str,
    files: &[(impl AsRef<Path>, Vec<u8>)],
) -> anyhow::Result<PathBuf> {
    let number = |path: &PathBuf| path.file_name()?.to_str()?.split('-').next()?.parse::<u32>().ok();
    let number =
        file::visible_entries(parent)?.iter().filter_map(number).max().unwrap_or(0).saturating_add(1);
    let words = title
        .split(|letter: char| !letter.is_ascii_alphanumeric())
        .filter(|word| !["", "a", "an", "the"].contains(word));
    let path = parent.join(format!("{number:03}-{:.150}", words.take(9).collect::<Vec<_>>().join("-")));
    let write = || -> std::io::Result<()> {
        let staging =
            tempfile::Builder::new().permissions(Permissions::from_mode(0o777)).tempdir_in(parent)?;
        files.iter().try_for_each(|(name, bytes)| fs::write(staging.path().join(name), bytes))?;
        fs::rename(staging.path(), &path)
    };
    write().with_context(|| format!("cannot write {}", path.display()))?;
    Ok(path)
}

fn files(
    record: &Record,
    minimized: &Minimized,
    original: &Case,
) -> anyhow::Result<Vec<(&'static str, Vec<u8>)>> {
    let (case, annotation) = (&minimized.case, Annotation::from(record));
    let plan = validate(&case.trace)?;
    let mut files = vec![
        ("report.md", report::markdown(&plan, case, record, &minimized.log).into_bytes()),
        ("repro.c", report::c_program(case, Some(&annotation))?.into_bytes()),
        ("graph.svg", report::graph(&plan, Some(&annotation)).into_bytes()),
        ("min.ron", Encoding::Text.encode(case)),
        ("min.cltrace", Encoding::Binary.encode(case)),
        (RECORD_FILE, record.to_json()),
    ];
    // A recording stays with its owner.
    if report::foreign_contents(&original.trace).is_none() {
        files.push(("original.cltrace", Encoding::Binary.encode(original)));
    }
    Ok(files)
}
