//! The way of every call: log it, pass it on, and log how it ended.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::super::wire::Function::{self, *};
use super::super::wire::{Kind, RETURN_SLOT, Word};
use super::driver::{self, Arguments};
use super::log::{self, Log};
use super::{deliveries, extensions, host, kernels};

/// Counts above this come only from calls that are bound to be refused.
const MAX_POINTEE_BYTES: usize = 1 << 20;
const EXECUTION_STATUS: Word = 0x11D3;

#[derive(Clone, PartialEq)]
pub struct Target {
    pub function: Function,
    pub real: Word,
    /// That of an unknown function.
    pub name: Option<String>,
    /// A recording call from before version 0.9.5 of its extension, which has one argument less.
    pub lacks_properties: bool,
}

static TARGETS: [OnceLock<Target>; 512] = [const { OnceLock::new() }; 512];

/// Takes more words than the caller has passed, which only reads further up its stack.
#[rustfmt::skip]
#[allow(clippy::too_many_arguments)]
extern "C" fn entry<const ROW: usize, const COLUMN: usize>(
    a: Word, b: Word, c: Word, d: Word, e: Word, f: Word, g: Word, h: Word,
    i: Word, j: Word, k: Word, l: Word, m: Word, n: Word, o: Word, p: Word,
) -> Word {
    intercept(32 * ROW + COLUMN, [a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p])
}

macro_rules! entries {
    ($($row:literal)*; $columns:tt) => { [$(entries!(@row $row $columns)),*] };
    (@row $row:literal [$($column:literal)*]) => { [$(entry::<$row, $column> as *const () as Word),*] };
}

/// The address of a function that stands in for the target.
pub fn hook(target: Target) -> Word {
    let entries = entries!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15;
        [0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31]);
    let index = TARGETS.iter().position(|slot| *slot.get_or_init(|| target.clone()) == target);
    index.map_or(target.real, |index| entries.as_flattened()[index])
}

fn thread() -> Word {
    static THREADS: AtomicUsize = AtomicUsize::new(0);
    thread_local!(static THIS: Word = THREADS.fetch_add(1, Relaxed));
    THIS.with(|this| *this)
}

#[inline(never)]
fn intercept(index: usize, mut given: Arguments) -> Word {
    let &Target { function, real, ref name, lacks_properties } = TARGETS[index].get().expect("is hooked");
    if matches!(function, clGetExtensionFunctionAddress | clGetExtensionFunctionAddressForPlatform) {
        // SAFETY: these are the program's own arguments.
        return extensions::wrap(function, &given, unsafe { driver::forward(real, &given) });
    }
    let (signature, mut seen) = (function.signature(), given);
    if lacks_properties {
        seen.copy_within(2..15, 3);
    }
    deliveries::before(function);
    let enter = {
        let stored = host::before_unmap(function, &seen);
        let mut log = log::lock();
        let attachment =
            stored.as_deref().or(name.as_deref().map(str::as_bytes)).map_or(0, |bytes| log.shared(bytes));
        let mut words = [0; 20];
        words[..4].copy_from_slice(&[function as Word, thread(), 0, attachment]);
        (0..signature.len()).for_each(|at| words[4 + at] = argument(&mut log, signature, &seen, at));
        log.words(Kind::Enter, &words[..4 + signature.len()])
    };

    // The layer needs the code, and the event of a read that does not block, even where the program does not.
    let place = |letter: u8| signature.iter().position(|&other| other == letter);
    let blocks = place(b'b').is_some_and(|at| seen[at] as u32 != 0);
    let (mut own_code, mut own_event): (i32, Word) = (0, 0);
    if let Some(at) = place(b'R').filter(|&at| given[at] == 0) {
        given[at] = &raw mut own_code as Word;
    }
    let is_awaited = !blocks && host::delivers(function, &seen);
    if let Some(at) = place(b'E').filter(|&at| is_awaited && given[at] == 0) {
        given[at] = &raw mut own_event as Word;
    }
    if function == clSetEventCallback && given[2] != 0 {
        let callback = Callback { routine: given[2], data: given[3], enter };
        (given[2], given[3]) = (call_back as *const () as Word, Box::into_raw(Box::new(callback)) as Word);
    }

    // SAFETY: these are the program's own arguments, with stand-ins that outlive the call.
    let result = unsafe { driver::forward(real, &given) };

    // SAFETY: an out-parameter that is not NULL is the program's or the layer's, and the driver has written it.
    let (code, output) = unsafe {
        let code = match (place(b'R'), function) {
            (Some(at), _) => *(given[at] as *const i32),
            (None, clSVMAlloc) => -i32::from(result == 0),
            (None, clSVMFree | Unknown) => 0,
            (None, _) => result as i32,
        };
        let written = |pointer: Word| Some(pointer).filter(|&pointer| code == 0 && pointer != 0);
        let output = match (place(b'E'), place(b'S'), function) {
            (Some(at), ..) => written(given[at]).map(|event| *(event as *const Word)),
            (_, Some(at), _) => written(seen[at]).map(|point| *(point as *const u32) as Word),
            (.., clGetEventInfo | clGetMemObjectInfo | clGetImageInfo | clGetCommandQueueInfo) => {
                written(given[3]).and_then(|answer| match given[2] {
                    8.. if given[1] as u32 as Word != EXECUTION_STATUS => {
                        Some((answer as *const Word).read_unaligned())
                    }
                    4.. => Some((answer as *const u32).read_unaligned() as Word),
                    _ => None,
                })
            }
            _ => None,
        };
        (code, output)
    };

    let mut attachment = 0;
    if code == 0 {
        if let Some(access) = host::after(function, &seen, result) {
            if access.supplies {
                attachment = access.read().map_or(0, |bytes| log::lock().shared(&bytes));
                if !blocks && place(b'E').is_some() {
                    deliveries::watch_source(enter, access, attachment);
                }
            } else if is_awaited {
                deliveries::expect(enter, access, output.unwrap_or(0), own_event != 0);
            } else {
                deliveries::deliver_now(enter, &access);
            }
        }
        let is_complete =
            function == clGetEventInfo && seen[1] as u32 as Word == EXECUTION_STATUS && output == Some(0);
        if blocks || is_complete || matches!(function, clFinish | clWaitForEvents) {
            deliveries::collect(None);
        }
        attachment = kernels::describe_new(function, &seen, result).unwrap_or(attachment);
    }

    let mut log = log::lock();
    let record =
        log.words(Kind::Return, &[enter, code as Word, result, output.unwrap_or(Word::MAX), attachment]);
    log.patch(enter, RETURN_SLOT, record);
    result
}

