//! Small whole programs, each a file of the folder `files` that stands for a kind of fault. A file starts with
//! the arguments with which `ur run` runs it, and with what binding 0 must hold afterwards:
//!
//! ```text
//! // args: --groups 1 --bind 0=zeros:8 --bind 1=f32:1,2 --set K=3
//! // expect: u32:1,f32:0.5    a type holds until the next
//! // tolerance: 1e-6          optional: relative, for floats
//! ```

use std::fmt::Debug;
use std::str::FromStr;

use super::{build, launch_bytes};
use crate::case::Checked;
use crate::expect::{ensure, same};
use crate::{Case, Subject};

macro_rules! files {
    ($($name:ident)*) => {
        [$((stringify!($name), include_str!(concat!("files/", stringify!($name), ".wgsl")))),*]
    };
}

const FILES: &[(&str, &str)] = &files! {
    array_copy_4k atomic_load_only bounds_load_gives_zero bounds_store_without_guard
    const_bitcast const_frexp const_ldexp const_mix const_modf const_pack const_quantize_to_f16
    const_smoothstep const_transpose const_unpack constant_table diagnostic_on_statement
    dispatch_over_65535 f64_exp float_signs_and_nan fma_fused function_ends_in_for
    function_ends_in_loop global_invocation_index literal_call_in_function
    loop_around_local_array override_set_by_id override_short_circuit pointer_parameter_storage
    pointer_parameter_workgroup pointer_to_element pointer_to_member pow_negative_base
    private_memory_of_calls smoothstep_falling subgroup_add_in_large_group subgroup_elect
    subgroup_ids_2d subgroup_shuffle_i32 subgroup_shuffle_xor_literal subgroup_uniformity_off
    swizzle_assignment two_sum uniform_array_of_u32
};

pub(super) fn cases() -> Vec<Case> {
    let case =
        |&(name, source)| Case::new(format!("wgsl/{name}"), move |subject| check(subject, source));
    FILES.iter().map(case).collect()
}

fn header<'a>(source: &'a str, key: &str) -> Option<&'a str> {
    source.lines().find_map(|line| line.strip_prefix("// ")?.strip_prefix(key)?.strip_prefix(": "))
}

fn number<T: FromStr<Err: Debug>>(text: &str) -> T {
    text.parse().expect("a header's numbers are well formed")
}

/// The type and the bytes of each number of a list.
fn values(list: &str) -> Vec<(&str, Vec<u8>)> {
    let mut ty = "";
    let value = |item| {
        let text;
        (ty, text) = str::split_once(item, ':').unwrap_or((ty, item));
        let bytes = match (ty, text.strip_prefix("0x")) {
            ("zeros", _) => vec![0; number(text)],
            ("u32", Some(digits)) => u32::from_str_radix(digits, 16).unwrap().to_le_bytes().into(),
            ("u32", None) => number::<u32>(text).to_le_bytes().into(),
            ("f32", _) => number::<f32>(text).to_le_bytes().into(),
            ("f64", _) => number::<f64>(text).to_le_bytes().into(),
            _ => panic!("a header has the type {ty:?}"),
        };
        (ty, bytes)
    };
    list.split(',').map(value).collect()
}

fn bytes(list: &str) -> Vec<u8> {
    values(list).into_iter().flat_map(|(_, bytes)| bytes).collect()
}

fn check(subject: &Subject, source: &str) -> Checked {
    let words: Vec<_> = header(source, "args").expect("a file has arguments").split(' ').collect();
    let given = |option| words.chunks(2).filter(move |pair| pair[0] == option).map(|pair| pair[1]);
    let pairs = |option| given(option).filter_map(|value| value.split_once('='));
    let constants: Vec<_> = pairs("--set").map(|(name, value)| (name, number(value))).collect();
    // The files give their bindings in the order of their slots.
    let contents: Vec<_> = pairs("--bind").map(|(_, list)| bytes(list)).collect();
    let groups = given("--groups").map(number).next().expect("a file has a grid");

    let queue = subject.queue()?;
    let kernel = build(subject, queue.context(), source, "main", &constants)?;
    let results = launch_bytes(&queue, &kernel, [groups, 1, 1], 0, &contents, &[])?;
    let expected = header(source, "expect").expect("a file has a result");
    let Some(tolerance) = header(source, "tolerance").map(number::<f64>) else {
        let words = |bytes: &[u8]| -> Vec<_> {
            bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
        };
        return same("the words of binding 0", &words(&results[0]), &words(&bytes(expected)));
    };
    let mut rest = &results[0][..];
    for (ty, wanted) in values(expected) {
        let found;
        (found, rest) = rest.split_at(wanted.len());
        let [found, wanted] = [found, &wanted].map(|bytes| match ty {
            "f64" => bytemuck::pod_read_unaligned(bytes),
            _ => f64::from(bytemuck::pod_read_unaligned::<f32>(bytes)),
        });
        let is_near = (found - wanted).abs() <= tolerance * wanted.abs();
        ensure!(is_near, "a result is {found}, not {wanted}");
    }
    Ok(())
}

#[test]
fn every_file_is_a_case() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/src/cases/wgsl/files");
    assert_eq!(std::fs::read_dir(folder).unwrap().count(), FILES.len());
}
