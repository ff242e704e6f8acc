pub struct KeyFilter;
