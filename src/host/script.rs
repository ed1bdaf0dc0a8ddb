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

/// A line of shell that makes a folder which only its owner can enter, or closes one that exists.
pub(crate) fn make_private_folder(path: &str) -> String {
    format!("mkdir -p {path} && chmod 700 {path}\n", path = quote(path))
}

/// Shell words that expand to the files which match the patterns. Only `*` is special in those.
pub(crate) fn globs(patterns: &[impl AsRef<str>]) -> String {
    let glob = |pattern: &str| pattern.split('*').map(quote).collect::<Vec<_>>().join("*");
    patterns.iter().map(|pattern| glob(pattern.as_ref())).collect::<Vec<_>>().join(" ")
}

/// Whether a pattern for [`globs`] can match only what is within the folder that it starts from.
pub(crate) fn is_within_folder(pattern: &str) -> bool {
    let is_dots = |part: &str| part.chars().all(|c| c == '.' || c == '*');
    // In some shells `.*` matches `..` too.
    let may_lead_out = |part: &str| part.len() > 1 && part.starts_with('.') && is_dots(part);
    !pattern.is_empty() && !pattern.starts_with('/') && !pattern.split('/').any(may_lead_out)
}

/// A command that prints the newest file to match any of the patterns, or nothing if none does.
pub(crate) fn newest_file(patterns: &[impl AsRef<str>]) -> String {
    format!("ls -td -- {} 2>/dev/null | head -n 1", globs(patterns))
}
