use anyhow::Result;

use super::{Hosts, Selection};
use crate::host::{Host, HostEntry};

/// `NAME USER@HOST:PORT` for each host.
fn load(text: &str, group: Option<&str>) -> Result<Vec<String>> {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("hosts");
    let config = folder.path().join("config");
    std::fs::write(&file, text).unwrap();
    std::fs::write(&config, "Host alias\nHostName 10.0.0.9\nPort 2200\nHost *\nUser me\n").unwrap();
    let defaults = HostEntry { ssh_config: Some(config), ..HostEntry::default() };
    let hosts =
        Hosts::load(Selection { file: Some(&file), group, defaults, ..Selection::default() })?;
    Ok(hosts
        .hosts
        .iter()
        .map(|Host { name, login, .. }| {
            format!("{name} {}@{}:{}", login.user, login.hostname, login.port)
        })
        .collect())
}

#[test]
fn a_plain_list_takes_names_aliases_addresses_users_and_ports() {
    let list = "\u{feff}# mine\r\nalias\r\n\r\nroot@db.example # the second\n\
                10.0.0.3:2222\nfd00::1\nadmin@[fd00::2]:22\n[fd00::3]\n";
    let expected = [
        "alias me@10.0.0.9:2200",
        "db.example root@db.example:22",
        "n3 me@10.0.0.3:2222",
        "n4 me@fd00::1:22",
        "n5 admin@fd00::2:22",
        "n6 me@fd00::3:22",
    ];
    assert_eq!(load(list, None).unwrap(), expected);
}

#[test]
fn toml_ini_and_json_say_the_same() {
    let toml = "[defaults]\nuser = 'ops'\nport = 2022\n\
                [[hosts]]\nname = 'db01'\naddress = 'db01'\n\
                [[hosts]]\nname = 'db02'\naddress = '10.0.0.2'\nuser = 'root'";
    let ini = "[web]\nw1\n\
               [db]\ndb[01:02]\ndb02 ansible_host=10.0.0.2 ansible_user='root'\n\
               [raft:children]\ndb\n\
               [raft:vars]\nansible_user = ops\n\
               [all:vars]\nansible_user=nobody\nansible_port=2022";
    let json = r#"{
        "_meta": {"hostvars": {
            "db02": {"ansible_host": {"__ansible_unsafe": "10.0.0.2"}, "ansible_user": "root"}
        }},
        "all": {"children": ["raft", "web"], "vars": {"ansible_port": 2022}},
        "web": {"hosts": ["w1"]},
        "raft": {"children": ["db"], "vars": {"ansible_user": "ops"}},
        "db": {"hosts": ["db01", "db02"]}
    }"#;
    for (text, group) in [(toml, None), (ini, Some("raft")), (json, Some("raft"))] {
        assert_eq!(load(text, group).unwrap(), ["db01 ops@db01:2022", "db02 root@10.0.0.2:2022"]);
    }
    assert_eq!(load(ini, None).unwrap().len(), 3);
}

#[test]
fn a_flaw_is_named_with_its_place() {
    let cases = [
        ("a\nb c", None, "hosts, line 2: expected NAME=VALUE"),
        ("a\n-oProxyCommand", None, "line 2: `-oProxyCommand` is not a host's name"),
        ("a ansible_host='b;c'", None, "is not a host's name"),
        ("a:ssh", None, "is not a port"),
        ("a\nb ansible_host=a", None, "listed twice"),
        ("a[3:1]", None, "is not a range"),
        ("a ansible_user='{{ who }}'", None, "is a template"),
        ("[a:children]\nb\n[b:children]\na\n[a]\nh", None, "among its own children"),
        ("[db:host]\na", None, "line 2: a section is [GROUP], [GROUP:hosts]"),
        ("5", None, "system.nodes"),
        ("# none", None, "lists no host"),
        ("[db]\na", Some("bd"), "unknown group `bd`"),
        ("[[hosts]]\nadress = 'a'", None, "line 2: unknown key `adress`; did you mean `address`?"),
        (
            "[[hosts]]\naddress = 'a'\ndir = '/var/lib'",
            None,
            "line 3: keelhaul deletes what is in `dir`",
        ),
    ];
    for (text, group, expected) in cases {
        let said = format!("{:#}", load(text, group).unwrap_err());
        assert!(said.contains(expected), "{said}");
    }
}
