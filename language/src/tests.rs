use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use regex_lite::Regex;

use super::{
    catalogue,
    extraction::{messages_in, string_at},
    phrasebook::{ANALYZER, FOREIGN, Phrasebook},
    *,
};

fn entries() -> impl Iterator<Item = (String, String)> {
    catalogue::CHINESE.messages().map(|entry| (entry.msgid().to_owned(), entry.msgstr().unwrap().to_owned()))
}

fn sources(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files = paths.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] });
    files.filter(|path| path.extension().is_some_and(|kind| kind == "rs" || kind == "html" || kind == "js")).collect()
}

#[test]
fn the_catalogue_has_every_message_once_and_no_other() {
    let mut used = BTreeMap::new();
    let crates =
        ["analyzer", "language", "parsers"].map(|name| Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(name));
    for path in crates.iter().flat_map(|folder| sources(&folder.join("src"))) {
        if !path.ends_with("language/src/tests.rs") {
            used.extend(messages_in(&fs::read_to_string(&path).unwrap()).into_iter().map(|key| (key, path.clone())));
        }
    }
    let known: BTreeSet<String> = entries().map(|(english, _)| english).collect();
    let unused = known.iter().filter(|english| !used.contains_key(*english));
    let mut faults: Vec<String> = unused.map(|english| format!("unused: {english:?}")).collect();
    let mut seen = BTreeSet::new();
    let repeated = catalogue::SOURCE.lines().filter(|line| line.starts_with("msgid ") && !seen.insert(*line));
    faults.extend(repeated.map(|line| format!("twice: {line}")));
    let missing = used.iter().filter(|(english, _)| !known.contains(*english));
    faults.extend(missing.map(|(english, path)| format!("missing: {english:?} of {}", path.display())));
    assert!(faults.is_empty(), "mend language/src/zh.po:\n{}", faults.join("\n"));
}

#[test]
fn translations_keep_placeholders_commands_flags_and_column_alignment() {
    let literal = Regex::new(r"\{[^}]*\}|\$1|`[^`]*`|--[a-z-]+|^>").unwrap();
    let literals = |text: &str| literal.find_iter(text).map(|found| found.as_str().to_owned()).collect::<BTreeSet<_>>();
    let odd_brace = Regex::new(r"\{([^a-z]|[a-z_]*[^a-z_}])").unwrap();
    for (english, chinese) in entries() {
        assert_eq!(literals(&english), literals(&chinese), "{english}");
        assert!(!odd_brace.is_match(&english), "a placeholder is a plain name: {english}");
        assert!(
            !chinese.is_ascii() || english.split(' ').count() <= 2 && !chinese.is_empty(),
            "untranslated: {english}"
        );
    }
}

#[test]
fn messages_are_found_in_rust_templates_and_scripts() {
    let source = r#"
        t!("one \
            line", a = t_str!("a \"word\"")) + tn!(count(a, b), "{count} cat", "{count} cats") + format!("no")
        {{ t('page', n=1) }} split("no") !t("script") function t(text) {} function tn(count, one, many) {}"#;
    assert_eq!(messages_in(source), ["one line", "a \"word\"", "{count} cats", "page", "script"]);
}

#[test]
fn a_value_is_never_taken_for_a_placeholder() {
    let text = || t!("{rank}'s {thread}", rank = "{thread}", thread = "{rank}");
    assert_eq!(text(), "{thread}'s {rank}");
    assert_eq!(Language::Chinese.during(text), "{thread}的{rank}");
}

#[test]
fn plurals_lists_and_spacing_follow_the_language() {
    let text = || {
        let counts = [1, 2].map(|count| tn!(count, "{count} thread", "{count} threads"));
        let names = ["acl_thread", t_str!("main thread")].map(|thread| t!("{rank}'s {thread}", rank = "NPU 3", thread));
        listed(counts.into_iter().chain(names))
    };
    assert_eq!(text(), "1 thread, 2 threads, NPU 3's acl_thread and NPU 3's main thread");
    assert_eq!(Language::Chinese.during(text), "1 个线程、2 个线程、NPU 3 的 acl_thread 和 NPU 3 的主线程");
}

