//! Limits that hold while a file is being decoded, before memory or stack is spent on it.

use std::cell::Cell;
use std::fmt;
use std::marker::PhantomData;

use serde::de::{Deserialize, Deserializer, Error, SeqAccess, Visitor};

use super::MAX_STEPS;

thread_local! {
    static STEPS_READ: Cell<usize> = const { Cell::new(0) };
    static INSIDE_INVALID: Cell<bool> = const { Cell::new(false) };
}

/// Gives the file or message about to be decoded its allowance of steps.
pub(super) fn start_counting() {
    STEPS_READ.set(0);
}

/// Reads a list whose items count towards [`MAX_STEPS`].
pub fn counted<'de, D: Deserializer<'de>, T: Deserialize<'de>>(input: D) -> Result<Vec<T>, D::Error> {
    struct Counted<T>(PhantomData<T>);

    impl<'de, T: Deserialize<'de>> Visitor<'de> for Counted<T> {
        type Value = Vec<T>;

        fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
            out.write_str("a list")
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Vec<T>, A::Error> {
            let mut items = Vec::new();
            while let Some(item) = list.next_element()? {
                if STEPS_READ.replace(STEPS_READ.get() + 1) + list.size_hint().unwrap_or(0) >= MAX_STEPS {
                    return Err(A::Error::custom(format_args!("more steps than the limit of {MAX_STEPS}")));
                }
                items.push(item);
            }
            Ok(items)
        }
    }

    input.deserialize_seq(Counted(PhantomData))
}

/// Reads the call inside an `Invalid` step, which cannot be another one.
pub fn unnested<'de, D: Deserializer<'de>, T: Deserialize<'de>>(input: D) -> Result<T, D::Error> {
    if INSIDE_INVALID.replace(true) {
        return Err(D::Error::custom("an Invalid step cannot hold another"));
    }
    let inner = T::deserialize(input);
    INSIDE_INVALID.set(false);
    inner
}
