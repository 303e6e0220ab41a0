//! Turns an entry point's signature into a struct, with conversions from and to the C call.

use std::ptr;

use opencl_sys::cl_int;

use super::{EventCallback, Handle, MemCallback, SvmFreeCallback, Vec3};

/// A parameter as faults see it.
pub trait Arg: Sized {
    type Raw: Copy;

    /// `None` sends the call straight to the driver, which reports the error.
    ///
    /// # Safety
    /// `raw` is what an application passed for this parameter.
    unsafe fn decode(raw: Self::Raw) -> Option<Self>;
    fn encode(&self) -> Self::Raw;
}

/// A parameter that needs no conversion.
trait Plain: Copy {}
impl Plain for i32 {}
impl Plain for u32 {}
impl Plain for u64 {}
impl Plain for usize {}
impl<T> Plain for *const T {}
impl<T> Plain for *mut T {}
impl Plain for super::ContextCallback {}
impl Plain for EventCallback {}
impl Plain for MemCallback {}
impl Plain for SvmFreeCallback {}

impl<T: Plain> Arg for T {
    type Raw = T;

    unsafe fn decode(raw: T) -> Option<T> {
        Some(raw)
    }

    fn encode(&self) -> T {
        *self
    }
}

impl Arg for Vec3 {
    type Raw = *const usize;

    unsafe fn decode(raw: *const usize) -> Option<Vec3> {
        // SAFETY: an origin or region is null or has three entries.
        unsafe { raw.cast::<Vec3>().as_ref().copied() }
    }

    fn encode(&self) -> *const usize {
        self.as_ptr()
    }
}

/// The results of a call that returns an object or a pointer, and its status through a parameter.
#[derive(Clone)]
pub struct Made {
    pub handle: Handle,
    pub errcode: *mut cl_int,
}

impl Made {
    pub const NOTHING: Self = Self { handle: ptr::null_mut(), errcode: ptr::null_mut() };

    pub(super) fn deliver(&self, status: cl_int) -> Handle {
        // SAFETY: `errcode_ret` is null or writable.
        if let Some(errcode) = unsafe { self.errcode.as_mut() } {
            *errcode = status;
        }
        self.handle
    }
}

/// The caller names the optional parameters because a macro can only repeat over what it was given.
macro_rules! entry_point {
    (
        $name:ident = $entry:ident($($field:ident: $type:ty),*)
        $(ordered($order:ident: $queue:ident, $count:ident, $list:ident, $event:ident))?
        $(makes($made:ident: $errcode:ident))?
        -> $returns:ty
    ) => {
        #[doc = concat!("A call of `", stringify!($entry), "`.")]
        #[derive(Clone)]
        pub struct $name {
            $(pub $order: Order,)?
            $(pub $field: $type,)*
            $(pub $made: Made,)?
        }

        impl Forward for $name {
            fn forward(&mut self) -> cl_int {
                let real = layer::real().$entry.expect("the loader fills its whole table");
                $(let ($count, $list) = self.$order.raw_wait_list();)?
                $(let mut $errcode = CL_SUCCESS;)?
                // SAFETY: the arguments are the application's, apart from the fault's deliberate changes.
                let returned = unsafe {
                    real(
                        $(self.$order.queue,)?
                        $(self.$field.encode(),)*
                        $($count, $list, self.$order.event,)?
                        $(&mut $errcode,)?
                    )
                };
                $(self.$made.handle = returned; let returned = $errcode;)?
                returned
            }
        }

        impl Call for $name {
            const SLOT: usize = std::mem::offset_of!(cl_icd_dispatch, $entry) / size_of::<usize>();

            fn route(table: &mut cl_icd_dispatch) {
                unsafe extern "C" fn hooked(
                    $($queue: Handle,)?
                    $($field: <$type as Arg>::Raw,)*
                    $($count: cl_uint, $list: *const Handle, $event: *mut Handle,)?
                    $($errcode: *mut cl_int,)?
                ) -> $returns {
                    // SAFETY: these are the application's arguments.
                    let decode = || unsafe {
                        Some($name {
                            $($order: Order::decode($queue, $count, $list, $event),)?
                            $($field: Arg::decode($field)?,)*
                            $($made: Made { errcode: $errcode, ..Made::NOTHING },)?
                        })
                    };
                    let Some(mut call) = decode() else {
                        let real = layer::real().$entry.expect("the loader fills its whole table");
                        // SAFETY: the application's call is passed on unchanged.
                        return unsafe {
                            real($($queue,)? $($field,)* $($count, $list, $event,)? $($errcode,)?)
                        };
                    };
                    let returned = layer::run_hook(&mut call);
                    $(let returned = call.$made.deliver(returned);)?
                    returned
                }
                table.$entry = Some(hooked);
            }
        }
    };
}
