//! Building shell scripts from text that must stay text.

/// Makes one shell word of any text.
pub(crate) fn quote(text: &str) -> String {
    // Only a NUL cannot be quoted, and no argument can hold one.
    shlex::try_quote(&text.replace('\0', "")).map(String::from).unwrap_or_default()
}

/// A line of shell that writes a file which only root can read.
pub(crate) fn write_script(path: &str, content: &str) -> String {
    format!("(umask 077 && printf %s {} >{})\n", quote(content), quote(path))
}

/// A command that prints the newest file to match any of the patterns, or nothing if none does.
/// In a pattern only `*` is special.
pub(crate) fn newest_file(patterns: &[impl AsRef<str>]) -> String {
    let glob = |pattern: &str| pattern.split('*').map(quote).collect::<Vec<_>>().join("*");
    let globs: Vec<String> = patterns.iter().map(|pattern| glob(pattern.as_ref())).collect();
    format!("ls -td -- {} 2>/dev/null | head -n 1", globs.join(" "))
}
