//! Estimates a text's tokens with no tokenizer, from its runs of letters, digits and other signs.
//!
//! The weights are a least-squares fit to the mean count of the tokenizers of Llama 3, Qwen and
//! Mistral NeMo. docs/datasets.md gives the error on other text.

/// A kind of UTF-8 byte: hundredths of a token for starting a run of that kind, and for each byte.
/// No two kinds have the same weights, so the weights also tell where a run starts.
type Weights = [u8; 2];

const fn weights(byte: u8) -> Weights {
    match byte {
        b' ' | b'\t' => [11, 4],
        b'\n' | b'\r' => [92, 0],
        b'a'..=b'z' => [43, 9],
        b'A'..=b'Z' => [58, 13],
        b'0'..=b'9' => [78, 68],
        // Punctuation.
        ..0x80 => [62, 18],
        // A character of several bytes is counted by its first.
        0x80..0xC0 => [0, 0],
        // Accented Latin, Greek, Cyrillic, Hebrew and Arabic.
        0xC0..0xE0 => [0, 31],
        // Chinese and Japanese, and their punctuation.
        0xE3..0xEA | 0xEF => [0, 73],
        // Korean.
        0xEA..0xEE => [0, 75],
        // These two are assumed: Indic scripts, Thai and symbols, and then emoji.
        0xE0..0xE3 | 0xEE => [0, 100],
        0xF0.. => [0, 200],
    }
}

/// A lookup is several times faster than the branches.
static WEIGHTS: [Weights; 256] = {
    let (mut table, mut byte) = ([[0; 2]; 256], 0);
    while byte < table.len() {
        table[byte] = weights(byte as u8);
        byte += 1;
    }
    table
};

pub fn estimate(text: &[u8]) -> f64 {
    let (mut hundredths, mut previous) = (0, [0; 2]);
    for &byte in text {
        let kind @ [start, each] = WEIGHTS[usize::from(byte)];
        hundredths += u64::from(each) + u64::from(start) * u64::from(kind != previous);
        previous = kind;
    }
    hundredths as f64 / 100.0
}
