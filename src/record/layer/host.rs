//! Which host memory a call takes bytes from, or brings bytes to.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::super::wire::Function::{self, *};
use super::super::wire::{MAX_CAPTURE, Word};
use super::deliveries;
use super::driver::{Arguments, Info};
use crate::trace::Strided;

const TAKES_HOST_POINTER: Word = 1 << 3 | 1 << 5;
const MAP_READ: Word = 1;

unsafe extern "C" {
    fn process_vm_readv(
        process: u32,
        local: &[Word; 2],
        one: usize,
        remote: &[Word; 2],
        also_one: usize,
        flags: usize,
    ) -> isize;
}

/// A box of host memory, with absolute addresses.
#[derive(Clone, Copy)]
pub struct Access {
    pub shape: Strided,
    /// The host supplies the bytes; otherwise it receives them.
    pub supplies: bool,
}

impl Access {
    fn span(&self) -> Option<usize> {
        let span = self.shape.end() - self.shape.start;
        (self.shape.start != 0 && self.shape.bytes() > 0 && span <= MAX_CAPTURE).then_some(span as usize)
    }

    /// What lies between the rows is none of the driver's business, and so none of the recording's.
    fn packed<'a>(&self, span: Cow<'a, [u8]>) -> Cow<'a, [u8]> {
        let rows = Strided { start: 0, ..self.shape }
            .row_starts()
            .map(|start| &span[start..][..self.shape.width as usize]);
        if self.shape.is_contiguous() { span } else { rows.collect::<Vec<_>>().concat().into() }
    }

    /// For use within the call that names the memory.
    pub fn read(&self) -> Option<Cow<'_, [u8]>> {
        // SAFETY: the driver has accepted the call, so the program has this memory.
        Some(self.packed(
            unsafe { std::slice::from_raw_parts(self.shape.start as *const u8, self.span()?) }.into(),
        ))
    }

    /// For use later, when the program may have given the memory back to the system.
    pub fn read_if_there(&self) -> Option<Vec<u8>> {
        let length = self.span()?;
        let mut bytes = vec![0; length];
        let (local, remote) = ([bytes.as_mut_ptr() as Word, length], [self.shape.start as Word, length]);
        // SAFETY: there is room for the bytes, and the kernel checks their source.
        let read = unsafe { process_vm_readv(std::process::id(), &local, 1, &remote, 1, 0) };
        (read == length as isize).then(|| self.packed(bytes.into()).into_owned())
    }
}

#[derive(Default)]
struct Books {
    /// The sizes of SVM allocations, by address.
    svm: BTreeMap<Word, usize>,
    /// The object and the box of each mapping, and whether it is for writing.
    mappings: Vec<(Word, Strided, bool)>,
}

fn books() -> MutexGuard<'static, Books> {
    static BOOKS: Mutex<Books> = Mutex::new(Books { svm: BTreeMap::new(), mappings: Vec::new() });
    BOOKS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn is_svm(address: Word) -> bool {
    books().svm.range(..=address).next_back().is_some_and(|(start, size)| address - start < *size)
}

/// Whether a command brings bytes to the host.
pub fn delivers(function: Function, arguments: &Arguments) -> bool {
    match function {
        clEnqueueReadBuffer | clEnqueueReadBufferRect | clEnqueueReadImage => true,
        clEnqueueMapBuffer | clEnqueueMapImage | clEnqueueSVMMap => true,
        clEnqueueSVMMemcpy => !is_svm(arguments[2]),
        _ => false,
    }
}

/// What the program has left in a mapping for writing.
pub fn before_unmap(function: Function, arguments: &Arguments) -> Option<Vec<u8>> {
    let (object, address) = match function {
        clEnqueueUnmapMemObject => (arguments[1], arguments[2] as u64),
        clEnqueueSVMUnmap => (0, arguments[1] as u64),
        _ => return None,
    };
    let (_, shape, writes) = {
        let mappings = &mut books().mappings;
        mappings.remove(
            mappings.iter().rposition(|(mapped, shape, _)| (*mapped, shape.start) == (object, address))?,
        )
    };
    deliveries::cancel(address);
    writes.then(|| Access { shape, supplies: true }.read().map(Cow::into_owned))?
}

fn narrow(word: Word) -> u32 {
    u32::try_from(word).unwrap_or(u32::MAX)
}

