//! Tests of what a search finds, and of how it shows a match.

use proptest::prelude::*;

use super::*;
use crate::query::words::terms;

fn finds(typed: &str, text: &str) -> bool {
    Search::new(typed)
        .find_snippet(&[Field::new("message", text)])
        .is_some()
}

#[test]
fn words_phrases_and_prefixes_are_found() {
    let text = "Source /etc/ssl/CA.pem not found on web-01";
    for typed in [
        "found source",
        "\"not found\"",
        "“NOT found”",
        "ssl/ca.pem",
        "sour*",
        "web-0*",
        "\"not",
        "(web-01)",
    ] {
        assert!(finds(typed, text), "{typed}");
    }
    for typed in [
        "sour",
        "\"found not\"",
        "ca/ssl",
        "web-0",
        "source missing",
        "***",
        "NOT OR",
    ] {
        assert!(!finds(typed, text), "{typed}");
    }
}

#[test]
fn a_mask_in_a_text_stands_for_a_few_words_of_a_pasted_phrase() {
    let finds_pasted = |pasted: &str, text: &str| {
        let search = Search::pasted(&[pasted.to_owned()], Scope::default());
        let indexed = terms([text]);
        let is_indexed = |term: &IndexTerm| indexed.split(' ').any(|word| word == term.text);
        let alternatives = search.index_query().alternatives;
        let is_candidate = alternatives.iter().any(|terms| terms.iter().all(is_indexed));
        is_candidate && search.find_snippet(&[Field::new("message", text)]).is_some()
    };
    for (pasted, text) in [
        ("refused hunter2", "refused ********"),
        ("hunter2 is too short", "$REDACTED$ is too short"),
        ("bad key k-Corr3ct-Horse for app", "bad key k-******** for app"),
        ("no user appS3cret here", "no user app******** here"),
        ("neither one1 nor two2 fits", "neither ******** nor ******** fits"),
        (
            "the phrase red green blue does not open it",
            "the phrase ******** does not open it",
        ),
    ] {
        assert!(finds_pasted(pasted, text), "{pasted}");
        assert!(!finds(&format!("\"{pasted}\""), text), "{pasted}");
    }
    for (pasted, text) in [
        ("hunter2", "********"),
        ("the disk is full", "the ********"),
        ("hunter2 is too short", "******** is too long"),
        ("hunter2 is too short", "it is too short ********"),
    ] {
        assert!(!finds_pasted(pasted, text), "{pasted}");
    }
}

#[test]
fn a_snippet_shows_the_line_of_the_match() {
    let text = format!("{}\nE: disk  full\n{}", "x ".repeat(200), "y ".repeat(200));
    let search = Search::new("copy \"disk full\" e");
    let fields = [Field::new("stderr", text), Field::new("task", "Copy")];

    let snippet = search.find_snippet(&fields).unwrap();
    assert_eq!(snippet.field, "stderr");
    assert!(snippet.text.starts_with("…E: disk full y"), "{snippet:?}");
    assert!(snippet.text.ends_with('…'), "{snippet:?}");
    assert_eq!(
        search.highlight("a disk-full b"),
        [
            Segment::unmatched("a "),
            Segment::matched("disk-full"),
            Segment::unmatched(" b")
        ]
    );
}

/// Generates texts such as `İß "a1*/éa`, with letters whose lower case has another length, and a last word that may be
/// longer than a term.
const AWKWARD_TEXT: &str = "[aZİß磁é1 *\"/\n-]{0,30}a[aé]{0,60}";

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn the_index_has_every_term_of_a_text_that_finds_itself(text in AWKWARD_TEXT) {
        let search = Search::new(&text);
        let indexed = terms([text.as_str()]);
        prop_assert!(finds(&text, &text));
        for IndexTerm { text: wanted, is_prefix, .. } in search.index_query().alternatives.concat() {
            prop_assert!(indexed.split(' ').any(|term| term == wanted || is_prefix && term.starts_with(wanted)));
        }
    }
}
