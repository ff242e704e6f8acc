//! Pipelines and operators.

mod window;
