//! The shortcuts for plain values against `serde_arrow`.

use std::fmt::Debug;

use fastrand::Rng;
use serde::{Deserialize, Serialize};

use super::*;
use crate::vector::Batch;
use crate::vector::testing::random_column;

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Size {
    Small,
    #[serde(rename = "XL")]
    Large,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Meters(f32);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Parcel {
    id: u64,
    floor: Option<i8>,
    length: Meters,
    weight: Option<f64>,
    label: Option<String>,
    size: Size,
    is_paid: bool,
}

/// It writes its fields in another order than it reads them, and not always all.
#[derive(Debug, Serialize, Deserialize)]
struct Crossed {
    #[serde(rename(serialize = "b"), skip_serializing_if = "Option::is_none")]
    a: Option<i32>,
    #[serde(rename(serialize = "a"))]
    b: Option<i32>,
}

fn parcel(random: &mut Rng) -> Parcel {
    let floats = [f64::NAN, -0.0, f64::INFINITY, f64::MIN_POSITIVE, random.f64()];
    Parcel {
        id: random.choice([0, 7, i64::MAX as u64]).unwrap(),
        floor: random.bool().then(|| random.i8(..)),
        length: Meters(random.choice(floats).unwrap() as f32),
        weight: random.choice(floats).filter(|_| random.bool()),
        label: random.bool().then(|| "é1".repeat(random.usize(..9))),
        size: random.choice([Size::Small, Size::Large]).unwrap(),
        is_paid: random.bool(),
    }
}

/// As text, in which NaN equals itself, or the class of the error.
fn decoded<T: DeserializeOwned + Debug>(decoder: &Decoder, batch: &Batch, step: usize) -> Result<String, &'static str> {
    let (mut rows, mut values) = (decoder.rows(batch).unwrap(), Vec::<T>::new());
    while rows.decode(step, &mut values).map_err(|error| error.class())? {}
    Ok(format!("{values:?}"))
}

fn assert_round_trip<T: Serialize + DeserializeOwned + Debug>(items: &[T], step: usize) {
    let shape = Shape::of::<T>().unwrap();
    let [plain, general] = [shape.plain_arrays(items).unwrap(), shape.arrays(items).unwrap()]
        .map(|arrays| shape.batch(&arrays, items.len()).unwrap());
    assert_eq!(plain.to_arrays().unwrap(), general.to_arrays().unwrap());
    assert_eq!(decoded::<T>(&Decoder::new(&shape.columns, Some(&shape)), &plain, step), Ok(format!("{items:?}")));
}

#[test]
fn plain_values_make_the_library_s_columns_and_come_back() {
    for seed in 0..100 {
        let mut random = Rng::with_seed(seed);
        let (parcels, step) =
            (Vec::from_iter((0..random.usize(..40)).map(|_| parcel(&mut random))), random.usize(1..50));
        assert_round_trip(&parcels, step);
        assert_round_trip(&Vec::from_iter(parcels.iter().cloned().map(|it| (it.floor, it.size, it.length))), step);
        assert_round_trip(&Vec::from_iter(parcels.into_iter().map(|it| it.label)), step);
    }
}

#[test]
fn fields_are_written_by_name() {
    let (shape, items) =
        (Shape::of::<Crossed>().unwrap(), [Crossed { a: Some(1), b: Some(2) }, Crossed { a: None, b: Some(3) }]);
    let rows =
        decoded::<(Option<i32>, Option<i32>)>(&Decoder::new(&shape.columns, None), &shape.encode(&items).unwrap(), 9);
    assert_eq!(rows.unwrap(), "[(Some(2), Some(1)), (Some(3), None)]");
}

#[test]
fn any_columns_give_the_library_s_values_or_its_error() {
    fn compare<T: DeserializeOwned + Debug>(fields: &[Field], batch: &Batch) {
        let (shortcut, library) = (Decoder::new(fields, Some(&Shape::of::<T>().unwrap())), Decoder::new(fields, None));
        assert_eq!(decoded::<T>(&shortcut, batch, 7), decoded::<T>(&library, batch, usize::MAX), "{fields:?}");
    }
    let types = [Type::Boolean, Type::Int, Type::BigInt, Type::Double, Type::String];
    for seed in 0..400 {
        let mut random = Rng::with_seed(seed);
        let fields = ["b", "a"].map(|name| Field::new(name, random.choice(&types).unwrap().clone()));
        let rows = random.usize(..20);
        let batch = Batch::new(fields.iter().map(|field| random_column(&mut random, &field.ty, rows)).collect(), rows);
        compare::<Crossed>(&fields, &batch);
        compare::<(i64, String)>(&fields, &batch);
        compare::<(Option<u8>, Option<f32>)>(&fields, &batch);
        compare::<(Option<bool>, Option<u64>)>(&fields, &batch);
        compare::<(Option<char>, Option<Size>)>(&fields, &batch);
    }
}