fn pixels(image: Word, region: [u32; 3], row_pitch: Word, slice_pitch: Word) -> Strided {
    const ELEMENT_SIZE: Word = 0x1111;
    const TYPE: Word = 0x1100;
    const ARRAY_1D: Word = 0x10F5;
    let pixel = narrow(Info(clGetImageInfo, &[image]).number(ELEMENT_SIZE, 8).unwrap_or(0));
    // A faulty driver leaves a mapping's pitches unwritten, so those that are never stepped over do not count.
    let pitch = |pitch: Word, steps: u32| if steps > 1 { narrow(pitch) } else { 0 };
    match Info(clGetMemObjectInfo, &[image]).number(TYPE, 4) {
        Some(ARRAY_1D) => Strided::new(region, pixel, pitch(row_pitch.max(slice_pitch), region[1]), 0),
        _ => Strided::new(
            region,
            pixel,
            pitch(row_pitch, region[1].max(region[2])),
            pitch(slice_pitch, region[2]),
        ),
    }
}

/// The pixels that a new image takes from the host.
fn whole(image: Word, row_pitch: Word, slice_pitch: Word) -> Strided {
    const SIZES: [Word; 4] = [0x1114, 0x1115, 0x1116, 0x1117];
    let sizes = SIZES.map(|size| narrow(Info(clGetImageInfo, &[image]).number(size, 8).unwrap_or(0)));
    let mut used = sizes.into_iter().filter(|&size| size > 0);
    pixels(image, [(); 3].map(|()| used.next().unwrap_or(1)), row_pitch, slice_pitch)
}

/// The host memory of a call that has succeeded.
pub fn after(function: Function, arguments: &Arguments, result: Word) -> Option<Access> {
    let word = |at: usize, index: usize| {
        // SAFETY: it is used on origins, regions, descriptors and pitches that the driver has read or written.
        if arguments[at] == 0 { 0 } else { unsafe { *(arguments[at] as *const Word).add(index) } }
    };
    let triple = |at: usize| [0, 1, 2].map(|index| narrow(word(at, index)));
    let (a, line) = (arguments, |size: Word| Strided::linear(0, size as u64));
    let creates = |flags: Word| flags & TAKES_HOST_POINTER != 0;
    let (address, shape) = match function {
        clCreateBuffer if creates(a[1]) => (a[3], line(a[2])),
        clCreateBufferWithProperties if creates(a[2]) => (a[4], line(a[3])),
        clCreateImage if creates(a[1]) => (a[4], whole(result, word(3, 5), word(3, 6))),
        clCreateImageWithProperties if creates(a[2]) => (a[5], whole(result, word(4, 5), word(4, 6))),
        clCreateImage2D if creates(a[1]) => (a[6], whole(result, a[5], 0)),
        clCreateImage3D if creates(a[1]) => (a[8], whole(result, a[6], a[7])),
        clEnqueueReadBuffer | clEnqueueWriteBuffer => (a[5], line(a[4])),
        clEnqueueReadBufferRect | clEnqueueWriteBufferRect => {
            (a[10], Strided::new(triple(5), 1, narrow(a[8]), narrow(a[9])).at(triple(4), 1))
        }
        clEnqueueReadImage | clEnqueueWriteImage => (a[7], pixels(a[1], triple(4), a[5], a[6])),
        clEnqueueSVMMemcpy if !is_svm(a[2]) => (a[2], line(a[4])),
        clEnqueueSVMMemcpy if !is_svm(a[3]) => (a[3], line(a[4])),
        clEnqueueMapBuffer => (result, line(a[5])),
        clEnqueueMapImage => (result, pixels(a[1], triple(5), word(6, 0), word(7, 0))),
        clEnqueueSVMMap => (a[3], line(a[4])),
        clSVMAlloc => return books().svm.insert(result, a[2]).and(None),
        clSVMFree => return books().svm.remove(&a[1]).and(None),
        clEnqueueSVMFree => {
            return (0..a[1] as u32 as usize)
                .fold(None, |_, index| books().svm.remove(&word(2, index)).and(None));
        }
        _ => return None,
    };
    let shape = shape.shifted(address as u64);
    match function {
        clEnqueueMapBuffer | clEnqueueMapImage => books().mappings.push((a[1], shape, a[3] != MAP_READ)),
        clEnqueueSVMMap => books().mappings.push((0, shape, a[2] != MAP_READ)),
        _ => {}
    }
    Some(Access { shape, supplies: !delivers(function, arguments) })
}
