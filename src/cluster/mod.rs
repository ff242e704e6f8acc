//! Running a query on several machines.

#[expect(dead_code, reason = "tasks will call it")]
mod travel;
