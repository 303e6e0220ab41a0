//! Wrong origins, pitches and regions in rect transfers.

use super::invented;
use crate::prelude::*;

pub const FAULTS: &[Fault] = &[
    invented("rect-read-ignores-host-slice", "A rect read ignores the host origin's z", |layer| {
        layer.before(|c: &mut ReadRect| c.host_origin[2] = 0)
    }),
    invented("dense-rect-read-packs-host", "A rect read of whole rows ignores the host pitches", |layer| {
        layer.when(
            |c: &ReadRect| effective_row_pitch(c.row_pitch, c.region) == c.region[0],
            |c| (c.host_row_pitch, c.host_slice_pitch) = (0, 0),
        )
    }),
    invented("rect-read-fills-host-gaps", "A rect read with equal pitches also copies the gaps", |layer| {
        layer.when(
            |c: &ReadRect| c.row_pitch == c.host_row_pitch && c.row_pitch > c.region[0] && c.region[1] > 1,
            |c| {
                let mut whole_rows = c.clone();
                whole_rows.blocking = CL_FALSE;
                whole_rows.region = [c.row_pitch, c.region[1] - 1, 1];
                c.order.run_first(whole_rows);
            },
        )
    }),
    invented("rect-write-ignores-slice-padding", "A rect write ignores the host slice pitch", |layer| {
        layer.before(|c: &mut WriteRect| c.host_slice_pitch = 0)
    }),
    invented("one-row-write-ignores-y", "A rect write of one row ignores the buffer origin's y", |layer| {
        layer.when(|c: &WriteRect| c.region[1..] == [1, 1], |c| c.origin[1] = 0)
    }),
    invented("rect-write-holds-256-rows", "A 2D rect write stops after 256 rows", |layer| {
        layer.when(|c: &WriteRect| c.region[2] == 1, |c| c.region[1] = c.region[1].min(256))
    }),
    invented(
        "rect-copy-shares-row-pitch",
        "A rect copy uses the source's row pitch if it is smaller",
        |layer| {
            layer.when(
                |c: &CopyRect| {
                    effective_row_pitch(c.src_row_pitch, c.region) < c.dst_row_pitch && c.dst_slice_pitch == 0
                },
                |c| c.dst_row_pitch = c.src_row_pitch,
            )
        },
    ),
    invented(
        "rect-copy-drops-odd-slice",
        "A rect copy works in pairs of slices and drops the rest",
        |layer| layer.when(|c: &CopyRect| c.region[2] > 2, |c| c.region[2] = round_down(c.region[2], 2)),
    ),
    invented(
        "word-rect-copy-aligns-source",
        "A rect copy of whole words rounds the source x down",
        |layer| {
            layer.when(
                |c: &CopyRect| c.region[0].is_multiple_of(4) && c.src != c.dst,
                |c| c.src_origin[0] = round_down(c.src_origin[0], 4),
            )
        },
    ),
];
