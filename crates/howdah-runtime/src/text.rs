//! Numbers and users' text, for people to read.

use std::time::Duration;

use indicatif::{HumanBytes, HumanCount};

/// `1.5s`, `2m05s` or `1h02m`: one word, so that scripts can count columns.
pub fn span(time: Duration) -> String {
    match time.as_secs() {
        0..60 => format!("{:.1}s", time.as_secs_f64()),
        seconds @ 60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

/// `1.50 MiB`.
pub fn size(bytes: u64) -> String {
    HumanBytes(bytes).to_string()
}

/// `1,500`.
pub fn number(count: u64) -> String {
    HumanCount(count).to_string()
}

/// `1 map` or `1,500 maps`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", number(count), if count == 1 { "" } else { "s" })
}

/// Rounded down, so that 100% means done.
pub fn percent(fraction: f32) -> String {
    format!("{}%", (fraction * 100.0) as u32)
}

/// Milliseconds since 1970 in this machine's time zone, as `strftime` would put them.
pub fn date(millis: u64, format: &str) -> String {
    let time = i64::try_from(millis).ok().and_then(|ms| jiff::Timestamp::from_millisecond(ms).ok());
    time.map_or_else(
        || "?".to_owned(),
        |time| time.to_zoned(jiff::tz::TimeZone::system()).strftime(format).to_string(),
    )
}

/// Whole lines of users' text, which keep their tabs.
pub fn lines(text: &str) -> String {
    let line = |line: &str| line.split('\t').map(one_line).collect::<Vec<_>>().join("\t") + "\n";
    text.lines().map(line).collect()
}

/// Spells out what a terminal would act on: control characters, and changes of writing direction.
pub fn one_line(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}
