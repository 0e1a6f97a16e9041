//! Looks properties up in the table of known ones.

use std::collections::HashMap;
use std::sync::LazyLock;

use crate::property::KNOWN;
use crate::{Properties, UsageError};

/// A name that starts so is meant for the engine, so the user should hear if it is not known.
const ENGINE_PREFIXES: &[&str] =
    &["mapreduce.", "mapred.", "stream.", "howdah.", "hadoop.", "yarn.", "dfs.", "fs.", "io."];

/// What Howdah does about a property.
pub(crate) enum Standing {
    Obeyed,
    /// The engine sets it for each task.
    PerTask,
    /// It cannot change the output, and gets a warning with this reason.
    NoEffect(&'static str),
    /// It would change the output, and stops the job with this advice.
    Refused(&'static str),
}

/// A row of the table.
pub(crate) struct Known {
    pub name: &'static str,
    pub old_names: &'static [&'static str],
    pub standing: Standing,
    /// Values that ask for what Howdah does anyway.
    pub harmless_values: &'static [&'static str],
}

fn find(name: &str) -> Option<&'static Known> {
    static BY_NAME: LazyLock<HashMap<&str, &Known>> = LazyLock::new(|| {
        let names = |known: &'static Known| known.old_names.iter().chain([&known.name]);
        KNOWN.iter().flat_map(|known| names(known).map(move |&name| (name, known))).collect()
    });
    BY_NAME.get(name).copied()
}

pub(crate) fn current_name(name: &str) -> &str {
    find(name).map_or(name, |known| known.name)
}

/// The names that a property had in earlier versions of Hadoop, which old scripts still read.
pub fn old_names(name: &str) -> &'static [&'static str] {
    find(name).map_or(&[], |known| known.old_names)
}

/// Refuses what Howdah cannot do, and returns a warning for each property that has no effect.
pub(crate) fn review(properties: &Properties) -> Result<Vec<String>, UsageError> {
    let mut warnings = Vec::new();
    for (name, value) in properties.iter() {
        let Some(known) = find(name) else {
            if ENGINE_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) {
                warnings
                    .push(format!("{name} is not known to Howdah; only the job's code sees it"));
            }
            continue;
        };
        if known.harmless_values.iter().any(|fine| fine.eq_ignore_ascii_case(value.trim())) {
            continue;
        }
        let label = label(name);
        match known.standing {
            Standing::Obeyed => {}
            Standing::PerTask => {
                warnings.push(format!("{label} has no effect: each task gets its own"))
            }
            Standing::NoEffect(why) => warnings.push(format!("{label} has no effect: {why}")),
            Standing::Refused(why) => {
                return Err(UsageError(format!("{label} cannot be {value:?}: {why}")));
            }
        }
    }
    Ok(warnings)
}

/// A property's name for a message, with the other spelling that the user may have typed.
pub(crate) fn label(name: &str) -> String {
    use crate::property::*;
    let option = match name {
        REDUCES => return format!("{name} (-numReduceTasks, {})", old_names(name).join(", ")),
        MEMORY => "--memory",
        SLOTS => "--slots",
        CACHE_FILES => "-files",
        CACHE_ARCHIVES => "-archives",
        LIBJARS => "-libjars",
        DEFAULT_FS => "-fs",
        JOB_TRACKER => "-jt",
        INPUT_FORMAT => "-inputformat",
        OUTPUT_FORMAT => "-outputformat",
        RECORD_READER => "-inputreader",
        PARTITIONER => "-partitioner",
        MAP_COMMAND => "-mapper",
        COMBINE_COMMAND => "-combiner",
        REDUCE_COMMAND => "-reducer",
        MAP_INPUT | MAP_OUTPUT | REDUCE_INPUT | REDUCE_OUTPUT => "-io",
        COMMAND_ENV => "-cmdenv",
        _ => match old_names(name) {
            [old, ..] => old,
            [] => return name.to_owned(),
        },
    };
    format!("{name} ({option})")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_is_in_the_table_twice() {
        for known in KNOWN {
            for name in known.old_names.iter().chain([&known.name]) {
                assert_eq!(find(name).unwrap().old_names, known.old_names, "{name}");
            }
            assert_eq!(KNOWN.iter().filter(|other| other.name == known.name).count(), 1);
        }
    }

    #[test]
    fn each_standing_has_its_result() {
        let quiet = [("my.own", "1"), ("io.sort.mb", "1"), ("mapreduce.map.speculative", "FALSE")];
        assert!(review(&quiet.into()).unwrap().is_empty());

        let idle = [("mapred.job.map.memory.mb", "1"), ("mapreduce.job.reducers", "1")];
        let warnings = review(&idle.into()).unwrap();
        assert!(warnings[0].contains("mapreduce.job.reducers is not known"));
        assert!(warnings[1].contains("(mapred.job.map.memory.mb) has no effect: --memory"));

        let refusal = review(&[("fs.default.name", "hdfs://a")].into()).unwrap_err();
        assert!(refusal.0.contains("only local files"));
    }
}
