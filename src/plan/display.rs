//! Logical plans as EXPLAIN prints them.
