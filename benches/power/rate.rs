//! Judged commands a second, beside a bare C loop on the same driver.

use std::process::Command;
use std::time::Duration;

use anyhow::ensure;
use clshake::campaign::{self, Settings};

use crate::{Bench, median};

const PAIRS: u64 = 5;
const SECONDS: u64 = 4;

pub fn run(bench: &mut Bench) -> anyhow::Result<()> {
    let bare_loop = bench.scratch.path().join("bare_loop");
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/power/bare_loop.c");
    ensure!(
        Command::new("cc").args(["-O2", source, "-lOpenCL", "-o"]).arg(&bare_loop).status()?.success(),
        "the bare loop does not build"
    );
    let fuzz = |bench: &mut Bench, seed, max_bytes: Option<u32>, with_stats| {
        let mut settings = Settings { with_stats, ..bench.settings(seed, Duration::from_secs(SECONDS)) };
        settings.options.max_bytes = max_bytes.unwrap_or(settings.options.max_bytes);
        let summary = campaign::run(&bench.launch, &settings, &mut |_| {});
        bench.arguments.known.push(settings.out);
        summary
    };
    let mut shares = Vec::new();
    for seed in 1..=PAIRS {
        let summary = fuzz(bench, seed, Some(4096), false)?;
        let output = Command::new(&bare_loop).args([&SECONDS.to_string(), &summary.device]).output()?;
        let (ours, bare): (f64, f64) =
            (summary.commands as f64 / summary.seconds, String::from_utf8(output.stdout)?.trim().parse()?);
        println!("clshake {ours:.0} commands/s, bare loop {bare:.0}: {:.0}%", 100.0 * ours / bare);
        shares.push(100.0 * ours / bare);
    }
    println!("median {:.0}% of the bare loop\n\nWith default sizes:", median(shares));
    fuzz(bench, 1, None, true)?.stats.iter().for_each(|stats| println!("{stats}\n"));
    Ok(())
}
