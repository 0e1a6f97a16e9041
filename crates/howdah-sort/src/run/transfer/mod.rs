//! One partition of several maps as a stream of bytes, for another machine.
//!
//! ```text
//! map:     | number of segments, or GONE | CRC-32 | segment | segment | ...
//! segment: | codec | bytes | plain bytes | records | largest block | CRC-32 | blocks, as stored |
//! ```
//!
//! Numbers are 64 bits wide. The sender only copies, and the receiver checks everything: so the
//! checksum that the map wrote covers the disk, the sender and the network alike.

mod check;
mod intake;
mod loan;
mod outgoing;
#[cfg(test)]
mod tests;

use std::io::Read;

use anyhow::anyhow;
pub use intake::Intake;
pub(super) use intake::verify;
pub use loan::Loan;
pub use outgoing::Outgoing;

const GONE: u64 = u64::MAX;

/// Why a map's output did not arrive.
#[derive(Debug, thiserror::Error)]
pub enum TransferError {
    /// The sender does not have it. The stream goes on with the next map, as after no other error.
    #[error("it is no longer there")]
    Gone,
    /// What arrived is not what a map writes.
    #[error("it is corrupt: {0}")]
    Corrupt(&'static str),
    /// The stream failed or ended early.
    #[error("{0:#}")]
    Broken(anyhow::Error),
    /// The receiver could not keep it.
    #[error("{0:#}")]
    Local(anyhow::Error),
}

fn put_header(out: &mut Vec<u8>, numbers: &[u64]) {
    let start = out.len();
    out.extend(numbers.iter().flat_map(|number| number.to_le_bytes()));
    out.extend(crc32fast::hash(&out[start..]).to_le_bytes());
}

fn read_header<const N: usize>(input: &mut dyn Read) -> Result<[u64; N], TransferError> {
    let (mut numbers, mut checksum) = ([[0; 8]; N], [0; 4]);
    fill(input, numbers.as_flattened_mut())?;
    fill(input, &mut checksum)?;
    let is_intact = crc32fast::hash(numbers.as_flattened()) == u32::from_le_bytes(checksum);
    require(is_intact, "a header fails its checksum")?;
    Ok(numbers.map(u64::from_le_bytes))
}

fn fill(input: &mut dyn Read, buffer: &mut [u8]) -> Result<(), TransferError> {
    let broken = |error| TransferError::Broken(anyhow!("the transfer broke off: {error}"));
    input.read_exact(buffer).map_err(broken)
}

fn require(holds: bool, otherwise: &'static str) -> Result<(), TransferError> {
    if holds { Ok(()) } else { Err(TransferError::Corrupt(otherwise)) }
}
