//! Write, add, read: the commonest shape of a real program, over three queues.

use super::Scenario;
use super::script::Script;
use crate::trace::{
    Access, Argument, Command, Data, Function, HostAccess, HostUse, Id, MapMode, MemFlags, NdRange, Op,
    Place, Stage, Trace, TransferCall,
};

const FLOAT4: u32 = 16;

#[derive(Clone, Copy, Default)]
struct Pipeline {
    out_of_order: bool,
    by_map: bool,
    alloc_host_ptr: bool,
    /// Each event reaches the next stage through a callback and a user event.
    relayed: bool,
}

pub fn scenarios() -> Vec<Scenario> {
    let mut scenarios = Vec::new();
    for (out_of_order, by_map) in [(false, false), (false, true), (true, false), (true, true)] {
        let name = format!(
            "pipeline, {}, by {}",
            if out_of_order { "out-of-order" } else { "in-order" },
            if by_map { "map" } else { "transfer" }
        );
        // The largest size takes a simulator seconds, so each row runs it once.
        let sizes = [12, 15, 18]
            .into_iter()
            .flat_map(|power| [(power, false), (power, true)])
            .chain([(21, out_of_order != by_map)]);
        let build = |(power, alloc_host_ptr): (u32, bool)| {
            Pipeline { out_of_order, by_map, alloc_host_ptr, relayed: false }.trace(1 << power)
        };
        scenarios.push(Scenario::new(name, sizes.map(build)));
    }
    let relayed = [false, true]
        .map(|out_of_order| Pipeline { out_of_order, relayed: true, ..Pipeline::default() }.trace(1 << 12));
    scenarios.push(Scenario::new("pipeline, relayed by callbacks", relayed));
    scenarios.push(Scenario::new("16 overlapping rounds with threads (grey, G-16)", [overlapping_rounds()]));
    scenarios
}

fn add(script: &mut Script, buffers: [Id; 3], elements: u32) -> Command {
    Command::Launch {
        kernel: script.kernel(Function::AddFloat4, &buffers.map(Argument::Memory)),
        range: NdRange::line(elements, Some(64)),
    }
}

fn write_all(host: Id, buffer: Id, size: u32) -> Command {
    Command::linear(TransferCall::WriteBuffer, Place::at(host, 0), Place::at(buffer, 0), size)
}

impl Pipeline {
    fn trace(self, elements: u32) -> Trace {
        let (script, size) = (&mut Script::default(), elements * FLOAT4);
        let [upload, compute, download] = [(); 3].map(|()| script.queue(self.out_of_order));
        let flags = |access, host_access| MemFlags {
            access: Some(access),
            host_access: Some(host_access),
            host_ptr: self.alloc_host_ptr.then_some(HostUse::Alloc),
        };
        let [a, b] = [(); 2].map(|()| script.buffer(size, flags(Access::ReadOnly, HostAccess::WriteOnly)));
        let sum = script.buffer(size, flags(Access::WriteOnly, HostAccess::ReadOnly));
        let map = |script: &mut Script, queue, buffer, mode, wait: &[Id]| {
            let id = script.fresh_id();
            let mapped = script.enqueue(
                queue,
                Command::Map { id, of: Place::at(buffer, 0), region: [size, 1, 1], mode },
                wait,
            );
            script.wait(mapped);
            id
        };

        let written = [a, b].map(|buffer| {
            let command = if self.by_map {
                let memory = map(script, upload, buffer, MapMode::Invalidate, &[]);
                script.step(Op::Store { memory, data: Data::Floats(buffer.0), part: None });
                Command::Unmap(memory)
            } else {
                write_all(script.host(size, Data::Floats(buffer.0)), buffer, size)
            };
            self.stage(script, upload, command, &[])
        });
        let launch = add(script, [sum, a, b], elements);
        let added = self.stage(script, compute, launch, &written);
        if self.by_map {
            let mapping = map(script, download, sum, MapMode::Read, &[added]);
            script.check(mapping);
        } else {
            let read = script.read_all(sum, size);
            script.enqueue(download, read, &[added]);
        }
        std::mem::take(&mut script.trace)
    }

    /// Enqueues and flushes a command, and gives the event that the next stage waits on.
    fn stage(self, script: &mut Script, queue: Id, command: Command, wait: &[Id]) -> Id {
        let event = script.enqueue(queue, command, wait);
        script.step(Op::Flush(queue));
        if !self.relayed {
            return event;
        }
        let relay = script.gate();
        script.actor = script.define(|id| Op::Callback { id, event, stage: Stage::Complete });
        script.open(relay);
        script.actor = Id::MAIN;
        relay
    }
}

/// All rounds are enqueued first. One thread then produces each round's input and opens its gate, while
/// another checks each result behind a user event of its own.
fn overlapping_rounds() -> Trace {
    let (script, elements) = (&mut Script::default(), 1 << 12);
    let size = elements * FLOAT4;
    let [upload, compute, download] = [(); 3].map(|()| script.queue(true));
    let rounds = [(); 16].map(|()| {
        let [a, b, sum] = [(); 3].map(|()| script.buffer(size, MemFlags::default()));
        let (input, output, produced, delivered) =
            (script.noise(size), script.noise(size), script.gate(), script.gate());
        let fill = Command::Fill {
            to: Place::at(a, 0),
            region: [size, 1, 1],
            pattern: Data::Floats(a.0),
            pattern_size: FLOAT4,
        };
        let filled = script.enqueue(upload, fill, &[]);
        let written =
            Pipeline::default().stage(script, upload, write_all(input, b, size), &[filled, produced]);
        let launch = add(script, [sum, a, b], elements);
        let added = Pipeline::default().stage(script, compute, launch, &[written]);
        let read = Command::linear(TransferCall::ReadBuffer, Place::at(sum, 0), Place::at(output, 0), size);
        let event = Pipeline::default().stage(script, download, read, &[added]);
        script.actor = script.define(|id| Op::Callback { id, event, stage: Stage::Complete });
        script.open(delivered);
        script.actor = Id::MAIN;
        (input, output, produced, delivered)
    });
    let [producer, checker] = [(); 2].map(|()| script.define(Op::Thread));
    for (input, output, produced, delivered) in rounds {
        script.actor = producer;
        script.step(Op::Store { memory: input, data: Data::Floats(input.0), part: None });
        script.open(produced);
        script.actor = checker;
        script.wait(delivered);
        script.check(output);
    }
    std::mem::take(&mut script.trace)
}
