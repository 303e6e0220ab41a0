//! Describes each new kernel with its program's code, which it asks the driver for. That serves however
//! the program was made.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use super::super::wire::Function::{self, *};
use super::super::wire::{Code, KERNEL_WORDS, Kind, Use, Word};
use super::driver::{self, Arguments, Info};
use super::log;

const KERNEL_NAME: Word = 0x1190;
const KERNEL_ARGUMENTS: Word = 0x1191;
const KERNEL_CONTEXT: Word = 0x1193;
const KERNEL_PROGRAM: Word = 0x1194;
const PROGRAM_DEVICES: Word = 0x1163;
const PROGRAM_SOURCE: Word = 0x1164;
const PROGRAM_BINARY_SIZES: Word = 0x1165;
const PROGRAM_BINARIES: Word = 0x1166;
const PROGRAM_KERNELS: Word = 0x1167;
const PROGRAM_IL: Word = 0x1169;
const BUILD_STATUS: Word = 0x1181;
const BUILD_OPTIONS: Word = 0x1182;
const DEVICE_NAME: Word = 0x102B;

/// The record of the kernels that a call has made.
pub fn describe_new(function: Function, arguments: &Arguments, result: Word) -> Option<Word> {
    let kernels = match function {
        clCreateKernel | clCloneKernel => vec![result],
        clCreateKernelsInProgram if arguments[2] != 0 => {
            let count = Info(clGetProgramInfo, &arguments[..1]).number(PROGRAM_KERNELS, 8)?;
            // SAFETY: the driver has filled this many entries.
            unsafe {
                std::slice::from_raw_parts(
                    arguments[2] as *const Word,
                    count.min(arguments[1] as u32 as usize),
                )
            }
            .to_vec()
        }
        _ => return None,
    };
    let described: Vec<_> = kernels.into_iter().filter_map(describe).collect();
    Some(log::lock().words(Kind::Bytes, described.as_flattened()))
}

fn describe(kernel: Word) -> Option<[Word; KERNEL_WORDS]> {
    let about = Info(clGetKernelInfo, &[kernel]);
    let (program, context) = (about.number(KERNEL_PROGRAM, 8)?, about.number(KERNEL_CONTEXT, 8)?);
    let devices = Info(clGetProgramInfo, &[program]).words(PROGRAM_DEVICES);
    let is_built =
        |&device: &Word| Info(clGetProgramBuildInfo, &[program, device]).number(BUILD_STATUS, 4) == Some(0);
    let place = devices.iter().position(is_built).unwrap_or(0);
    let device = *devices.get(place)?;
    let options = Info(clGetProgramBuildInfo, &[program, device]).text(BUILD_OPTIONS);
    let (form, code) = code(program, place)?;
    let (name, device_name) = (about.text(KERNEL_NAME), Info(clGetDeviceInfo, &[device]).text(DEVICE_NAME));
    let [code_record, options_record, device_record, name_record] =
        [&code, &options, &device_name, &name].map(|bytes| log::lock().shared(bytes));

    static FROM_COPIES: Mutex<BTreeMap<[Word; 2], Parameters>> = Mutex::new(BTreeMap::new());
    let from_copy = || {
        let mut known = FROM_COPIES.lock().unwrap_or_else(PoisonError::into_inner);
        let build = || parameters_of_copy(context, device, &code, &options);
        known.entry([code_record, options_record]).or_insert_with(build).get(&name).cloned()
    };
    let uses = parameters(kernel).or_else(|| matches!(form, Code::Source).then(from_copy)?);
    let uses = uses.unwrap_or(vec![Use::Unknown as u8; about.number(KERNEL_ARGUMENTS, 4)?]);
    let uses_record = log::lock().shared(&uses);
    Some([
        kernel,
        program,
        context,
        form as Word,
        code_record,
        options_record,
        device_record,
        name_record,
        uses_record,
    ])
}

