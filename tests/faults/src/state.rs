//! What a fault remembers between calls, and how it decides when to strike.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::api::Handle;

/// A value for each object. Drivers reuse addresses, so a fault must drop or overwrite dead objects' entries.
pub struct Table<V>(Mutex<BTreeMap<usize, V>>);

impl<V> Table<V> {
    pub const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    fn entries(&self) -> MutexGuard<'_, BTreeMap<usize, V>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn replace(&self, object: Handle, value: V) -> Option<V> {
        self.entries().insert(object.addr(), value)
    }

    pub fn set(&self, object: Handle, value: V) {
        self.replace(object, value);
    }

    pub fn take(&self, object: Handle) -> Option<V> {
        self.entries().remove(&object.addr())
    }

    pub fn forget(&self, object: Handle) {
        self.take(object);
    }

    pub fn has(&self, object: Handle) -> bool {
        self.entries().contains_key(&object.addr())
    }
}

impl<V: Clone> Table<V> {
    pub fn get(&self, object: Handle) -> Option<V> {
        self.entries().get(&object.addr()).cloned()
    }
}

impl<V: Default> Table<V> {
    /// `change` runs under the table's lock, so it must not call the driver.
    pub fn update<R>(&self, object: Handle, change: impl FnOnce(&mut V) -> R) -> R {
        change(self.entries().entry(object.addr()).or_default())
    }
}

impl Table<usize> {
    /// Adds one to the object's count and returns the new count.
    pub fn increment(&self, object: Handle) -> usize {
        self.update(object, |count| {
            *count += 1;
            *count
        })
    }

    /// Takes one from the object's count and returns the old count.
    pub fn decrement(&self, object: Handle) -> usize {
        let mut entries = self.entries();
        let count = entries.remove(&object.addr()).unwrap_or(0);
        if count > 1 {
            entries.insert(object.addr(), count - 1);
        }
        count
    }
}

/// A count for the whole process.
pub struct Counter(AtomicUsize);

impl Counter {
    pub const fn new() -> Self {
        Self(AtomicUsize::new(0))
    }

    /// Adds one and returns the new count.
    pub fn increment(&self) -> usize {
        self.0.fetch_add(1, Ordering::Relaxed) + 1
    }

    pub fn get(&self) -> usize {
        self.0.load(Ordering::Relaxed)
    }
}

/// True at random, and differently in every process.
pub fn one_in(odds: u64) -> bool {
    RandomState::new().hash_one(()).is_multiple_of(odds)
}
