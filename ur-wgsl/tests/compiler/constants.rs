//! Constant and override expressions. `const_assert` checks their values, which are worked out by hand
//! from the specification.

use ur_wgsl::Module;

use crate::{accepted, refused, source};

const ENABLE: &str = "enable f16, wgpu_f64;";

/// Each line is an expression, then ` = ` and its value. A value that ends in `~` is approximate.
#[track_caller]
fn each_equals(lines: &str) {
    for line in lines.trim().lines() {
        let (expression, value) = line.trim().rsplit_once(" = ").unwrap();
        let test = match value.strip_suffix('~') {
            Some(value) => format!("distance({expression}, {value}) < 1e-4"),
            None => format!("all(({expression}) == ({value}))"),
        };
        accepted(&format!("{ENABLE} const_assert {test};"));
        refused(&format!("{ENABLE} const_assert !({test});"), &["assertion is false"]);
    }
}

#[test]
fn literals_and_conversions() {
    each_equals(
        "0x1.8p1 + 0X.8 + 0x1p-1f + 0x1f = 35
        1. + .5 + 1e1 + 2f + 25E-1 = 16
        0x1.00000000000008000001p0 = 1 + 0x1p-52
        0x1p-1074 * 0x1p1023 = 0x1p-51
        18446744073709551615lu + 2 = 1
        16777217f = 16777216
        2049.0000001h = 2050
        f16(1e-7) = 0x1p-23
        u32(4000000000) + u32(-1i) = 3999999999
        vec3(i32(-2.7), i32(1e30f), i32(1e30)) = vec3(-2, 2147483520, 2147483647)
        vec2(u32(-1.5), u32(true)) = vec2(0, 1)
        vec2(i64(-1i), i64(4294967295u)) = vec2(-1, 4294967295)
        vec2<bool>(vec2(0.0, -3.0)) = vec2(false, true)
        vec4(vec2(1, 2.5), 3, 4).yw = vec2(2.5, 4)",
    );
}

#[test]
fn operators() {
    each_equals(
        "vec4(7 / 2, -7 / 2, -7 % 2, 7 % -2) = vec4(3, -3, -1, 1)
        7 / 2.0 + -7.5 % 2 = 2
        3e38f % -3 = 0
        60000h % -0.25h = 0
        2147483647i + 1 = -2147483648
        vec2(0u - 1, 65536u * 65537) = vec2(4294967295, 65536)
        9223372036854775806 + 1 = 0x7fffffffffffffff
        vec4(1 << 40, -8 >> 1, -1 >> 100, ~5) = vec4(1099511627776, -4, -1, -6)
        vec2(~5u, 0xf0u ^ 0x3c) = vec2(4294967290, 0xcc)
        16777216f + 1 + 1 = 16777216
        vec2(1, 2) * mat2x2(1, 2, 3, 4) = vec2(5, 11)
        mat3x2(1, 2, 3, 4, 5, 6) * vec3(1, 0, 2) = vec2(11, 14)
        (mat2x2(1, 2, 3, 4) * mat3x2(1, 0, 0, 1, 1, 1) - mat3x2f())[2] = vec2(4, 6)
        array(vec2(1, 2), vec2(3, 4.5))[1].yx = vec2(4.5, 3)
        array<array<u32, 9>, 9>()[8][8] = 0
        true || 1 / 0 == 1 = true
        false && array(1, 2)[2 + 3] == 1 = false",
    );
}

#[test]
fn numeric_built_ins() {
    each_equals(
        "vec4(abs(-2147483647i - 1), sign(-4), min(3, -1), clamp(9, 1, 4)) = vec4(-2147483648, -1, -1, 4)
        vec4(ceil(-1.5), floor(-1.5), trunc(-1.5), fract(-1.25)) = vec4(-1, -2, -1, 0.75)
        round(vec3(0.5, 1.5, 2.5)) = vec3(0, 2, 2)
        vec4(mix(2, 10, 0.25), step(1, 1), saturate(7), fma(2, 3, 4)) = vec4(4, 1, 1, 10)
        smoothstep(vec2(0, 1), vec2(4, 0), vec2(1, 0.25)) = vec2(0.15625, 0.84375)
        vec4(sqrt(9), inverseSqrt(4), pow(2, 10), ldexp(1.5, 4)) = vec4(3, 0.5, 1024, 24)
        vec4(exp(1), exp2(0.5), log(10), log2(10)) = vec4(2.71828, 1.41421, 2.30259, 3.32193)~
        vec4(sin(1), cos(1), tan(1), atan2(1, -1)) = vec4(0.84147, 0.5403, 1.55741, 2.35619)~
        vec4(asin(0.5), acos(0.5), atan(1), radians(90)) = vec4(0.5236, 1.0472, 0.7854, 1.5708)~
        vec4(sinh(1), cosh(1), tanh(1), degrees(1)) = vec4(1.1752, 1.54308, 0.76159, 57.29578)~
        vec3(asinh(1), acosh(2), atanh(0.5)) = vec3(0.88137, 1.31696, 0.54931)~
        vec2(frexp(20h).fract, modf(-6.75h).fract) = vec2(0.625, -0.75)
        frexp(vec3(20, 0, 0x1p-1074)).exp = vec3(5, 0, -1073)
        quantizeToF16(1.0004f) = 1
        select(vec2(1, 2), vec2(3, 4), vec2(true, any(vec2(false)))) = vec2(3, 2)
        vec3(dot(vec2(1, 2), vec2(3, 4)), length(vec2(3, 4)), distance(1, 4)) = vec3(11, 5, 3)
        normalize(vec2(3, 4)) = vec2(0.6, 0.8)~
        cross(vec3(1, 2, 3), vec3(4, 5, 6)) = vec3(-3, 6, -3)
        reflect(vec2(1, -1), vec2(0, 1)) + faceForward(vec2(1, 2), vec2(1), vec2(1)) = vec2(0, -1)
        refract(vec2(0.6, -0.8), vec2(0, 1), 0.5) = vec2(0.3, -0.95394)~
        determinant(mat3x3(2, 0, 1, 1, 3, 2, 1, 1, 4)) = 18
        transpose(mat2x3(1, 2, 3, 4, 5, 6))[2] = vec2(3, 6)",
    );
}

