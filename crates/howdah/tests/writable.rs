//! Encodings sort as their values do, read back, and print and hash as Hadoop's.

use std::cmp::Reverse;
use std::fmt::Debug;

use howdah::{Writable, hash_code};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

#[derive(Clone, Debug, PartialEq, PartialOrd, Writable)]
struct Pair<T> {
    name: String,
    rank: Reverse<T>,
}

#[derive(Clone, Debug, PartialEq, PartialOrd, Writable)]
enum Shape {
    Dot,
    Line(i8, Vec<u8>),
    Named { name: String },
}

fn encoded<T: Writable>(value: &T) -> Vec<u8> {
    let mut bytes = Vec::new();
    value.encode(&mut bytes);
    bytes
}

fn text<T: Writable>(value: T) -> String {
    let mut bytes = Vec::new();
    value.write_text(&mut bytes);
    String::from_utf8(bytes).unwrap()
}

fn check<T: Writable<Owned = T> + PartialOrd + Debug>(values: impl Strategy<Value = T>) {
    let rng_seed = RngSeed::Fixed(1);
    let config = Config { rng_seed, failure_persistence: None, ..Config::with_cases(1000) };
    let outcome = TestRunner::new(config).run(&(&values, &values), |(a, b)| {
        prop_assert_eq!(encoded(&a).partial_cmp(&encoded(&b)), a.partial_cmp(&b));
        prop_assert!(T::WIDTH.is_none_or(|width| width == encoded(&a).len()));
        let both = [encoded(&a), encoded(&b)].concat();
        let mut input = both.as_slice();
        prop_assert_eq!(T::decode(&mut input).unwrap(), a);
        prop_assert_eq!(T::decode(&mut input).unwrap(), b);
        prop_assert!(input.is_empty());
        Ok(())
    });
    outcome.unwrap();
}

fn bytes() -> impl Strategy<Value = Vec<u8>> {
    vec(prop_oneof![Just(0), Just(1), Just(0xff)], 0..4)
}

#[test]
fn encodings_sort_as_the_values_do() {
    const TEXT: &str = "[\0aé]{0,3}";
    check(any::<(bool, i16, u32)>());
    check(any::<i64>());
    check(any::<u64>());
    check(any::<(i8, i128, [u8; 2])>());
    check(-1e9..1e9_f64);
    check(-1e9..1e9_f32);
    check((bytes(), TEXT, any::<Option<u8>>()));
    check(vec(vec(-1..2_i32, 0..3), 0..3));
    check(vec("[\0a]{0,90}".prop_map(Reverse), 0..3));
    check((TEXT, bytes()).prop_map(|(name, rank)| Pair { name, rank: Reverse(rank) }));
    check(prop_oneof![
        Just(Shape::Dot),
        (-1..2_i8, bytes()).prop_map(|(slope, bytes)| Shape::Line(slope, bytes)),
        TEXT.prop_map(|name| Shape::Named { name }),
    ]);
}

#[test]
fn floats_sort_as_in_java() {
    let ascending = [f64::NEG_INFINITY, -0.0, 0.0, f64::INFINITY, -f64::NAN];
    assert!(ascending.map(|value| encoded(&value)).is_sorted_by(|a, b| a < b));
}

#[test]
fn text_forms() {
    assert_eq!(text((true, -3_i64, u64::MAX, 1e10_f64)), "true\t-3\t18446744073709551615\t1.0E10");
    assert_eq!(text(Pair { name: "a".into(), rank: Reverse(vec![1, 2]) }), "a\t1,2");
    assert_eq!(text(Shape::Line(-1, b"xy".to_vec())), "Line\t-1\txy");
    assert_eq!(text((None::<i32>, [0_u8, 171])), "\t00 ab");
}

#[test]
fn hashes_are_hadoops() {
    assert_eq!([hash_code("a"), hash_code("hello"), hash_code("é")], [128, 127791473, -1017]);
    assert_eq!(hash_code(&b"hello".to_vec()), 127791473);
    assert_eq!(
        [hash_code(&-7_i32), hash_code(&((1_i64 << 32) + 5)), hash_code(&5_u64)],
        [-7, 5, 5]
    );
    assert_eq!([hash_code(&true), hash_code(&false), hash_code(&())], [0, 1, 0]);
}

#[test]
fn broken_encodings_are_errors() {
    assert!(Shape::decode(&mut &[3][..]).unwrap_err().to_string().contains("no variant number 3"));
    assert!(String::decode(&mut &b"no end"[..]).is_err());
    assert!(u32::decode(&mut &[1, 2][..]).is_err());
}
