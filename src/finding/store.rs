//! An `--out` folder. Nothing in it is ever overwritten by a later run, and a finding appears whole or
//! not at all.

use std::fs::{self, File, Permissions, TryLockError};
use std::io::{Cursor, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Context;
use zip::write::SimpleFileOptions;

use super::{RECORD_FILE, Record};
use crate::file::{self, Encoding};
use crate::minimize::Minimized;
use crate::report::{self, Annotation};
use crate::trace::Case;
use crate::validate::validate;

const SUMMARY_FILE: &str = "summary.json";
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
            if folder.join(SUMMARY_FILE).exists() {
                fs::rename(
                    folder.join(SUMMARY_FILE),
                    file::unused_path(folder, |number| format!("summary-{number}.json")),
                )?;
            }
            Ok(Store { folder: folder.to_owned(), _lock: lock })
        };
        open().with_context(|| format!("cannot use {} for findings", folder.display()))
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
        let number = |path: &PathBuf| path.file_name()?.to_str()?.split('-').next()?.parse::<u32>().ok();
        let number = file::visible_entries(&self.folder)?
            .iter()
            .filter_map(number)
            .max()
            .unwrap_or(0)
            .saturating_add(1);
        let words = record
            .title
            .split(|letter: char| !letter.is_ascii_alphanumeric())
            .filter(|word| !["", "a", "an", "the"].contains(word));
        let path = self.folder.join(format!("{number:03}-{}", words.take(9).collect::<Vec<_>>().join("-")));
        let write = || -> anyhow::Result<()> {
            let staging = tempfile::Builder::new()
                .permissions(Permissions::from_mode(0o777))
                .tempdir_in(&self.folder)?;
            let (files, mut archive) =
                (files(record, minimized, original)?, zip::ZipWriter::new(Cursor::new(Vec::new())));
            for (name, bytes) in &files {
                fs::write(staging.path().join(name), bytes)?;
                archive.start_file(*name, SimpleFileOptions::default())?;
                archive.write_all(bytes)?;
            }
            fs::write(staging.path().join(ARCHIVE_FILE), archive.finish()?.into_inner())?;
            Ok(fs::rename(staging.path(), &path)?)
        };
        write().with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    }

    /// Saves a record that has gained a trigger.
    pub fn update(&self, folder: &Path, record: &Record) -> anyhow::Result<()> {
        file::write_atomically(&folder.join(RECORD_FILE), &record.to_json())
    }
}

fn files(
    record: &Record,
    minimized: &Minimized,
    original: &Case,
) -> anyhow::Result<[(&'static str, Vec<u8>); 7]> {
    let (case, annotation) = (&minimized.case, Annotation::from(record));
    let plan = validate(&case.trace)?;
    Ok([
        ("report.md", report::markdown(&plan, case, record, &minimized.log).into_bytes()),
        ("repro.c", report::c_program(case, Some(&annotation))?.into_bytes()),
        ("graph.svg", report::graph(&plan, Some(&annotation)).into_bytes()),
        ("min.ron", Encoding::Text.encode(case)),
        ("min.cltrace", Encoding::Binary.encode(case)),
        ("original.cltrace", Encoding::Binary.encode(original)),
        (RECORD_FILE, record.to_json()),
    ])
}
