//! Compiles text to SPIR-V inside WebAssembly, where there are no threads, files or clocks. `run.mjs` drives it.

use std::cell::RefCell;

thread_local! {
    /// The text on its way in, and then the binary or the error on its way out.
    static EXCHANGE: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

/// Makes the exchanged bytes this long, and gives their address.
#[unsafe(no_mangle)]
pub extern "C" fn exchange(length: usize) -> *mut u8 {
    EXCHANGE.with_borrow_mut(|bytes| {
        bytes.resize(length, 0);
        bytes.as_mut_ptr()
    })
}

/// Gives the length of the binary, or that of the error as a negative number.
#[unsafe(no_mangle)]
pub extern "C" fn compile() -> isize {
    let text = String::from_utf8_lossy(&EXCHANGE.take()).into_owned();
    let (bytes, sign) = match spirula::compile(text, &Default::default()) {
        Ok(spirv) => (spirv.bytes(), 1),
        Err(error) => (error.to_string().into_bytes(), -1),
    };
    let length = bytes.len().cast_signed();
    EXCHANGE.set(bytes);
    sign * length
}
