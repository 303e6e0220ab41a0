//! clshake's own work, with no device.

use std::hint::black_box;
use std::time::Instant;

use clshake::generate::{Generator, Options};
use clshake::lower::each_action;
use clshake::model::Model;
use clshake::profile::Profile;
use clshake::report::listing;
use clshake::trace::{Command, Data, Enqueue, Id, MemFlags, Op, Place, Step, Trace, TransferCall};
use clshake::validate::validate;

use crate::median;

/// The median of five runs.
fn seconds(mut work: impl FnMut()) -> f64 {
    let time = |_| {
        let start = Instant::now();
        work();
        start.elapsed().as_secs_f64()
    };
    median((0..5).map(time).collect())
}

pub fn run() -> anyhow::Result<()> {
    let generator = Generator::new(&Options { max_bytes: 4096, ..Options::default() }, &Profile::complete());
    let mut model = Model::default();
    for (stages, name) in ["generation", "+ validation", "+ model"].into_iter().enumerate() {
        let mut commands = 0;
        let time = seconds(|| {
            commands = 0;
            for trace in (0..5000).map(|number| generator.numbered(1, number)) {
                commands += trace.generated_commands();
                if let Some(plan) =
                    (stages >= 1).then(|| validate(&trace).expect("is legal")).filter(|_| stages == 2)
                {
                    model.run(&plan);
                }
            }
        });
        println!("{name:14} {:.2} million small commands/s", commands as f64 / time / 1e6);
    }

    const LARGE: u32 = 32 << 20;
    let (source, mut target) = (vec![1u8; LARGE as usize], vec![2u8; LARGE as usize]);
    let memcpy = seconds(|| black_box(&mut target).copy_from_slice(black_box(&source)));
    let trace = chain(16, LARGE, false);
    let plan = validate(&trace)?;
    let modelling = seconds(|| model.run(&plan)) / 16.0;
    let expected = clshake::model::Expected { bytes: &source, unknown: None };
    let comparing = seconds(|| assert!(expected.matches(black_box(&target))));
    println!(
        "on 32 MiB, as a share of memcpy's speed: model {:.0}%, comparison {:.0}%",
        100.0 * memcpy / modelling,
        100.0 * memcpy / comparing
    );

    for out_of_order in [false, true] {
        let [short, long] = [10_000, 100_000].map(|commands| {
            let trace = chain(commands, 64, out_of_order);
            seconds(|| {
                let plan = validate(&trace).expect("is legal");
                model.run(&plan);
                (0..plan.step_count())
                    .for_each(|step| each_action(&plan, step, |action| _ = black_box(action)));
                black_box(listing(&plan, None));
            })
        });
        let queue = if out_of_order { "out-of-order" } else { "in-order" };
        println!(
            "validating, modelling, lowering and listing, {queue}: 10,000 commands {short:.3} s, 100,000 {long:.3} s ({:.1} times)",
            long / short
        );
    }
    Ok(())
}

/// Fills and copies over two buffers, each command waiting on the one before.
fn chain(commands: u32, size: u32, out_of_order: bool) -> Trace {
    let (queue, buffers) = (Id(2), [Id(3), Id(4)]);
    let mut ops = vec![Op::Queue {
        id: queue,
        context: Id::CONTEXT,
        device: 0,
        out_of_order,
        profiling: false,
        with_properties: false,
    }];
    ops.extend(buffers.map(|id| Op::Buffer {
        id,
        context: Id::CONTEXT,
        size,
        flags: MemFlags::default(),
        host: None,
    }));
    for number in 0..commands {
        let [from, to] = buffers.map(|id| Place::at(id, 0));
        let command = match number % 2 {
            0 => Command::Fill {
                to: from,
                region: [size, 1, 1],
                pattern: Data::Noise(number),
                pattern_size: 4,
            },
            _ => Command::linear(TransferCall::CopyBuffer, from, to, size),
        };
        let wait = (number > 0).then_some(Id(4 + number)).into_iter().collect();
        ops.push(Op::Enqueue(Enqueue { queue, command, blocking: false, wait, event: Some(Id(5 + number)) }));
    }
    Trace { steps: ops.into_iter().map(Step::from).collect(), ..Trace::default() }
}
