//! Bytes of a recorded program. A file holds each blob once, compressed, however many steps use it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io::Read;
use std::sync::{Arc, OnceLock};

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::bufread::{DeflateDecoder, DeflateEncoder};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::file::{MAX_BLOB_BYTES, omit};

#[derive(Clone)]
pub struct Blob(Arc<Contents>);

struct Contents {
    bytes: Box<[u8]>,
    /// `None` where compressing gains nothing.
    deflated: OnceLock<Option<Vec<u8>>>,
}

impl Blob {
    pub fn new(bytes: impl Into<Box<[u8]>>) -> Blob {
        Blob(Arc::new(Contents { bytes: bytes.into(), deflated: OnceLock::new() }))
    }

    /// What a file holds: the bytes deflated, or as they are if that is no longer.
    pub fn packed(&self) -> &[u8] {
        let deflate = || {
            let mut deflated = Vec::new();
            DeflateEncoder::new(&**self, Compression::new(2)).read_to_end(&mut deflated).ok()?;
            Some(deflated).filter(|deflated| deflated.len() < self.len())
        };
        self.0.deflated.get_or_init(|| (self.len() > 64).then(deflate)?).as_deref().unwrap_or(self)
    }

    fn unpack(packed: Vec<u8>, size: usize) -> Option<Blob> {
        if packed.len() == size {
            return Some(Blob(Arc::new(Contents { bytes: packed.into(), deflated: None.into() })));
        }
        let mut bytes = Vec::new();
        DeflateDecoder::new(&packed[..]).take(size as u64 + 1).read_to_end(&mut bytes).ok()?;
        (bytes.len() == size && packed.len() < size)
            .then(|| Blob(Arc::new(Contents { bytes: bytes.into(), deflated: Some(packed).into() })))
    }
}

impl std::ops::Deref for Blob {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0.bytes
    }
}

impl PartialEq for Blob {
    fn eq(&self, other: &Blob) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || **self == **other
    }
}

impl Eq for Blob {}

impl std::fmt::Debug for Blob {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{} recorded bytes", self.len())
    }
}

/// The blobs of one file so far. serde gives a value no state of its own, hence the thread-local.
#[derive(Default)]
struct Table {
    written: HashMap<*const Contents, u32>,
    read: HashMap<u32, Blob>,
    bytes_read: u64,
}

thread_local! {
    static TABLE: RefCell<Option<Table>> = const { RefCell::new(None) };
}

/// Within `code`, a blob's bytes are written and read only where it first appears.
pub(crate) fn sharing<T>(code: impl FnOnce() -> T) -> T {
    let outer = TABLE.replace(Some(Table::default()));
    let _restore = scopeguard::guard(outer, |outer| TABLE.set(outer));
    code()
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename = "Blob")]
struct Stored<Packed> {
    number: u32,
    /// The size, and the packed bytes: in base64 where the form is text.
    #[serde(default = "Option::default", skip_serializing_if = "omit::none")]
    first: Option<(u32, Packed)>,
}

impl Serialize for Blob {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let (number, is_first) = TABLE.with_borrow_mut(|table| {
            let Some(Table { written, .. }) = table else { return (0, true) };
            let next = written.len() as u32;
            let number = *written.entry(Arc::as_ptr(&self.0)).or_insert(next);
            (number, number == next)
        });
        let (size, packed) = (self.len() as u32, is_first.then(|| self.packed()));
        match out.is_human_readable() {
            true => Stored { number, first: packed.map(|packed| (size, BASE64_STANDARD.encode(packed))) }
                .serialize(out),
            false => Stored { number, first: packed.map(|packed| (size, serde_bytes::Bytes::new(packed))) }
                .serialize(out),
        }
    }
}

impl<'de> Deserialize<'de> for Blob {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Blob, D::Error> {
        let (number, first) = if input.is_human_readable() {
            let Stored::<String> { number, first } = Stored::deserialize(input)?;
            let decoded = first.map(|(size, text)| BASE64_STANDARD.decode(text).map(|packed| (size, packed)));
            (number, decoded.transpose().map_err(D::Error::custom)?)
        } else {
            let Stored::<&[u8]> { number, first } = Stored::deserialize(input)?;
            (number, first.map(|(size, packed)| (size, packed.to_vec())))
        };
        TABLE
            .with_borrow_mut(|table| {
                let mut own = Table::default();
                let Table { read, bytes_read, .. } = table.as_mut().unwrap_or(&mut own);
                let Some((size, packed)) = first else {
                    return read
                        .get(&number)
                        .cloned()
                        .ok_or_else(|| format!("no earlier step has the bytes of blob {number}"));
                };
                *bytes_read += u64::from(size);
                if *bytes_read > MAX_BLOB_BYTES {
                    return Err(format!("more recorded data than the limit of {} MiB", MAX_BLOB_BYTES >> 20));
                }
                let blob = Blob::unpack(packed, size as usize)
                    .ok_or_else(|| format!("blob {number} does not unpack to {size} bytes"))?;
                read.insert(number, blob.clone());
                Ok(blob)
            })
            .map_err(D::Error::custom)
    }
}
