//! Simple faults for the fuzzer's own tests.

use std::fs::File;
use std::hint::black_box;
use std::io::{self, Write};
use std::time::{Duration, Instant};
use std::{env, mem};

use crate::prelude::*;

const fn fixture(name: &'static str, summary: &'static str, plant: crate::Plant) -> Fault {
    Fault { name, summary, batch: crate::Batch::Fixture, origin: None, plant }
}

pub const FAULTS: &[Fault] = &[
    fixture("fixture-crash", "A fill with a 16-byte pattern raises SIGSEGV", |layer| {
        layer.when(|c: &FillBuffer| c.pattern_size == 16, |_| crash())
    }),
    fixture("fixture-hang", "A migration sleeps forever", |layer| layer.before(|_: &mut Migrate| hang())),
    fixture("fixture-slow", "The first migration spins for 1.5 s and then works", |layer| {
        static MIGRATIONS: Counter = Counter::new();
        layer.when(|_: &Migrate| MIGRATIONS.increment() == 1, |_| spin(Duration::from_millis(1500)))
    }),
    fixture("fixture-bytes", "A copy of more than 8 bytes drops its last byte", |layer| {
        shorten_copies(layer, || true)
    }),
    fixture("fixture-flaky", "1 in 20 copies of more than 8 bytes drops its last byte", |layer| {
        shorten_copies(layer, || one_in(20))
    }),
    fixture("fixture-history", "Fills do nothing once a queue that did a rect copy is released", |layer| {
        static DID_RECT_COPY: Table<()> = Table::new();
        static RELEASES: Counter = Counter::new();
        layer.before(|c: &mut CopyRect| DID_RECT_COPY.set(c.order.queue, ()));
        layer.after(|c: &mut ReleaseQueue| {
            if DID_RECT_COPY.take(c.queue).is_some() {
                RELEASES.increment();
            }
        });
        layer.instead(|c: &mut FillBuffer| match RELEASES.get() {
            0 => c.forward(),
            _ => Marker { order: c.order.clone() }.forward(),
        });
    }),
    fixture("fixture-once", "One copy drops its last byte, if it can create CLSHAKE_FAULT_FILE", |layer| {
        static COPIES: Counter = Counter::new();
        let create_file =
            || env::var_os("CLSHAKE_FAULT_FILE").is_some_and(|path| File::create_new(path).is_ok());
        shorten_copies(layer, move || COPIES.increment() == 1 && create_file())
    }),
    fixture("fixture-startup-hang", "clCreateContext never returns", |layer| {
        layer.before(|_: &mut CreateContext| hang())
    }),
    fixture("fixture-noisy", "Every clFinish prints 10 KB to stdout and to stderr", |layer| {
        let noise = format!("{:.<99}\n", "fixture-noisy").repeat(100);
        layer.before(move |_: &mut Finish| {
            // A closed pipe must not turn noise into a crash.
            let _ = io::stdout().write_all(noise.as_bytes());
            let _ = io::stderr().write_all(noise.as_bytes());
        })
    }),
    fixture("fixture-lost-edge", "A read ignores its wait list", |layer| {
        layer.before(|c: &mut ReadBuffer| c.order.drop_waits(|_, _| true))
    }),
    fixture("fixture-wrong-argument", "The low bit of a 4-byte argument is flipped", |layer| {
        layer.instead(|c: &mut SetKernelArg| match c.size {
            4 => c.forward_with_value(|bytes| bytes[0] ^= 1),
            _ => c.forward(),
        })
    }),
    fixture("fixture-wrong-option", "A build that is given options gets other ones", |layer| {
        // SAFETY: options are NULL or a string.
        let has_options = |c: &BuildProgram| !c.options.is_null() && unsafe { *c.options } != 0;
        layer.when(has_options, |c| c.options = c"-DSECRET_FACTOR=4".as_ptr())
    }),
    fixture("fixture-eats-memory", "A migration takes memory for ever", |layer| {
        layer.before(|_: &mut Migrate| {
            loop {
                mem::forget(black_box(vec![GARBAGE; 1 << 20]));
            }
        })
    }),
    fixture("fixture-leak-memory", "Each new buffer leaks 16 KiB of touched memory", |layer| {
        let leak = || mem::forget(black_box(vec![GARBAGE; 16 * KIB]));
        layer.before(move |_: &mut CreateBuffer| leak());
        layer.before(move |_: &mut CreateBufferWithProperties| leak());
    }),
    fixture("fixture-leak-files", "Each 50th new queue leaks a file descriptor", |layer| {
        static QUEUES: Counter = Counter::new();
        layer.on_new_queue(|_| {
            if QUEUES.increment().is_multiple_of(50) {
                mem::forget(File::open("/dev/null"));
            }
        })
    }),
];

fn shorten_copies(layer: &mut Layer, strikes: impl Fn() -> bool + crate::layer::Shared) {
    layer.when(move |c: &CopyBuffer| c.size > 8 && strikes(), |c| c.size -= 1);
}

fn spin(duration: Duration) {
    let start = Instant::now();
    while start.elapsed() < duration {
        std::hint::spin_loop();
    }
}
