//! Generates, validates and steers traces on a thread of its own, in the time that the main thread spends
//! waiting for the driver.

use std::sync::mpsc;

use smallvec::SmallVec;

use super::Batch;
use crate::generate::Generator;
use crate::validate::{Plan, Violation};

/// Traces go between the threads in lots, since waking one costs as much as planning several.
const LOT: u64 = 16;

pub struct Prepared {
    pub plan: Result<Option<Plan<'static>>, Box<Violation>>,
    /// The known findings that it was steered round.
    pub avoided: SmallVec<[usize; 4]>,
}

/// Gives `run` each trace of a batch in order, for as long as it says to go on.
pub fn prepare_ahead(
    generator: &Generator,
    batch: &Batch,
    mut run: impl FnMut(&Prepared) -> anyhow::Result<bool>,
) -> anyhow::Result<()> {
    let prepare = |position| {
        let mut avoided = SmallVec::new();
        Prepared {
            plan: batch
                .steering
                .plan(generator.numbered(batch.seed, batch.shard.number(position)), |finding| {
                    avoided.push(finding)
                }),
            avoided,
        }
    };
    std::thread::scope(|scope| {
        // A used lot goes back to be freed by the thread that allocated it, which spares both a lock.
        let ((fresh, lots), (used, returned)) = (mpsc::sync_channel(1), mpsc::channel::<Vec<Prepared>>());
        scope.spawn(move || {
            let mut positions = batch.positions.clone();
            // The first lots are small, so that the driver starts at once.
            for size in (0..).map(|lot: u64| LOT.min(1 << lot.min(8))) {
                let mut lot = returned.try_recv().unwrap_or_default();
                lot.clear();
                lot.extend(positions.by_ref().take(size as usize).map(prepare));
                if lot.is_empty() || fresh.send(lot).is_err() {
                    break;
                }
            }
        });
        for lot in lots {
            for prepared in &lot {
                if !run(prepared)? {
                    return Ok(());
                }
            }
            _ = used.send(lot);
        }
        Ok(())
    })
}
