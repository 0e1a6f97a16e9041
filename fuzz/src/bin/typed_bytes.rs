#![no_main]

use howdah_format::typed_bytes::{Scanner, scan, write_text};

// An item ends in the same place however its bytes arrive, and can then be printed.
libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut scanner = Scanner::default();
    let by_byte = (0..=bytes.len()).find_map(|end| scanner.scan(&bytes[..end]).transpose());
    let at_once = scan(bytes).transpose().map(Result::ok);
    assert_eq!(by_byte.map(Result::ok), at_once);
    if let Some(Some(len)) = at_once {
        write_text(&bytes[..len], &mut Vec::new());
    }
});
