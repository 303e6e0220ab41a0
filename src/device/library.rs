//! The one table of OpenCL functions, filled from the ICD loader or straight from a driver.

use std::ffi::{CString, c_void};
use std::mem::{offset_of, transmute};
use std::path::Path;

use cl3::layer::cl_icd_dispatch;
use strum::{EnumCount, VariantArray};

use super::OpenError;
use crate::trace::{Api, with_core_functions};

/// A handle, pointer or integer, as the C calling convention passes it.
pub type Word = usize;

/// The most arguments that any OpenCL function takes.
pub const MAX_ARGUMENTS: usize = 16;

macro_rules! dispatch_offsets {
    ($($name:ident $labels:literal,)*) => { &[$((Api::$name, offset_of!(cl_icd_dispatch, $name))),*] };
}
const DISPATCH_OFFSETS: &[(Api, usize)] = with_core_functions!(dispatch_offsets);

/// Libraries are never unloaded: drivers leave threads running.
#[derive(Clone)]
pub struct Library {
    functions: [Word; Api::COUNT],
    /// `clGetExtensionFunctionAddress`.
    lookup: Word,
}

impl Library {
    pub fn load(driver: Option<&Path>) -> Result<Library, OpenError> {
        // With no slash, the dynamic linker would search its own folders for the name.
        let path = driver.map_or_else(|| "libOpenCL.so.1".into(), |path| Path::new(".").join(path));
        // SAFETY: loading runs the library's initializers, which is what the user asked for.
        let opened = unsafe { libloading::Library::new(&path) }.map_err(|error| {
            let cause = std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string);
            match driver {
                Some(driver) => OpenError::Usage(format!("cannot load {}: {cause}", driver.display())),
                None => OpenError::Unavailable(format!(
                    "no OpenCL loader ({cause}). On Debian or Ubuntu: apt install ocl-icd-libopencl1 pocl-opencl-icd"
                )),
            }
        })?;
        let opened = Box::leak(Box::new(opened));
        // SAFETY: the symbol is only read as an address.
        let symbol =
            |name: &str| unsafe { opened.get::<*const c_void>(name) }.map_or(0, |symbol| *symbol as Word);
        let mut library =
            Library { functions: [0; Api::COUNT], lookup: symbol("clGetExtensionFunctionAddress") };
        for &(api, _) in DISPATCH_OFFSETS {
            library.functions[api as usize] = symbol(api.name());
        }
        if library.has(Api::clGetPlatformIDs) && library.has(Api::clFinish) {
            return Ok(library);
        }
        let not_a_driver = || {
            OpenError::Usage(format!(
                "{} is neither an OpenCL library nor an ICD with a platform",
                path.display()
            ))
        };
        Library::from_dispatch_table(symbol, library.lookup).ok_or_else(not_a_driver)
    }

    /// Most drivers export only what the ICD loader needs.
    fn from_dispatch_table(symbol: impl Fn(&str) -> Word, lookup: Word) -> Option<Library> {
        let name = c"clIcdGetPlatformIDsKHR";

        let get_platforms = match symbol(name.to_str().ok()?) {
            // SAFETY: cl_khr_icd has this function take a name and return an address.
            0 if lookup != 0 => unsafe { invoke(lookup, &[name.as_ptr() as Word]) },
            exported => exported,
        };
        let mut platform: *const *const u8 = std::ptr::null();
        if get_platforms == 0
// SAFETY: it has the signature of clGetPlatformIDs, and there is room for one platform.

            || unsafe { invoke(get_platforms, &[1, &raw mut platform as Word, 0]) } as i32 != 0
            || platform.is_null()
        {
            return None;
        }
        let mut functions = [0; Api::COUNT];
        for &(api, offset) in DISPATCH_OFFSETS {
            // SAFETY: an ICD object starts with a pointer to its dispatch table. An old driver's table may
            // end early; what lies past it is still its static data, and is never called on such a driver.
            functions[api as usize] = unsafe { (*platform).add(offset).cast::<Word>().read() };
        }
        functions[Api::clGetPlatformIDs as usize] = get_platforms;
        Some(Library { functions, lookup })
    }

    pub fn load_extensions(&mut self, platform: Word) {
        for &api in Api::VARIANTS.iter().filter(|api| api.is_extension()) {
            let name = CString::new(api.name()).expect("has no NUL");
            // SAFETY: the platform came from this library, and the name outlives the call.
            let address = unsafe {
                self.call(Api::clGetExtensionFunctionAddressForPlatform, &[platform, name.as_ptr() as Word])
            };
            self.functions[api as usize] = address;
        }
    }

    /// The ICD loader's own information function, standing in for `clGetPlatformInfo` with no platform.
    pub fn loader_info(&self) -> Option<Library> {
        let name = c"clGetICDLoaderInfoOCLICD";
        // SAFETY: this function takes a name and returns an address.
        let function = Some(self.lookup)
            .filter(|&lookup| lookup != 0)
            .map(|lookup| unsafe { invoke(lookup, &[name.as_ptr() as Word]) });
        let mut loader = self.clone();
        loader.functions[Api::clGetPlatformInfo as usize] = function.filter(|&function| function != 0)?;
        Some(loader)
    }

    pub fn has(&self, api: Api) -> bool {
        self.functions[api as usize] != 0
    }

    /// Calls a function and gives what it returns, or 0 if the library lacks it.
    ///
    /// # Safety
    /// `arguments` must be valid for `api`.
    pub unsafe fn call(&self, api: Api, arguments: &[Word]) -> Word {
        // SAFETY: the address is that of `api`; the caller vouches for the arguments.
        if self.has(api) { unsafe { invoke(self.functions[api as usize], arguments) } } else { 0 }
    }

    /// Calls a function that returns a `cl_int`.
    ///
    /// # Safety
    /// As for [`Library::call`].
    pub unsafe fn status(&self, api: Api, arguments: &[Word]) -> i32 {
        if self.has(api) {
            // SAFETY: passed on from the caller.
            unsafe { self.call(api, arguments) as i32 }
        } else {
            cl3::layer::CL_INVALID_OPERATION
        }
    }
}

/// # Safety
/// `function` must be a C function whose parameters are integers or pointers, for which `arguments` are valid.
#[inline]
unsafe fn invoke(function: Word, arguments: &[Word]) -> Word {
    type W = Word;
    type Short = unsafe extern "C" fn(W, W, W, W, W, W) -> W;
    type Long = unsafe extern "C" fn(W, W, W, W, W, W, W, W, W, W, W, W, W, W, W, W) -> W;
    let a = |index: usize| arguments.get(index).copied().unwrap_or(0);
    // SAFETY: the 64-bit Linux calling conventions give each integer or pointer one register or stack
    // word, and the caller pops the stack, so a callee ignores the words that it does not declare.
    unsafe {
        if arguments.len() <= 6 {
            transmute::<Word, Short>(function)(a(0), a(1), a(2), a(3), a(4), a(5))
        } else {
            transmute::<Word, Long>(function)(
                a(0),
                a(1),
                a(2),
                a(3),
                a(4),
                a(5),
                a(6),
                a(7),
                a(8),
                a(9),
                a(10),
                a(11),
                a(12),
                a(13),
                a(14),
                a(15),
            )
        }
    }
}
