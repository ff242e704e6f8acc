//! Errors that carry Spark's error class and, where known, the place in the statement.

use std::fmt;

/// The result of anything in Zeolite that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A range of bytes in the text of a statement. The default, empty span means "no known place".
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Span {
    /// The first byte.
    pub start: usize,
    /// One past the last byte.
    pub end: usize,
}

/// A failure, with a class such as `DIVIDE_BY_ZERO` and a message for people.
///
/// ```
/// let statement = "SELECT di FROM range(3)";
/// let error = zeolite::Session::new().sql(statement).unwrap_err();
/// assert_eq!(error.class(), "UNRESOLVED_COLUMN");
/// assert_eq!(error.span().map(|span| &statement[span.start..span.end]), Some("di"));
/// ```
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    class: &'static str,
    message: String,
    span: Option<Span>,
}

impl Error {
    /// Makes an error of the given class.
    #[cold]
    pub fn new(class: &'static str, message: impl Into<String>) -> Error {
        Error(Box::new(Details { class, message: message.into(), span: None }))
    }

    /// Refuses something that Spark has and Zeolite lacks; `what` names it.
    pub(crate) fn unsupported(what: impl fmt::Display) -> Error {
        Error::new("UNSUPPORTED_FEATURE", format!("{what} is not supported"))
    }

    /// Reports a broken assumption of the engine, which is never the user's fault.
    pub(crate) fn internal(message: impl fmt::Display) -> Error {
        Error::new("INTERNAL_ERROR", message.to_string())
    }

    /// Says where the error is, unless a more exact place is known already.
    pub(crate) fn at(mut self, span: Span) -> Error {
        if self.0.span.is_none() && span.end > span.start {
            self.0.span = Some(span);
        }
        self
    }

    /// Replaces the place, for an error that arose in other text, such as the definition of a view.
    pub(crate) fn moved_to(mut self, span: Span) -> Error {
        self.0.span = None;
        self.at(span)
    }

    /// Spark's error class where it has one, such as `UNRESOLVED_COLUMN`.
    pub fn class(&self) -> &'static str {
        self.0.class
    }

    /// What went wrong, without the class.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The place in the statement that caused the error.
    pub fn span(&self) -> Option<Span> {
        self.0.span
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "error[{}]: {}", self.0.class, self.0.message)
    }
}

impl std::error::Error for Error {}

impl From<arrow::error::ArrowError> for Error {
    fn from(error: arrow::error::ArrowError) -> Error {
        Error::internal(error)
    }
}

/// The end of a message that proposes the candidates most like `name`; empty if none is close.
pub fn did_you_mean<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    const LEAST_LIKENESS: f64 = 0.75;
    let name = name.to_lowercase();
    let mut close: Vec<(f64, &str)> = candidates
        .into_iter()
        .map(|candidate| {
            let lower = candidate.to_lowercase();
            let last_part = lower.rsplit('.').next().unwrap_or(&lower);
            (strsim::jaro_winkler(&name, last_part), candidate)
        })
        .filter(|(likeness, _)| *likeness >= LEAST_LIKENESS)
        .collect();
    close.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
    close.dedup();
    let names: Vec<String> = close.iter().take(3).map(|(_, name)| format!("`{name}`")).collect();
    if names.is_empty() { String::new() } else { format!("; did you mean {}?", names.join(" or ")) }
}

/// Makes an [`Error`] from a class and a format string: `error!(DIVIDE_BY_ZERO, "cannot divide {n} by zero")`.
macro_rules! error {
    ($class:ident, $($message:tt)+) => {
        $crate::error::Error::new(stringify!($class), format!($($message)+))
    };
}

/// Returns early with an [`error!`].
macro_rules! bail {
    ($($error:tt)+) => {
        return Err($crate::error::error!($($error)+))
    };
}

pub(crate) use {bail, error};
