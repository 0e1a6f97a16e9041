//! Counts the matches of a regular expression in one job, and ranks them in another.

use std::cmp::Reverse;

use anyhow::Context as _;
use howdah::{Context, Job, Mapper, Report, Result, Settings, usage_error};
use regex::bytes::{CaptureLocations, Regex};

use super::{INPUT_FORMAT, OUTPUT_FORMAT, java_regex};

pub(super) fn run(
    settings: Settings,
    [input, output, pattern]: &[String; 3],
    group: Option<&String>,
) -> Result<Report> {
    let matches = Matches::new(pattern, group.map_or("0", String::as_str))?;
    let reducers = settings.clone().input(input).output(output).config()?.reducers();
    let temporary =
        tempfile::TempDir::with_prefix("grep-temp-").context("cannot make a temporary folder")?;
    let counts = temporary.path().join("counts");

    let search = settings.clone().input(input).output(&counts).reducers(reducers.max(1));
    Job::new("grep-search", matches)
        .fold(|total, count| *total += count)
        .run(&search.set(OUTPUT_FORMAT, "SequenceFileOutputFormat"))?;

    let rank = settings.input(&counts).output(output).reducers(1);
    Job::new("grep-sort", Swap)
        .sort_by(|&count| Reverse(count))
        .run(&rank.set(INPUT_FORMAT, "SequenceFileInputFormat"))
}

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

impl Mapper for Matches {
    type InKey = ();
    type InValue = [u8];
    type Key = [u8];
    type Value = i64;

    fn map(&mut self, _: &(), line: &[u8], context: &mut Context<[u8], i64>) -> Result<()> {
        // Unlike the crate's iterators, Java finds an empty match at the end of a longer one.
        let mut from = 0;
        while from <= line.len() {
            let Some(all) = self.regex.captures_read_at(&mut self.found, line, from) else { break };
            if let Some((start, end)) = self.found.get(self.group) {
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
