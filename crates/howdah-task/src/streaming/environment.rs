//! The job's properties, and the facts of one attempt, as a command's environment variables.

use std::ffi::OsString;

use anyhow::Result;
use howdah_job::{Settings, TaskKind, old_names};

use super::warn;
use crate::TaskContext;

/// Linux refuses to start a program if one `NAME=value` is longer.
const MAX_VARIABLE_BYTES: usize = (128 << 10) - 1;

/// A name and a value. A value may hold a file's name, which need not be UTF-8.
pub(super) type Variable = (String, OsString);

/// The variables that all of a job's commands share.
pub(super) struct Environment {
    properties: Vec<Variable>,
    /// `-cmdenv`, which beats the others.
    overrides: Vec<Variable>,
    warnings: Vec<String>,
}

impl Environment {
    pub(super) fn new(settings: &Settings) -> Self {
        let mut warnings = Vec::new();
        let mut fit = |name: &str, value: &str, limit: Option<usize>| {
            let kept = fitting_part(name, value, limit);
            if kept.len() < value.len() {
                let (from, to) = (value.len(), kept.len());
                warnings.push(format!(
                    "commands see only the first {to} of the {from} bytes of ${name}; \
                     ship long or binary values with -files"
                ));
            }
            (name.to_owned(), OsString::from(kept))
        };
        let streaming = &settings.streaming;
        let mut properties = Vec::new();
        for (property, value) in settings.properties.iter() {
            let variables = variable_names(property);
            properties.extend(variables.map(|name| fit(&name, &value, streaming.env_value_limit)));
        }
        let overrides = streaming.env.iter().map(|(name, value)| fit(name, value, None)).collect();
        Self { properties, overrides, warnings }
    }

    /// All variables for a command of this attempt. Of two with one name, the later counts.
    pub(super) fn for_attempt(&self, task: &TaskContext) -> Result<Vec<Variable>> {
        for warning in &self.warnings {
            warn(task.progress(), warning.clone());
        }
        let mut variables = self.properties.clone();
        for (property, value) in attempt_properties(task)? {
            variables.extend(variable_names(property).map(|name| (name, value.clone())));
        }
        variables.extend_from_slice(&self.overrides);
        Ok(variables)
    }
}

fn attempt_properties(task: &TaskContext) -> Result<Vec<(&'static str, OsString)>> {
    let attempt = task.attempt();
    let mut properties = vec![
        ("mapreduce.job.id", attempt.task.job.to_string().into()),
        ("mapreduce.job.name", task.settings().name.clone().into()),
        ("mapreduce.job.reduces", task.settings().reduces.to_string().into()),
        ("mapreduce.task.id", attempt.task.to_string().into()),
        ("mapreduce.task.attempt.id", attempt.to_string().into()),
        ("mapreduce.task.partition", attempt.task.index.to_string().into()),
        ("mapreduce.task.ismap", (attempt.task.kind == TaskKind::Map).to_string().into()),
        ("mapreduce.task.output.dir", task.output_dir()?.uri()),
    ];
    if let Some(range) = task.split().and_then(|split| split.file_range()) {
        properties.extend([
            ("mapreduce.map.input.file", range.file.uri()),
            ("mapreduce.map.input.start", range.start.to_string().into()),
            ("mapreduce.map.input.length", range.len.to_string().into()),
        ]);
    }
    Ok(properties)
}

/// The variables that hold a property: one for its name and one for each older name.
fn variable_names(property: &str) -> impl Iterator<Item = String> {
    let names = [property].into_iter().chain(old_names(property).iter().copied());
    names.map(|name| name.replace(|c: char| !c.is_ascii_alphanumeric(), "_"))
}

/// As much of `value` as a variable can hold: it has a greatest length, and a NUL ends it.
fn fitting_part<'a>(name: &str, value: &'a str, limit: Option<usize>) -> &'a str {
    let room = MAX_VARIABLE_BYTES.saturating_sub(name.len() + 1).min(limit.unwrap_or(usize::MAX));
    let end = value.floor_char_boundary(room);
    &value[..value[..end].find('\0').unwrap_or(end)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_property_has_a_variable_for_each_of_its_names() {
        assert!(variable_names("my.Odd-name/2").eq(["my_Odd_name_2"]));
        let names: Vec<_> = variable_names("mapreduce.map.input.file").collect();
        assert_eq!(names, ["mapreduce_map_input_file", "map_input_file"]);
    }

    #[test]
    fn a_value_is_cut_between_characters() {
        assert_eq!(fitting_part("a", "café", Some(4)), "caf");
        assert_eq!(fitting_part("a", "x\0y", None), "x");
        assert_eq!(fitting_part("a", &"x".repeat(200_000), None).len(), MAX_VARIABLE_BYTES - 2);
    }
}
