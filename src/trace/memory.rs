//! Flags of memory objects, and addresses within host memory.

use serde::{Deserialize, Serialize};

use super::Id;
use crate::file::omit;

/// What kernels may do with a memory object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Access {
    ReadWrite,
    ReadOnly,
    WriteOnly,
}

impl Access {
    pub fn reads(self) -> bool {
        self != Access::WriteOnly
    }

    pub fn writes(self) -> bool {
        self != Access::ReadOnly
    }
}

/// What read, write and map commands may do with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum HostAccess {
    ReadOnly,
    WriteOnly,
    NoAccess,
}

/// The `CL_MEM_*_HOST_PTR` flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum HostUse {
    Use,
    Alloc,
    Copy,
    AllocCopy,
}

impl HostUse {
    pub fn takes_pointer(self) -> bool {
        self != HostUse::Alloc
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct MemFlags {
    #[serde(skip_serializing_if = "omit::default")]
    pub access: Option<Access>,
    #[serde(skip_serializing_if = "omit::default")]
    pub host_access: Option<HostAccess>,
    #[serde(skip_serializing_if = "omit::default")]
    pub host_ptr: Option<HostUse>,
}

impl MemFlags {
    /// Whether kernels may use the object as `wanted`.
    pub fn allows(self, wanted: Access) -> bool {
        self.access.is_none_or(|given| given == Access::ReadWrite || given == wanted)
    }

    pub fn host_reads(self) -> bool {
        self.host_access.is_none_or(|access| access == HostAccess::ReadOnly)
    }

    pub fn host_writes(self) -> bool {
        self.host_access.is_none_or(|access| access == HostAccess::WriteOnly)
    }

    /// The flags in force on a view that was created with `self` from `parent`.
    pub fn inherit(self, parent: MemFlags) -> MemFlags {
        MemFlags {
            access: self.access.or(parent.access),
            host_access: self.host_access.or(parent.host_access),
            host_ptr: parent.host_ptr,
        }
    }
}

/// An address in host memory, a mapping or an SVM allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pointer {
    pub memory: Id,
    #[serde(default, skip_serializing_if = "omit::default")]
    pub offset: u32,
}

/// A run of bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Span {
    pub offset: u32,
    pub size: u32,
}

impl Span {
    pub fn whole(size: u32) -> Span {
        Span { offset: 0, size }
    }

    pub fn end(self) -> u64 {
        u64::from(self.offset) + u64::from(self.size)
    }

    pub fn overlaps(self, other: Span) -> bool {
        u64::from(self.offset) < other.end() && u64::from(other.offset) < self.end()
    }
}
