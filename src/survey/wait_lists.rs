//! Each kind of command behind one event and behind two chained ones, in an out-of-order queue. The
//! events are held by gates, so a driver that drops one cannot pass by luck.

use super::Scenario;
use super::script::Script;
use crate::trace::{
    Argument, Command, Data, Format, Function, Id, Ids, ImageKind, ImageSpec, MapMode, NdRange, Op, Place,
    Scalar, Trace, TransferCall,
};

const BYTES: u32 = 1024;

type Make = fn(&mut Script, Id) -> Command;

pub fn scenarios() -> Vec<Scenario> {
    use ImageKind::{D2, D3};
    use TransferCall::*;
    let commands: [(&str, Make); 25] = [
        ("read", |script, _| transfer(script, ReadBuffer, [D2; 2])),
        ("write", |script, _| transfer(script, WriteBuffer, [D2; 2])),
        ("copy", |script, _| transfer(script, CopyBuffer, [D2; 2])),
        ("rect read", |script, _| transfer(script, ReadBufferRect, [D2; 2])),
        ("rect write", |script, _| transfer(script, WriteBufferRect, [D2; 2])),
        ("rect copy", |script, _| transfer(script, CopyBufferRect, [D2; 2])),
        ("fill", |script, _| fill(buffer(script))),
        ("map", |script, _| map(buffer(script), script)),
        ("unmap", unmap),
        ("migrate", |script, _| Command::Migrate {
            objects: Ids::from_slice(&[buffer(script)]),
            to_host: false,
            discard: false,
        }),
        ("kernel", launch),
        ("marker", |_, _| Command::Marker),
        ("barrier", |_, _| Command::Barrier),
        ("2D image read", |script, _| transfer(script, ReadImage, [D2; 2])),
        ("3D image read", |script, _| transfer(script, ReadImage, [D3; 2])),
        ("2D image write", |script, _| transfer(script, WriteImage, [D2; 2])),
        ("3D image write", |script, _| transfer(script, WriteImage, [D3; 2])),
        ("image copy, 2D to 2D", |script, _| transfer(script, CopyImage, [D2, D2])),
        ("image copy, 2D to 3D", |script, _| transfer(script, CopyImage, [D2, D3])),
        ("image copy, 3D to 2D", |script, _| transfer(script, CopyImage, [D3, D2])),
        ("image copy, 3D to 3D", |script, _| transfer(script, CopyImage, [D3, D3])),
        ("copy, image to buffer", |script, _| transfer(script, CopyImageToBuffer, [D2; 2])),
        ("copy, buffer to image", |script, _| transfer(script, CopyBufferToImage, [D3; 2])),
        ("image fill", |script, _| Command::Fill {
            to: image(script, D2),
            region: [4, 4, 1],
            pattern: Data::Noise(1),
            pattern_size: 4,
        }),
        ("image map", |script, _| map(image(script, D2).memory, script)),
    ];
    commands
        .map(|(name, make)| {
            Scenario::new(format!("wait list: {name}"), [1, 2].map(|events| trace(make, events)))
        })
        .into()
}

fn trace(make: Make, events: usize) -> Trace {
    let mut script = Script::default();
    let queue = script.queue(true);
    let command = make(&mut script, queue);
    let (mut gates, mut chain) = (Vec::new(), Vec::new());
    for _ in 0..events {
        let (gate, link) = (script.gate(), fill(buffer(&mut script)));
        let wait: Vec<Id> = chain.last().copied().into_iter().chain([gate]).collect();
        chain.push(script.enqueue(queue, link, &wait));
        gates.push(gate);
    }
    let event = script.enqueue(queue, command, &chain);
    let dependants_first: Ids = chain.into_iter().chain([event]).rev().collect();
    script.step(Op::Flush(queue));
    for gate in gates {
        script.step(Op::Settle);
        script.step(Op::Poll(dependants_first.clone()));
        script.open(gate);
    }
    script.wait(event);
    script.step(Op::Poll(dependants_first));
    script.trace
}

fn buffer(script: &mut Script) -> Id {
    script.buffer_of(BYTES, Data::Noise(0))
}

fn image(script: &mut Script, kind: ImageKind) -> Place {
    let spec = ImageSpec::tight(kind, Format::RGBA8, [8, 8, if kind == ImageKind::D3 { 4 } else { 1 }]);
    let (flags, host) = Script::copying(script.noise(BYTES));
    Place::at(script.define(|id| Op::Image { id, context: Id::CONTEXT, spec, flags, host, buffer: None }), 0)
}

fn transfer(script: &mut Script, call: TransferCall, images: [ImageKind; 2]) -> Command {
    use crate::trace::Form;
    let [from, to] = [0, 1].map(|side| match call.forms()[side] {
        Form::Image => image(script, images[side]),
        Form::Buffer | Form::BufferRect => Place::at(buffer(script), 0),
        _ => Place::at(script.noise(BYTES), 0),
    });
    let is_box = call.is_rect() || call.forms().contains(&Form::Image);
    Command::Transfer {
        call,
        from,
        to,
        region: if is_box { [8, 8, if images == [ImageKind::D3; 2] { 4 } else { 1 }] } else { [BYTES, 1, 1] },
    }
}

fn fill(buffer: Id) -> Command {
    Command::Fill {
        to: Place::at(buffer, 0),
        region: [BYTES, 1, 1],
        pattern: Data::Noise(1),
        pattern_size: 4,
    }
}

fn map(memory: Id, script: &mut Script) -> Command {
    Command::Map { id: script.fresh_id(), of: Place::at(memory, 0), region: [8, 1, 1], mode: MapMode::Read }
}

fn unmap(script: &mut Script, queue: Id) -> Command {
    let (id, of) = (script.fresh_id(), Place::at(buffer(script), 0));
    let mapped =
        script.enqueue(queue, Command::Map { id, of, region: [BYTES, 1, 1], mode: MapMode::Write }, &[]);
    script.wait(mapped);
    Command::Unmap(id)
}

fn launch(script: &mut Script, _: Id) -> Command {
    let arguments = [Argument::Memory(buffer(script)), Argument::Null, Argument::Value(Scalar::Uint(1))];
    Command::Launch {
        kernel: script.kernel(Function::Blend, &arguments),
        range: NdRange::line(BYTES / 4, Some(16)),
    }
}
