//! Diagnostics: what is wrong with a source, and where. Every stage of the compiler returns them.
//! `Module` turns one into an error that shows the file, line, column and source line.

use std::fmt::Write;
use std::iter;

use ur_core::{Error, ErrorKind};

use super::source::{Position, Sources, Span};

/// The most characters of a source line that are shown before a span, and from its start on.
const CONTEXT: usize = 100;

pub(crate) type CompileResult<T = ()> = Result<T, Diagnostic>;

/// Boxed, since nearly every function of the compiler returns a result with this as its error.
#[derive(Debug)]
pub(crate) struct Diagnostic(Box<Report>);

#[derive(Debug)]
struct Report {
    kind: ErrorKind,
    message: String,
    span: Span,
    /// Other places that explain the error, each with what it is.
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

impl Diagnostic {
    pub(crate) fn new(span: Span, message: impl Into<String>) -> Self {
        let (kind, message) = (ErrorKind::BuildFailed, message.into());
        Self(Box::new(Report { kind, message, span, labels: Vec::new(), notes: Vec::new() }))
    }

    /// Reports valid WGSL, or another implementation's extension, that this compiler does not
    /// support. `what` ends with "is" or "are".
    pub(crate) fn unsupported(span: Span, what: &str) -> Self {
        let mut diagnostic = Self::new(span, format!("{what} not supported"));
        diagnostic.0.kind = ErrorKind::Unsupported;
        diagnostic
    }

    /// Gives the diagnostic this span, unless it has one already.
    pub(crate) fn or_span(mut self, span: Span) -> Self {
        if !self.0.span.is_defined() {
            self.0.span = span;
        }
        self
    }

    pub(crate) fn with_label(mut self, span: Span, label: impl Into<String>) -> Self {
        self.0.labels.push((span, label.into()));
        self
    }

    pub(crate) fn with_note(mut self, note: impl Into<String>) -> Self {
        self.0.notes.push(note.into());
        self
    }

    pub(crate) fn into_error(self, sources: &Sources) -> Error {
        let Report { kind, message, span, labels, notes } = *self.0;
        let first = sources.position(span);
        let mut text = match &first {
            Some(at) => {
                format!("{}:{}:{}: {message}{}", at.name, at.line, at.column(), excerpt(at, span))
            }
            None => format!("{}: {message}", sources.names()),
        };
        for (span, label) in labels {
            let Some(at) = sources.position(span) else { continue };
            if first.as_ref().is_none_or(|first| first.name != at.name) {
                let _ = write!(text, "\n    --> {}:{}:{}", at.name, at.line, at.column());
            }
            let _ = write!(text, "{} {label}", excerpt(&at, span));
        }
        for note in notes {
            let _ = write!(text, "\n      = {note}");
        }
        Error::new(kind, text)
    }
}

/// The source line of a span, and below it a line that marks the span.
fn excerpt(at: &Position<'_>, span: Span) -> String {
    let before = at.before.chars().skip(at.column().saturating_sub(CONTEXT + 1));
    let marked = at.rest.get(..span.range().len()).unwrap_or(at.rest).chars().count();
    let indent = before.clone().map(|character| if character == '\t' { character } else { ' ' });
    let marks: String = indent.chain(iter::repeat_n('^', marked.clamp(1, CONTEXT))).collect();
    let shown: String = before.chain(at.rest.chars().take(CONTEXT)).collect();
    format!("\n{:>5} | {shown}\n      | {marks}", at.line)
}
