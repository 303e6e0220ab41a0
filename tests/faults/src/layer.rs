//! The dispatch table, and the ways a fault can hook a call in it.

use std::any::{Any, type_name};
use std::sync::OnceLock;

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::{CL_SUCCESS, cl_int, cl_uint};

use crate::api::{self, Call, Command, Handle, Query};

pub const SLOTS: usize = size_of::<cl_icd_dispatch>() / size_of::<usize>();

/// Hooks run on the application's threads and the driver's, until the process ends.
pub trait Shared: Send + Sync + 'static {}
impl<T: Send + Sync + 'static> Shared for T {}

type Hook<C> = Box<dyn Fn(&mut C) -> cl_int + Send + Sync>;

/// A dispatch table in which only hooked calls differ from the driver's. A call takes at most one hook.
pub struct Layer {
    real: cl_icd_dispatch,
    table: cl_icd_dispatch,
    /// `hooks[C::SLOT]` is a `Hook<C>`.
    hooks: [Option<Box<dyn Any + Send + Sync>>; SLOTS],
}

// SAFETY: the tables hold only addresses of functions, and hooks are `Send`.
unsafe impl Send for Layer {}
// SAFETY: as above, and hooks are `Sync`.
unsafe impl Sync for Layer {}

static ACTIVE: OnceLock<Layer> = OnceLock::new();

fn active() -> &'static Layer {
    ACTIVE.get().expect("the loader initialises the layer before it routes calls to it")
}

/// The table below this layer.
pub fn real() -> &'static cl_icd_dispatch {
    &active().real
}

pub fn run_hook<C: Call>(call: &mut C) -> cl_int {
    let hook = active().hooks[C::SLOT].as_ref().and_then(|hook| hook.downcast_ref::<Hook<C>>());
    hook.expect("only hooked calls are routed here")(call)
}

impl Layer {
    pub fn over(real: cl_icd_dispatch) -> Self {
        Self { real, table: real, hooks: [const { None }; SLOTS] }
    }

    /// Returns the table for the loader, or `None` if the layer is already in use.
    pub fn activate(self) -> Option<&'static cl_icd_dispatch> {
        ACTIVE.set(self).ok().map(|()| &active().table)
    }

    #[cfg(test)]
    pub fn has_hooks(&self) -> bool {
        self.hooks.iter().any(Option::is_some)
    }

    /// Replaces a call. The hook forwards it, or not, and returns its status.
    pub fn instead<C: Call>(&mut self, hook: impl Fn(&mut C) -> cl_int + Shared) {
        let hook: Hook<C> = Box::new(hook);
        let earlier = self.hooks[C::SLOT].replace(Box::new(hook));
        assert!(earlier.is_none(), "{} is hooked twice", type_name::<C>());
        C::route(&mut self.table);
    }

    /// Sees or changes a call's arguments on their way to the driver.
    pub fn before<C: Call>(&mut self, hook: impl Fn(&mut C) + Shared) {
        self.instead(move |call: &mut C| {
            hook(call);
            call.forward()
        });
    }

    /// Like [`Self::before`], for the calls that meet a condition.
    pub fn when<C: Call>(&mut self, applies: impl Fn(&C) -> bool + Shared, hook: impl Fn(&mut C) + Shared) {
        self.before(move |call: &mut C| {
            if applies(call) {
                hook(call);
            }
        });
    }

    /// Sees or changes the results of a call that succeeded.
    pub fn after<C: Call>(&mut self, hook: impl Fn(&mut C) + Shared) {
        self.instead(move |call: &mut C| {
            let status = call.forward();
            if status == CL_SUCCESS {
                hook(call);
            }
            status
        });
    }

    /// Returns `status` for the calls that meet a condition, without telling the driver.
    pub fn answer<C: Call>(&mut self, status: cl_int, applies: impl Fn(&C) -> bool + Shared) {
        self.instead(move |call: &mut C| if applies(call) { status } else { call.forward() });
    }

    /// Returns `wrong` where the driver returns `right`.
    pub fn swap_status<C: Call>(&mut self, right: cl_int, wrong: cl_int) {
        self.instead(move |call: &mut C| match call.forward() {
            status if status == right => wrong,
            status => status,
        });
    }

    /// Changes the answer to the query `name`, given the object and the true answer.
    pub fn misreport<Q: Query, T>(&mut self, name: cl_uint, lie: impl Fn(Handle, T) -> T + Shared) {
        self.after(move |query: &mut Q| query.rewrite(name, &lie));
    }

    /// Like [`Self::instead`], for every enqueue that takes a wait list.
    pub fn instead_of_commands(&mut self, hook: impl Fn(&mut dyn Command) -> cl_int + Shared) {
        api::hook_every_command(self, hook);
    }

    /// Like [`Self::before`], for every enqueue that takes a wait list.
    pub fn before_commands(&mut self, hook: impl Fn(&mut dyn Command) + Shared) {
        self.instead_of_commands(move |command| {
            hook(command);
            command.forward()
        });
    }

    /// Sees each queue that the application creates, through either entry point.
    pub fn on_new_queue(&mut self, hook: fn(Handle)) {
        self.after(move |call: &mut api::CreateQueue| hook(call.made.handle));
        self.after(move |call: &mut api::CreateQueueWithProperties| hook(call.made.handle));
    }
}
