//! What a job was made of: enough to find its saved tasks, and to say why they no longer serve.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::fs;
use std::os::unix::fs::MetadataExt;

use anyhow::Result;
use howdah_format::{FileRange, Split, SplitSource};
use howdah_job::{JobId, TaskKind};
use howdah_scheduler::largest_first;
use howdah_task::JobContext;
use serde::{Deserialize, Serialize};

use super::ingredients::{Ingredients, Programs};
use crate::log;
use crate::text::counted;

/// How many changed things a message names.
const MAX_NAMED: usize = 5;

/// A hash that stands for a thing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Key(pub(super) blake3::Hash);

impl Key {
    pub(super) fn of(value: &impl Serialize) -> Self {
        let mut hasher = blake3::Hasher::new();
        serde_json::to_writer(&mut hasher, value).expect("what is hashed is plain data");
        Self(hasher.finalize())
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl From<Key> for String {
    fn from(key: Key) -> Self {
        key.to_string()
    }
}

impl TryFrom<String> for Key {
    type Error = blake3::HexError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        blake3::Hash::from_hex(text).map(Self)
    }
}

/// A job's input as it was, and which map read what.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Inputs {
    files: BTreeMap<String, Key>,
    /// In input order. Of a split that is not made of files, nobody can tell whether it changed.
    splits: Vec<Option<Key>>,
    /// The split of each map.
    pub map_splits: Vec<u32>,
}

impl Inputs {
    /// Looks at the splits. Those that an `earlier` job had keep the numbers of their maps, which
    /// the mapper may have written into its records.
    pub fn survey(splits: &[Split], earlier: Option<&Self>) -> Self {
        let mut files = BTreeMap::new();
        let mut key_of = |range: &FileRange| {
            let file = *files.entry(range.file.to_string()).or_insert_with(|| {
                // Unlike the time of the last write, this one cannot be set back.
                let local = range.file.as_local().and_then(|path| fs::metadata(path).ok());
                Key::of(&(range.version, local.map(|file| (file.ctime(), file.ctime_nsec()))))
            });
            Key::of(&(range, file))
        };
        let keys: Vec<_> = (splits.iter())
            .map(|split| match &split.source {
                SplitSource::Files(ranges) => {
                    Some(Key::of(&ranges.iter().map(&mut key_of).collect::<Vec<_>>()))
                }
                SplitSource::Opaque { .. } => None,
            })
            .collect();
        let usual = largest_first(&splits.iter().map(Split::len).collect::<Vec<_>>());
        let mut numbers = HashMap::<Key, Vec<usize>>::new();
        for (number, key) in
            earlier.into_iter().flat_map(Self::by_map).enumerate().take(splits.len())
        {
            key.into_iter().for_each(|key| numbers.entry(key).or_default().insert(0, number));
        }
        let (mut placed, mut others) = (vec![None; splits.len()], Vec::new());
        for split in usual {
            match keys[split as usize].and_then(|key| numbers.get_mut(&key)?.pop()) {
                Some(number) => placed[number] = Some(split),
                None => others.push(split),
            }
        }
        let mut others = others.into_iter();
        let map_splits =
            placed.into_iter().filter_map(|split| split.or_else(|| others.next())).collect();
        Self { files, splits: keys, map_splits }
    }

    fn by_map(&self) -> impl Iterator<Item = Option<Key>> {
        self.map_splits.iter().map(|&split| *self.splits.get(split as usize)?)
    }
}

/// A job's ingredients.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    /// The job.
    pub job: JobId,
    /// Stands for its output, by which a later job finds it.
    pub output: Key,
    /// Its input.
    pub inputs: Inputs,
    /// The job that began the work. One that does not resume shares no task with any before it.
    first_job: JobId,
    ingredients: Ingredients,
    for_maps: Key,
    /// Of all that went into the maps too.
    for_reduces: Option<Key>,
    reduces: u32,
}

