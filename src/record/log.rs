//! Reads the log that the layer has written.

use super::wire::{CUT_SHORT, Function, HEADER_WORDS, Kind, LENGTH, RETURN_SLOT, Word};

#[derive(Clone, Copy)]
pub struct Log<'a> {
    words: &'a [Word],
    pub is_cut_short: bool,
}

#[derive(Clone, Copy)]
pub struct Call<'a> {
    /// Its record.
    pub at: Word,
    pub function: Function,
    pub thread: Word,
    /// The bytes in a mapping that it unmaps, or the name of an unknown function.
    pub attachment: Word,
    pub arguments: &'a [Word],
    /// `None` if it never returned.
    pub end: Option<End>,
    /// Whether another call or a callback began before it returned.
    pub is_overlapped: bool,
}

#[derive(Clone, Copy)]
pub struct End {
    pub code: i32,
    pub result: Word,
    /// Its event, sync point or answer.
    pub output: Option<Word>,
    /// The bytes that the host supplied, or the kernels that it made.
    pub attachment: Word,
}

impl<'a> Log<'a> {
    /// `bytes` must be aligned, as a mapping is.
    pub fn new(bytes: &'a [u8]) -> Log<'a> {
        let words: &[Word] = bytemuck::cast_slice(&bytes[..bytes.len() / 8 * 8]);
        match words.get(..HEADER_WORDS) {
            Some(header) => {
                Log { words: &words[..header[LENGTH].min(words.len())], is_cut_short: header[CUT_SHORT] != 0 }
            }
            None => Log { words: &[], is_cut_short: true },
        }
    }

    /// The records from `start` on, each with its kind.
    pub fn records(self, mut start: Word) -> impl Iterator<Item = (Word, Kind)> {
        start = start.max(HEADER_WORDS);
        std::iter::from_fn(move || {
            let (record, head) = (start, *self.words.get(start)?);
            start += 1 + (head >> 8).div_ceil(8);
            Some((record, *Kind::ALL.get(head & 0xff)?))
        })
    }

    /// Empty for the record 0.
    pub fn bytes(self, record: Word) -> &'a [u8] {
        let contents = self.words.get(record..).filter(|_| record != 0).and_then(|words| words.split_first());
        contents.and_then(|(head, rest)| bytemuck::cast_slice(rest).get(..head >> 8)).unwrap_or_default()
    }

    pub fn words(self, record: Word) -> &'a [Word] {
        bytemuck::try_cast_slice(self.bytes(record)).unwrap_or_default()
    }

    pub fn text(self, record: Word) -> String {
        String::from_utf8_lossy(self.bytes(record)).into_owned()
    }

    pub fn call(self, at: Word) -> Option<Call<'a>> {
        let (head, arguments) = self.words(at).split_first_chunk::<4>()?;
        let end =
            self.words(head[RETURN_SLOT]).first_chunk().map(|&[_, code, result, output, attachment]| End {
                code: code as i32,
                result,
                output: Some(output).filter(|&output| output != Word::MAX),
                attachment,
            });
        let next = self.records(at).skip(1).find(|(_, kind)| !matches!(kind, Kind::Bytes | Kind::Delivered));
        let is_overlapped = next.is_some_and(|(next, _)| next != head[RETURN_SLOT]);
        Some(Call {
            at,
            function: *Function::RECORDED.get(head[0])?,
            thread: head[1],
            attachment: head[3],
            arguments,
            end,
            is_overlapped,
        })
    }
}

impl Call<'_> {
    pub fn has_failed(&self) -> bool {
        self.end.is_some_and(|end| end.code != 0)
    }

    /// How it ended, if it succeeded.
    pub fn success(&self) -> Option<End> {
        self.end.filter(|end| end.code == 0)
    }

    /// The argument that has this letter in the function's signature.
    pub fn lettered(&self, letter: u8) -> Option<Word> {
        self.function.signature().iter().rposition(|&other| other == letter).map(|at| self.arguments[at])
    }
}
