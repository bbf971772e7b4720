//! Each limit can be reached, and one step beyond it is an error that names it.

use ur_wgsl::Module;
use ur_wgsl::limits::*;

use crate::{OUT, accepted, compile, refused, source};

/// `make(most)` compiles, and `make(most + 1)` is refused with the limit in the message.
#[track_caller]
fn ends_at(most: usize, limit: impl ToString, make: impl Fn(usize) -> String) {
    compile(&make(most)).unwrap_or_else(|error| panic!("{error}"));
    refused(&make(most + 1), &[&limit.to_string()]);
}

#[test]
fn source_size() {
    let short = source("", "");
    ends_at(SOURCE_BYTES, SOURCE_BYTES, |n| short.clone() + &" ".repeat(n - short.len()));
}

#[test]
fn declarations_that_each_use_the_one_before() {
    ends_at(DECLARATIONS, DECLARATIONS, |n| {
        let chain: String = (1..n - 2).map(|k| format!("const C{k} = C{} + 1;", k - 1)).collect();
        source(&format!("const C0 = 0u; {chain}"), &format!("out[0] = C{};", n - 3))
    });
}

#[test]
fn nesting_of_every_sort() {
    let nested = |open: &str, inner: &str, close: &str, n: usize| {
        format!("{}{inner}{}", open.repeat(n), close.repeat(n))
    };
    // The function's own braces are one level.
    ends_at(NESTING - 1, NESTING, |n| {
        source("", &format!("let x = {};", nested("(", "i", ")", n)))
    });
    ends_at(NESTING - 1, NESTING, |n| source("", &nested("{", "_ = i;", "}", n)));
    for deep in [
        format!("out[0] = {};", nested("out[", "0", "]", 100_000)),
        format!("var a: {};", nested("array<", "u32", ",1>", 100_000)),
        nested("if i > 0 {", "", "}", 50_000),
    ] {
        refused(&source("", &deep), &["a.wgsl:4:"]);
    }
    let structs: String = (1..2000).map(|k| format!("struct S{k} {{ a: S{} }}", k - 1)).collect();
    let declarations = format!("struct S0 {{ a: u32 }} {structs} var<workgroup> w: S1999;");
    refused(&source(&declarations, "let x = w; w = x;"), &[&NESTING.to_string()]);
}

#[test]
fn chains_without_brackets() {
    compile(&source("", &format!("out[0] = i{};", " + i".repeat(CHAIN - 8)))).unwrap();
    for long in [
        format!("out[0] = i{};", " + i".repeat(200_000)),
        format!("out[0] = {}i;", "~".repeat(200_000)),
        format!("out[0] = vec2(i){}.x;", ".yx".repeat(200_000)),
    ] {
        refused(&source("", &long), &[&CHAIN.to_string(), "a.wgsl:4:"]);
    }
}

#[test]
fn lists_are_not_chains() {
    let products: Vec<_> = (0..128).map(|k| format!("out[{k}] * out[i + {k}]")).collect();
    compile(&source("", &format!("out[0] = {};", products.join(" + ")))).unwrap();
    let elements: String = (0..CONSTANT_BYTES / 4).map(|k| format!("{k},")).collect();
    compile(&source(&format!("const TABLE = array({elements});"), "out[0] = u32(TABLE[i]);"))
        .unwrap();
    let arms: String = (0..2 * INLINED_NESTING)
        .map(|k| format!("if i == {k} {{ out[0] = {k}; }} else "))
        .collect();
    Module::new(&source("", &format!("{arms} {{}}"))).unwrap().compile("main", &[]).unwrap();
}

#[test]
fn names_parameters_and_the_size_of_a_type() {
    ends_at(NAME_BYTES, NAME_BYTES, |n| source(&format!("const {} = 1;", "a".repeat(n)), ""));
    ends_at(PARAMETERS, PARAMETERS, |n| {
        let members: String = (0..n).map(|k| format!("@location({k}) m{k}: f32,")).collect();
        source(&format!("struct S {{ {members} }} @fragment fn f(s: S) {{}}"), "")
    });
    ends_at(PARAMETERS, PARAMETERS, |n| {
        source(
            &format!("fn f({}) {{}}", (0..n).map(|k| format!("p{k}: u32,")).collect::<String>()),
            "",
        )
    });
    ends_at(TYPE_BYTES as usize / 4, TYPE_BYTES, |n| {
        source(&format!("alias A = array<u32, {n}>;"), "")
    });
    refused(
        &source("struct S { @size(0x7fffffff) a: u32, @align(0x80000000) b: u32 }", ""),
        &[&TYPE_BYTES.to_string()],
    );
}

/// A source whose functions each call the one before as `call` says, with `F` for its name.
fn chain_of_calls(count: usize, call: &str) -> String {
    let level = |k| {
        format!(
            "fn f{k}(x: u32) -> u32 {{ return {}; }}",
            call.replace('F', &format!("f{}", k - 1))
        )
    };
    let all: String = (1..=count).map(level).collect();
    source(
        &format!("fn f0(x: u32) -> u32 {{ return x * x + 1; }} {all}"),
        &format!("out[0] = f{count}(i);"),
    )
}

