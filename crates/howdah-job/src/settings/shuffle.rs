//! How records get from maps to reduces.

use super::key_fields::{KeyField, KeyFields};
use super::reader::{Parsed, Reader, short_name};
use crate::{UsageError, property};

/// Partitioning, order, and caps on the memory that sorting uses.
#[derive(Clone, Debug)]
pub struct ShuffleSettings {
    /// A cap on a map's sort buffer.
    pub sort_buffer_bytes: Option<usize>,
    /// How full the sort buffer is when a spill starts: above 0 and at most 1.
    pub spill_fraction: Option<f64>,
    /// A cap on the runs that one merge reads; at least 2.
    pub merge_factor: Option<usize>,
    /// A cap on a reduce's memory for merging.
    pub reduce_memory_bytes: Option<usize>,
    /// The collectors to try, in order; never empty.
    pub collectors: Vec<CollectorClass>,
    /// Which reduce a key goes to, unless `total_order` is set.
    pub partitioner: PartitionerClass,
    /// The order of keys.
    pub comparator: ComparatorClass,
    /// Whether keys are partitioned at sampled cut points, so that the parts are sorted end to end.
    pub total_order: bool,
}

/// A map output collector.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CollectorClass {
    /// Folds values in a hash table. It declines a job whose combiner cannot fold.
    Hash,
    /// The sorting buffer, which accepts any job.
    MapOutputBuffer,
    /// One that the job's own code may supply. It declines if the code has none of this name.
    Named(String),
}

/// A built-in partitioner.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PartitionerClass {
    /// Hadoop's hash of the key.
    Hash,
    /// A hash of parts of the key. With no fields, Java's hash of the key as a string.
    KeyFields(KeyFields),
}

/// A built-in order of keys.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ComparatorClass {
    /// The order of the key's type.
    Natural,
    /// The reverse of it.
    Decreasing,
    /// By parts of the key, as `sort -k`; there is at least one field.
    KeyFields(KeyFields),
}

impl ShuffleSettings {
    pub(super) fn read(reader: &mut Reader) -> Parsed<Self> {
        let total_order = reader.flag(property::TOTAL_ORDER)?.unwrap_or(false);
        Ok(Self {
            sort_buffer_bytes: reader
                .number(property::SORT_MB, 1..=1_usize << 20)?
                .map(|mb| mb << 20),
            spill_fraction: reader.number(property::SPILL_PERCENT, 0.001..=1.0)?,
            merge_factor: reader.number(property::SORT_FACTOR, 2..=i32::MAX as usize)?,
            reduce_memory_bytes: reader.size(property::REDUCE_MEMORY, 1)?,
            collectors: collectors(reader),
            partitioner: partitioner(reader, total_order)?,
            comparator: comparator(reader)?,
            total_order,
        })
    }
}

fn collectors(reader: &Reader) -> Vec<CollectorClass> {
    let best = || vec![CollectorClass::Hash, CollectorClass::MapOutputBuffer];
    let names = reader.properties.get_list(property::COLLECTORS);
    if names.is_empty() {
        return best();
    }
    let classes = names.iter().flat_map(|name| match short_name(name.trim()) {
        "HashCollector" => vec![CollectorClass::Hash],
        "MapOutputBuffer" | "MapTask$MapOutputBuffer" => vec![CollectorClass::MapOutputBuffer],
        "NativeMapOutputCollectorDelegator" => best(),
        _ => vec![CollectorClass::Named(name.trim().to_owned())],
    });
    classes.collect()
}

fn partitioner(reader: &mut Reader, total_order: bool) -> Parsed<PartitionerClass> {
    #[derive(Clone, PartialEq)]
    enum Class {
        Hash,
        KeyFields,
        TotalOrder,
    }
    let classes = [
        ("HashPartitioner", Class::Hash),
        ("KeyFieldBasedPartitioner", Class::KeyFields),
        ("TotalOrderPartitioner", Class::TotalOrder),
    ];
    let class = reader.class(property::PARTITIONER, &classes)?;
    if class.as_ref().is_some_and(|class| (*class == Class::TotalOrder) != total_order) {
        return Err(UsageError(String::from(if total_order {
            "--total-order is a partitioner; leave out either it or -partitioner"
        } else {
            "TotalOrderPartitioner needs --total-order, which finds the cut points itself"
        })));
    }
    if class != Some(Class::KeyFields) {
        for name in [property::PARTITIONER_OPTIONS, property::PARTITIONER_FIELDS] {
            reader.unused(name, "without -partitioner KeyFieldBasedPartitioner");
        }
        return Ok(PartitionerClass::Hash);
    }
    let fields = match reader.number(property::PARTITIONER_FIELDS, 0..=i32::MAX as usize)? {
        None => {
            reader.parse(property::PARTITIONER_OPTIONS, KeyField::parse_all)?.unwrap_or_default()
        }
        Some(count) => {
            let reason = format!("beside {}", property::PARTITIONER_FIELDS);
            reader.unused(property::PARTITIONER_OPTIONS, &reason);
            let leading = KeyField { end_field: Some(count), ..KeyField::WHOLE_KEY };
            if count > 0 { vec![leading] } else { Vec::new() }
        }
    };
    Ok(PartitionerClass::KeyFields(key_fields(reader, fields)))
}

fn comparator(reader: &mut Reader) -> Parsed<ComparatorClass> {
    let by_fields = ComparatorClass::KeyFields(key_fields(reader, Vec::new()));
    let classes = [
        ("KeyFieldBasedComparator", by_fields),
        ("Text$Comparator", ComparatorClass::Natural),
        ("BytesWritable$Comparator", ComparatorClass::Natural),
        ("IntWritable$Comparator", ComparatorClass::Natural),
        ("LongWritable$Comparator", ComparatorClass::Natural),
        ("FloatWritable$Comparator", ComparatorClass::Natural),
        ("DoubleWritable$Comparator", ComparatorClass::Natural),
        ("LongWritable$DecreasingComparator", ComparatorClass::Decreasing),
    ];
    let class = reader.class(property::COMPARATOR, &classes)?.unwrap_or(ComparatorClass::Natural);
    let ComparatorClass::KeyFields(mut spec) = class else {
        let reason = format!("without -D {}=KeyFieldBasedComparator", property::COMPARATOR);
        reader.unused(property::COMPARATOR_OPTIONS, &reason);
        return Ok(class);
    };
    spec.fields =
        reader.parse(property::COMPARATOR_OPTIONS, KeyField::parse_all)?.unwrap_or_default();
    Ok(if spec.fields.is_empty() {
        ComparatorClass::Natural
    } else {
        ComparatorClass::KeyFields(spec)
    })
}

fn key_fields(reader: &Reader, fields: Vec<KeyField>) -> KeyFields {
    KeyFields { separator: reader.separator(property::KEY_FIELD_SEPARATOR), fields }
}
