//! The programs and kernels of a recorded application, which the model knows nothing of.

use serde::{Deserialize, Serialize};

use super::Blob;
use crate::file::omit;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ForeignProgram {
    pub form: CodeForm,
    pub code: Blob,
    #[serde(default, skip_serializing_if = "omit::default")]
    pub options: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum CodeForm {
    Source,
    Il,
    /// For the device of this name.
    Binary(String),
}

impl ForeignProgram {
    /// Code that cannot be read is taken to mention everything.
    fn mentions(&self, words: &[&str]) -> bool {
        let text = String::from_utf8_lossy(&self.code) + &*self.options;
        self.form != CodeForm::Source || ["include", "##"].iter().chain(words).any(|word| text.contains(word))
    }

    /// Whether its source needs files that the trace does not hold.
    pub fn includes_files(&self) -> bool {
        let is_include = |line: &str| {
            line.trim_start().strip_prefix('#').is_some_and(|rest| rest.trim_start().starts_with("include"))
        };
        self.form == CodeForm::Source && String::from_utf8_lossy(&self.code).lines().any(is_include)
    }

    /// Whether its source has atomics, so that two runs on one device may give different results.
    pub fn is_known_to_vary(&self) -> bool {
        let text = String::from_utf8_lossy(&self.code);
        self.form == CodeForm::Source
            && ["atom_", "atomic_", "volatile", "clock_read"].iter().any(|word| text.contains(word))
    }

    /// Whether every device must give the same bytes: it has no floating point, and nothing that depends on
    /// how a device forms work-groups or on what it is.
    pub fn is_portable(&self) -> bool {
        let inexact = [
            "float", "double", "half", "imagef", "imageh", "sampler", "native_", "pow", "sqrt", "exp", "log",
            "sin", "cos",
        ];
        let by_device = [
            "get_local",
            "group",
            "#if",
            "__OPENCL",
            "sizeof",
            "size_t)",
            "ptr_t",
            "mad24",
            "mul24",
            "local_size",
            "local_id",
        ]; // These have padding, whose bytes are anything.
        let padded = ["char3", "short3", "int3", "long3", "struct", "union"];
        let has_fraction =
            self.code.windows(2).any(|pair| matches!(pair, [b'0'..=b'9', b'.'] | [b'.', b'0'..=b'9']));
        !has_fraction
            && !self.is_known_to_vary()
            && !self.mentions(&inexact)
            && !self.mentions(&by_device)
            && !self.mentions(&padded)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Signature {
    pub name: String,
    pub parameters: Vec<Qualifier>,
}

/// What a parameter's declaration says of the memory behind it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Qualifier {
    /// It is passed by copy, or is local memory.
    Value,
    Reads,
    Writes,
    /// A pointer that is not `const`, or a parameter whose declaration is not known.
    Either,
}
