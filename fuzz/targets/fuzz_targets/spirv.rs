//! Any bytes give an error or a `spirv.module`, which prints, and gives an error or a binary again.

#![no_main]

use spirula::backend::spirv::{DeserializeOptions, SerializeOptions, deserialize, serialize, to_words};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(words) = to_words(bytes) else { return };
    for unstructured in [false, true] {
        match deserialize(&words, &DeserializeOptions { unstructured, ..DeserializeOptions::default() }) {
            Ok(m) => drop((m.to_string(), serialize(&m, m.root(), &SerializeOptions::default()))),
            Err(error) => drop(error.to_string()),
        }
    }
});
