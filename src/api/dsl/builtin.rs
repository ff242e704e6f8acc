//! The built-in functions with their required parameters. `UPDATE=1 cargo test generated` makes this file.

use crate::api::column::{Column, columns};

// Conditional and miscellaneous
functions! {
    and(a, b) assert_true(condition) between(input, lower, upper) coalesce(; values) current_catalog()
    current_database() current_schema() current_user() session_user() user() decode(; values) equal_null(a, b)
    greatest(; values) grouping(key) grouping_id(; keys) r#if(condition, then, otherwise) r#in(value; candidates)
    input_file_name() isnotnull(value) isnull(value) least(; values) monotonically_increasing_id() not(a)
    nullif(value, unwanted) nullifzero(value) nvl(value, fallback) ifnull(value, fallback) nvl2(test, present, absent)
    or(a, b) raise_error(message) session_window(timecolumn, gapduration) spark_partition_id() r#typeof(value) version()
    window(timecolumn, windowduration) window_time(span) zeroifnull(value)
}

// Numbers
functions! {
    r#mod(left, right) abs(value) acos(x) acosh(x) asin(x) asinh(x) atan(x) atan2(y, x) atanh(x) bigint(x) bin(value)
    binary(x) bit_count(value) bit_get(value, position) getbit(value, position) bitmap_bit_position(value)
    bitmap_bucket_number(value) bitmap_count(bitmap) boolean(x) bround(x) cbrt(x) ceil(x) ceiling(x)
    conv(digits, from_base, to_base) cos(x) cosh(x) cot(x) csc(x) date(x) decimal(x) degrees(x) div(left, right)
    double(x) e() exp(x) expm1(x) factorial(n) float(x) floor(x) format_number(number, format) hash(; values) hex(value)
    hypot(x, y) int(x) isnan(x) ln(x) log(base) log10(x) log1p(x) log2(x) nanvl(x, other) negative(value) pi()
    pmod(left, right) positive(value) power(base, exponent) pow(base, exponent) radians(x) rand() random() randn()
    randstr(length) rint(x) round(x) sec(x) shiftleft(value, bits) shiftright(value, bits)
    shiftrightunsigned(value, bits) sign(x) signum(x) sin(x) sinh(x) smallint(x) sqrt(x) string(x) tan(x) tanh(x)
    time(x) timestamp(x) tinyint(x) to_char(value, format) to_varchar(value, format) to_number(text, format)
    try_add(left, right) try_divide(left, right) try_mod(left, right) try_multiply(left, right)
    try_subtract(left, right) try_to_number(text, format) unhex(digits) uniform(min, max) uuid()
    width_bucket(value, start, end, buckets) xxhash64(; values)
}

// Strings
functions! {
    aes_decrypt(expr, key) aes_encrypt(expr, key) array_join(array, delimiter) ascii(str) base64(bin) bit_length(expr)
    btrim(str) chr(n) char(n) concat_ws(sep; values) contains(left, right) crc32(expr) elt(; values)
    encode(str, charset) endswith(left, right) find_in_set(str, str_array) format_string(strfmt; values)
    printf(strfmt; values) from_base32(str) hmac(key, message) ilike(str, pattern) initcap(str) instr(str, substr)
    is_valid_utf8(str) jaro_winkler_similarity(str1, str2) left(str, len) length(expr) len(expr) char_length(expr)
    character_length(expr) levenshtein(str1, str2) like(str, pattern) locate(substr, str) position(substr, str)
    lower(str) lcase(str) lpad(str, len) ltrim(first) luhn_check(str) make_valid_utf8(str) mask(str) md5(expr)
    octet_length(expr) overlay(input, replacement, pos) parse_url(url, parttoextract) quote(str)
    regexp_count(str, regexp) regexp_extract(str, regexp) regexp_extract_all(str, regexp) regexp_instr(str, regexp)
    regexp_replace(str, regexp, rep) regexp_substr(str, regexp) repeat(str, n) replace(str, search) right(str, len)
    rlike(str, regexp) regexp(str, regexp) regexp_like(str, regexp) rpad(str, len) rtrim(first) sentences(str)
    sha1(expr) sha(expr) sha2(expr, bitlength) soundex(str) space(n) split(str, regex)
    split_part(str, delimiter, partnum) startswith(left, right) substring(str, pos) substr(str, pos)
    substring_index(str, delim, count) to_base32(bin) to_binary(str) translate(input, from, to) trim(first)
    try_aes_decrypt(expr, key) try_parse_url(url, parttoextract) try_to_binary(str) try_url_decode(str)
    try_validate_utf8(str) unbase64(str) upper(str) ucase(str) url_decode(str) url_encode(str) validate_utf8(str)
}