#[test]
fn a_script_takes_along_only_what_it_uses() {
    let entries = || Vec::from_iter(translations_for(r#"label.textContent = t("main thread");"#));
    assert_eq!(entries(), []);
    assert_eq!(Language::Chinese.during(entries), [("main thread".to_owned(), "主线程")]);
}

/// The two programs without their unit tests, and with continued strings and doc comments joined.
fn programs_source() -> String {
    let folders = ["analyzer", "parsers", "recorder", "schema"]
        .map(|name| Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(name).join("src"));
    let is_test = |path: &PathBuf| path.ends_with("tests.rs") || path.parent().unwrap().ends_with("tests");
    let read = |path| fs::read_to_string(path).unwrap().split("#[cfg(test)]\nmod tests {").next().unwrap().to_owned();
    let source: String =
        folders.iter().flat_map(|folder| sources(folder)).filter(|path| !is_test(path)).map(read).collect();
    Regex::new(r"\\\n *|\n *///").unwrap().replace_all(&source, "").into_owned()
}

#[test]
fn the_phrasebook_has_every_error_and_notice() {
    let source = programs_source();
    let calls = r#"(bail!|anyhow!|context|\[error|say)\(\s*(\|\| )?|(notice|\.warn)\([^,;]*,\s*"#;
    let start = Regex::new(&format!(r#"({calls})&?(format!\(\s*)?"|ensure!\([^";]*,\s*""#)).unwrap();
    let (hole, words) = (Regex::new(r"\{[^}]*\}").unwrap(), Regex::new("[a-z]+ [a-z]+").unwrap());
    let errors: BTreeSet<String> =
        start.find_iter(&source).map(|found| string_at(&source[found.end() - 1..]).unwrap().0).collect();
    assert!(errors.len() > 150, "only {} errors were found", errors.len());
    let is_missing = |error: &&String| {
        let english = hole.replace_all(error, "7");
        words.is_match(&english) && Language::Chinese.during(|| ANALYZER.retell(&english)).is_ascii()
    };
    let missing = joined(errors.iter().filter(is_missing), "\n");
    assert!(missing.is_empty(), "add to language/src/phrases:\n{missing}");
}

#[test]
fn every_phrase_is_in_use_and_keeps_its_values_and_flags() {
    let (source, mut seen) = (programs_source(), BTreeSet::new());
    let foreign: BTreeSet<_> = Phrasebook(&[FOREIGN]).entries().collect();
    let (hole, literal) = (Regex::new(r"\{[#\d]?\}").unwrap(), Regex::new("`[^`]*`|--[a-z][a-z-]*").unwrap());
    let literals = |text: &'static str| literal.find_iter(text).map(|found| found.as_str()).collect::<BTreeSet<_>>();
    let mut unused = Vec::new();
    for (english, chinese) in ANALYZER.entries() {
        assert!(seen.insert(english), "twice: {english}");
        assert!(!chinese.is_ascii() && !english.contains('\\') && !chinese.contains('\\'), "{english}");
        assert_eq!(hole.find_iter(english).count(), hole.find_iter(chinese).count(), "{english}");
        assert_eq!(literals(english), literals(chinese), "{english}");
        // An entry may span several strings of the source, which join at its holes and its punctuation.
        let mut pieces = hole.split(english).flat_map(|piece| piece.split([',', '.', ':']));
        let is_used = pieces.all(|piece| piece.split_whitespace().count() < 4 || source.contains(piece.trim()));
        unused.extend((!is_used && !foreign.contains(&(english, chinese))).then_some(english));
    }
    assert!(unused.is_empty(), "no longer in the source:\n{}", unused.join("\n"));
}

#[test]
fn a_chain_of_causes_is_retold_and_names_stay_as_they_are() {
    let chain = "cannot read 数据 1.zip: it holds over 500 files";
    assert_eq!(ANALYZER.retell(chain), chain);
    for (english, chinese) in [
        (chain, "无法读取 数据 1.zip：其中的文件超过 500 个"),
        (
            "invalid value 'it is empty' for '-d <TIME>': expected more than zero (see --help)",
            "'-d <TIME>' 的值 'it is empty' 无效：应大于零（参见 --help）",
        ),
        ("node7: ssh: some new words; more {of} them", "node7: ssh: some new words; more {of} them"),
        ("node7: the connection closed", "node7：连接已关闭"),
        ("16 hosts", "16 台主机"),
        ("many hosts", "many hosts"),
    ] {
        assert_eq!(Language::Chinese.during(|| ANALYZER.retell(english)), chinese);
    }
}

proptest::proptest! {
    #[test]
    fn any_text_can_be_retold(text in "(cannot read |: |; |'|\"|\\{|数|7| hosts){0,60}") {
        let told = Language::Chinese.during(|| ANALYZER.retell(&text));
        proptest::prop_assert!(told.matches('7').count() == text.matches('7').count(), "{told}");
    }
}
