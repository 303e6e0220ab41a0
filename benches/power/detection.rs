//! Plants each fault in the real driver, and times a campaign until it is found.

use std::time::Duration;

use clshake::campaign::{self, Settings};
use clshake::file;
use clshake::worker::{Launch, Patience, Runner};
use clshake_faults::{Batch, catalog};

use crate::{Bench, median};

struct Detection {
    seconds: f64,
    commands: usize,
}

pub fn run(bench: &mut Bench, batch: Batch) -> anyhow::Result<()> {
    let wanted = bench.arguments.faults.clone();
    let faults = catalog().filter(|fault| {
        fault.batch == batch && (wanted.is_empty() || wanted.iter().any(|part| fault.name.contains(part)))
    });
    let mut unfaulted = Runner::new(&bench.launch)?;
    println!(
        "{batch:?} faults on {}: seconds to detection (commands after shrinking) for each seed",
        unfaulted.device()
    );
    let (mut all, mut always, mut count) = (Vec::new(), 0, 0);
    for fault in faults {
        let seeds = bench.arguments.first_seed..bench.arguments.first_seed + bench.arguments.seeds;
        let runs = seeds
            .map(|seed| detect(bench, &mut unfaulted, fault.name, seed))
            .collect::<Result<Vec<_>, _>>()?;
        let cell = |run: &Option<Detection>| {
            run.as_ref()
                .map_or("  missed   ".into(), |found| format!("{:6.2} ({:2})", found.seconds, found.commands))
        };
        println!("{:48} {}", fault.name, runs.iter().map(cell).collect::<Vec<_>>().join(" "));
        (always, count) = (always + usize::from(runs.iter().all(Option::is_some)), count + 1);
        all.extend(runs);
    }
    let seconds =
        median(all.iter().map(|run| run.as_ref().map_or(f64::INFINITY, |found| found.seconds)).collect());
    let commands = median(all.iter().flatten().map(|found| found.commands as f64).collect());
    let found = all.iter().flatten().count();
    println!(
        "{always} of {count} found on every seed; {found} of {} runs; median {seconds:.2} s and {commands} commands\n",
        all.len()
    );
    Ok(())
}

fn detect(
    bench: &mut Bench,
    unfaulted: &mut Runner,
    fault: &str,
    seed: u64,
) -> anyhow::Result<Option<Detection>> {
    let layer = std::env::current_exe()?.with_file_name("libclshake_faults.so");
    let environment = vec![
        ("OPENCL_LAYERS".into(), layer.to_string_lossy().into_owned()),
        ("CLSHAKE_FAULT".into(), fault.into()),
    ];
    let launch = Launch { environment, ..bench.launch.clone() };
    let time = bench.arguments.time;
    for _ in 0..5 {
        let settings = Settings { first: true, ..bench.settings(seed, time) };
        let summary = campaign::run(&launch, &settings, &mut |_| {})?;
        let Some(line) = summary.findings.first() else { break };
        // A bug of the driver's own earns no credit: it becomes known, and the seed is run again.
        let folder = settings.out.join(&line.folder);
        let case = file::load(&folder.join("min.cltrace"))?;
        let brief = Patience::Short { idle: Duration::from_secs(1), busy: Duration::from_secs(4) };
        if unfaulted.tally(&case, case.repeat.into(), 1, Duration::from_secs(1), brief)?.hits == 0 {
            return Ok(Some(Detection { seconds: line.found_after_seconds, commands: line.commands })
                .filter(|found| found.seconds <= time.as_secs_f64()));
        }
        unfaulted.refresh();
        println!("  (a real bug: {})", line.title);
        bench.arguments.known.push(folder);
    }
    Ok(None)
}
