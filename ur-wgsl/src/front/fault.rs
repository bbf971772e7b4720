//! What is wrong with a source, and showing where.

use std::fmt::Write;
use std::iter;

use naga::{Span, WithSpan};
use ur_core::{Error, ErrorKind};

/// Of a longer line, only so many characters before the place and after it are shown.
const CONTEXT: usize = 100;

pub(crate) type Checked<T = ()> = Result<T, Fault>;

#[derive(Debug)]
pub(crate) struct Fault {
    kind: ErrorKind,
    message: String,
    /// The first is where the fault is.
    places: Vec<(Span, String)>,
    notes: Vec<String>,
}

/// Returns a [`Fault`] at a span, with a formatted message.
macro_rules! fail {
    ($span:expr, $($message:tt)+) => {
        return Err($crate::front::Fault::new($span, format!($($message)+)))
    };
}
pub(crate) use fail;

/// An error's own text and that of each cause.
fn causes(error: &dyn std::error::Error) -> Vec<String> {
    iter::successors(Some(error), |it| it.source()).map(ToString::to_string).collect()
}

impl Fault {
    pub(crate) fn new(span: Span, message: impl Into<String>) -> Self {
        let places = vec![(span, String::new())];
        Self { kind: ErrorKind::BuildFailed, message: message.into(), places, notes: Vec::new() }
    }

    /// Valid WGSL, or naga's, that is left out here.
    pub(crate) fn unsupported(span: Span, what: &str) -> Self {
        Self { kind: ErrorKind::Unsupported, ..Self::new(span, format!("{what} not supported")) }
    }

    /// The same for one of naga's statements or expressions, by the name of its variant.
    pub(crate) fn left_out(sort: &str, it: &dyn std::fmt::Debug) -> Self {
        let name =
            String::from_iter(format!("{it:?}").chars().take_while(|it| it.is_alphanumeric()));
        Self::unsupported(Span::UNDEFINED, &format!("the {sort} {name} is"))
    }

    pub(crate) fn of(span: Span, error: &dyn std::error::Error) -> Self {
        Self::new(span, causes(error).join(": "))
    }

    pub(crate) fn of_parser(error: &naga::front::wgsl::ParseError) -> Self {
        Self {
            places: error.labels().map(|(span, label)| (span, label.to_owned())).collect(),
            notes: error.notes().map(str::to_owned).collect(),
            ..Self::new(Span::UNDEFINED, error.message())
        }
    }

    /// naga lists the whole function first, and its handles mean nothing to a reader.
    pub(crate) fn of_validator(error: &WithSpan<naga::valid::ValidationError>) -> Self {
        let innermost = error.spans().map(|(span, _)| *span).filter(Span::is_defined).last();
        let mut causes = causes(error.as_inner());
        let message = causes.pop().unwrap_or_default();
        Self { notes: causes, ..Self::new(innermost.unwrap_or_default(), message) }
    }

    /// Puts it here, unless it has a place.
    pub(crate) fn or_at(mut self, span: Span) -> Self {
        if !self.places.iter().any(|(span, _)| span.is_defined()) {
            self.places = vec![(span, String::new())];
        }
        self
    }

    pub(crate) fn with_note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    pub(crate) fn into_error(self, name: &str, source: &str) -> Error {
        let mut places = self
            .places
            .iter()
            .filter_map(|(span, label)| Some((Place::of(source, span.to_range()?)?, label)))
            .peekable();
        let mut text = match places.peek() {
            Some((Place { line, column, .. }, _)) => {
                format!("{name}:{line}:{column}: {}", self.message)
            }
            None => format!("{name}: {}", self.message),
        };
        for (Place { line, shown, marks, .. }, label) in places {
            let _ = write!(
                text,
                "\n{line:>5} | {shown}\n      | {}",
                format!("{marks} {label}").trim_end()
            );
        }
        for note in &self.notes {
            let _ = write!(text, "\n      = {note}");
        }
        Error::new(self.kind, text)
    }
}

struct Place {
    line: usize,
    /// In characters, from 1.
    column: usize,
    shown: String,
    marks: String,
}

impl Place {
    fn of(source: &str, bytes: std::ops::Range<usize>) -> Option<Self> {
        let (before, rest) = source.split_at_checked(bytes.start)?;
        let line = 1 + before.matches(['\n', '\r']).count() - before.matches("\r\n").count();
        let (before, rest) =
            (before.rsplit(['\n', '\r']).next()?, rest.split(['\n', '\r']).next()?);
        let column = before.chars().count() + 1;
        let before = before.chars().skip(column.saturating_sub(CONTEXT + 1));
        let marked = rest.get(..bytes.len()).unwrap_or(rest).chars().count().clamp(1, CONTEXT);
        let indent = before.clone().map(|it| if it == '\t' { it } else { ' ' });
        Some(Self {
            line,
            column,
            shown: before.chain(rest.chars().take(CONTEXT)).collect(),
            marks: indent.chain(iter::repeat_n('^', marked)).collect(),
        })
    }
}
