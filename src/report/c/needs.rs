//! What a C program checks of its device before it starts, so that a missing feature is no failure.

use crate::profile::{Capability, Needs};
use crate::trace::Format;

pub fn conditions(needs: &Needs) -> Vec<String> {
    let mut conditions: Vec<String> =
        needs.capabilities.iter().filter_map(capability).map(String::from).collect();
    if needs.origins != 0 {
        conditions.push(format!(
            "device_value(CL_DEVICE_MEM_BASE_ADDR_ALIGN) <= {}",
            8u64 << needs.origins.trailing_zeros()
        ));
    }
    if needs.image_pitches != 0 {
        conditions.push(format!(
            "device_value(CL_DEVICE_IMAGE_PITCH_ALIGNMENT) <= {}",
            1u32 << needs.image_pitches.trailing_zeros()
        ));
    }
    for spec in &needs.images {
        let [order, channel] = spec.format.constants().map(|constant| constant.name());
        conditions.push(match spec.format {
            Format::RGBA8 => "device_value(CL_DEVICE_IMAGE_SUPPORT)".into(),
            _ => format!(
                "has_format({}, (cl_image_format){{{order}, {channel}}})",
                spec.kind.constant().name()
            ),
        });
    }
    conditions.sort();
    conditions.dedup();
    conditions
}

fn capability(capability: Capability) -> Option<&'static str> {
    use Capability::*;
    Some(match capability {
        OpenCl20 => "opencl_version() >= 20",
        OpenCl21 | Il => "opencl_version() >= 21",
        OpenCl30 => "opencl_version() >= 30",
        OutOfOrder => "device_value(CL_DEVICE_QUEUE_PROPERTIES) & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE",
        ImageFromBuffer => "device_value(CL_DEVICE_IMAGE_PITCH_ALIGNMENT)",
        CoarseSvm => "device_value(CL_DEVICE_SVM_CAPABILITIES) & CL_DEVICE_SVM_COARSE_GRAIN_BUFFER",
        FineSvm => "device_value(CL_DEVICE_SVM_CAPABILITIES) & CL_DEVICE_SVM_FINE_GRAIN_BUFFER",
        WideIds => "device_value(CL_DEVICE_ADDRESS_BITS) == 64",
        CommandBuffers => "command_buffers_from(0)",
        RecordSvm => "command_buffers_from(4)",
        RecordInOrder => "command_buffers_from(7)",
        // The two numbers are the extension's queries for supported queue properties and for capabilities.
        RecordOutOfOrder => "command_buffers_from(6) ? device_value(0x129A) & 1 : device_value(0x12A9) & 8",
        SimultaneousUse => "command_buffers_from(8) || device_value(0x12A9) & 4",
        // These are checked where the devices are set up, or hold wherever the others do.
        Halves | Pair | Kernels | Writes3d | RecordProfiling | RecordUnprofiled => return None,
    })
}
