//! Sources that are invalid, or that use what the compiler does not support. Each must be refused
//! with its cause.

use ur_core::ErrorKind;
use ur_wgsl::Module;

use crate::{accepted, compile, refused, source};

#[test]
fn an_error_has_the_file_the_line_the_column_and_the_text() {
    for (body, place) in [
        ("  out[0] = missing;", "a.wgsl:4:12"),
        ("  out[0] = 1 +;", "a.wgsl:4:15"),
        ("  /* größe */ out[0] = missing;", "a.wgsl:4:24"),
    ] {
        assert_eq!(refused(&source("", body), &[place, body]).kind(), ErrorKind::BuildFailed);
    }
}

#[test]
fn a_byte_order_mark_and_crlf_change_neither_code_nor_errors() {
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let right = source("// A comment.", "out[i] = i; // Another.");
    let ptx = |text: &str| compile(text).unwrap().emit(ur_wgsl::Target::Ptx).unwrap();
    assert_eq!(ptx(&right), ptx(&windows(&right)));
    for wrong in [source("const A = B;", ""), source("", "out[0] = missing;")] {
        assert_eq!(refused(&wrong, &[]).message(), refused(&windows(&wrong), &[]).message());
    }
}

#[test]
fn an_error_points_into_the_source_that_has_it() {
    let library = "enable f16;\n\nfn half(x: f32) -> f16 { return f16(x); }";
    let error =
        |kernel| Module::from_sources([("lib.wgsl", library), ("k.wgsl", kernel)]).unwrap_err();
    assert!(error("\nconst A = 1 +").message().starts_with("k.wgsl:2:14: expected an expression"));
    let twice = error("const half = 1h;");
    let [first, second] = ["k.wgsl:1:7: `half` is declared twice", "--> lib.wgsl:3:4"];
    assert!(twice.message().starts_with(first) && twice.message().contains(second), "{twice}");
    // Nothing that one source opens can be closed by the next.
    for (first, second) in [("/* a", "*/"), ("fn f() {", "}"), ("const A = 1", ";")] {
        let error = Module::from_sources([("a.wgsl", first), ("b.wgsl", second)]).unwrap_err();
        assert!(error.message().starts_with("a.wgsl:1:"), "{error}");
    }
    let kernel = "enable subgroups; @compute @workgroup_size(1) fn main() { _ = half(1) + 1h; }";
    let module = Module::from_sources([("k.wgsl", kernel), ("lib.wgsl", library)]).unwrap();
    module.compile("main", &[]).unwrap();
}

#[test]
fn what_is_left_out_is_refused_by_name() {
    let texture = |ty| format!("@group(0) @binding(1) var t: {ty};");
    for (declarations, name) in [
        (&*texture("texture_cube<f32>"), "cube textures"),
        (&texture("texture_depth_cube_array"), "cube textures"),
        (&texture("texture_multisampled_2d<f32>"), "multisampled textures"),
        (&texture("texture_external"), "external textures"),
        ("enable wgpu_ray_query;", "`wgpu_ray_query`"),
        ("requires fragment_depth_magic;", "`fragment_depth_magic`"),
    ] {
        let error =
            refused(&source(declarations, "out[0] = textureDimensions(t).x;"), &["a.wgsl:1:"]);
        assert_eq!(error.kind(), ErrorKind::Unsupported);
        assert!(error.message().lines().next().unwrap().contains(name), "{error}");
    }
}

/// Each line is a declaration or a statement that is invalid, then ` => ` and a part of its error.
#[track_caller]
fn each_is_refused(lines: &str, place: &str, make: impl Fn(&str) -> String) {
    for line in lines.trim().lines() {
        let (code, cause) = line.trim().split_once(" => ").unwrap();
        let error = refused(&make(code), &[]);
        let headline = error.message().lines().next().unwrap();
        assert!(headline.starts_with(place) && headline.contains(cause), "{code}\n{error}");
    }
}

