//! The `.cltrace` form: magic, then version, length and CRC-32 as little-endian words, then bincode.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{DecodeError, FORMAT_VERSION, MAX_FILE_BYTES, limits};
use crate::trace::{Case, sharing};

/// The first byte is not valid UTF-8, so no text file starts like this.
const MAGIC: &[u8; 8] = b"\x89CLTRACE";
const HEADER_BYTES: usize = MAGIC.len() + 12;

pub fn recognizes(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC) || MAGIC.starts_with(bytes)
}

pub fn encode(case: &Case) -> Vec<u8> {
    let body = to_bytes(case);
    let words = [FORMAT_VERSION, body.len() as u32, crc32fast::hash(&body)].map(u32::to_le_bytes);
    [MAGIC, words.as_flattened(), &body].concat()
}

pub fn decode(bytes: &[u8]) -> Result<Case, DecodeError> {
    let truncated = |expected| DecodeError::Truncated { found: bytes.len(), expected };
    let (header, rest) = bytes.split_at_checked(HEADER_BYTES).ok_or(truncated(HEADER_BYTES))?;
    let word = |index: usize| u32::from_le_bytes(header[MAGIC.len()..].as_chunks().0[index]);
    let (version, length, checksum) = (word(0), word(1) as usize, word(2));
    if version != FORMAT_VERSION {
        return Err(DecodeError::Version(version));
    }
    let (body, padding) = rest.split_at_checked(length).ok_or(truncated(HEADER_BYTES + length))?;
    if crc32fast::hash(body) != checksum {
        return Err(DecodeError::Corrupt("its checksum does not match".into()));
    }
    // A file left by a killed fuzz target is as long as the mapping that held it.
    if padding.iter().any(|&byte| byte != 0) {
        return Err(DecodeError::Corrupt("other data follows the trace".into()));
    }
    from_bytes(body)
}

pub fn to_bytes<T: Serialize>(value: &T) -> Vec<u8> {
    sharing(|| bincode::serde::encode_to_vec(value, bincode::config::standard()))
        .expect("plain data always encodes")
}

pub fn from_bytes<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, DecodeError> {
    // bincode charges each number its full width, up to eight times what the file holds.
    let config = bincode::config::standard().with_limit::<{ 4 * MAX_FILE_BYTES as usize }>();
    limits::start_counting();
    match sharing(|| bincode::serde::borrow_decode_from_slice(bytes, config)) {
        Ok((value, used)) if used == bytes.len() => Ok(value),
        Ok(_) => Err(DecodeError::Corrupt("the trace ends before its stated length".into())),
        Err(bincode::error::DecodeError::OtherString(message)) => Err(DecodeError::Corrupt(message)),
        Err(error) => Err(DecodeError::Corrupt(error.to_string())),
    }
}
