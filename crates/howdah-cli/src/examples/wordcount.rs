//! Counts words. A word that is not UTF-8 is kept as it is.

use howdah::{Context, Job, Mapper, Report, Result, Settings};

#[derive(Clone)]
struct Words;

impl Mapper for Words {
    type InKey = ();
    type InValue = [u8];
    type Key = [u8];
    type Value = i64;

    #[inline]
    fn map(&mut self, _: &(), line: &[u8], context: &mut Context<[u8], i64>) -> Result<()> {
        for word in howdah::words(line) {
            context.write(word, &1)?;
        }
        Ok(())
    }
}

pub(super) fn job() -> Job<impl Mapper> {
    Job::new("word count", Words).fold(|total, count| *total += count)
}

pub(super) fn run(settings: Settings) -> Result<Report> {
    job().run(&settings)
}
