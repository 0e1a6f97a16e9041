//! Hadoop's globs: `*`, `?`, `[a-z]`, `[^a]`, `{a,b}`, and `\` before a character meant as itself.

use anyhow::{Result, ensure};
use glob::Pattern;
use howdah_job::UsageError;

use crate::{FileKind, FileSystems, Location, Status};

/// Braces multiply the patterns to match.
const MAX_ALTERNATIVES: usize = 10_000;

/// Whether `text` is a glob and not a plain path.
pub fn is_pattern(text: &str) -> bool {
    text.contains(['*', '?', '[', '{', '\\'])
}

impl FileSystems {
    /// All that a path or glob matches, hidden names too, sorted by name.
    pub fn glob(&self, pattern: &str) -> Result<Vec<Status>> {
        let mut found = Vec::new();
        for path in expand_braces(pattern, |group| group.contains('/'))? {
            found.extend(self.walk(&path)?);
        }
        found.sort_by(|a, b| a.location.cmp(&b.location));
        Ok(found)
    }

    /// Matches a pattern one name at a time, and lists only the folders that it has to.
    fn walk(&self, pattern: &str) -> Result<Vec<Status>> {
        // The base is kept out of the pattern, since the current folder's name may look like one.
        let (base, rest) = Location::split_base(pattern.as_ref())?;
        let file_system = self.get(&base)?;
        let mut found: Vec<_> = file_system.status(&base)?.into_iter().collect();
        for name in rest.to_string_lossy().split('/').filter(|name| !name.is_empty()) {
            let choices = is_pattern(name).then(|| compile(name)).transpose()?;
            for folder in std::mem::take(&mut found) {
                match &choices {
                    _ if folder.kind != FileKind::Folder => {}
                    Some(choices) => {
                        found.extend(file_system.list(&folder.location, &|entry| {
                            choices.iter().any(|it| it.matches(&entry.name().to_string_lossy()))
                        })?)
                    }
                    None => found.extend(file_system.status(&folder.location.join(name))?),
                }
            }
        }
        Ok(found)
    }
}

/// The patterns of one name, of which any may match.
fn compile(name: &str) -> Result<Vec<Pattern>> {
    let compile_one = |choice: &String| {
        Pattern::new(&respell(choice)).map_err(|error| {
            let hint = "put \\ before a character that is part of a name";
            UsageError(format!("cannot read the pattern {name}: {}; {hint}", error.msg)).into()
        })
    };
    expand_braces(name, |_| true)?.iter().map(compile_one).collect()
}

/// Turns Hadoop's `\x`, `[^x]` and `**` into what the `glob` crate calls `[x]`, `[!x]` and `*`.
fn respell(pattern: &str) -> String {
    let (mut spelt, mut in_class) = (String::new(), false);
    let mut characters = pattern.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' if in_class => spelt.extend(characters.next()),
            '\\' => spelt += &Pattern::escape(&characters.next().unwrap_or('\\').to_string()),
            '^' if in_class && spelt.ends_with('[') => spelt.push('!'),
            '*' if !in_class && spelt.ends_with('*') => {}
            _ => {
                in_class = character == '[' || in_class && character != ']';
                spelt.push(character);
            }
        }
    }
    spelt
}

/// One pattern for each way to choose from the braces whose text is `wanted`.
fn expand_braces(pattern: &str, wanted: fn(&str) -> bool) -> Result<Vec<String>> {
    let (mut pending, mut done) = (vec![pattern.to_owned()], Vec::new());
    while let Some(next) = pending.pop() {
        match expand_first_braces(&next, wanted) {
            Some(choices) => pending.extend(choices),
            None => done.push(next),
        }
        ensure!(
            pending.len() + done.len() <= MAX_ALTERNATIVES,
            UsageError(format!("{pattern} has more than {MAX_ALTERNATIVES} alternatives"))
        );
    }
    Ok(done)
}

fn expand_first_braces(pattern: &str, wanted: fn(&str) -> bool) -> Option<Vec<String>> {
    let mut depth = 0;
    // The opening brace, the commas and the closing brace of the outermost group.
    let mut marks = Vec::new();
    let mut bytes = pattern.bytes().enumerate();
    while let Some((at, byte)) = bytes.next() {
        match (byte, depth) {
            (b'\\', _) => _ = bytes.next(),
            (b'{', 0) => (depth, marks) = (1, vec![at]),
            (b'{', _) => depth += 1,
            (b',', 1) => marks.push(at),
            (b'}', 1) if wanted(&pattern[marks[0]..at]) => {
                marks.push(at);
                let (before, after) = (&pattern[..marks[0]], &pattern[at + 1..]);
                let choices = marks.windows(2).map(|pair| &pattern[pair[0] + 1..pair[1]]);
                return Some(choices.map(|choice| format!("{before}{choice}{after}")).collect());
            }
            (b'}', 1..) => depth -= 1,
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use howdah_job::{Properties, Settings};

    use super::*;

    #[test]
    fn globs_match_as_in_hadoop() {
        let dir = tempfile::tempdir().unwrap();
        for file in ["jan/d1", "jan/d10", "jan/d2", "feb/d1", "feb/_x", "odd/a[1]", "odd/é", "top"]
        {
            let path = dir.path().join(file);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, "").unwrap();
        }
        let file_systems = FileSystems::new(&Settings::parse(Properties::default()).unwrap());
        let root = format!("{}/", dir.path().display());
        let glob = |pattern| file_systems.glob(&format!("{root}{pattern}"));
        for (pattern, expected) in [
            ("*/d1", "feb/d1 jan/d1"),
            ("{jan,feb}/d[1-2]", "feb/d1 jan/d1 jan/d2"),
            ("jan/d??", "jan/d10"),
            ("jan/d[^1]", "jan/d2"),
            ("jan/d1{,0}", "jan/d1 jan/d10"),
            ("{top,j{a,u}n/d2}", "jan/d2 top"),
            ("feb/*", "feb/_x feb/d1"),
            (r"odd/a\[1\]", "odd/a[1]"),
            ("odd/?", "odd/é"),
            ("odd/[à-ê]", "odd/é"),
            ("jan/{d2,**2}", "jan/d2"),
            ("top/*", ""),
            ("missing", ""),
        ] {
            let found = glob(pattern).unwrap();
            let names: Vec<_> = found.iter().map(|status| status.location.to_string()).collect();
            assert_eq!(names.join(" ").replace(&root, ""), expected, "{pattern}");
        }
        assert!(glob("a[").unwrap_err().is::<UsageError>());
    }
}
