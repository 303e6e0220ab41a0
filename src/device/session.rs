//! One device in this process, with the contexts, programs and kernels that traces share.

use std::collections::HashMap;
use std::ffi::{CStr, CString, c_char, c_void};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use cl3::layer as cl;

use super::ask::{self, Asker};
use super::discover::{self, Found};
use super::host_memory::Block;
use super::library::{Library, Word};
use super::offers::image_support;
use super::run::{self, Outcome, Outputs};
use super::{DeviceInfo, OpenError, Progress, Selection};
use crate::model::Model;
use crate::trace::{Api, Devices, Function, Source};
use crate::validate::Plan;
use crate::verdict::{Divergence, Verdict, code_name};

/// Runs traces in this process. A driver that crashes takes the process with it; see
/// [`Worker`](crate::worker::Worker) for the same in a child.
pub struct Session {
    driver: Driver,
    /// Indexed by [`Devices`].
    settings: [Option<Setting>; 3],
    arena: Block,
    spent: bool,
    outputs: Outputs,
}

pub(super) struct Driver {
    pub library: Library,
    pub found: Found,
}

/// A cached context and what is made once for it. None of it is ever released.
pub(super) struct Setting {
    pub devices: Vec<Word>,
    pub context: Word,
    programs: Mutex<HashMap<Source, Word>>,
    kernels: Mutex<HashMap<Function, Word>>,
    /// The private queue and buffer of `Settle`.
    probe: OnceLock<Result<[Word; 2], String>>,
}

pub fn list_devices(selection: &Selection) -> Result<Vec<DeviceInfo>, OpenError> {
    let library = Library::load(selection.library.as_deref())?;
    let describe = |mut found: Found| {
        if let Ok(setting) = Setting::new(&library, vec![found.device]) {
            found.info.profile.images = image_support(&library, found.device, setting.context);
        }
        found.info
    };
    Ok(discover::devices(&library, selection)?.into_iter().map(describe).collect())
}

impl Session {
    pub fn open(selection: &Selection) -> Result<Session, OpenError> {
        let mut library = Library::load(selection.library.as_deref())?;
        let mut found = discover::choose(discover::devices(&library, selection)?, selection)?;
        library.load_extensions(found.platform);
        let setting = Setting::new(&library, vec![found.device]).map_err(OpenError::Unavailable)?;
        found.info.profile.images = image_support(&library, found.device, setting.context);
        super::crash::reinstall();
        Ok(Session {
            driver: Driver { library, found },
            settings: [Some(setting), None, None],
            arena: Block::new(1 << 20),
            spent: false,
            outputs: Outputs::new(),
        })
    }

    pub fn info(&self) -> &DeviceInfo {
        &self.driver.found.info
    }

    /// Whether a run has left the driver in a state that proves nothing about later ones.
    pub fn is_spent(&self) -> bool {
        self.spent
    }

    /// What the recorded kernels of the last run gave.
    pub fn take_outputs(&mut self) -> Outputs {
        std::mem::take(&mut self.outputs)
    }

    /// Runs and judges a plan for which `model` has been run.
    pub fn run(&mut self, plan: &Plan, model: &Model) -> Verdict {
        self.run_watched(plan, model, &Progress::default(), &|_| {})
    }

    /// As [`Session::run`]. `alert` hears of a divergence at once, since the driver may not survive it.
    pub fn run_watched(
        &mut self,
        plan: &Plan,
        model: &Model,
        progress: &Progress,
        alert: &(dyn Fn(&Divergence) + Sync),
    ) -> Verdict {
        if self.spent {
            return Verdict::Inconclusive("an earlier trace has left this process unfit for more".into());
        } else if let Some(lack) = self.info().lacks(&plan.needs) {
            return Verdict::Unsupported(lack);
        }
        progress.start_run();
        let setting = match &mut self.settings[plan.trace.devices as usize] {
            Some(setting) => setting,
            empty => match Setting::new(&self.driver.library, self.driver.devices(plan.trace.devices)) {
                Ok(setting) => empty.insert(setting),
                Err(reason) => return Verdict::Inconclusive(reason),
            },
        };
        let Outcome { verdict, quiet, outputs } =
            run::run(&self.driver, setting, &mut self.arena, plan, model, progress, alert);
        self.outputs = outputs;
        if !quiet {
            // The driver may yet write to it.
            std::mem::forget(std::mem::replace(&mut self.arena, Block::new(1)));
            self.spent = true;
        }
        verdict
    }
}

impl Driver {
    fn devices(&self, devices: Devices) -> Vec<Word> {
        let Found { device, sibling, .. } = self.found;
        match devices {
            Devices::One => vec![device],
            Devices::Pair => [device].into_iter().chain(sibling).collect(),
            Devices::Halves => {
                let units = Asker(&self.library, Api::clGetDeviceInfo, &[device])
                    .number(cl::CL_DEVICE_MAX_COMPUTE_UNITS);
                let equally = [cl::CL_DEVICE_PARTITION_EQUALLY as Word, units as Word / 2, 0];
                let mut halves =
                    ask::list(&self.library, Api::clCreateSubDevices, &[device, equally.as_ptr() as Word]);
                halves.truncate(if halves.len() >= 2 { 2 } else { 0 });
                halves
            }
        }
    }
}

