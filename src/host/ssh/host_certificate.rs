//! A host's certificate, in the format of OpenSSH's PROTOCOL.certkeys. libssh2 checks that the host
//! holds the certified key, and nothing about the certificate itself.

use std::io::Write;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};

/// What a certificate's type has after the type of its key.
pub(super) const SUFFIX: &str = "-cert-v01@openssh.com";
/// The value of the field `type` in a certificate for a host. A user's has 1.
const FOR_A_HOST: u64 = 2;

pub(super) struct Certificate<'a> {
    /// The certified key, as known_hosts would hold it.
    pub key: Vec<u8>,
    /// The key that it claims to be signed by.
    pub authority: &'a [u8],
    bytes: &'a [u8],
    type_name: &'a str,
    is_for_a_host: bool,
    principals: Vec<&'a [u8]>,
    /// In seconds since 1970.
    validity: std::ops::Range<u64>,
    has_critical_options: bool,
    signature_algorithm: &'a [u8],
}

impl<'a> Certificate<'a> {
    /// Gives nothing for a plain key.
    pub fn parse(bytes: &'a [u8]) -> Option<Certificate<'a>> {
        let mut fields = Fields(bytes);
        let type_name = key_type(bytes)?;
        let plain_type = type_name.strip_suffix(SUFFIX)?;
        let _type_name = fields.string()?;
        let _nonce = fields.string()?;

        // An RSA key is an exponent and a modulus, and an ECDSA key a curve and a point.
        let mut key_fields = vec![plain_type.as_bytes(), fields.string()?];
        if plain_type != "ssh-ed25519" {
            key_fields.push(fields.string()?);
        }
        let mut key = Vec::new();
        for field in key_fields {
            key.extend(u32::try_from(field.len()).ok()?.to_be_bytes());
            key.extend(field);
        }

        let _serial = fields.number(8)?;
        let is_for_a_host = fields.number(4)? == FOR_A_HOST;
        let _key_id = fields.string()?;
        let mut names = Fields(fields.string()?);
        let principals = std::iter::from_fn(|| names.string()).collect();
        let validity = fields.number(8)?..fields.number(8)?;
        let has_critical_options = !fields.string()?.is_empty();
        let _extensions = fields.string()?;
        let _reserved = fields.string()?;
        let authority = fields.string()?;
        let signature_algorithm = Fields(fields.string()?).string()?;
        Some(Certificate {
            key,
            authority,
            bytes,
            type_name,
            is_for_a_host,
            principals,
            validity,
            has_critical_options,
            signature_algorithm,
        })
    }

    /// Checks all but whether the authority is trusted. An error is a clause about the certificate.
    pub fn validate(&self, host: &str) -> Result<()> {
        ensure!(self.is_for_a_host, "it is a user's certificate");
        let is_named =
            self.principals.iter().any(|name| name.eq_ignore_ascii_case(host.as_bytes()));
        // ssh-keygen(1): a certificate with no principals is valid for all hosts.
        ensure!(is_named || self.principals.is_empty(), "{host} is not among its principals");
        let now = std::time::UNIX_EPOCH.elapsed()?.as_secs();
        ensure!(self.validity.contains(&now), "it has expired, or is not valid yet");
        ensure!(!self.has_critical_options, "it has critical options");
        let uses_sha1 = matches!(self.signature_algorithm, b"ssh-rsa" | b"ssh-dss");
        ensure!(!uses_sha1, "it is signed with SHA-1");
        self.verify_signature()
    }

    /// OpenSSH verifies a certificate's signature as it reads one, for every kind of authority.
    fn verify_signature(&self) -> Result<()> {
        let mut file = tempfile::NamedTempFile::new()?;
        writeln!(file, "{} {}", self.type_name, BASE64_STANDARD.encode(self.bytes))?;
        let output = Command::new("ssh-keygen")
            .arg("-Lf")
            .arg(file.path())
            .stdin(Stdio::null())
            .output()
            .context("checking it needs ssh-keygen, from the package openssh-client")?;
        // ssh-keygen may exit with 0 after passing over a line, but it then describes nothing.
        ensure!(output.status.success() && !output.stdout.is_empty(), "its signature is wrong");
        Ok(())
    }
}

/// The type with which a key or a certificate begins, such as `ssh-ed25519`.
pub(super) fn key_type(key: &[u8]) -> Option<&str> {
    std::str::from_utf8(Fields(key).string()?).ok()
}

/// The unread part of a value in SSH's encoding (RFC 4251, section 5).
struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    fn number(&mut self, width: usize) -> Option<u64> {
        let bytes = self.0.split_off(..width)?;
        Some(bytes.iter().fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    fn string(&mut self) -> Option<&'a [u8]> {
        let length = usize::try_from(self.number(4)?).ok()?;
        self.0.split_off(..length)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::ssh::login::read_public_key;

    /// A real sshd will not load a forged certificate, so this one is checked without a connection.
    #[test]
    fn a_certificate_that_was_altered_or_cut_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let script = "for key in ca host; do ssh-keygen -q -t ed25519 -N '' -f $key; done
            ssh-keygen -q -s ca -h -I test -n good.example host.pub";
        let made = Command::new("sh").args(["-ec", script]).current_dir(&folder).status();
        assert!(made.unwrap().success());
        let encoded = read_public_key(&folder.path().join("host-cert.pub")).unwrap();
        let mut bytes = BASE64_STANDARD.decode(encoded).unwrap();
        Certificate::parse(&bytes).unwrap().validate("good.example").unwrap();
        assert!((0..bytes.len()).all(|end| Certificate::parse(&bytes[..end]).is_none()));

        let at = memchr::memmem::find(&bytes, b"good.example").unwrap();
        bytes[at..at + 4].copy_from_slice(b"evil");
        let refusal = Certificate::parse(&bytes).unwrap().validate("evil.example").unwrap_err();
        assert_eq!(refusal.to_string(), "its signature is wrong");
    }
}
