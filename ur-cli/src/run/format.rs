//! File formats that `ur run` neither reads into a buffer nor writes from one, and must not take for raw data.
//!
//! A kernel would compute on such a file's header or text and report success. They are recognised by
//! name and by content, as a pipe has no telling name. `bytes:FILE` skips this check.

use std::path::Path;

const TABLE: &str = "a table of numbers as text, such as .csv";
const ZIP: &str = "a zip archive, such as .npz";
const PNG: &str = "a PNG picture, which only a texture takes";
const HDF5: &str = "an HDF5 file";

const EXTENSIONS: [(&str, &str); 6] = [
    ("csv", TABLE),
    ("tsv", TABLE),
    ("npz", ZIP),
    ("png", PNG),
    ("h5", HDF5),
    ("gz", "compressed with gzip"),
];

pub(super) const PNG_SIGNATURE: &[u8] = b"\x89PNG\r\n\x1a\n";

const SIGNATURES: [(&[u8], &str); 3] =
    [(b"PK\x03\x04", ZIP), (PNG_SIGNATURE, PNG), (b"\x89HDF\r\n\x1a\n", HDF5)];

/// How much of a file is looked at to tell whether it is text.
const SAMPLE_BYTES: usize = 64 << 10;

pub(super) fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found.eq_ignore_ascii_case(extension))
}

/// Describes the unsupported format that the file's name stands for, if any.
pub(super) fn unsupported_name(path: &Path) -> Option<&'static str> {
    let found = EXTENSIONS.iter().find(|(extension, _)| has_extension(path, extension));
    found.map(|(_, format)| *format)
}

/// Describes the unsupported format that these bytes are in, if any.
pub(super) fn unsupported_content(bytes: &[u8]) -> Option<&'static str> {
    let found = SIGNATURES.iter().find(|(signature, _)| bytes.starts_with(signature));
    found.map(|(_, format)| *format).or_else(|| is_table(bytes).then_some(TABLE))
}

/// Whether the bytes are text with several numbers, and at least half of its lines are mostly numbers.
/// That leaves room for titles, headers and labels, but not for prose.
fn is_table(bytes: &[u8]) -> bool {
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes[..bytes.len().min(SAMPLE_BYTES)]);
    if text.contains(|character: char| character.is_control() && !character.is_whitespace()) {
        return false;
    }
    let (mut lines, mut numeric_lines, mut all_numbers) = (0, 0, 0);
    for line in text.split(['\n', '\r']) {
        let is_separator =
            |character: char| character.is_whitespace() || ",;|\"'[]".contains(character);
        let fields = || line.split(is_separator).filter(|field| !field.is_empty());
        let numbers = fields().filter(|field| field.parse::<f64>().is_ok()).count();
        lines += usize::from(fields().next().is_some());
        numeric_lines += usize::from(numbers > 0 && 2 * numbers >= fields().count());
        all_numbers += numbers;
    }
    all_numbers > 1 && 2 * numeric_lines >= lines
}
