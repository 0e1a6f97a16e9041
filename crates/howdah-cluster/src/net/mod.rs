//! How the parts of a cluster reach and trust each other.
//!
//! A server proves itself with a certificate whose fingerprint its clients already hold, and a
//! client with a secret in each request. Only on loopback is there no TLS.

mod cluster_file;
#[cfg(feature = "daemons")]
mod guard;
#[cfg(feature = "daemons")]
mod identity;
#[cfg(feature = "daemons")]
mod listener;
mod peer;
mod pinning;
mod secret;
#[cfg(all(test, feature = "daemons"))]
pub(crate) mod tests;

use std::net::IpAddr;

pub use cluster_file::ClusterFile;
#[cfg(feature = "daemons")]
pub(crate) use cluster_file::save_private;
#[cfg(feature = "daemons")]
pub(crate) use guard::admit;
#[cfg(feature = "daemons")]
pub use guard::{MAX_REQUEST_BYTES, Refusal, guard};
#[cfg(feature = "daemons")]
pub use identity::Identity;
#[cfg(feature = "daemons")]
pub use listener::Listener;
pub use peer::{Peer, if_there, is_transient, status_of};
pub use secret::Secret;

/// The host and port of `HOST`, `HOST:PORT` or `[IPV6]:PORT`, if `address` is one of these.
fn split_address(address: &str) -> Option<(&str, Option<u16>)> {
    let (host, port) = match address.rsplit_once(':') {
        Some((host, port)) if !address.ends_with(']') => (host, Some(port.parse().ok()?)),
        _ => (address, None),
    };
    let is_name = |byte: u8| byte.is_ascii_alphanumeric() || b"-._".contains(&byte);
    let is_host = ip_of(host).is_some() || !host.is_empty() && host.bytes().all(is_name);
    is_host.then_some((host, port))
}

fn ip_of(host: &str) -> Option<IpAddr> {
    match host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        Some(inner) => inner.parse().ok().map(IpAddr::V6),
        None => host.parse().ok().map(IpAddr::V4),
    }
}

fn is_loopback(host: &str) -> bool {
    host == "localhost" || ip_of(host).is_some_and(|ip| ip.is_loopback())
}
