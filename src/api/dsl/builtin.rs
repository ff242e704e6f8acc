use crate::api::column::{Column, columns};
functions! { avg(a) count(a) max(a) min(a) sum(a) round(a) array(;a) transform(a,b) row_number() explode(a) }