fn code(program: Word, device: usize) -> Option<(Code, Vec<u8>)> {
    let about = Info(clGetProgramInfo, &[program]);
    let portable = [(Code::Source, about.text(PROGRAM_SOURCE)), (Code::Il, about.bytes(PROGRAM_IL))];
    portable.into_iter().find(|(_, code)| code.len() > 1).or_else(|| {
        let mut binaries: Vec<Vec<u8>> =
            about.words(PROGRAM_BINARY_SIZES).into_iter().map(|size| vec![0; size]).collect();
        let pointers: Vec<_> = binaries.iter_mut().map(|binary| binary.as_mut_ptr()).collect();
        let query = [program, PROGRAM_BINARIES, size_of_val(&pointers[..]), pointers.as_ptr() as Word, 0];
        // SAFETY: each pointer has room for the binary of its device.
        let is_filled = unsafe { driver::call(clGetProgramInfo, &query) } as i32 == 0;
        binaries
            .into_iter()
            .nth(device)
            .filter(|binary| is_filled && !binary.is_empty())
            .map(|binary| (Code::Binary, binary))
    })
}

/// A [`Use`] for each parameter, if the driver has kept their qualifiers.
fn parameters(kernel: Word) -> Option<Vec<u8>> {
    const QUALIFIERS: [(Word, usize); 3] = [(0x1196, 4), (0x1197, 4), (0x1199, 8)];
    const GLOBAL: Word = 0x119B;
    const CONSTANT: Word = 0x119D;
    const READ_ONLY: Word = 0x11A0;
    const WRITE_ONLY: Word = 0x11A1;
    const READ_WRITE: Word = 0x11A2;
    const CONST: Word = 1;
    let one = |index: Word| {
        let [space, access, qualifiers] = QUALIFIERS
            .map(|(qualifier, size)| Info(clGetKernelArgInfo, &[kernel, index]).number(qualifier, size));
        Some(match (space?, access?) {
            (CONSTANT, _) | (_, READ_ONLY) => Use::Reads,
            (_, WRITE_ONLY) => Use::Writes,
            (_, READ_WRITE) => Use::ReadsOrWrites,
            (GLOBAL, _) if qualifiers? & CONST != 0 => Use::Reads,
            (GLOBAL, _) => Use::ReadsOrWrites,
            _ => Use::Value,
        } as u8)
    };
    (0..Info(clGetKernelInfo, &[kernel]).number(KERNEL_ARGUMENTS, 4)?).map(one).collect()
}

/// By the kernel's name.
type Parameters = BTreeMap<Vec<u8>, Vec<u8>>;

/// Qualifiers take a build option. It goes to a copy, so that the program's own build stays as it is.
fn parameters_of_copy(context: Word, device: Word, source: &[u8], options: &[u8]) -> Parameters {
    let (text, length) = (source.as_ptr(), source.len());
    let options = [options, b" -w -cl-kernel-arg-info\0"].concat();
    // SAFETY: the context and the device are live, each pointer outlives its call, and only objects that are
    // made here are used and released.
    unsafe {
        let copy = driver::call(
            clCreateProgramWithSource,
            &[context, 1, &raw const text as Word, &raw const length as Word, 0],
        );
        if copy == 0 {
            return Parameters::new();
        }
        driver::call(clBuildProgram, &[copy, 1, &raw const device as Word, options.as_ptr() as Word, 0, 0]);
        let mut kernels: Vec<Word> =
            vec![0; Info(clGetProgramInfo, &[copy]).number(PROGRAM_KERNELS, 8).unwrap_or(0)];
        driver::call(clCreateKernelsInProgram, &[copy, kernels.len(), kernels.as_mut_ptr() as Word, 0]);
        let found = kernels.into_iter().filter(|&kernel| kernel != 0).filter_map(|kernel| {
            let (name, uses) = (Info(clGetKernelInfo, &[kernel]).text(KERNEL_NAME), parameters(kernel));
            driver::call(clReleaseKernel, &[kernel]);
            Some((name, uses?))
        });
        let found = found.collect();
        driver::call(clReleaseProgram, &[copy]);
        found
    }
}
