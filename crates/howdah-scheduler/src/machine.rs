//! Tells when two host names stand for one machine.

use std::borrow::Cow;
use std::net::IpAddr;

/// What the names of one machine have in common. A file system tends to say `Node7.example.org`
/// where a tracker says `node7`. An address is kept whole.
pub(crate) fn machine(host: &str) -> Cow<'_, str> {
    let short = match host.split_once('.') {
        Some((short, _)) if host.parse::<IpAddr>().is_err() => short,
        _ => host,
    };
    match short.bytes().any(|byte| byte.is_ascii_uppercase()) {
        true => short.to_ascii_lowercase().into(),
        false => short.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_that_start_alike_are_different_machines() {
        assert_ne!(machine("10.0.0.1"), machine("10.0.0.2"));
    }
}
