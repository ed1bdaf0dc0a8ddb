//! Recognises the secrets in a server's configuration, by a key's name or by a value's form.

use std::sync::LazyLock;

use regex::Regex;

/// A key that ends in one of these holds a password, which may be written as a number.
const PASSWORD_ENDINGS: [&str; 6] =
    ["password", "passwords", "passwd", "passphrase", "pass", "pwd"];
const OTHER_ENDINGS: [&str; 18] = [
    "auth",
    "authorization",
    "bearer",
    "cookie",
    "cookies",
    "credential",
    "credentials",
    "creds",
    "jwt",
    "key",
    "keys",
    "license",
    "secret",
    "secretid",
    "secrets",
    "signature",
    "token",
    "tokens",
];
/// These endings only say how a value is written, as in `key_pem` or `password_hash`.
const FORM_ENDINGS: [&str; 9] =
    ["b64", "base64", "data", "hash", "header", "hex", "json", "pem", "value"];

/// The forms in which a secret sits within a longer text. One group of each is the secret.
static EMBEDDED: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        // A URL, and the data source name of Go's MySQL driver.
        r"://[^/\s:@]*:([^/\s]+)@",
        r"^[^/\s:@]+:(\S+)@(?:tcp|unix)\(",
        // An HTTP header or its value.
        r"\bbearer\s+([\w.~+/=-]{8,})",
        r"\bauthorization:\s*(?:\w+\s+)?(\S+)",
        // A query, a connection string, an environment variable or a flag.
        concat!(
            r"(?:password|passwd|pwd|secret|token|(?:api|access|account|secret)[_-]?key)",
            r#"=["']?([^\s&;"']+)"#
        ),
        r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY-----\s*([^-]+)",
    ];
    Regex::new(&format!("(?i){}", forms.join("|"))).expect("the forms are regular expressions")
});

/// `X-Api-Key`, `apiKey` and `api_key_base64` all end in `apikey` after this.
fn normalised(key: &str) -> String {
    let letters = key.to_ascii_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "");
    let stem = FORM_ENDINGS.iter().find_map(|ending| letters.strip_suffix(ending));
    stem.unwrap_or(&letters).to_owned()
}

pub(crate) fn is_password_key(key: &str) -> bool {
    let key = normalised(key);
    PASSWORD_ENDINGS.iter().any(|ending| key.ends_with(ending)) && !key.ends_with("bypass")
}

/// Whether the text under a key is a secret, going by the key's name.
pub(crate) fn is_secret_key(key: &str) -> bool {
    let name = normalised(key);
    ["encrypt", "pin"].contains(&name.as_str())
        || OTHER_ENDINGS.iter().any(|ending| name.ends_with(ending))
        || is_password_key(key)
}

/// The secrets within a text, whatever its key: the password of a URL, for example.
pub(crate) fn embedded_secrets(text: &str) -> Vec<&str> {
    let secrets = EMBEDDED.captures_iter(text).filter_map(|groups| groups.iter().flatten().nth(1));
    secrets.map(|secret| secret.as_str()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secret_keys_are_told_from_settings() {
        let secrets = "Authorization Proxy-Authorization X-Api-Key Cookie requirepass masterauth \
                       db_passwd credentials private_key_pem password_hash SecretID encrypt";
        for key in secrets.split_whitespace() {
            assert!(is_secret_key(key), "{key}");
        }
        let settings = "key_file token_ttl auth-token-ttl cache_bypass log_level data metadata \
                        encrypt_verify_incoming password_file spin author";
        for key in settings.split_whitespace() {
            assert!(!is_secret_key(key), "{key}");
        }
    }

    #[test]
    fn secrets_are_found_within_longer_texts() {
        for text in [
            "postgres://me:hunter22@db:5432/app",
            "me:hunter22@tcp(db:3306)/app",
            "Bearer hunter22",
            "Authorization: Basic hunter22",
            "host=db password=hunter22 user=me",
            "https://db/metrics?api_key=hunter22&x=1",
            "-----BEGIN EC PRIVATE KEY-----\nhunter22-----END EC PRIVATE KEY-----",
        ] {
            assert_eq!(embedded_secrets(text), ["hunter22"], "{text}");
        }
        for text in ["http://db:8500/v1?to=a@b", "ssh://git@host/x", "gcache.size=16M", "basic"] {
            assert!(embedded_secrets(text).is_empty(), "{text}");
        }
    }
}
