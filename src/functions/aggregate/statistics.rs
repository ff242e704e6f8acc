//! Variance, shape, correlation and linear regression.

use arrow::array::BooleanArray;
use arrow::compute::nullif;

use super::count::Count;
use super::moments::{self, Moments, Pairs, Shape, Spread};
use super::sum::Overflow;
use super::{Aggregator, arguments, average};
use crate::error::Result;
use crate::functions::{Call, Definition, Function};
use crate::types::Type;

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["var_samp", "variance"],
        params: "expr",
        doc: "The sample variance; NULL for fewer than two values.",
        examples: &[("var_samp(x) FROM VALUES 1, 3, NULL, 5 AS t(x)", "4.0")],
        definition: Definition::Aggregate(|call| bind(call, sample_variance)),
    },
    Function {
        names: &["var_pop"],
        params: "expr",
        doc: "The population variance.",
        examples: &[("var_pop(x) FROM VALUES 1, 5 AS t(x)", "4.0")],
        definition: Definition::Aggregate(|call| bind(call, |Spread { n, m2, .. }| Some(m2 / n))),
    },
    Function {
        names: &["stddev_samp", "stddev", "std"],
        params: "expr",
        doc: "The sample standard deviation; NULL for fewer than two values.",
        examples: &[("stddev(x) FROM VALUES 1, 3, NULL, 5 AS t(x)", "2.0")],
        definition: Definition::Aggregate(|call| bind(call, |spread| sample_variance(spread).map(f64::sqrt))),
    },
    Function {
        names: &["stddev_pop"],
        params: "expr",
        doc: "The population standard deviation.",
        examples: &[("stddev_pop(x) FROM VALUES 1, 5 AS t(x)", "2.0")],
        definition: Definition::Aggregate(|call| bind(call, |Spread { n, m2, .. }| Some((m2 / n).sqrt()))),
    },
    Function {
        names: &["skewness"],
        params: "expr",
        doc: "The population skewness; NULL if the values are all equal.",
        examples: &[("skewness(x) FROM VALUES 1, 3, NULL, 5 AS t(x)", "0.0")],
        definition: Definition::Aggregate(|call| {
            bind(call, |Shape { spread: Spread { n, m2, .. }, m3, .. }| ratio(n.sqrt() * m3, (m2 * m2 * m2).sqrt()))
        }),
    },
    Function {
        names: &["kurtosis"],
        params: "expr",
        doc: "The population's excess kurtosis; NULL if the values are all equal.",
        examples: &[("kurtosis(x) FROM VALUES 1, 3, NULL, 5 AS t(x)", "-1.5")],
        definition: Definition::Aggregate(|call| {
            bind(call, |Shape { spread: Spread { n, m2, .. }, m4, .. }| Some(ratio(n * m4, m2 * m2)? - 3.0))
        }),
    },
    Function {
        names: &["covar_samp"],
        params: "y, x",
        doc: "The sample covariance. As in all statistics of pairs, a pair with a NULL is left out.",
        examples: &[("covar_samp(y, x) FROM VALUES (3, 1), (7, 3), (NULL, 9) AS t(y, x)", "4.0")],
        definition: Definition::Aggregate(|call| bind(call, |Pairs { x, products, .. }| ratio(products, x.n - 1.0))),
    },
    Function {
        names: &["covar_pop"],
        params: "y, x",
        doc: "The population covariance.",
        examples: &[("covar_pop(y, x) FROM VALUES (3, 1), (7, 3), (NULL, 9) AS t(y, x)", "2.0")],
        definition: Definition::Aggregate(|call| bind(call, |Pairs { x, products, .. }| Some(products / x.n))),
    },
    Function {
        names: &["corr"],
        params: "y, x",
        doc: "Pearson's correlation coefficient; NULL if either side is constant.",
        examples: &[("corr(y, x) FROM VALUES (3, 1), (7, 3), (NULL, 9) AS t(y, x)", "1.0")],
        definition: Definition::Aggregate(|call| {
            bind(call, |Pairs { y, x, products }| ratio(products, (y.m2 * x.m2).sqrt()))
        }),
    },
    Function {
        names: &["regr_slope"],
        params: "y, x",
        doc: "The slope of the least-squares line; NULL if `x` is constant.",
        examples: &[("regr_slope(y, x) FROM VALUES (3, 1), (7, 3), (NULL, 9) AS t(y, x)", "2.0")],
        definition: Definition::Aggregate(|call| bind(call, slope)),
    },
    Function {
        names: &["regr_intercept"],
        params: "y, x",
        doc: "Where the least-squares line meets `x = 0`; NULL if `x` is constant.",
        examples: &[("regr_intercept(y, x) FROM VALUES (3, 1), (7, 3), (NULL, 9) AS t(y, x)", "1.0")],
        definition: Definition::Aggregate(|call| {
            bind(call, |pairs: Pairs| Some(pairs.y.mean - slope(pairs)? * pairs.x.mean))
        }),
    },
    Function {
        names: &["regr_r2"],
        params: "y, x",
        doc: "The share of the variance of `y` that the least-squares line explains; NULL if `x` is constant.",
        examples: &[("regr_r2(y, x) FROM VALUES (3, 1), (7, 3), (NULL, 9) AS t(y, x)", "1.0")],
        definition: Definition::Aggregate(|call| bind(call, determination)),
    },
    Function {
        names: &["regr_sxx"],
        params: "y, x",
        doc: "The sum of the squared distances of `x` from its mean.",
        examples: &[("regr_sxx(y, x) FROM VALUES (3, 1), (7, 3), (NULL, 9) AS t(y, x)", "2.0")],
        definition: Definition::Aggregate(|call| bind(call, |pairs: Pairs| Some(pairs.x.m2))),
    },
    Function {
        names: &["regr_syy"],
        params: "y, x",
        doc: "The sum of the squared distances of `y` from its mean.",
        examples: &[("regr_syy(y, x) FROM VALUES (3, 1), (7, 3), (NULL, 9) AS t(y, x)", "8.0")],
        definition: Definition::Aggregate(|call| bind(call, |pairs: Pairs| Some(pairs.y.m2))),
    },
    Function {
        names: &["regr_sxy"],
        params: "y, x",
        doc: "The sum of the products of the distances of `y` and `x` from their means.",
        examples: &[("regr_sxy(y, x) FROM VALUES (3, 1), (7, 3), (NULL, 9) AS t(y, x)", "4.0")],
        definition: Definition::Aggregate(|call| bind(call, |pairs: Pairs| Some(pairs.products))),
    },
    Function {
        names: &["regr_count"],
        params: "y, x",
        doc: "Counts the pairs without a NULL.",
        examples: &[("regr_count(y, x) FROM VALUES (3, 1), (7, 3), (NULL, 9) AS t(y, x)", "2")],
        definition: Definition::Aggregate(|call| {
            require_numbers(call).map(|()| Aggregator::new(Type::BigInt, Count::default))
        }),
    },
    Function {
        names: &["regr_avgx"],
        params: "y, x",
        doc: "The mean of `x` in the pairs without a NULL.",
        examples: &[("regr_avgx(y, x) FROM VALUES (3, 1), (7, 3), (NULL, 9) AS t(y, x)", "2.0")],
        definition: Definition::Aggregate(|call| bind_mean(call, 1)),
    },
    Function {
        names: &["regr_avgy"],
        params: "y, x",
        doc: "The mean of `y` in the pairs without a NULL.",
        examples: &[("regr_avgy(y, x) FROM VALUES (3, 1), (7, 3), (NULL, 9) AS t(y, x)", "5.0")],
        definition: Definition::Aggregate(|call| bind_mean(call, 0)),
    },
];