#[test]
fn an_invalid_declaration_is_refused_in_wgsls_own_terms() {
    let lines = "
        const A = 0x; => not a well-formed number
        const A = 012; => cannot start with a zero
        const A = 4294967296u; => `u32` cannot hold
        const A = 1h; => needs `enable f16;`
        alias A = vec2<f64>; => needs `enable wgpu_f64;`
        const filter = 1; => `filter` is a reserved word
        const __a = 1; => two underscores
        #import a::b => no preprocessor
        let a = 1; => only for functions
        const A = 1; enable f16; => before all declarations
        const A = B; const B = A; => depends on itself
        fn f() { f(); } => no recursion
        const A = 1; alias A = u32; => `A` is declared twice
        const_assert 1 > 2; => assertion is false
        override A = 1; const B = A; => must be a constant expression
        override A: vec2u; => an override is a scalar
        @id(1) override A = 1; @id(1) override B = 1; => the same `@id`
        var a: u32; => needs an address space
        var<workgroup> w: u32 = 1; => takes no initialiser
        var<private> a: atomic<u32>; => atomics are for
        var<workgroup> a: atomic<bool>; => but found `bool`
        @group(0) var<storage> a: u32; => needs a `@group` and a `@binding`
        @group(0) @binding(1) var<uniform> a: array<u32>; => runtime-sized array is for `storage`
        @group(0) @binding(1) var<storage> a: vec2<bool>; => `bool` has no layout
        @group(0) @binding(1) var<storage, write> a: u32; => read, read_write
        override N = 2; var<private> a: array<u32, N>; => is for `workgroup`
        alias A = array<u32, 0>; => must be from 1
        struct S {} => needs a member
        struct S { a: array<u32>, b: u32 } => last member
        struct S { @size(2) a: u32 } => at least the 4 bytes
        struct S { @align(12) a: u32 } => power of two
        @inline fn f() {} => no attribute `@inline`
        @size(4) fn f() {} => cannot stand on a function
        fn f(a: u32) { let a = 1; } => `a` is declared twice
        fn f(a: u32) -> u32 { if a > 0 { return 1; } } => without returning a `u32`
        fn f(a: array<u32>) {} => a parameter cannot be
        @compute fn f() {} => need each other
        @compute @workgroup_size(1i, 1u) fn f() {} => all `i32` or all `u32`
        @compute @workgroup_size(1) fn f(a: u32) {} => needs `@builtin` or `@location`
        @compute @workgroup_size(1) fn f(@builtin(workgroup_id) a: u32) {} => is a `vec3<u32>`
        @compute @workgroup_size(1) fn f(@builtin(vertex_index) a: u32) {} => not an input of a compute
        @vertex fn f() {} => must return `@builtin(position)`
        @fragment fn f() { workgroupBarrier(); } => only for compute shaders
        diagnostic(off, a); diagnostic(error, a); => another severity
        alias A = coop_mat8x8<f32, A>; => needs `enable wgpu_cooperative_matrix;`";
    each_is_refused(lines, "a.wgsl:1:", |code| source(code, ""));
}

