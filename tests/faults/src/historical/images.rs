//! Past bugs in image commands.

use super::historical;
use crate::prelude::*;

pub const FAULTS: &[Fault] = &[
    historical(
        "image-fill-stores-raw-bits",
        "PoCL 62de89db8",
        "UNORM_INT8 fills store a float's low byte",
        |layer| {
            layer.instead(|c: &mut FillImage| {
                c.forward_with_color(|format, color| {
                    if format.image_channel_data_type == CL_UNORM_INT8 {
                        *color = color.map(|bits| (f32::from(bits as u8) / 255.0).to_bits());
                    }
                })
            })
        },
    ),
    historical(
        "image-fill-is-upside-down",
        "PoCL aac3a788a",
        "A 2D fill counts rows from the bottom",
        |layer| {
            layer.when(
                |c: &FillImage| driver::mem_type(c.image) == CL_MEM_OBJECT_IMAGE2D,
                |c| {
                    let end = c.origin[1].saturating_add(c.region[1]);
                    c.origin[1] = driver::image_height(c.image).checked_sub(end).unwrap_or(c.origin[1]);
                },
            )
        },
    ),
    historical(
        "layered-copy-refused",
        "PoCL 375644d3d",
        "Copying several 1D array layers is refused",
        |layer| {
            layer.answer(CL_INVALID_VALUE, |c: &CopyImage| {
                c.region[1] > 1 && [c.src, c.dst].map(driver::mem_type).contains(&CL_MEM_OBJECT_IMAGE1D_ARRAY)
            })
        },
    ),
    historical(
        "image-map-uses-only-x",
        "PoCL 0e55e2235",
        "An image map ignores its origin's y and z",
        |layer| layer.before(|c: &mut MapImage| c.origin[1..].fill(0)),
    ),
    historical(
        "default-pitch-is-images",
        "PoCL f5e3eb224",
        "A write's row pitch defaults to the image's",
        |layer| {
            layer.when(
                |c: &WriteImage| c.row_pitch == 0 && c.slice_pitch == 0,
                |c| c.row_pitch = driver::image_width(c.image) * driver::pixel_size(c.image),
            )
        },
    ),
    historical(
        "image-origin-moves-host",
        "clvk pull 284",
        "A write applies its x to the host pointer",
        |layer| {
            layer.when(
                |c: &WriteImage| !c.host.is_null(),
                |c| c.host = c.host.wrapping_byte_add(c.origin[0].wrapping_mul(driver::pixel_size(c.image))),
            )
        },
    ),
];