fn bind<M: Moments>(call: &mut Call, statistic: fn(M) -> Option<f64>) -> Result<Aggregator> {
    call.coerce_to(&[Type::Double])?;
    Ok(moments::aggregator(statistic))
}

fn ratio(dividend: f64, divisor: f64) -> Option<f64> {
    (divisor != 0.0).then(|| dividend / divisor)
}

fn sample_variance(spread: Spread) -> Option<f64> {
    ratio(spread.m2, spread.n - 1.0)
}

fn slope(pairs: Pairs) -> Option<f64> {
    ratio(pairs.products, pairs.x.m2)
}

fn determination(Pairs { y, x, products }: Pairs) -> Option<f64> {
    match (x.m2, y.m2) {
        (0.0, _) => None,
        (_, 0.0) => Some(1.0),
        _ => Some(products * products / (y.m2 * x.m2)),
    }
}

fn require_numbers(call: &mut Call) -> Result<()> {
    (0..2).try_for_each(|index| arguments::number_or(call, index, |_| false, "a number").map(drop))
}

fn bind_mean(call: &mut Call, index: usize) -> Result<Aggregator> {
    require_numbers(call)?;
    Ok(average::bind(call, index, Overflow::Fail)?.preparing(move |args| {
        Ok(vec![match args[1 - index].nulls() {
            Some(others) => nullif(&args[index].to_array()?, &BooleanArray::new(!others.inner(), None))?.into(),
            None => args[index].clone(),
        }])
    }))
}