impl Manifest {
    pub(crate) fn new(
        id: JobId,
        job: &JobContext,
        (programs, inputs): (Programs, Inputs),
        earlier: Option<&Self>,
    ) -> Result<Self> {
        let earlier = earlier.filter(|_| job.settings.resume.is_wanted);
        let first_job = earlier.map_or(id, |it| it.first_job);
        let ingredients = Ingredients::gather(programs, job, earlier.map(|it| &it.ingredients))?;
        let for_maps = Key::of(&(first_job, &ingredients.map, job.settings.reduces));
        let all = (for_maps, &ingredients.reduce, &inputs.splits, &inputs.map_splits);
        Ok(Self {
            job: id,
            first_job,
            output: Key::of(job.committer.output()),
            for_reduces: inputs.splits.iter().all(Option::is_some).then(|| Key::of(&all)),
            for_maps,
            inputs,
            ingredients,
            reduces: job.settings.reduces,
        })
    }

    /// What a task is saved under, if it can be.
    pub fn key(&self, kind: TaskKind, index: u32) -> Option<Key> {
        Some(match kind {
            TaskKind::Map => {
                let split = *self.inputs.map_splits.get(index as usize)?;
                Key::of(&(self.for_maps, (*self.inputs.splits.get(split as usize)?)?, index))
            }
            TaskKind::Reduce => Key::of(&(self.for_reduces?, index)),
        })
    }

    /// The keys of the tasks of one kind.
    pub fn keys(&self, kind: TaskKind) -> impl Iterator<Item = Key> {
        let count = match kind {
            TaskKind::Map => self.inputs.map_splits.len() as u32,
            TaskKind::Reduce => self.reduces,
        };
        (0..count).filter_map(move |index| self.key(kind, index))
    }

    /// Logs what has changed since the `earlier` job, and how many tasks are `done` nonetheless.
    pub fn explain(&self, earlier: Option<&Self>, [done_maps, done_reduces]: [usize; 2]) {
        let Some(earlier) = earlier else {
            return log::warn(
                "no earlier job with this output has kept anything, so --resume starts from the \
                 beginning",
            );
        };
        let (now, before) = (&self.ingredients, &earlier.ingredients);
        if let Some(changes) = changes(&now.map, &before.map, "") {
            log::warn(format_args!("every map runs again: {changes}"));
        } else if let Some(changes) =
            changes(&self.inputs.files, &earlier.inputs.files, "the input ")
        {
            log::warn(format_args!("only maps with the same input are kept: {changes}"));
        } else if self.inputs.splits != earlier.inputs.splits {
            log::warn("only maps with the same input are kept: the input is split differently");
        } else if self.for_reduces.is_none() {
            log::warn("every map runs again: the input is not files, so it may have changed");
        } else if let Some(changes) = changes(&now.reduce, &before.reduce, "") {
            log::info(format_args!("Every reduce runs again: {changes}"));
        }
        log::info(format_args!(
            "Resuming {}: {done_maps} of {} and {done_reduces} of {} are done",
            earlier.job,
            counted(self.inputs.splits.len() as u64, "map"),
            counted(self.reduces.into(), "reduce")
        ));
    }
}

/// The differences in words, if there are any. `prefix` goes before each name.
fn changes(
    now: &BTreeMap<String, Key>,
    before: &BTreeMap<String, Key>,
    prefix: &str,
) -> Option<String> {
    let names: BTreeSet<_> = now.keys().chain(before.keys()).collect();
    let mut changes =
        names.into_iter().filter_map(|name| match (before.get(name), now.get(name)) {
            (None, _) => Some(format!("{prefix}{name} is new")),
            (_, None) => Some(format!("{prefix}{name} is gone")),
            (before, now) => (before != now).then(|| format!("{prefix}{name} has changed")),
        });
    let mut named: Vec<_> = changes.by_ref().take(MAX_NAMED).collect();
    named.extend(
        Some(changes.count()).filter(|&more| more > 0).map(|more| format!("and {more} more")),
    );
    (!named.is_empty()).then(|| named.join(", "))
}
