//! One of several campaigns that split a seed's traces between them, and how far it has got.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// Shard `index` of `count`, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Shard {
    index: u64,
    count: u64,
}

impl Shard {
    pub const WHOLE: Shard = Shard { index: 1, count: 1 };
    const MAX_COUNT: u64 = 100_000;

    /// The number of the shard's trace at this position.
    pub fn number(self, position: u64) -> u64 {
        position * self.count + self.index - 1
    }

    /// How many of the seed's first `traces` are this shard's.
    pub fn share_of(self, traces: u64) -> u64 {
        traces.saturating_sub(self.index - 1).div_ceil(self.count)
    }

    pub fn count(self) -> u64 {
        self.count
    }

    pub fn siblings(self) -> impl Iterator<Item = Shard> {
        (1..=self.count).map(move |index| Shard { index, ..self })
    }
}

impl FromStr for Shard {
    type Err = String;

    /// Schedulers count from 0 or from 1, so 0 is another name for the last.
    fn from_str(text: &str) -> Result<Shard, String> {
        let numbers = text
            .split_once('/')
            .and_then(|(index, count)| Some((index.trim().parse().ok()?, count.trim().parse().ok()?)));
        match numbers {
            Some((index, count @ 1..=Shard::MAX_COUNT)) if index <= count => {
                Ok(Shard { index: if index == 0 { count } else { index }, count })
            }
            _ => Err(format!("a shard is K/N, with K at most N and N from 1 to {}", Shard::MAX_COUNT)),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}/{}", self.index, self.count)
    }
}

impl TryFrom<String> for Shard {
    type Error = String;

    fn try_from(text: String) -> Result<Shard, String> {
        text.parse()
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> String {
        shard.to_string()
    }
}

/// Which positions are done, and their totals.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Checkpoint {
    /// All before this are, except for `unfinished`.
    pub next: u64,
    pub unfinished: Vec<Range<u64>>,
    pub traces: u64,
    pub commands: u64,
}