#[test]
fn an_invalid_statement_is_refused_in_wgsls_own_terms() {
    let declarations = "@group(0) @binding(1) var<storage> input: vec4f; var<private> p: u32; \
        var<workgroup> count: atomic<u32>; @group(0) @binding(2) var t: texture_2d<f32>; \
        @group(0) @binding(3) var s: sampler; @must_use fn one() -> u32 { return 1; } \
        fn add(a: ptr<function, u32>, b: ptr<function, u32>) { *a += *b; } \
        fn put(a: ptr<private, u32>) { *a = p; }";
    let lines = "
        out[0] = i * input.x; => there is no operator `u32 * f32`
        out[0] = max(i, input.x); => there is no function `max(u32, f32)`
        out[0] = input.x; => expected `u32`, but found `f32`
        out[0] = -i; => there is no operator `-u32`
        out[0] = i & 1 + 2; => needs parentheses
        _ = i > 1 && i > 2 || i > 3; => needs parentheses
        _ = vec3f(1, 2); => cannot be made from
        _ = input.xg; => has no member `xg`
        _ = input[4]; => must be from 0 to 3
        _ = out[-1]; => the index is -1
        _ = out; => cannot be used as a value
        _ = count; => `atomicLoad`
        _ = u32; => is a type
        _ = bitcast<vec2u>(i); => no function `bitcast<vec2<u32>>(u32)`
        _ = i / 0; => divides by zero
        _ = i << 32; => must be from 0 to 31
        _ = clamp(i, 9, 2); => above its upper bound
        _ = extractBits(i, 30, 3); => do not fit in `u32`
        _ = subgroupBroadcast(i, i); => must be a constant expression
        _ = false && missing; => `missing` is not declared
        _ = textureLoad(t, vec2(0)); => no function `textureLoad(texture_2d<f32>
        _ = textureSampleLevel(t, s, input.xy, 0, vec2(8)); => must be from -8 to 7
        _ = textureSample(t, s, input.xy); => only for fragment shaders
        discard; => only for fragment shaders
        i = 1; => only a `var` can be assigned to
        input.x = 1; => read-only
        count = 1; => `atomicStore`
        var v = input; v.xx = v.zw; => a component twice
        var v = input; let x = &v.x; => components have no addresses
        var x = 1.0; x++; => are for integers
        one(); => must be used
        _ = one(1); => has 0 parameters
        var n = 1u; add(&n, &n); => an alias
        var n = array(1u, 2u); let first = &n[0]; add(first, &n[1]); => an alias
        put(&p); => an alias
        break; => only for loops
        loop {} => cannot end
        loop { continuing { break; } } => only by `break if`
        loop { continuing { return; } } => cannot return
        loop { if i > 0 { continue; } let a = true; continuing { break if a; } } => skips `a`
        switch i { case 1 {} } => needs a `default`
        switch i { case 1, 1u, default {} } => an earlier case
        switch i { case 1i, default {} } => expected `u32`
        return 1; => returns no value
        if i { } => expected `bool`";
    each_is_refused(lines, "a.wgsl:4:", |code| source(declarations, code));
}

#[test]
fn two_variables_of_one_entry_point_cannot_share_a_slot() {
    let other = "@group(0) @binding(0) var<storage> other: u32;";
    accepted(&source(other, "out[0] = 1;"));
    refused(&source(other, "out[0] = other;"), &["two variables for slot 0.0"]);
}

#[test]
fn unusual_but_valid_syntax_is_accepted() {
    for valid in [
        "enable f16,; requires swizzle_assignment; diagnostic(off, a.b,); ;; /* a /* b */ c */",
        "const f32 = 1; const min = f32; alias Δ_1 = array<vec2<i32>, 8 << min,>;",
        "fn f(a: i32, b: i32,) { var v: vec2<i32>= vec2(a--b); _ = a<b || b>a; _ = (a<b) == (b>a); v.x>>=1; }",
        "fn f() { let i = 1; { let i = i + 1; } for (var i = i; i < 2; i++) { let i = 0; } }",
        "fn f(a: u32) @diagnostic(off, x) { switch a { case 1, default, : {} case 2, {} } }",
        "fn f() { var a = array(vec2(1)); let p = &a; p[0].yx.y += 1; (*&(*p)[0]).x++; }",
        "enable wgpu_cooperative_matrix; var<private> A: coop_mat8x8<f32, A>;",
        "fn f() -> u32 { loop { return 1; } }  fn g() -> u32 { return 1; _ = 2; }",
    ] {
        accepted(valid);
    }
}

#[test]
fn vertex_and_fragment_functions_may_stand_beside_a_kernel() {
    let graphics = "struct Corner { @builtin(position) place: vec4f, @location(0) @interpolate(flat) layer: u32 } \
        @group(0) @binding(0) var sky: texture_cube_array<f32>; @group(0) @binding(1) var s: sampler; \
        @vertex fn corner(@builtin(vertex_index) n: u32) -> Corner { return Corner(vec4f(), n); } \
        @fragment fn shade(at: Corner) -> @location(0) vec4f { \
            if at.layer > 1 { discard; } \
            return textureSample(sky, s, dpdx(at.place.xyz), at.layer); }";
    let text = source(graphics, "out[i] = i;");
    assert!(Module::new(&text).unwrap().entry_points().eq(["main"]));
    assert_eq!(compile(&text).unwrap().interface().bindings.len(), 1);
}
