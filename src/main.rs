mod cli;

use std::process::ExitCode;

use clshake::worker;

/// Leaves the C heap to the driver, so that the two neither contend for it nor corrupt each other in it.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    if std::env::args_os().nth(1).is_some_and(|first| first == worker::WORKER_ARGUMENT) {
        worker::serve();
    }
    ExitCode::from(cli::main() as u8)
}
