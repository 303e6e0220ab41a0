//! Wrong geometry and colours in image commands.

use super::invented;
use crate::prelude::*;

pub const FAULTS: &[Fault] = &[
    invented("image-read-ignores-row-pitch", "A 2D image read packs its rows", |layer| {
        layer.when(|c: &ReadImage| driver::mem_type(c.image) == CL_MEM_OBJECT_IMAGE2D, |c| c.row_pitch = 0)
    }),
    invented("image-write-ignores-slice-pitch", "A 3D image write packs its slices", |layer| {
        layer.when(|c: &WriteImage| driver::mem_type(c.image) == CL_MEM_OBJECT_IMAGE3D, |c| c.slice_pitch = 0)
    }),
    invented("array-write-ignores-layer", "A write to a 1D image array starts at layer 0", |layer| {
        layer.when(
            |c: &WriteImage| driver::mem_type(c.image) == CL_MEM_OBJECT_IMAGE1D_ARRAY,
            |c| c.origin[1] = 0,
        )
    }),
    invented("mixed-image-copy-ignores-z", "A copy between image types ignores the source's z", |layer| {
        layer
            .when(|c: &CopyImage| driver::mem_type(c.src) != driver::mem_type(c.dst), |c| c.src_origin[2] = 0)
    }),
    invented("wide-pixel-copy-is-halved", "A copy of 16-byte pixels moves half of each row", |layer| {
        layer.when(|c: &CopyImage| driver::pixel_size(c.src) == 16, |c| c.region[0] = c.region[0].div_ceil(2))
    }),
    invented(
        "image-download-offset-in-pixels",
        "A copy to a buffer divides its offset by the pixel size",
        |layer| {
            layer.before(|c: &mut ImageToBuffer| {
                let pixel = driver::pixel_size(c.image).max(1);
                c.offset = round_down(c.offset / pixel, pixel);
            })
        },
    ),
    invented(
        "image-fill-drops-partial-tile",
        "An image fill wider than 64 pixels covers whole tiles only",
        |layer| layer.when(|c: &FillImage| c.region[0] > 64, |c| c.region[0] = round_down(c.region[0], 16)),
    ),
    invented("array-fill-covers-one-layer", "A fill of a 2D image array covers one layer", |layer| {
        layer.when(
            |c: &FillImage| driver::mem_type(c.image) == CL_MEM_OBJECT_IMAGE2D_ARRAY,
            |c| c.region[2] = 1,
        )
    }),
    invented("bgra-fill-is-not-swizzled", "A fill of a BGRA image swaps red and blue", |layer| {
        layer.instead(|c: &mut FillImage| {
            c.forward_with_color(|format, color| {
                if format.image_channel_order == CL_BGRA {
                    color.swap(0, 2);
                }
            })
        })
    }),
    invented(
        "signed-fill-clamps-at-zero",
        "A fill of a SIGNED_INT16 image clamps negative values",
        |layer| {
            layer.instead(|c: &mut FillImage| {
                c.forward_with_color(|format, color| {
                    if format.image_channel_data_type == CL_SIGNED_INT16 {
                        *color = color.map(|bits| bits.cast_signed().max(0).cast_unsigned());
                    }
                })
            })
        },
    ),
    invented(
        "image-map-reports-tight-pitch",
        "An image map reports the region's width as row pitch",
        |layer| layer.after(|c: &mut MapImage| c.report_row_pitch(c.region[0] * driver::pixel_size(c.image))),
    ),
    invented("image-creation-ignores-pitches", "COPY_HOST_PTR reads an image as tightly packed", |layer| {
        layer.instead(|c: &mut CreateImage| match c.flags & CL_MEM_COPY_HOST_PTR {
            0 => c.forward(),
            _ => c.forward_with_desc(|desc| (desc.image_row_pitch, desc.image_slice_pitch) = (0, 0)),
        })
    }),
    invented("flat-image-reports-depth-one", "CL_IMAGE_DEPTH is 1 where it must be 0", |layer| {
        layer.misreport::<ImageInfo, usize>(CL_IMAGE_DEPTH, |_, depth| depth.max(1))
    }),
];