// Dates and times
functions! {
    add_months(date, months) convert_timezone(source, target) current_date() curdate() current_time()
    current_timestamp() now() current_timezone() date_add(date, days) dateadd(date, days)
    date_format(timestamp, pattern) date_from_unix_date(days) date_sub(date, days) date_trunc(unit, timestamp)
    datediff(end, start) date_diff(end, start) day(date) dayofmonth(date) dayname(date) dayofweek(date) dayofyear(date)
    extract(field, source) date_part(field, source) datepart(field, source) from_unixtime(seconds)
    from_utc_timestamp(timestamp, zone) hour(time) last_day(date) localtimestamp() make_date(year, month, day)
    make_dt_interval() make_interval() make_time(hour, minute, second) make_timestamp(year) make_timestamp_ltz(year)
    make_timestamp_ntz(year) make_ym_interval() minute(time) month(date) monthname(date) months_between(end, start)
    next_day(date, weekday) quarter(date) second(time) time_bucket(width, timestamp) time_diff(unit, start, end)
    time_from_micros(microseconds) time_from_millis(milliseconds) time_from_seconds(seconds) time_to_micros(time)
    time_to_millis(time) time_to_seconds(time) time_trunc(unit, time) timestamp_micros(microseconds)
    timestamp_millis(milliseconds) timestamp_seconds(seconds) timestampadd(unit, count, timestamp)
    timestampdiff(unit, start, end) to_date(text) to_time(text) to_timestamp(text) to_timestamp_ltz(text)
    to_timestamp_ntz(text) to_unix_timestamp(time) to_utc_timestamp(timestamp, zone) trunc(date, unit)
    try_make_interval() try_make_timestamp(year) try_make_timestamp_ltz(year) try_make_timestamp_ntz(year)
    try_to_date(text) try_to_time(text) try_to_timestamp(text) unix_date(date) unix_micros(timestamp)
    unix_millis(timestamp) unix_seconds(timestamp) unix_timestamp() weekday(date) weekofyear(date) year(date)
}

// Arrays, maps and structs
functions! {
    aggregate(expr, start, merge) reduce(expr, start, merge) array(; values) array_append(array, element)
    array_compact(array) array_contains(array, value) array_distinct(array) array_except(array1, array2)
    array_insert(array, pos, value) array_intersect(array1, array2) array_max(array) array_min(array)
    array_position(array, element) array_prepend(array, element) array_remove(array, element)
    array_repeat(element, count) array_size(array) array_sort(array) array_union(array1, array2)
    arrays_overlap(array1, array2) arrays_zip(; arrays) concat(; values) element_at(collection, key) exists(expr, pred)
    filter(expr, func) flatten(arrayofarrays) forall(expr, pred) get(array, index) map(; keys_and_values)
    map_concat(; maps) map_contains_key(map, key) map_entries(map) map_filter(expr, func) map_from_arrays(keys, values)
    map_from_entries(arrayofentries) map_keys(map) map_values(map) map_zip_with(map1, map2, function)
    named_struct(; names_and_values) reverse(value) sequence(start, stop) shuffle(array) size(expr) cardinality(expr)
    slice(array, start, length) sort_array(array) str_to_map(text) r#struct(; values) transform(expr, func)
    transform_keys(expr, func) transform_values(expr, func) try_element_at(collection, key)
    vector_cosine_similarity(array1, array2) vector_inner_product(array1, array2) vector_l2_distance(array1, array2)
    vector_norm(vector) vector_normalize(vector) zip_with(left, right, func)
}

// JSON, CSV and VARIANT
functions! {
    from_csv(csvstr, schema) from_json(jsonstr, schema) get_json_object(json_txt, path) is_valid_variant(v)
    is_variant_null(expr) json_array_length(jsonarray) json_object_keys(json_object) parse_json(jsonstr)
    schema_of_csv(csv) schema_of_json(json) schema_of_variant(v) schema_of_variant_agg(v) to_csv(expr) to_json(expr)
    to_variant_object(expr) try_parse_json(jsonstr) try_variant_array_append(v, path, val) try_variant_get(v, path)
    try_variant_insert(v, path, val) try_variant_set(v, path, val) variant_array_append(v, path, val)
    variant_delete(; values) variant_get(v, path) variant_insert(v, path, val) variant_set(v, path, val)
    variant_strip_nulls(v)
}

// Aggregates
functions! {
    any_value(expr) approx_count_distinct(expr) approx_percentile(expr, percentage) percentile_approx(expr, percentage)
    avg(expr) mean(expr) bit_and(expr) bit_or(expr) bit_xor(expr) bitmap_and_agg(bitmap) bitmap_construct_agg(position)
    bitmap_or_agg(bitmap) bool_and(expr) every(expr) bool_or(expr) any(expr) some(expr) collect_list(expr)
    array_agg(expr) collect_set(expr) collect_union(array) corr(y, x) count_if(condition) covar_pop(y, x)
    covar_samp(y, x) first(expr) first_value(expr) histogram_numeric(expr, nb) kurtosis(expr) last(expr)
    last_value(expr) listagg(expr) string_agg(expr) max(expr) max_by(x, y) median(expr) min(expr) min_by(x, y) mode()
    percentile(expr, percentage) percentile_cont(percentage) percentile_disc(percentage) regr_avgx(y, x) regr_avgy(y, x)
    regr_count(y, x) regr_intercept(y, x) regr_r2(y, x) regr_slope(y, x) regr_sxx(y, x) regr_sxy(y, x) regr_syy(y, x)
    skewness(expr) stddev_pop(expr) stddev_samp(expr) stddev(expr) std(expr) sum(expr) try_avg(expr) try_sum(expr)
    var_pop(expr) var_samp(expr) variance(expr) vector_avg(vector) vector_sum(vector)
}

// Windows
functions! {
    counter_diff(value) cume_dist() dense_rank(; ignored) lag(input) lead(input) nth_value(input, offset) ntile()
    percent_rank(; ignored) rank(; ignored) row_number()
}

// Generators
functions! {
    explode(collection) explode_outer(collection) inline(input) inline_outer(input) json_tuple(; values)
    posexplode(collection) posexplode_outer(collection) stack(; values) variant_explode(input)
    variant_explode_outer(input)
}
