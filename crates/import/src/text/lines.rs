//! Splits a stream into lines, in bounded memory.

use std::borrow::Cow;

/// A longer line is read in pieces. Config dumps on one line stay well below it.
const LONGEST_LINE: usize = 1 << 16;

/// A line ends at a line feed, or at the carriage return with which a progress bar redraws itself.
#[derive(Default)]
pub struct Lines {
    unfinished: Vec<u8>,
}

impl Lines {
    /// Hands each finished line that is not empty to `read`, without its colours.
    pub fn feed(&mut self, bytes: &[u8], mut read: impl FnMut(&str)) {
        for piece in bytes.chunks(LONGEST_LINE) {
            let Some(last_end) = memchr::memrchr2(b'\n', b'\r', piece) else {
                self.unfinished.extend_from_slice(piece);
                if self.unfinished.len() >= LONGEST_LINE {
                    self.flush(&mut read);
                }
                continue;
            };
            self.unfinished.extend_from_slice(&piece[..last_end]);
            self.flush(&mut read);
            self.unfinished.extend_from_slice(&piece[last_end + 1..]);
        }
    }

    fn flush(&mut self, mut read: impl FnMut(&str)) {
        let text = std::str::from_utf8(&self.unfinished)
            .map_or_else(|_| String::from_utf8_lossy(&self.unfinished), Cow::Borrowed);
        let mut text = without_colours(&text);
        // A paste from a web page has no-break spaces.
        if memchr::memmem::find(text.as_bytes(), "\u{a0}".as_bytes()).is_some() {
            text = text.replace('\u{a0}', " ").into();
        }
        let mut start = 0;
        for end in memchr::memchr2_iter(b'\n', b'\r', text.as_bytes()).chain([text.len()]) {
            if end > start {
                read(&text[start..end]);
            }
            start = end + 1;
        }
        self.unfinished.clear();
    }
}

/// Drops ANSI control sequences: an escape, `[`, parameters and a letter.
pub fn without_colours(text: &str) -> Cow<'_, str> {
    if memchr::memchr(0x1b, text.as_bytes()).is_none() {
        return Cow::Borrowed(text);
    }
    let mut pieces = text.split('\x1b');
    let mut plain = String::with_capacity(text.len());
    plain.extend(pieces.next());
    plain.extend(pieces.map(|piece| {
        let Some(sequence) = piece.strip_prefix('[') else { return piece };
        let rest = sequence.trim_start_matches(|c: char| matches!(c, '0'..='9' | ';' | '?'));
        rest.strip_prefix(|c: char| c.is_ascii_alphabetic()).unwrap_or(rest)
    }));
    Cow::Owned(plain)
}
