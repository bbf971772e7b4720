//! The text of a module, which may come from several named sources, and places in it. The sources
//! are kept end to end in one string, so that a [`Span`] is two offsets whatever file it is in.

use std::ops::Range;

/// The characters that end a line in WGSL. `\r\n` counts as one line ending.
pub(super) const LINE_ENDS: [char; 7] =
    ['\n', '\x0b', '\x0c', '\r', '\u{85}', '\u{2028}', '\u{2029}'];

/// A range of bytes in a module's text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Span {
    pub(crate) start: u32,
    pub(crate) end: u32,
}

impl Span {
    /// Stands for no place.
    pub(crate) const UNDEFINED: Self = Self { start: 0, end: 0 };

    pub(crate) fn is_defined(self) -> bool {
        self != Self::UNDEFINED
    }

    /// The span from the start of this one to the end of `last`.
    pub(crate) fn to(self, last: Self) -> Self {
        Self { start: self.start, end: last.end }
    }

    pub(crate) fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

impl From<Range<usize>> for Span {
    fn from(range: Range<usize>) -> Self {
        Self { start: range.start as u32, end: range.end as u32 }
    }
}

/// The sources of one module.
#[derive(Debug, Default, Hash)]
pub(crate) struct Sources {
    text: String,
    /// Each source's name, and its part of `text`.
    files: Vec<(String, Range<usize>)>,
    /// The offset in `text` at which each line starts.
    lines: Vec<usize>,
}

/// Where a span starts, as an editor shows it.
pub(crate) struct Position<'a> {
    /// The name of the source.
    pub(crate) name: &'a str,
    /// The line in that source, counted from 1.
    pub(crate) line: usize,
    /// The text of the line before the span.
    pub(crate) before: &'a str,
    /// The text from the start of the span to the end of the line.
    pub(crate) rest: &'a str,
}

impl Position<'_> {
    /// The column in characters, counted from 1.
    pub(crate) fn column(&self) -> usize {
        self.before.chars().count() + 1
    }
}

impl Sources {
    /// Appends a source.
    pub(crate) fn push(&mut self, name: String, source: &str) {
        let start = self.text.len();
        self.lines.push(start);
        for (at, ending) in source.match_indices(LINE_ENDS) {
            if !source[at..].starts_with("\r\n") {
                self.lines.push(start + at + ending.len());
            }
        }
        self.text.push_str(source);
        self.files.push((name, start..self.text.len()));
        // The end of one source is then a different offset from the start of the next.
        self.text.push('\n');
    }

    /// All the text, which spans are offsets into.
    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    /// The names of all sources, for an error that has no place in one of them.
    pub(crate) fn names(&self) -> String {
        self.files.iter().map(|(name, _)| &**name).collect::<Vec<_>>().join(", ")
    }

    /// The text of each source, with the offset at which it starts.
    pub(super) fn texts(&self) -> impl Iterator<Item = (usize, &str)> {
        self.files.iter().map(|(_, range)| (range.start, &self.text[range.clone()]))
    }

    pub(crate) fn position(&self, span: Span) -> Option<Position<'_>> {
        let at = span.is_defined().then_some(span.start as usize)?;
        let file = self.files.partition_point(|(_, range)| range.start <= at).checked_sub(1)?;
        let (name, range) = &self.files[file];
        let [first, line] = [range.start, at]
            .map(|offset| self.lines.partition_point(|&start| start <= offset) - 1);
        let end = self.lines.get(line + 1).map_or(range.end, |&next| next.min(range.end));
        Some(Position {
            name,
            line: line - first + 1,
            before: self.text.get(self.lines[line]..at)?,
            rest: self.text.get(at..end)?.trim_end_matches(LINE_ENDS),
        })
    }
}
