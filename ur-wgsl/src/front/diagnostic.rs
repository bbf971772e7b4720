//! Diagnostics: what is wrong with a source, and where. Every stage of the compiler returns them,
//! with naga's spans. `Module` turns one into an error that shows the file, line, column and source
//! line.

use std::fmt::Write;
use std::iter;

use naga::{Span, WithSpan};
use ur_core::{Error, ErrorKind};

/// The most characters of a source line that are shown before a span, and from its start on.
const CONTEXT: usize = 100;

pub(crate) type CompileResult<T = ()> = Result<T, Diagnostic>;

#[derive(Debug)]
pub(crate) struct Diagnostic {
    kind: ErrorKind,
    message: String,
    /// Spans with their labels. The first is the location of the error.
    labels: Vec<(Span, String)>,
    notes: Vec<String>,
}

/// Returns from the function with a [`Diagnostic`] at a span, with a formatted message.
macro_rules! fail {
    ($span:expr, $($message:tt)+) => {
        return Err($crate::front::Diagnostic::new($span, format!($($message)+)))
    };
}
pub(crate) use fail;

/// The message of an error, followed by the message of each of its causes.
fn causes(error: &dyn std::error::Error) -> Vec<String> {
    iter::successors(Some(error), |error| error.source()).map(ToString::to_string).collect()
}

impl Diagnostic {
    pub(crate) fn new(span: Span, message: impl Into<String>) -> Self {
        let labels = vec![(span, String::new())];
        Self { kind: ErrorKind::BuildFailed, message: message.into(), labels, notes: Vec::new() }
    }

    /// Reports valid WGSL, or an extension of naga's, that this compiler does not support.
    pub(crate) fn unsupported(span: Span, what: &str) -> Self {
        Self { kind: ErrorKind::Unsupported, ..Self::new(span, format!("{what} not supported")) }
    }

    /// Reports an unsupported naga statement or expression, by the name of its variant.
    pub(crate) fn unsupported_variant(kind: &str, variant: &dyn std::fmt::Debug) -> Self {
        let name: String = format!("{variant:?}")
            .chars()
            .take_while(|character| character.is_alphanumeric())
            .collect();
        Self::unsupported(Span::UNDEFINED, &format!("the {kind} {name} is"))
    }

    pub(crate) fn from_error(span: Span, error: &dyn std::error::Error) -> Self {
        Self::new(span, causes(error).join(": "))
    }

    pub(crate) fn from_parser(error: &naga::front::wgsl::ParseError) -> Self {
        Self {
            labels: error.labels().map(|(span, label)| (span, label.to_owned())).collect(),
            notes: error.notes().map(str::to_owned).collect(),
            ..Self::new(Span::UNDEFINED, error.message())
        }
    }

    /// Keeps only the innermost span, and no labels: naga lists the whole function first, and its
    /// labels name handles that mean nothing to a reader.
    pub(crate) fn from_validator(error: &WithSpan<naga::valid::ValidationError>) -> Self {
        let innermost = error.spans().map(|(span, _)| *span).filter(Span::is_defined).last();
        let mut causes = causes(error.as_inner());
        let message = causes.pop().unwrap_or_default();
        Self { notes: causes, ..Self::new(innermost.unwrap_or_default(), message) }
    }

    /// Gives the diagnostic this span, unless it has one already.
    pub(crate) fn or_span(mut self, span: Span) -> Self {
        if !self.labels.iter().any(|(span, _)| span.is_defined()) {
            self.labels = vec![(span, String::new())];
        }
        self
    }

    pub(crate) fn with_note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    pub(crate) fn into_error(self, name: &str, source: &str) -> Error {
        let mut labels = self
            .labels
            .iter()
            .filter_map(|(span, label)| Some((Excerpt::of(source, span.to_range()?)?, label)))
            .peekable();
        let mut text = match labels.peek() {
            Some((Excerpt { line, column, .. }, _)) => {
                format!("{name}:{line}:{column}: {}", self.message)
            }
            None => format!("{name}: {}", self.message),
        };
        for (Excerpt { line, shown, marks, .. }, label) in labels {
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

struct Excerpt {
    line: usize,
    /// The column in characters, counted from 1.
    column: usize,
    shown: String,
    marks: String,
}

impl Excerpt {
    fn of(source: &str, bytes: std::ops::Range<usize>) -> Option<Self> {
        let (before, rest) = source.split_at_checked(bytes.start)?;
        let line = 1 + before.matches(['\n', '\r']).count() - before.matches("\r\n").count();
        let (before, rest) =
            (before.rsplit(['\n', '\r']).next()?, rest.split(['\n', '\r']).next()?);
        let column = before.chars().count() + 1;
        let before = before.chars().skip(column.saturating_sub(CONTEXT + 1));
        let marked = rest.get(..bytes.len()).unwrap_or(rest).chars().count().clamp(1, CONTEXT);
        let indent =
            before.clone().map(|character| if character == '\t' { character } else { ' ' });
        Some(Self {
            line,
            column,
            shown: before.chain(rest.chars().take(CONTEXT)).collect(),
            marks: indent.chain(iter::repeat_n('^', marked)).collect(),
        })
    }
}
