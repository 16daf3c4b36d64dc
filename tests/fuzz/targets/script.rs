//! Launch scripts, which the shell reader follows on paper.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| -> libfuzzer_sys::Corpus {
    flopcast_fuzz::check_file(&[b"#!/bin/bash\n", bytes].concat(), "launch")
});