#[test]
fn built_ins_of_bits() {
    each_equals(
        "vec3(countOneBits(-1), countLeadingZeros(1), countTrailingZeros(0)) = vec3(32, 31, 32)
        vec3(firstLeadingBit(-1), firstLeadingBit(-9), firstTrailingBit(12)) = vec3(-1, 3, 2)
        vec3(firstLeadingBit(0u), reverseBits(6u), insertBits(0xffffu, 5, 4, 4)) = vec3(0xffffffff, 0x60000000, 0xff5f)
        vec3(extractBits(0xf0, 4, 4), extractBits(0x70, 4, 4), extractBits(-1, 32, 0)) = vec3(-1, 7, 0)
        vec2(countLeadingZeros(1lu), reverseBits(1lu) >> 60) = vec2(63, 8)
        vec2(bitcast<u32>(2.5f), bitcast<u32>(0xffffffff)) = vec2(0x40200000, 0xffffffff)
        bitcast<u32>(vec2(1, -2)) = 0xc0003c00
        bitcast<vec2u>(1lf) + bitcast<u32>(vec2h(0, 1)) = vec2(0x3c000000, 0x7bf00000)
        vec2(dot4I8Packed(0xff02, 0x0304), i32(dot4U8Packed(0xff02, 0x0304))) = vec2(5, 773)
        pack4x8unorm(vec4(0, 1, 0.5, 7)) = 0xff80ff00
        pack4x8snorm(vec4(-7, 1, 0.5, 0)) = 0x00407f81
        vec3(pack2x16unorm(vec2(1, 0)), pack2x16snorm(vec2(0, -1)), pack2x16float(vec2(1, -2))) = vec3(0xffff, 0x80010000, 0xc0003c00)
        vec2(pack4xI8(vec4(-1, 256, 2, 3)), pack4xI8Clamp(vec4(-200, 200, 0, 0))) = vec2(0x030200ff, 0x7f80)
        vec2(pack4xU8(vec4(257, 0, 0, 0)), pack4xU8Clamp(vec4(257, 0, 0, 0))) = vec2(1, 255)
        unpack4x8snorm(0x80817f00) + unpack4x8unorm(0xff) = vec4(1, 1, -1, -1)
        vec4(unpack2x16snorm(0x7fff8000), unpack2x16unorm(0xffff)) = vec4(-1, 1, 1, 0)
        unpack2x16float(0x42003800) = vec2(0.5, 3)
        unpack4xI8(0x80ff) + vec4i(unpack4xU8(0x80ff)) = vec4(254, 0, 0, 0)",
    );
}

#[test]
fn a_value_that_its_type_cannot_hold_is_an_error() {
    for expression in [
        "9223372036854775807 + 1",
        "9223372036854775808",
        "1 << 63",
        "1i << 31",
        "0xffffffffu << 1",
        "(-2147483647i - 1) / -1",
        "(-2147483647i - 1) % -1",
        "1 % 0",
        "1.0 / 0",
        "1e38f * 10",
        "1e308 * 10",
        "1e39f",
        "0x1p99999999999999999999",
        "f16(70000f)",
        "65504h + 32",
        "u32(-1)",
        "i32(2147483648)",
        "vec2u(1, -1)",
        "sqrt(-1)",
        "log(0)",
        "acos(2)",
        "normalize(vec2f())",
        "ldexp(0f, 129)",
        "smoothstep(1, 1, 1)",
        "quantizeToF16(1e5f)",
        "pack2x16float(vec2(1e5))",
        "bitcast<f32>(0x7f800000)",
        "array(1, 2)[2]",
        "true && 1 / 0 == 1",
    ] {
        refused(&format!("{ENABLE}\nconst A = {expression};"), &["a.wgsl:2:"]);
    }
}

#[test]
fn an_override_expression_is_checked_when_it_has_its_values() {
    let declarations = "override K: u32; override QUOTIENT = 12 / K; override UNUSED: u32;";
    let compile = |body, constants: &[_]| {
        Module::named("a.wgsl", &source(declarations, body)).unwrap().compile("main", constants)
    };
    for (body, wrong, place) in [
        ("out[0] = i / K;", 0.0, "a.wgsl:4:10"),
        ("out[0] = QUOTIENT;", 0.0, "a.wgsl:1:38"),
        ("out[0] = array(1u, 2u)[K];", 2.0, "a.wgsl:4:10"),
        ("out[0] = u32(1 << K);", 31.0, "a.wgsl:4:14"),
        ("out[0] = clamp(i, K, 1);", 2.0, "a.wgsl:4:10"),
    ] {
        compile(body, &[("K", 1.0)]).unwrap();
        let error = compile(body, &[("K", wrong)]).unwrap_err();
        assert!(
            error.message().starts_with(place) && error.message().contains("override"),
            "{error}"
        );
    }
    compile("if K != 0 && 12 / K > i { out[0] = 1; }", &[("K", 0.0)]).unwrap();
    compile("out[0] = QUOTIENT;", &[("K", 0.0), ("QUOTIENT", 1.0)]).unwrap();
}
