mod cli;

use std::process::ExitCode;

use clshake::worker;

#[global_allocator]
static ALLOCATOR: worker::Allocator = worker::Allocator;

fn main() -> ExitCode {
    if std::env::args_os().nth(1).is_some_and(|first| first == worker::WORKER_ARGUMENT) {
        worker::serve();
    }
    ExitCode::from(cli::main() as u8)
}
