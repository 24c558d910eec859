//! Runs the examples in `README.md` and `docs/*.md`, and the query tests in `tests/queries`.
//!
//! In a `console` block, a line that begins with `$ ` is a command, which a trailing `\` or a here-document continues.
//! The lines after it are its output, standard error included, in which `...` matches anything. A command must fail
//! exactly if that output has a line that begins with `error:`. Each page has one directory for all its commands.
//!
//! The pages in `docs/tutorials` read `$MARKHIVE_DATA`, so they run with the tests of [`crate::real_data`].

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

#[derive(Debug, PartialEq)]
struct Example {
    line: usize,
    command: String,
    output: String,
}

fn examples(page: &str) -> Vec<Example> {
    let mut found = Vec::new();
    let mut lines = (1..).zip(page.lines());
    while lines.any(|(_, text)| text == "```console") {
        let mut block = lines.by_ref().take_while(|&(_, text)| text != "```").peekable();
        while let Some((line, text)) = block.next() {
            let first = text.strip_prefix("$ ").unwrap_or_else(|| panic!("line {line} follows no command"));
            let mut command = vec![first];
            let terminator = first.split_once("<<").map(|(_, word)| word.trim().trim_matches('\''));
            while command.last().is_some_and(|&last| terminator.map_or(last.ends_with('\\'), |word| last != word)) {
                command.push(block.next().unwrap_or_else(|| panic!("the command at line {line} never ends")).1);
            }
            let mut output = String::new();
            while let Some((_, text)) = block.next_if(|(_, text)| !text.starts_with("$ ")) {
                output.extend([text, "\n"]);
            }
            found.push(Example { line, command: command.join("\n"), output });
        }
    }
    found
}

fn fits(expected: &str, actual: &str) -> bool {
    let Some((start, rest)) = expected.split_once("...") else { return expected == actual };
    actual.strip_prefix(start).is_some_and(|actual| {
        (0..=actual.len()).filter_map(|skipped| actual.get(skipped..)).any(|actual| fits(rest, actual))
    })
}

/// What is wrong with the example, if anything.
fn fault(example: &Example, directory: &Path) -> Option<String> {
    let programs = Path::new(env!("CARGO_BIN_EXE_markhive")).parent().unwrap().to_owned();
    let inherited = env::var_os("PATH").unwrap_or_default();
    let path = env::join_paths([programs].into_iter().chain(env::split_paths(&inherited))).unwrap();
    let done = Command::new("bash")
        .args(["-o", "pipefail", "-c", &format!("exec 2>&1\n{}", example.command)])
        .current_dir(directory)
        .env("PATH", path)
        .stdin(Stdio::null())
        .output()
        .expect("the examples need bash");
    let actual = String::from_utf8_lossy(&done.stdout);
    let should_fail = example.output.lines().any(|line| line.starts_with("error:"));
    (done.status.success() == should_fail || !fits(&example.output, &actual)).then(|| {
        format!(
            "$ {}\n--- the page has\n{}--- but it gave ({})\n{actual}",
            example.command, example.output, done.status
        )
    })
}

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path).canonicalize().unwrap()
}

fn pages_in(folder: &str) -> impl Iterator<Item = PathBuf> {
    let paths = fs::read_dir(in_repository(folder)).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|end| end == "md"))
}

fn assert_examples(pages: impl Iterator<Item = PathBuf>) {
    let (mut count, mut faults) = (0, Vec::new());
    for page in pages {
        let directory = tempfile::tempdir().unwrap();
        let examples = examples(&fs::read_to_string(&page).unwrap());
        count += examples.len();
        // Only a page's first fault, since its later examples build on that one.
        faults.extend(examples.iter().find_map(|example| {
            Some(format!("{}:{}\n{}", page.display(), example.line, fault(example, directory.path())?))
        }));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(count > 0, "no page has an example");
}

#[test]
fn every_example_prints_what_its_page_says() {
    assert_examples(pages_in("docs").chain(pages_in("tests/queries")).chain([in_repository("README.md")]));
}

#[test]
#[ignore = "needs MARKHIVE_DATA"]
fn the_tutorials_on_real_data_do_too() {
    assert_examples(pages_in("docs/tutorials"));
}

#[test]
fn only_console_blocks_are_examples() {
    let page = "```sh\n$ no\n```\n```console\n$ cat <<'EOF'\n$ a\nEOF\n$ echo \\\n  b\nb\n```\nprose\n";
    let example = |line, command: &str, output: &str| Example { line, command: command.into(), output: output.into() };
    assert_eq!(examples(page), [example(5, "cat <<'EOF'\n$ a\nEOF", ""), example(8, "echo \\\n  b", "b\n")]);
}

#[test]
fn a_wrong_output_or_status_is_a_fault() {
    let passes = |command: &str, output: &str| {
        fault(&Example { line: 1, command: command.into(), output: output.into() }, &env::temp_dir()).is_none()
    };
    assert!(passes("echo a; echo b >&2; echo c d", "a\n...d\n"));
    assert!(passes("echo error: a; false", "error: ...\n"));
    assert!(!passes("echo a b c", "a ... b\n"));
    assert!(!passes("echo a", ""));
    assert!(!passes("echo a; false", "a\n"));
    assert!(!passes("echo error: a", "error: a\n"));
}
