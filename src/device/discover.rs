//! Finding devices, and choosing one.

use std::path::PathBuf;

use cl3::layer as cl;
use serde::{Deserialize, Serialize};

use super::OpenError;
use super::ask::{Asker, list};
use super::library::{Library, Word};
use super::offers::{command_buffer_version, profile};
use crate::profile::{Capability, Needs, Profile};
use crate::trace::Api;

/// Which driver to load and which of its devices to use.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Selection {
    /// An index or part of a name. It must match.
    pub device: Option<String>,
    /// The name in a finding, used if it is there.
    pub preferred: Option<String>,
    /// A driver to load in place of the ICD loader.
    pub library: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DeviceInfo {
    pub index: usize,
    pub name: String,
    pub platform: String,
    pub version: String,
    pub driver: String,
    pub loader: String,
    pub is_gpu: bool,
    /// The version of `cl_khr_command_buffer`.
    pub command_buffers: Option<[u32; 3]>,
    pub profile: Profile,
}

impl DeviceInfo {
    /// The first thing that a trace needs and this device lacks.
    pub fn lacks(&self, needs: &Needs) -> Option<String> {
        let other = needs.device_names.iter().find(|name| name.trim() != self.name);
        other
            .map(|name| format!("the device that its program binary is for, {name}"))
            .or_else(|| self.profile.lacks(needs))
    }
}

impl std::fmt::Display for DeviceInfo {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        Identity::from(self).fmt(out)
    }
}

/// What a finding keeps of its device.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Identity {
    pub name: String,
    pub platform: String,
    pub version: String,
    pub driver: String,
    pub loader: String,
}

impl std::fmt::Display for Identity {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{} ({}, driver {})", self.name, self.platform, self.driver)
    }
}

impl From<&DeviceInfo> for Identity {
    fn from(info: &DeviceInfo) -> Identity {
        let DeviceInfo { name, platform, version, driver, loader, .. } = info.clone();
        Identity { name, platform, version, driver, loader }
    }
}

pub struct Found {
    pub platform: Word,
    pub device: Word,
    /// Another device of the same name on the platform.
    pub sibling: Option<Word>,
    pub info: DeviceInfo,
}

/// Every device. Image formats need a context, so the session fills those in.
pub fn devices(library: &Library, selection: &Selection) -> Result<Vec<Found>, OpenError> {
    let mut found: Vec<Found> = Vec::new();
    for platform in list(library, Api::clGetPlatformIDs, &[]) {
        let handles = list(library, Api::clGetDeviceIDs, &[platform, cl::CL_DEVICE_TYPE_ALL as Word]);
        let name = |device: Word| Asker(library, Api::clGetDeviceInfo, &[device]).line(cl::CL_DEVICE_NAME);
        for &device in &handles {
            let ask = Asker(library, Api::clGetDeviceInfo, &[device]);
            let sibling =
                handles.iter().copied().find(|&other| other != device && name(other) == name(device));
            let command_buffers = command_buffer_version(ask);
            let mut profile = profile(ask, command_buffers);
            if sibling.is_some() {
                profile.capabilities |= Capability::Pair;
            }
            let info = DeviceInfo {
                index: found.len(),
                name: name(device),
                platform: Asker(library, Api::clGetPlatformInfo, &[platform]).line(cl::CL_PLATFORM_NAME),
                version: ask.line(cl::CL_DEVICE_VERSION),
                driver: ask.line(cl::CL_DRIVER_VERSION),
                loader: if selection.library.is_some() { "none".into() } else { loader_version(library) },
                is_gpu: ask.number(cl::CL_DEVICE_TYPE) & cl::CL_DEVICE_TYPE_GPU != 0,
                command_buffers,
                profile,
            };
            found.push(Found { platform, device, sibling, info });
        }
    }
    if found.is_empty() {
        let advice =
            "Install your vendor's driver, or a CPU one; on Debian or Ubuntu: apt install pocl-opencl-icd";
        return Err(OpenError::Unavailable(format!("no OpenCL device. {advice}")));
    }
    Ok(found)
}

pub fn choose(mut found: Vec<Found>, selection: &Selection) -> Result<Found, OpenError> {
    let position = |test: &dyn Fn(&DeviceInfo) -> bool| found.iter().position(|found| test(&found.info));
    let index = match selection.device.as_deref().map(str::trim).filter(|wanted| !wanted.is_empty()) {
        Some(wanted) => {
            let holds = |text: &str| text.to_lowercase().contains(&wanted.to_lowercase());
            // A lone digit is an index, even where a name happens to hold it.
            let by_name =
                || position(&|info| holds(&info.name)).or_else(|| position(&|info| holds(&info.platform)));
            let is_digit = wanted.len() == 1 && wanted.parse::<u8>().is_ok();
            position(&|info| wanted.parse() == Ok(info.index))
                .or_else(|| by_name().filter(|_| !is_digit))
                .ok_or_else(|| {
                    let names: Vec<_> = found
                        .iter()
                        .map(|found| format!("{}: {}", found.info.index, found.info.name))
                        .collect();
                    OpenError::Usage(format!("no device matches '{wanted}'. There are: {}", names.join("; ")))
                })?
        }
        None => position(&|info| Some(&info.name) == selection.preferred.as_ref())
            .or_else(|| position(&|info| info.is_gpu))
            .unwrap_or(0),
    };
    Ok(found.swap_remove(index))
}

fn loader_version(library: &Library) -> String {
    const NAME: u32 = 3;
    const VERSION: u32 = 2;
    let Some(loader) = library.loader_info() else { return "unknown".into() };
    let ask = Asker(&loader, Api::clGetPlatformInfo, &[]);
    format!("{} {}", ask.line(NAME), ask.line(VERSION))
}
