//! A call's arguments in order, as the values that a trace holds.

use cl3::layer as cl;

use super::super::log::{Call, Log};
use super::super::wire::Word;
use super::{Converted, Unfit};
use crate::trace::{Access, Format, HostAccess, HostUse, MemFlags};

/// It passes over blocking flags, counts and out-parameters.
pub struct Arguments<'a> {
    log: Log<'a>,
    rest: std::iter::Zip<std::slice::Iter<'static, u8>, std::slice::Iter<'a, Word>>,
}

pub(super) fn narrow(word: Word) -> Converted<u32> {
    u32::try_from(word).map_err(|_| Unfit)
}

impl<'a> Arguments<'a> {
    pub fn of(call: &Call<'a>, log: Log<'a>) -> Arguments<'a> {
        Arguments { log, rest: call.function.signature().iter().zip(call.arguments) }
    }

    pub fn word(&mut self) -> Word {
        self.rest.find(|(letter, _)| !b".b#ESR".contains(letter)).map_or(0, |(_, &word)| word)
    }

    pub(super) fn size(&mut self) -> Converted<u32> {
        narrow(self.word())
    }

    pub fn list(&mut self) -> &'a [Word] {
        self.log.words(self.word())
    }

    pub(super) fn triple(&mut self) -> Converted<[u32; 3]> {
        let &[x, y, z] = self.list() else { return Err(Unfit) };
        Ok([narrow(x)?, narrow(y)?, narrow(z)?])
    }

    /// The values of these properties, if the list has no others.
    pub(super) fn properties<const N: usize>(&mut self, names: [u32; N]) -> Converted<[Option<Word>; N]> {
        let mut values = [None; N];
        for &[name, value] in self.list().as_chunks().0 {
            values[names.iter().position(|&known| known as Word == name).ok_or(Unfit)?] = Some(value);
        }
        Ok(values)
    }

    pub(super) fn memory_flags(&mut self) -> Converted<MemFlags> {
        let mut bits = self.word() as u64;
        let mut take = |wanted: u64| (bits & wanted == wanted).then(|| bits -= wanted);
        let access = [
            (cl::CL_MEM_READ_WRITE, Access::ReadWrite),
            (cl::CL_MEM_READ_ONLY, Access::ReadOnly),
            (cl::CL_MEM_WRITE_ONLY, Access::WriteOnly),
        ];
        let host_access = [
            (cl::CL_MEM_HOST_READ_ONLY, HostAccess::ReadOnly),
            (cl::CL_MEM_HOST_WRITE_ONLY, HostAccess::WriteOnly),
            (cl::CL_MEM_HOST_NO_ACCESS, HostAccess::NoAccess),
        ];
        let host_ptr = [
            (cl::CL_MEM_ALLOC_HOST_PTR | cl::CL_MEM_COPY_HOST_PTR, HostUse::AllocCopy),
            (cl::CL_MEM_ALLOC_HOST_PTR, HostUse::Alloc),
            (cl::CL_MEM_COPY_HOST_PTR, HostUse::Copy),
            (cl::CL_MEM_USE_HOST_PTR, HostUse::Use),
        ];
        let flags = MemFlags {
            access: access.into_iter().find_map(|(bit, value)| take(bit).and(Some(value))),
            host_access: host_access.into_iter().find_map(|(bit, value)| take(bit).and(Some(value))),
            host_ptr: host_ptr.into_iter().find_map(|(bit, value)| take(bit).and(Some(value))),
        };
        if bits == 0 { Ok(flags) } else { Err(Unfit) }
    }

    pub(super) fn format(&mut self) -> Converted<Format> {
        let given = self.list();
        Format::all().find(|format| given == [format.bits() as Word]).ok_or(Unfit)
    }
}