/// What the log holds for one argument.
fn argument(log: &mut Log, signature: &[u8], arguments: &Arguments, at: usize) -> Word {
    let (value, low) = (arguments[at], |at: usize| arguments[at] as u32 as usize);
    let length = match signature[at] {
        b'i' | b'b' | b'n' | b'#' => return low(at),
        b'w' | b'.' | b'E' | b'S' | b'R' => return value,
        _ if value == 0 => return 0,
        digit @ b'1'..=b'3' => 8 * usize::from(digit - b'0'),
        b'D' => 72,
        b'd' => 8 * signature.iter().position(|&letter| letter == b'n').map_or(0, low).min(3),
        b'L' => 8 * low(at - 1),
        b'l' => 4 * low(at - 1),
        b'p' => Some(arguments[at + 1]).filter(|&size| size <= 128).unwrap_or(0),
        b'v' => Some(arguments[at - 1]).filter(|&size| size <= 1 << 16).unwrap_or(0),
        // SAFETY: a list of properties is pairs of words, up to a zero.
        _ => 16 * (0..).take_while(|pair| unsafe { *(value as *const Word).add(2 * pair) } != 0).count(),
    };
    // SAFETY: the spec has the argument point to this many bytes.
    let bytes = unsafe {
        std::slice::from_raw_parts(value as *const u8, if length > MAX_POINTEE_BYTES { 0 } else { length })
    };
    if matches!(signature[at], b'p' | b'v') { log.shared(bytes) } else { log.bytes(bytes) }
}

/// It is never freed, since a faulty driver may call twice.
struct Callback {
    routine: Word,
    data: Word,
    enter: Word,
}

extern "C" fn call_back(event: Word, status: i32, callback: &Callback) {
    if status == 0 {
        deliveries::collect(Some(event));
    }
    let words = [callback.enter, thread(), status as Word];
    log::lock().words(Kind::Called, &words);
    // SAFETY: the program registered this function, with this data.
    unsafe {
        std::mem::transmute::<Word, extern "C" fn(Word, i32, Word)>(callback.routine)(
            event,
            status,
            callback.data,
        )
    };
    log::lock().words(Kind::Left, &words);
}
