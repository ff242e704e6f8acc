//! The native half of the `zeolite_sql` Python package.
