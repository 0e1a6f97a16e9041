//! Counts words: `wordcount [generic options] <in>... <out>`.

use std::process::ExitCode;

use howdah::{Context, Job, Mapper, Result};

#[derive(Clone)]
struct Words;

impl Mapper for Words {
    type InKey = ();
    type InValue = str;
    type Key = str;
    type Value = u64;

    fn map(&mut self, _: &(), line: &str, context: &mut Context<str, u64>) -> Result<()> {
        line.split_whitespace().try_for_each(|word| context.write(word, &1))
    }
}

fn main() -> ExitCode {
    Job::new("word count", Words).fold(|total, count| *total += count).main()
}