/// The supervisor keeps a worker's output with each finding.
pub(super) extern "C" fn on_context_error(
    message: *const c_char,
    _: *const c_void,
    _: usize,
    _: *mut c_void,
) {
    if !message.is_null() {
        // SAFETY: the driver passes a NUL-terminated string that lives for the call.
        let text = unsafe { CStr::from_ptr(message) }.to_string_lossy();
        _ = std::io::Write::write_all(
            &mut std::io::stderr(),
            format!("context error callback: {text}\n").as_bytes(),
        );
    }
}

/// Calls a function that returns an object and takes a last argument for its code.
///
/// # Safety
/// `arguments` must be valid for `api`.
unsafe fn create(library: &Library, api: Api, arguments: &[Word]) -> Result<Word, String> {
    let mut code = cl::CL_INVALID_OPERATION;
    // SAFETY: the caller vouches for the arguments, and `code` outlives the call.
    let object = unsafe { library.call(api, &[arguments, &[&raw mut code as Word]].concat()) };
    if code == 0 && object != 0 {
        Ok(object)
    } else {
        Err(format!("setting up failed: {api} returned {}", code_name(code)))
    }
}

fn cached<K: std::hash::Hash + Eq>(
    cache: &Mutex<HashMap<K, Word>>,
    key: K,
    make: impl FnOnce() -> Result<Word, String>,
) -> Result<Word, String> {
    use std::collections::hash_map::Entry;
    match cache.lock().unwrap_or_else(PoisonError::into_inner).entry(key) {
        Entry::Occupied(entry) => Ok(*entry.get()),
        Entry::Vacant(entry) => Ok(*entry.insert(make()?)),
    }
}

impl Setting {
    fn new(library: &Library, devices: Vec<Word>) -> Result<Setting, String> {
        if devices.is_empty() {
            return Err("the device could not be partitioned".into());
        }
        let arguments =
            [0, devices.len(), devices.as_ptr() as Word, on_context_error as *const () as Word, 0];
        // SAFETY: the devices came from this library, and the callback has the type that the spec gives.
        let context = unsafe { create(library, Api::clCreateContext, &arguments) }?;
        Ok(Setting {
            devices,
            context,
            programs: Mutex::default(),
            kernels: Mutex::default(),
            probe: OnceLock::new(),
        })
    }

    pub fn program(&self, library: &Library, progress: &Progress, source: Source) -> Result<Word, String> {
        cached(&self.programs, source, || {
            let text = CString::new(source.text()).expect("has no NUL");
            let pointer = text.as_ptr();
            // SAFETY: the context is live, and `pointer` is one NUL-terminated string.
            let program = unsafe {
                create(
                    library,
                    Api::clCreateProgramWithSource,
                    &[self.context, 1, &raw const pointer as Word, 0],
                )
            }?;
            // SAFETY: the program was just made; no devices are listed, and the options are a string.
            let build = || unsafe {
                library.status(Api::clBuildProgram, &[program, 0, 0, c"".as_ptr() as Word, 0, 0])
            };
            let code = progress.while_preparing(build);
            if code != 0 {
                let log = Asker(library, Api::clGetProgramBuildInfo, &[program, self.devices[0]])
                    .text(cl::CL_PROGRAM_BUILD_LOG);
                return Err(format!(
                    "the {} kernels do not build ({}); try --without kernels\n{log}",
                    source.name(),
                    code_name(code)
                ));
            }
            Ok(program)
        })
    }

    pub fn kernel(&self, library: &Library, progress: &Progress, function: Function) -> Result<Word, String> {
        cached(&self.kernels, function, || {
            let (program, name) = (
                self.program(library, progress, function.source())?,
                CString::new(function.name()).expect("has no NUL"),
            );
            // SAFETY: the program is built, and the name outlives the call.
            unsafe { create(library, Api::clCreateKernel, &[program, name.as_ptr() as Word]) }
        })
    }

    /// Pushes a tiny fill through the driver. By the time it is done, a command that the driver wrongly
    /// takes to be ready has nearly always started. It is never blocked on or judged.
    pub fn settle(&self, library: &Library) -> Result<(), String> {
        const PATIENCE: Duration = Duration::from_millis(2);
        // SAFETY: the context and its first device are live, and the buffer has no host pointer.
        let make = || unsafe {
            let queue = create(library, Api::clCreateCommandQueue, &[self.context, self.devices[0], 0])?;
            Ok([queue, create(library, Api::clCreateBuffer, &[self.context, 0, 4, 0])?])
        };
        let [queue, buffer] = self.probe.get_or_init(make).clone()?;
        let (mut event, mut status, start) = (0 as Word, cl::CL_QUEUED, Instant::now());
        // SAFETY: the queue and buffer are never released, the fill is in bounds, and the event is used
        // only if the fill made it.
        unsafe {
            let pattern = &0u32 as *const u32 as Word;
            if library.status(
                Api::clEnqueueFillBuffer,
                &[queue, buffer, pattern, 4, 0, 4, 0, 0, &raw mut event as Word],
            ) != 0
                || event == 0
            {
                return Ok(());
            }
            library.status(Api::clFlush, &[queue]);
            let query = [event, cl::CL_EVENT_COMMAND_EXECUTION_STATUS as Word, 4, &raw mut status as Word, 0];
            while library.status(Api::clGetEventInfo, &query) == 0
                && status > cl::CL_COMPLETE
                && start.elapsed() < PATIENCE
            {
                std::thread::yield_now();
            }
            library.status(Api::clReleaseEvent, &[event]);
        }
        Ok(())
    }
}
