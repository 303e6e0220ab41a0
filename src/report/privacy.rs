//! What a report may say of the machine that made it.

use std::env;

use crate::trace::Trace;

/// The loaders' and the drivers' own variables.
const PREFIXES: [&str; 18] = [
    "OCL_ICD_",
    "OPENCL_",
    "POCL_",
    "RUSTICL_",
    "LP_",
    "MESA_",
    "GALLIUM_",
    "CL_CONFIG_",
    "OCLGRIND_",
    "CLVK_",
    "CUDA_VISIBLE_DEVICES",
    "CUDA_CACHE_",
    "AMD_OCL_",
    "ROCR_",
    "HSA_",
    "GPU_MAX_",
    "NEO_",
    "IGC_",
];
const SECRETS: [&str; 5] = ["KEY", "TOKEN", "SECRET", "PASS", "AUTH"];

/// What a trace holds of a recorded program, which its owner may not want to give away.
pub fn foreign_contents(trace: &Trace) -> Option<&'static str> {
    match (trace.has_foreign_kernels(), trace.has_foreign_data()) {
        (true, true) => Some("the application's kernels and data"),
        (true, false) => Some("the application's kernels"),
        (false, true) => Some("the application's data"),
        (false, false) => None,
    }
}

/// Driver variables as `NAME=value`, with each path cut down to its last part.
pub fn driver_variables() -> Vec<String> {
    let mut variables: Vec<String> = env::vars_os()
        .map(|(name, value)| (name.to_string_lossy().into_owned(), value.to_string_lossy().into_owned()))
        .filter(|(name, _)| {
            PREFIXES.iter().any(|prefix| name.starts_with(prefix))
                && !SECRETS.iter().any(|word| name.contains(word))
        })
        .map(|(name, value)| format!("{name}={}", scrub(&value)))
        .collect();
    variables.sort();
    variables
}

/// Takes the folders out of every absolute path in `text`, and the user's name out of the rest.
pub fn scrub(text: &str) -> String {
    let home = env::var("HOME").ok().filter(|home| home.len() > 1);
    let text = home.as_ref().map_or(text.into(), |home| text.replace(home.trim_end_matches('/'), "/~"));
    let ends_path = |letter: char| letter.is_whitespace() || ":;,=\"'()[]".contains(letter);
    let shorten = |word: &str| {
        let path = word.trim_end_matches(ends_path);
        match path.find('/').filter(|&start| start <= 2 && path.len() > 1) {
            Some(start) => format!(
                "{}.../{}{}",
                &path[..start],
                path.trim_end_matches('/').rsplit('/').next().unwrap_or(""),
                &word[path.len()..]
            ),
            None => word.to_owned(),
        }
    };
    let text: String = text.split_inclusive(ends_path).map(shorten).collect();
    let home_name = home.and_then(|home| Some(home.trim_end_matches('/').rsplit('/').next()?.to_owned()));
    let users = ["USER", "LOGNAME"]
        .iter()
        .filter_map(|name| env::var(name).ok())
        .chain(home_name)
        .filter(|user| !user.is_empty());
    users.fold(text, |text, user| {
        let is_word = |at: usize| {
            !text[..at].ends_with(char::is_alphanumeric)
                && !text[at + user.len()..].starts_with(char::is_alphanumeric)
        };
        let mut scrubbed = text.clone();
        text.rmatch_indices(&user)
            .filter(|&(at, _)| is_word(at))
            .for_each(|(at, _)| scrubbed.replace_range(at..at + user.len(), "USER"));
        scrubbed
    })
}

/// The distribution, the kernel's version, and the architecture.
pub fn operating_system() -> String {
    let release = std::fs::read_to_string("/etc/os-release").unwrap_or_default();
    let name = release
        .lines()
        .find_map(|line| line.strip_prefix("PRETTY_NAME="))
        .unwrap_or("unknown")
        .trim_matches('"');
    let kernel = std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
    // The rest of a kernel's release can name its builder.
    let version = kernel.split(|letter: char| !letter.is_ascii_digit() && letter != '.').next().unwrap_or("");
    format!("{name}, Linux {version}, {}", env::consts::ARCH)
}
