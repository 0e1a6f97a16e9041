//! Sorts records by key, and changes nothing else.

use std::io::Write;
use std::marker::PhantomData;

use howdah::{Context, Job, Mapper, Report, Result, Settings, Writable, usage_error};

use super::{INPUT_FORMAT, OUTPUT_FORMAT};

const DEFAULT_CLASS: &str = "BytesWritable";

/// Evaluates `$body` with `$type` standing for the Rust type of a Writable class.
macro_rules! with_type {
    ($class:expr, $type:ident => $body:expr) => {
        with_type!(
            $class, $type, $body;
            "BytesWritable" howdah::Bytes, "Text" [u8], "IntWritable" i32, "LongWritable" i64,
            "DoubleWritable" f64, "NullWritable" ()
        )
    };
    ($class:expr, $type:ident, $body:expr; $($name:literal $rust:ty),*) => {
        match $class.trim_start_matches("org.apache.hadoop.io.") {
            $($name => {
                type $type = $rust;
                $body
            })*
            other => Err(unknown_class(other, &[$($name),*])),
        }
    };
}

/// Gives `None` if the operands do not fit.
pub(super) fn run(settings: Settings, operands: &[String]) -> Option<Result<Report>> {
    let mut settings = settings
        .set(INPUT_FORMAT, "SequenceFileInputFormat")
        .set(OUTPUT_FORMAT, "SequenceFileOutputFormat");
    let (mut key, mut value) = (DEFAULT_CLASS, DEFAULT_CLASS);
    let mut paths = Vec::new();
    let mut words = operands.iter().map(String::as_str);
    while let Some(word) = words.next() {
        match word {
            "-r" => settings = settings.reducers(words.next()?.parse().ok()?),
            "-inFormat" => settings = settings.set(INPUT_FORMAT, words.next()?),
            "-outFormat" => settings = settings.set(OUTPUT_FORMAT, words.next()?),
            "-outKey" => key = words.next()?,
            "-outValue" => value = words.next()?,
            "-totalOrder" => {
                for _ in ["pcnt", "num samples", "max splits"] {
                    words.next()?.parse::<f64>().ok()?;
                }
                let warning =
                    "Howdah takes its own sample, so -totalOrder's numbers have no effect";
                let _ = writeln!(std::io::stderr(), "warning: {warning}");
                settings = settings.total_order();
            }
            _ if word.starts_with('-') => return None,
            path => paths.push(path),
        }
    }
    let [input, output] = paths.as_array()?;
    let settings = settings.input(input).output(output);
    Some(with_type!(key, Key => with_type!(value, Value => sort::<Key, Value>(&settings))))
}

fn sort<K: Writable + ?Sized, V: Writable + ?Sized>(settings: &Settings) -> Result<Report> {
    Job::new("sorter", Identity::<K, V>(PhantomData)).run(settings)
}

fn unknown_class(class: &str, known: &[&str]) -> howdah::Error {
    usage_error(format!(
        "-outKey and -outValue take {}, not {class}; to sort other records, run `howdah streaming` \
         with -inputformat SequenceFileInputFormat, -outputformat SequenceFileOutputFormat and \
         no mapper",
        known.join(", ")
    ))
}

struct Identity<K: ?Sized, V: ?Sized>(PhantomData<fn(&K, &V)>);

impl<K: ?Sized, V: ?Sized> Clone for Identity<K, V> {
    fn clone(&self) -> Self {
        Self(PhantomData)
    }
}

impl<K: Writable + ?Sized, V: Writable + ?Sized> Mapper for Identity<K, V> {
    type InKey = K;
    type InValue = V;
    type Key = K;
    type Value = V;

    fn map(&mut self, key: &K, value: &V, context: &mut Context<K, V>) -> Result<()> {
        context.write(key, value)
    }
}
