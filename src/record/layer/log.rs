//! Appends to this process's log through a shared mapping, so that whatever is written survives its death.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicPtr, fence};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{SystemTime, UNIX_EPOCH};

use super::super::wire::{CUT_SHORT, FOLDER_VARIABLE, HEADER_WORDS, Kind, LENGTH, Word};

const MAX_BYTES: usize = 4 << 30;
const GROWTH_BYTES: usize = 4 << 20;

unsafe extern "C" {
    fn mmap(address: Word, length: usize, protection: i32, flags: i32, file: i32, offset: i64) -> isize;
    fn posix_fallocate(file: i32, offset: i64, length: i64) -> i32;
    fn pthread_atfork(prepare: Word, parent: Word, child: extern "C" fn()) -> i32;
}

pub struct Log {
    path: PathBuf,
    /// Empty if the file could not be made.
    words: &'static mut [Word],
    used: usize,
    allocated: usize,
    /// Records of bytes, by a hash of them.
    shared: BTreeMap<u64, Word>,
}

static FOLDER: OnceLock<PathBuf> = OnceLock::new();
static CURRENT: AtomicPtr<Mutex<Log>> = AtomicPtr::new(std::ptr::null_mut());

pub fn start() -> bool {
    /// A forked child gets a log of its own, should it make a call.
    extern "C" fn forget() {
        CURRENT.store(std::ptr::null_mut(), Release);
    }
    let Some(folder) = std::env::var_os(FOLDER_VARIABLE) else { return false };
    FOLDER.get_or_init(|| folder.into());
    // SAFETY: the handler only stores to an atomic.
    unsafe { pthread_atfork(0, 0, forget) };
    !lock().words.is_empty()
}

/// No driver call may be made while this is held: a driver's thread may want it for a callback.
pub fn lock() -> MutexGuard<'static, Log> {
    if CURRENT.load(Acquire).is_null() {
        let made = Box::into_raw(Box::new(Mutex::new(Log::create())));
        _ = CURRENT.compare_exchange(std::ptr::null_mut(), made, Release, Acquire);
    }
    // SAFETY: it points to a log that is never freed.
    unsafe { &*CURRENT.load(Acquire) }.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Log {
    fn create() -> Log {
        const READ_WRITE: i32 = 3;
        const SHARED: i32 = 1;
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos();
        let path = FOLDER.get().expect("is set first").join(format!("{now}-{}.log", std::process::id()));
        // SAFETY: this makes a new mapping of a new file.
        let map = |file: File| unsafe { mmap(0, MAX_BYTES, READ_WRITE, SHARED, file.as_raw_fd(), 0) };
        let address = File::create_new(&path).map_or(-1, map);
        let mut log = Log { path, words: &mut [], used: HEADER_WORDS, allocated: 0, shared: BTreeMap::new() };
        if address != -1 && log.grow(HEADER_WORDS) {
            // SAFETY: the mapping is never undone, and only words within the file's length are touched.
            log.words = unsafe { std::slice::from_raw_parts_mut(address as *mut Word, MAX_BYTES / 8) };
        }
        log
    }

    /// Blocks are reserved first, or a full disk would end the program with SIGBUS. The file is opened anew
    /// because programs close descriptors that they do not know.
    fn grow(&mut self, words: usize) -> bool {
        let (old, new) = (8 * self.allocated, (8 * words).next_multiple_of(GROWTH_BYTES));
        // SAFETY: the descriptor is open for the length of the call.
        let reserve =
            |file: File| unsafe { posix_fallocate(file.as_raw_fd(), old as i64, (new - old) as i64) } == 0;
        let grown = new <= MAX_BYTES && File::options().write(true).open(&self.path).is_ok_and(reserve);
        self.allocated = if grown { new / 8 } else { self.allocated };
        grown
    }

    fn contents(&mut self, record: Word, length: usize) -> &mut [u8] {
        let words = &mut self.words[record + 1..][..length.div_ceil(8)];
        // SAFETY: these words have at least that many bytes.
        unsafe { std::slice::from_raw_parts_mut(words.as_mut_ptr().cast(), length) }
    }

    fn append(&mut self, kind: Kind, bytes: &[u8]) -> Word {
        let (record, end) = (self.used, self.used + 1 + bytes.len().div_ceil(8));
        if self.words.is_empty() || self.words[CUT_SHORT] != 0 {
            return 0;
        } else if end > self.allocated && !self.grow(end) {
            self.words[CUT_SHORT] = 1;
            return 0;
        }
        self.words[record] = bytes.len() << 8 | kind as Word;
        self.contents(record, bytes.len()).copy_from_slice(bytes);
        fence(Release);
        (self.used, self.words[LENGTH]) = (end, end);
        record
    }

    pub fn words(&mut self, kind: Kind, words: &[Word]) -> Word {
        // SAFETY: any word is eight bytes.
        self.append(kind, unsafe { std::slice::from_raw_parts(words.as_ptr().cast(), size_of_val(words)) })
    }

    pub fn bytes(&mut self, bytes: &[u8]) -> Word {
        self.append(Kind::Bytes, bytes)
    }

    /// As `bytes`, but equal bytes give the same record.
    pub fn shared(&mut self, bytes: &[u8]) -> Word {
        let hash = hash(bytes);
        let earlier = self.shared.get(&hash).copied().filter(|&record| record != 0);
        match earlier.filter(|&record| {
            self.words[record] >> 8 == bytes.len() && self.contents(record, bytes.len()) == bytes
        }) {
            Some(record) => record,
            None => {
                let record = self.bytes(bytes);
                self.shared.insert(hash, record);
                record
            }
        }
    }

    pub fn patch(&mut self, record: Word, slot: usize, value: Word) {
        if record != 0 {
            self.words[record + 1 + slot] = value;
        }
    }
}

/// The standard hasher would take longer than a CPU driver does to copy the bytes.
fn hash(bytes: &[u8]) -> u64 {
    let mix = |state: u64, word: u64| (state ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29);
    let ((blocks, rest), mut lanes) = (bytes.as_chunks::<32>(), [bytes.len() as u64; 4]);
    for block in blocks {
        lanes = std::array::from_fn(|lane| mix(lanes[lane], u64::from_ne_bytes(block.as_chunks().0[lane])));
    }
    lanes.into_iter().chain(rest.iter().map(|&byte| byte.into())).fold(0, mix)
}
