//! Selectors from random text. No text may cause a panic, and the grammars of `UR_BACKEND` and of oneAPI
//! must agree on what they select.

use proptest::prelude::*;
use unified_runtime::{ErrorKind, Selector};

const WORDS: &str =
    r"(host|HOST|native_cpu|cuda|hip|gpu|cpu|fpga|0|1|18446744073709551616|[*:;,.! İ\x00]){0,8}";

proptest! {
    #[test]
    fn any_text_is_a_selector_or_an_error_that_quotes_it(text in prop_oneof![WORDS, ".{0,12}"]) {
        for error in [text.parse(), Selector::from_oneapi(&text)].into_iter().filter_map(Result::err) {
            prop_assert_eq!(error.kind(), ErrorKind::InvalidValue);
            prop_assert!(error.message().contains(&format!("{text:?} is malformed: ")), "{error}");
        }
    }

    #[test]
    fn both_grammars_select_what_their_terms_say(
        terms in prop::collection::btree_map(r"host|cuda|\*", r"0|7|cpu|gpu|\*", 1..4),
    ) {
        let host = "host:0".parse::<Selector>().unwrap().device().unwrap();
        let named = terms.iter().any(|(backend, device)| backend != "cuda" && !["7", "gpu"].contains(&&**device));
        let terms: Vec<_> = terms.iter().map(|(backend, device)| format!("{backend}:{device}")).collect();
        let oneapi = |text: String| Selector::from_oneapi(&text).unwrap().selects(&host);
        prop_assert_eq!(terms.join(" ,").parse::<Selector>().unwrap().selects(&host), named);
        prop_assert_eq!(oneapi(terms.join(";")), named);
        prop_assert_eq!(oneapi(format!("!{}", terms.join(";!"))), !named);
    }
}
