//! Small pieces of text that several reports share.

use indicatif::HumanCount;

/// Text that stays text in XML, SVG and HTML, attributes included.
pub fn escape_markup(text: &str) -> String {
    let text = text.replace(
        |letter: char| letter.is_control() && letter != '\n' || matches!(letter, '\u{fffe}' | '\u{ffff}'),
        " ",
    );
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// With two significant digits at least.
pub fn percent(rate: f64) -> String {
    let decimals = (1.0 - (100.0 * rate).log10()).clamp(0.0, 6.0) as usize;
    format!("{:.decimals$}%", 100.0 * rate, decimals = if rate == 0.0 { 0 } else { decimals })
}

pub fn totals(traces: u64, commands: u64, seconds: f64) -> String {
    let rate = HumanCount((commands as f64 / seconds.max(1e-3)) as u64);
    format!("{seconds:.1} s, {} traces, {} commands ({rate}/s)", HumanCount(traces), HumanCount(commands))
}
