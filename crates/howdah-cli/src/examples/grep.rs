//! Counts the matches of a regular expression in one job, and ranks them in another.

use std::cmp::Reverse;
use std::path::Path;

use anyhow::Context as _;
use howdah::{Context, Job, Mapper, Report, Result, Settings, usage_error};
use regex::bytes::{CaptureLocations, Regex};
use tempfile::TempDir;

use super::java_regex;

/// Side files, since a property can be neither empty nor free of `${..}`.
const PATTERN: &str = "pattern";
const GROUP: &str = "group";

pub(super) fn search() -> Job<impl Mapper> {
    Job::new("grep-search", Search(None)).fold(|total, count| *total += count)
}

pub(super) fn rank() -> Job<impl Mapper> {
    Job::new("grep-sort", Swap).sort_by(|&count| Reverse(count))
}

pub(super) fn run(
    settings: Settings,
    [input, output, pattern]: &[String; 3],
    group: Option<&String>,
) -> Result<Report> {
    let group = group.map_or("0", String::as_str);
    Matches::new(pattern, group)?;
    let reducers = settings.clone().input(input).output(output).config()?.reducers();
    let (_temporary, folder) = temporary_beside(output)?;
    let counts = format!("{folder}/counts");

    let first = settings.clone().input(input).output(&counts).reducers(reducers.max(1));
    let first = first.side_file(PATTERN, pattern.as_str()).side_file(GROUP, group);
    search().run(&first.sequence_file_output())?;

    let escaped = |c| "*?[]{}\\".contains(c).then_some('\\').into_iter().chain([c]);
    let second = settings.input(counts.chars().flat_map(escaped).collect::<String>());
    rank().run(&second.output(output).reducers(1).sequence_file_input())
}

/// A hidden folder where all of a cluster's machines can reach it, and its name as `output` would
/// spell it.
fn temporary_beside(output: &str) -> Result<(TempDir, String)> {
    let schemes = ["file://localhost/", "file:/"];
    let in_uri = schemes.iter().find_map(|scheme| output.strip_prefix(scheme));
    let path = in_uri.map_or_else(|| Path::new(".").join(output), |rest| Path::new("/").join(rest));
    let parent = path.ancestors().skip(1).find(|folder| folder.is_dir()).unwrap_or(&path);
    let folder = TempDir::with_prefix_in(".grep-temp-", parent)
        .with_context(|| format!("cannot make a temporary folder beside {output}"))?;
    let name = parent.join(folder.path().file_name().unwrap_or_default());
    Ok((folder, format!("{}{}", in_uri.map_or("", |_| "file://"), name.display())))
}

/// Holds the pattern once an attempt has begun.
#[derive(Clone)]
struct Search(Option<Matches>);

#[derive(Clone)]
struct Matches {
    regex: Regex,
    group: usize,
    found: CaptureLocations,
}

impl Matches {
    fn new(pattern: &str, group: &str) -> Result<Self> {
        let regex = java_regex::compile(pattern)?;
        let last = regex.captures_len() - 1;
        let Some(group) = group.parse().ok().filter(|&group| group <= last) else {
            return Err(usage_error(format!("the group is {group:?}; give one from 0 to {last}")));
        };
        Ok(Self { found: regex.capture_locations(), regex, group })
    }
}

impl Mapper for Search {
    type InKey = ();
    type InValue = [u8];
    type Key = [u8];
    type Value = i64;

    fn setup(&mut self, context: &mut Context<[u8], i64>) -> Result<()> {
        let text = |name| Ok::<_, howdah::Error>(str::from_utf8(context.task().side_file(name)?)?);
        self.0 = Some(Matches::new(text(PATTERN)?, text(GROUP)?)?);
        Ok(())
    }

    fn map(&mut self, _: &(), line: &[u8], context: &mut Context<[u8], i64>) -> Result<()> {
        let Matches { regex, group, found } =
            self.0.as_mut().context("the pattern is not set up")?;
        // Unlike the crate's iterators, Java finds an empty match at the end of a longer one.
        let mut from = 0;
        while from <= line.len() {
            let Some(all) = regex.captures_read_at(found, line, from) else { break };
            if let Some((start, end)) = found.get(*group) {
                context.write(&line[start..end], &1)?;
            }
            from = if all.is_empty() { next_character(line, all.end()) } else { all.end() };
        }
        Ok(())
    }
}

fn next_character(line: &[u8], at: usize) -> usize {
    let continuation = line.iter().skip(at + 1).take_while(|&byte| byte & 0xc0 == 0x80);
    at + 1 + continuation.count()
}

#[derive(Clone)]
struct Swap;

impl Mapper for Swap {
    type InKey = [u8];
    type InValue = i64;
    type Key = i64;
    type Value = [u8];

    fn map(&mut self, text: &[u8], count: &i64, context: &mut Context<i64, [u8]>) -> Result<()> {
        context.write(count, text)
    }
}