#[test]
fn calls_that_double_at_each_level() {
    refused(&chain_of_calls(200, "F(F(x))"), &[&INLINED_OPERATIONS.to_string(), "a.wgsl:1:"]);
    // These have more operations than an entry point may compile to, but share them.
    Module::new(&chain_of_calls(17, "F(F(x))")).unwrap().compile("main", &[]).unwrap();
}

#[test]
fn depth_of_calls() {
    // The entry point and the innermost function are two levels.
    ends_at(INLINED_NESTING - 2, INLINED_NESTING, |n| chain_of_calls(n, "F(x)"));
    let deep = format!("{}F(x)", "~".repeat(CHAIN - 2));
    Module::new(&chain_of_calls(INLINED_CHAIN / CHAIN, &deep))
        .unwrap()
        .compile("main", &[])
        .unwrap();
    refused(&chain_of_calls(INLINED_CHAIN / CHAIN + 1, &deep), &[&INLINED_CHAIN.to_string()]);
}

#[test]
fn operations_without_calls() {
    // Each statement is a load, an addition and a store.
    let body = format!("var x = i; {} out[0] = x;", "x+=i;".repeat(OPERATIONS / 3 + 1));
    refused(&source("", &body), &[&OPERATIONS.to_string(), "a.wgsl:4:"]);
}

/// Each of these would take a hundred million steps if its cost were the product of its two counts.
#[test]
fn sources_that_are_large_in_two_ways() {
    const COUNT: usize = 10_000;
    let each = |part: &dyn Fn(usize) -> String| (0..COUNT).map(part).collect::<String>();
    let variables = each(&|k| format!("var v{k}=i;"));
    let table = format!("const T = array({});", each(&|k| format!("{k},")));
    let members = format!("struct S {{ {} }} var<private> s: S;", each(&|k| format!("m{k}:u32,")));
    for (declarations, body) in [
        ("", format!("{variables} loop {{ {} }}", each(&|k| format!("if i>0{{v{k}=i;break;}}")))),
        ("", format!("{variables} {} {{}}", each(&|k| format!("if i>0{{v{k}=i;}}else ")))),
        ("", format!("{variables} {}", each(&|k| format!("while i>0{{v{k}=i;return;}}")))),
        ("", format!("switch i {{ {} default {{}} }}", each(&|k| format!("case {k}{{}}")))),
        (&table, each(&|_| "_=T[i];".into())),
        (&members, each(&|k| format!("s.m{k}=i;"))),
    ] {
        accepted(&source(declarations, &body));
    }
}

#[test]
fn memory_of_each_space() {
    let array =
        |space: &str, n| source(&format!("{space} a: array<vec4u, {n}>;"), "out[i] = a[out[i]].x;");
    for (space, bytes) in [
        ("var<workgroup>", WORKGROUP_BYTES),
        ("var<private>", PRIVATE_BYTES),
        ("@group(1) @binding(0) var<uniform>", UNIFORM_BYTES),
    ] {
        ends_at(bytes as usize / 16, bytes, |n| array(space, n));
        refused(&array(space, 100_000_000), &[]);
    }
    let wide = array("var<private>", 2048).replace("size(8)", "size(65)");
    refused(&wide, &[&(GROUP_PRIVATE_BYTES / 65).to_string()]);
    ends_at(IMMEDIATE_BYTES as usize / 4, IMMEDIATE_BYTES, |n| {
        let members: String = (0..n).map(|k| format!("m{k}: u32,")).collect();
        source(&format!("struct S {{ {members} }} var<immediate> s: S;"), "out[0] = s.m0;")
    });
}

#[test]
fn constants_that_are_far_larger_than_their_source() {
    let level = |k: u32| format!("const C{k} = array(C{0}, C{0}, C{0}, C{0});", k - 1);
    let grown = format!("const C0 = 1u; {}", (1..=14).map(level).collect::<String>());
    refused(
        &source(&grown, &format!("out[0] = C14{};", "[i]".repeat(14))),
        &[&CONSTANT_BYTES.to_string()],
    );
    // Its parts are shared, also when they are converted from abstract numbers.
    let abstract_numbers = grown.replace("1u", "1") + "const U: array<array<A, 4>, 4> = C14;";
    let alias = format!("alias A = {}u32{};", "array<".repeat(12), ", 4>".repeat(12));
    compile(&source(&(abstract_numbers + &alias), &format!("out[0] = U{};", "[3]".repeat(14))))
        .unwrap();
    compile(&source("const Z = array<u32, 500000000>();", "out[0] = Z[i];")).unwrap();
    refused(&source("", "var a: array<u32, 500000000>; out[0] = a[i];"), &[]);
}

#[test]
fn items_and_bindings() {
    ends_at(WORKGROUP_ITEMS as usize, WORKGROUP_ITEMS, |n| {
        format!("{OUT} @compute @workgroup_size({n}) fn main() {{ out[0] = 1; }}")
    });
    ends_at(BINDINGS, BINDINGS, |n| {
        let declared = (1..n).map(|k| format!("@group(0) @binding({k}) var<storage> b{k}: u32;"));
        let used = (1..n).map(|k| format!("out[{k}] = b{k};"));
        source(&declared.collect::<String>(), &used.collect::<String>())
    });
}
