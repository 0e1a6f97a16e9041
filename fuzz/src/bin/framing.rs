#![no_main]

use std::io::{Cursor, Read};

use howdah_format::codec::{Packer, decoder};
use howdah_job::Codec;

const LIMIT_BYTES: usize = 1 << 20;

// The reader of files and the reader of whole values must agree.
libfuzzer_sys::fuzz_target!(|stored: &[u8]| {
    for codec in [Codec::Snappy, Codec::Lz4] {
        let (mut streamed, mut unpacked) = (Vec::new(), Vec::new());
        let reader = decoder(codec, Box::new(Cursor::new(stored.to_vec()))).unwrap();
        let read = reader.take(LIMIT_BYTES as u64 + 1).read_to_end(&mut streamed);
        if Packer::new(codec).decompress(stored, LIMIT_BYTES, &mut unpacked).is_ok() {
            assert!(read.is_ok() && streamed == unpacked && unpacked.len() <= LIMIT_BYTES);
        }
    }
});
