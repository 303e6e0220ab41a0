//! Which commands have met which kinds of memory.

use serde::{Deserialize, Serialize};
use strum::VariantArray;

use crate::generate::{Feature, Options};
use crate::lower::api_of;
use crate::profile::{Capability, Profile};
use crate::trace::{Api, Command, ImageKind, Op};
use crate::validate::{Class, Memory, Plan};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display, VariantArray,
)]
#[strum(serialize_all = "kebab-case")]
pub enum ObjectKind {
    Buffer,
    SubBuffer,
    Image1d,
    Image1dBuffer,
    Image1dArray,
    Image2d,
    Image2dArray,
    Image3d,
    Image2dFromBuffer,
    CoarseSvm,
    FineSvm,
    Mapping,
}

impl ObjectKind {
    fn of(memory: &Memory) -> Option<ObjectKind> {
        Some(match memory.class {
            Class::Host { .. } => return None,
            Class::Buffer if memory.parent.is_some() => Self::SubBuffer,
            Class::Buffer => Self::Buffer,
            Class::Image(spec) if spec.kind == ImageKind::D2 && memory.parent.is_some() => {
                Self::Image2dFromBuffer
            }
            Class::Image(spec) => Self::VARIANTS[Self::Image1d as usize + spec.kind as usize],
            Class::Svm { fine: true } => Self::FineSvm,
            Class::Svm { fine: false } => Self::CoarseSvm,
            Class::Mapping(_) => Self::Mapping,
        })
    }

    fn is_offered(self, profile: &Profile, options: &Options) -> bool {
        let has = |feature| options.features.contains(feature);
        match self {
            Self::Buffer => true,
            Self::SubBuffer => has(Feature::SubBuffers),
            Self::Image2dFromBuffer => has(Feature::Images) && profile.has(Capability::ImageFromBuffer),
            Self::CoarseSvm => has(Feature::Svm),
            Self::FineSvm => has(Feature::Svm) && profile.has(Capability::FineSvm),
            Self::Mapping => has(Feature::MappedTransfers),
            image => {
                has(Feature::Images)
                    && !profile.images[image as usize - Self::Image1d as usize].formats.is_empty()
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Pairing(pub Api, pub ObjectKind);

impl Pairing {
    pub fn of<'a>(plan: &'a Plan, step: usize) -> impl Iterator<Item = Pairing> + 'a {
        let api = plan.step(step).op.command().and_then(|_| api_of(plan, step));
        let mut memories: Vec<_> = plan.memories(step).map(|(id, _)| id).collect();
        memories.retain(|&id| plan.step(step).op.command() != Some(&Command::Unmap(id)));
        // A recorded command's uses belong to its runs.
        if let Op::Record { command, .. } = &plan.step(step).op {
            command.uses(&mut |&id| memories.push(id));
        }
        memories
            .into_iter()
            .filter_map(move |id| Some(Pairing(api?, ObjectKind::of(plan.objects.memory(id)?)?)))
    }

    /// Every pairing that the rules allow on a device.
    pub fn allowed(profile: &Profile, options: &Options) -> Vec<Pairing> {
        use Api::*;
        use ObjectKind::*;
        let (buffers, svm) = (&[Buffer, SubBuffer][..], &[CoarseSvm, FineSvm][..]);
        let images = &ObjectKind::VARIANTS[Image1d as usize..=Image2dFromBuffer as usize];
        let table: [(&[Api], &[&[ObjectKind]]); 7] = [
            (
                &[
                    clEnqueueReadBuffer,
                    clEnqueueWriteBuffer,
                    clEnqueueReadBufferRect,
                    clEnqueueWriteBufferRect,
                ],
                &[buffers, &[Mapping, FineSvm]],
            ),
            (
                &[clEnqueueCopyBuffer, clEnqueueCopyBufferRect, clEnqueueFillBuffer, clEnqueueMapBuffer],
                &[buffers],
            ),
            (
                &[
                    clEnqueueReadImage,
                    clEnqueueWriteImage,
                    clEnqueueCopyImage,
                    clEnqueueFillImage,
                    clEnqueueMapImage,
                ],
                &[images],
            ),
            (
                &[
                    clEnqueueCopyImageToBuffer,
                    clEnqueueCopyBufferToImage,
                    clEnqueueUnmapMemObject,
                    clEnqueueMigrateMemObjects,
                ],
                &[buffers, images],
            ),
            (
                &[
                    clEnqueueSVMMemcpy,
                    clEnqueueSVMMemFill,
                    clEnqueueSVMMap,
                    clEnqueueSVMUnmap,
                    clEnqueueSVMMigrateMem,
                    clEnqueueSVMFree,
                ],
                &[svm],
            ),
            (&[clEnqueueNDRangeKernel, clEnqueueCommandBufferKHR], &[buffers, images, svm]),
            (&[clEnqueueTask], &[buffers, svm]),
        ];
        let records = options.features.contains(Feature::CommandBuffers);
        let mut pairings = Vec::new();
        for (api, kind) in table.iter().flat_map(|(apis, kinds)| {
            apis.iter().flat_map(|&api| kinds.concat().into_iter().map(move |kind| (api, kind)))
        }) {
            // A recorded launch meets its memory when it is run.
            let recorder = api.recorder().filter(|_| {
                records
                    && api != clEnqueueNDRangeKernel
                    && (!svm.contains(&kind) || profile.has(Capability::RecordSvm))
            });
            let has_images = options.features.contains(Feature::Images) || !api.name().contains("Image");
            if kind.is_offered(profile, options)
                && has_images
                && (records || api != clEnqueueCommandBufferKHR)
            {
                pairings.extend([api].into_iter().chain(recorder).map(|api| Pairing(api, kind)));
            }
        }
        pairings
    }
}
