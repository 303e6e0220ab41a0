//! The built-in scenarios: everyday programs that any driver should get right.

mod pipeline;
mod rects;
mod script;
mod wait_lists;

use crate::file;
use crate::trace::{Case, Trace};

pub struct Scenario {
    pub name: String,
    pub cases: Vec<Case>,
}

impl Scenario {
    fn new(name: impl Into<String>, traces: impl IntoIterator<Item = Trace>) -> Scenario {
        Scenario { name: name.into(), cases: traces.into_iter().map(Case::from).collect() }
    }
}

macro_rules! stored {
    ($($name:literal $file:literal,)*) => { [$(($name, include_str!(concat!("../../corpus/survey/", $file)))),*] };
}

const STORED: [(&str, &str); 5] = stored! {
    "five launches, buffer released in flight" "accumulate.ron",
    "a NULL buffer argument" "null-buffer.ron",
    "a read shorter than its host array" "short-read.ron",
    "a double for a float argument is refused" "double-argument.ron",
    "global ids into USE_HOST_PTR, profiled" "global-id.ron",
};

pub fn scenarios() -> Vec<Scenario> {
    let stored = STORED.map(|(name, text)| Scenario {
        name: name.into(),
        cases: vec![file::decode(text.as_bytes()).expect("a test reads each of these")],
    });
    pipeline::scenarios()
        .into_iter()
        .chain(rects::scenarios())
        .chain(wait_lists::scenarios())
        .chain(stored)
        .collect()
}
