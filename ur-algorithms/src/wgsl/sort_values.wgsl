// Moves the values of a sort of pairs. A value of one word travels itself, and a larger one as its index.

@group(0) @binding(2) var<storage> input_values: array<array<u32, VALUE_WORDS>>;
@group(0) @binding(3) var<storage, read_write> output_values: array<array<u32, VALUE_WORDS>>;

fn values_len() -> u32 { return arrayLength(&input_values); }

fn take_value(at: u32) -> u32 {
    if VALUE_WORDS == 1 { return input_values[at][0]; }
    return at;
}

fn put_value(at: u32, taken: u32) {
    if VALUE_WORDS == 1 { output_values[at][0] = taken; } else { output_values[at] = input_values[taken]; }
}
