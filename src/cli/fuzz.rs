//! `clshake fuzz`

use std::hash::{BuildHasher, RandomState};
use std::io::IsTerminal;
use std::num::NonZero;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use clap::Args;
use clshake::campaign::{self, News, Settings, Shard, Summary};
use clshake::finding::Entry;
use clshake::generate::Options;
use clshake::interrupt;
use clshake::report::totals;
use indicatif::{HumanCount, ProgressBar};

use super::Exit;
use super::shared::{Generation, OneDevice, parse_time, print_json, printable};

const LOG_INTERVAL: Duration = Duration::from_secs(5);

#[derive(Args)]
pub struct Fuzz {
    /// [default: random; 0 for a shard]
    #[arg(long)]
    seed: Option<u64>,
    /// Stop after this long, such as 60s; shrinking is extra [default: run until Ctrl-C]
    #[arg(long, value_parser = parse_time)]
    time: Option<Duration>,
    /// Stop after this many traces
    #[arg(long, value_name = "N")]
    traces: Option<u64>,
    /// Run only this share of the seed's traces, and of --traces. Given the same --out again, it resumes
    #[arg(long, value_name = "K/N")]
    shard: Option<Shard>,
    /// Worker processes [default: half the processors, up to 8]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
    /// Where findings and summary.json go; nothing in it is overwritten
    #[arg(long, default_value = "clshake-out", value_name = "DIR")]
    out: PathBuf,
    /// Stop at the first new finding
    #[arg(long)]
    first: bool,
    /// An earlier --out: its findings are steered round and counted, and do not fail the run
    #[arg(long, env = "CLSHAKE_KNOWN", value_name = "DIR")]
    known: Vec<PathBuf>,
    /// The most time to spend shrinking one failure
    #[arg(long, default_value = "30s", value_parser = parse_time, value_name = "TIME")]
    shrink_time: Duration,
    /// Also measure the command mix, load-bearing edges, observed writes and pairings
    #[arg(long)]
    stats: bool,
    #[command(flatten)]
    generation: Generation,
    #[command(flatten)]
    target: OneDevice,
}

impl Fuzz {
    pub fn run(self, json: bool) -> anyhow::Result<Exit> {
        // A CPU driver has threads of its own to keep the other half busy.
        let default_jobs = std::thread::available_parallelism().map_or(1, NonZero::get).div_ceil(2).min(8);
        let settings = Settings {
            options: self.generation.options(Options::MAX_BYTES)?,
            seed: self
                .seed
                .or(self.shard.map(|_| 0))
                .unwrap_or_else(|| RandomState::new().hash_one(()) >> 32),
            shard: self.shard,
            time: self.time,
            traces: self.traces,
            jobs: self.jobs.map_or(default_jobs, usize::from),
            out: self.out,
            known: self.known,
            first: self.first,
            shrink_time: self.shrink_time,
            with_stats: self.stats,
        };
        interrupt::listen()?;
        let mut display = Display::new(json);
        let summary = campaign::run(&self.target.launch(None)?, &settings, &mut |news| {
            display.show(news, settings.seed)
        });
        display.bar.finish_and_clear();
        let summary = summary?;
        if json {
            print_json(&summary)?;
        } else {
            print_summary(&summary, &settings);
        }
        Ok(if summary.findings.is_empty() { Exit::Clean } else { Exit::Diverged })
    }
}

/// One live line on a terminal, and plain lines now and then in a log.
struct Display {
    bar: ProgressBar,
    json: bool,
    last_line: Instant,
}

impl Display {
    fn new(json: bool) -> Display {
        let bar =
            if std::io::stderr().is_terminal() { ProgressBar::new_spinner() } else { ProgressBar::hidden() };
        bar.set_style(
            indicatif::ProgressStyle::with_template("{spinner} {wide_msg}").expect("the template is valid"),
        );
        bar.enable_steady_tick(Duration::from_millis(100));
        Display { bar, json, last_line: Instant::now() }
    }

    fn line(&self, text: &str) {
        self.bar.suspend(|| {
            if self.json { eprintln!("{}", printable(text)) } else { say!("{}", printable(text)) }
        });
    }

    fn show(&mut self, news: News, seed: u64) {
        match news {
            News::Started(device) => self.line(&format!("device: {device}\nseed: {seed}")),
            News::Found(entry) => self.line(&describe(entry)),
            News::Note(note) => self.line(&format!("note: {note}")),
            News::Shrinking { trace_number, kind } => {
                self.bar.set_message(format!("shrinking trace {trace_number} ({kind})"))
            }
            News::Progress { traces, commands, elapsed, findings } => {
                let status =
                    format!("{}, {findings} new finding(s)", totals(traces, commands, elapsed.as_secs_f64()));
                if self.bar.is_hidden() && self.last_line.elapsed() >= LOG_INTERVAL {
                    eprintln!("{status}");
                    self.last_line = Instant::now();
                }
                self.bar.set_message(status);
            }
        }
    }
}

fn describe(Entry { record, folder, .. }: &Entry) -> String {
    let rate = record.frequency();
    let [report, program] = ["report.md", "repro.c"].map(|name| folder.join(name).display().to_string());
    format!(
        "\nFOUND: {}\n  {}\n  {} command(s), {rate}\n  {report}\n  {program}",
        record.title, record.divergence, record.commands
    )
}

fn print_summary(summary: &Summary, settings: &Settings) {
    say!(
        "\n{}; {:.1} s shrinking",
        totals(summary.traces, summary.commands, summary.seconds),
        summary.shrink_seconds
    );
    for (heading, lines) in [("new", &summary.findings), ("known", &summary.known)] {
        if heading == "new" || !lines.is_empty() {
            say!("{} {heading} finding(s){}", lines.len(), if lines.is_empty() { "" } else { ":" });
        }
        for line in lines {
            say!(
                "  {}\n      met {} more time(s); {} trace(s) steered round it",
                printable(&line.title),
                line.hits,
                HumanCount(line.avoided)
            );
        }
    }
    if summary.inconclusive > 0 {
        say!("{} trace(s) proved nothing", summary.inconclusive);
    }
    summary.suspected_leaks.iter().for_each(|leak| say!("suspected leak of {leak}"));
    summary.stats.iter().for_each(|stats| say!("{stats}"));
    say!("results: {}", settings.out.display());
}
