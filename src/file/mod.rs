//! Trace files: the binary and text forms, and reading and writing them safely.

pub mod binary;
pub(crate) mod limits;
pub(crate) mod omit;
mod text;

pub use text::step_text;

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Context;

use crate::trace::Case;

/// The format version that this build writes, in both forms.
pub const FORMAT_VERSION: u32 = 1;
pub const MAX_FILE_BYTES: u64 = 256 << 20;
/// The most recorded data in one file, once it is unpacked.
pub const MAX_BLOB_BYTES: u64 = 1 << 30;
/// The most steps in one file, history included.
pub const MAX_STEPS: usize = 4_000_000;

#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    #[error("the file is empty")]
    Empty,
    #[error("the file is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20)]
    TooLarge,
    #[error(
        "format version {0} is not one that this clshake reads (1 to {FORMAT_VERSION}); try a newer clshake"
    )]
    Version(u32),
    #[error("the file is truncated: it has {found} of {expected} bytes")]
    Truncated { found: usize, expected: usize },
    #[error("the file is corrupt: {0}")]
    Corrupt(String),
    #[error("not a trace: it has no .cltrace header and is not text")]
    NotATrace,
    #[error("line {line}, column {column}: {message}")]
    Syntax { line: usize, column: usize, message: String },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Binary,
    Text,
}

impl Encoding {
    /// The form that a file name asks for.
    pub fn of(path: &Path) -> Option<Encoding> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "cltrace" => Some(Encoding::Binary),
            "ron" => Some(Encoding::Text),
            _ => None,
        }
    }

    pub fn encode(self, case: &Case) -> Vec<u8> {
        match self {
            Encoding::Binary => binary::encode(case),
            Encoding::Text => text::encode(case).into_bytes(),
        }
    }
}

/// Reads either form, told apart by content.
pub fn decode(bytes: &[u8]) -> Result<Case, DecodeError> {
    if bytes.is_empty() {
        Err(DecodeError::Empty)
    } else if bytes.len() as u64 > MAX_FILE_BYTES {
        Err(DecodeError::TooLarge)
    } else if binary::recognizes(bytes) {
        binary::decode(bytes)
    } else {
        text::decode(bytes)
    }
}

/// Whether bytes start as either form does, whole or not.
pub fn looks_like_a_trace(bytes: &[u8]) -> bool {
    !bytes.is_empty() && binary::recognizes(bytes) || encoding_rs::UTF_8.decode(bytes).0.contains("steps:")
}

/// The bytes of a file that is within the limit of size.
pub fn read(path: &Path) -> anyhow::Result<Vec<u8>> {
    let read = || -> anyhow::Result<Vec<u8>> {
        let file = File::open(path)?;
        anyhow::ensure!(file.metadata()?.len() <= MAX_FILE_BYTES, DecodeError::TooLarge);
        let mut bytes = Vec::new();
        // A pipe has no length to check beforehand.
        file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
        Ok(bytes)
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

pub fn read_json<T: serde::de::DeserializeOwned>(path: &Path) -> anyhow::Result<T> {
    Ok(serde_json::from_str(&encoding_rs::UTF_8.decode(&fs::read(path)?).0)?)
}

pub fn load(path: &Path) -> anyhow::Result<Case> {
    decode(&read(path)?).with_context(|| format!("cannot read {}", path.display()))
}

/// The first path in `folder` that `name` gives for 1, 2, 3... and that is free.
pub fn unused_path(folder: &Path, name: impl Fn(usize) -> String) -> PathBuf {
    (1..).map(|number| folder.join(name(number))).find(|path| !path.exists()).expect("some number is free")
}

/// Saves a case under a name of its own in `folder`, and gives the path.
pub fn save_new(folder: &Path, stem: &str, case: &Case) -> anyhow::Result<PathBuf> {
    fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    let path = unused_path(folder, |number| format!("{stem}-{number}.cltrace"));
    save(&path, case).map(|()| path)
}

/// Writes the form that the file name asks for.
pub fn save(path: &Path, case: &Case) -> anyhow::Result<()> {
    let bytes = encoding_for(path)?.encode(case);
    anyhow::ensure!(
        bytes.len() as u64 <= MAX_FILE_BYTES,
        "cannot write {}: {}",
        path.display(),
        DecodeError::TooLarge
    );
    write_atomically(path, &bytes)
}

pub fn encoding_for(path: &Path) -> anyhow::Result<Encoding> {
    Encoding::of(path).with_context(|| format!("{}: a trace file ends in .cltrace or .ron", path.display()))
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Replaces `path` in one step, so that a killed process leaves the old file or the new one.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> anyhow::Result<()> {
    let write = || -> io::Result<()> {
        let folder = folder_of(path);
        let mut file =
            tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
        file.write_all(bytes)?;
        file.persist(path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// The minimized trace of a finding. One that is kept in version control may have only the text form.
pub fn minimized_in(folder: &Path) -> Option<PathBuf> {
    let [binary, text] =
        ["min.cltrace", "min.ron"].map(|name| Some(folder.join(name)).filter(|path| path.is_file()));
    binary.or(text.filter(|_| folder.join(crate::finding::RECORD_FILE).exists()))
}

/// The trace files that a path stands for: itself, a finding's minimized trace, or all those in a folder.
pub fn traces_under(path: &Path) -> anyhow::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    } else if let Some(minimized) = minimized_in(path) {
        return Ok(vec![minimized]);
    }
    let mut found = Vec::new();
    for entry in visible_entries(path)? {
        if entry.is_dir() && !entry.is_symlink() {
            found.extend(traces_under(&entry)?);
        } else if Encoding::of(&entry).is_some() {
            found.push(entry);
        }
    }
    Ok(found)
}

/// A folder's entries by name, without hidden ones such as unfinished temporary files.
pub fn visible_entries(folder: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let list = || -> io::Result<Vec<_>> { fs::read_dir(folder)?.collect() };
    let entries = list().with_context(|| format!("cannot list {}", folder.display()))?;
    let visible = entries.iter().filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let mut paths: Vec<_> = visible.map(|entry| entry.path()).collect();
    paths.sort();
    Ok(paths)
}
