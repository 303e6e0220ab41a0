//! Groups the equal findings of several campaigns.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::finding::{Entry, Store};
use crate::validate::validate;

#[derive(Debug, Serialize)]
pub struct Group {
    pub title: String,
    pub kind: String,
    pub folder: String,
    pub commands: usize,
    pub devices: Vec<String>,
    /// The findings that it stands for.
    pub sources: Vec<String>,
}

/// Puts in `store` one finding for each bug, which holds one of each further driver that has it.
pub fn group(mut entries: Vec<Entry>, store: &Store) -> anyhow::Result<Vec<Group>> {
    entries
        .sort_by_key(|entry| (!entry.record.reproduced, entry.record.commands, entry.record.hit_rate < 1.0));
    let (mut known, mut sources) = (store.findings()?, BTreeMap::<usize, Vec<String>>::new());
    for entry in entries {
        let (case, record) = (entry.case()?, &entry.record);
        let akin =
            || record.triggers.iter().find_map(|trigger| known.by_kinship(trigger, &record.divergence));
        let equal = || {
            known.0.iter().position(|other| {
                other.record.title == record.title
                    && other.case().is_ok_and(|other| other.trace == case.trace)
            })
        };
        let index = match known
            .explain(&validate(&case.trace)?, &record.divergence, None)
            .or_else(akin)
            .or_else(equal)
        {
            Some(index) => index,
            None => {
                known.0.push(Entry { folder: store.copy(&entry)?, ..entry.clone() });
                known.0.len() - 1
            }
        };
        for member in entry.with_others()? {
            store.copy_beside(&known.0[index], &member)?;
        }
        if record.triggers.iter().filter(|&trigger| known.add_trigger(index, trigger.clone())).count() > 0 {
            store.update(&known.0[index].folder, &known.0[index].record)?;
        }
        sources.entry(index).or_default().push(entry.folder.display().to_string());
    }
    let describe = |(index, sources): (usize, Vec<String>)| {
        let (entry, line) = (&known.0[index], super::Line::from(&known.0[index]));
        let devices = entry.with_others()?.iter().map(|member| member.record.device.to_string()).collect();
        Ok(Group {
            title: line.title,
            kind: line.kind,
            folder: line.folder,
            commands: line.commands,
            devices,
            sources,
        })
    };
    sources.into_iter().map(describe).collect()
}
