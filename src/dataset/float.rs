//! Floating-point numbers as keys.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

use serde::{Deserialize, Serialize, Serializer};

/// An `f64` to sort, group or join by. As in SQL, the two zeros are equal, and NaN equals itself and comes last.
///
/// ```
/// use zeolite::dataset::Float;
///
/// let sorted = zeolite::Session::new().parallelize([2.5, -1.0, 0.5]).sort_by(|x| Float(*x));
/// assert_eq!(sorted.collect()?, [-1.0, 0.5, 2.5]);
/// # Ok::<(), zeolite::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(transparent)]
pub struct Float(pub f64);

/// Equal keys have the same form, by which a stream finds their state.
impl Serialize for Float {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64(self.canonical())
    }
}

impl Float {
    fn canonical(self) -> f64 {
        // Adding zero turns -0.0 into 0.0.
        if self.0.is_nan() { f64::NAN.abs() } else { self.0 + 0.0 }
    }
}

impl Ord for Float {
    #[inline]
    fn cmp(&self, other: &Float) -> Ordering {
        self.canonical().total_cmp(&other.canonical())
    }
}

impl PartialOrd for Float {
    #[inline]
    fn partial_cmp(&self, other: &Float) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Float {
    #[inline]
    fn eq(&self, other: &Float) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Float {}

impl Hash for Float {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.canonical().to_bits().hash(state);
    }
}
