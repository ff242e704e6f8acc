//! What running queries share: workers, cancellation and memory.

mod cancel;

pub use cancel::Cancellation;
