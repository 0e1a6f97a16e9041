//! Sorts records by key, and changes nothing else.

use std::io::Write;
use std::marker::PhantomData;

use howdah::{Context, Job, Mapper, Report, Result, Settings, Writable, usage_error};

const INPUT_FORMAT: &str = "mapred.input.format.class";
const OUTPUT_FORMAT: &str = "mapred.output.format.class";
const DEFAULT_CLASS: &str = "BytesWritable";

/// Evaluates `$body` for each Writable class, with `$name` as its name and `$type` as its type.
macro_rules! for_each_class {
    ($name:ident, $type:ident => $body:expr) => {
        for_each_class!(
            $name, $type, $body;
            "BytesWritable" howdah::Bytes, "Text" [u8], "IntWritable" i32, "LongWritable" i64,
            "DoubleWritable" f64, "NullWritable" ()
        )
    };
    ($name:ident, $type:ident, $body:expr; $($class:literal $rust:ty),*) => {
        [$({
            type $type = $rust;
            let $name = $class;
            ($name, $body)
        }),*]
    };
}

/// The job for one pair of classes.
trait Sorter {
    fn serve(&self);
    fn run(&self, settings: &Settings) -> Result<Report>;
}

impl<M: Mapper> Sorter for Job<M> {
    fn serve(&self) {
        Job::serve(self);
    }

    fn run(&self, settings: &Settings) -> Result<Report> {
        Job::run(self, settings)
    }
}

type ByClass<T> = [(&'static str, T); 6];

/// By the key's class, then the value's.
fn sorters() -> ByClass<ByClass<Box<dyn Sorter>>> {
    for_each_class!(key, Key => for_each_class!(value, Value => sorter::<Key, Value>(key, value)))
}

pub(super) fn serve() {
    sorters().iter().flat_map(|(_, by_value)| by_value).for_each(|(_, sorter)| sorter.serve());
}

/// Gives `None` if the operands do not fit.
pub(super) fn run(settings: Settings, operands: &[String]) -> Option<Result<Report>> {
    let mut settings = settings.sequence_file_input().sequence_file_output();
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
    Some(pick(sorters(), key).and_then(|by_value| pick(by_value, value)?.run(&settings)))
}

fn sorter<K: Writable + ?Sized, V: Writable + ?Sized>(key: &str, value: &str) -> Box<dyn Sorter> {
    Box::new(Job::new(format!("sorter of {key} and {value}"), Identity::<K, V>(PhantomData)))
}

fn pick<T>(choices: ByClass<T>, class: &str) -> Result<T> {
    let class = class.trim_start_matches("org.apache.hadoop.io.");
    let known = choices.each_ref().map(|&(name, _)| name);
    let found = choices.into_iter().find(|&(name, _)| name == class);
    found.map(|(_, choice)| choice).ok_or_else(|| unknown_class(class, &known))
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
