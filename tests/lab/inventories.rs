//! Ansible inventories, read with and without the real `ansible-inventory`.

use super::*;

/// Where `scripts/setup --tests` installs Ansible.
fn path_with_ansible() -> String {
    let folder = common::cache().join("python/bin");
    assert!(folder.join("ansible-inventory").exists(), "run scripts/setup --tests");
    folder.display().to_string()
}

/// Plans a run on the hosts of an inventory, with only `path` as PATH.
fn plan(workdir: &WorkDir, inventory: &str, path: &str) -> CommandOutput {
    let words = format!(
        "run etcd-follower-outage --dry-run --ssh-config none --user nobody --hosts {inventory}"
    );
    let mut command = workdir.command(&words);
    // Ansible insists on UTF-8, and keeps files in the home folder.
    command.env("LC_ALL", "C.UTF-8").env("ANSIBLE_HOME", workdir.path("ansible"));
    command.env("PATH", path).output().unwrap().into()
}

#[test]
fn groups_take_precedence_as_they_do_in_ansible() {
    let workdir = WorkDir::new();
    let inventory = "
        [db:hosts]\nc\n[site]\nc\n[site:children]\ndb
        [db:vars]\nansible_user=child\n[site:vars]\nansible_user=parent
        [early]\nb\na\n[late]\nb\na
        [early:vars]\nansible_user=early\n[late:vars]\nansible_user=late
        [a_first]\na\n[a_first:vars]\nansible_user=urgent\nansible_group_priority=5
        [all]\nc\n[all:vars]\nansible_user=everyone";
    workdir.write("hosts", inventory.replace(' ', ""));
    let check = |output: CommandOutput| {
        let output = output.exits(0).says("c: child@c").says("b: late@b").says("a: urgent@a");
        assert!(!output.stderr.contains("warning"), "{}", output.stderr);
    };
    check(plan(&workdir, "hosts", ""));
    // This folder has Ansible work out the variables.
    std::fs::create_dir(workdir.path("group_vars")).unwrap();
    check(plan(&workdir, "hosts", &path_with_ansible()));
}

#[test]
fn variables_beside_an_inventory_are_used_or_said_to_be_unused() {
    let workdir = WorkDir::new();
    workdir.write("hosts", "[db]\nc\nb:2222\na ansible_password=secret");
    for folder in ["group_vars", "host_vars"] {
        std::fs::create_dir(workdir.path(folder)).unwrap();
    }
    workdir.write("group_vars/db.yml", "ansible_user: ops");
    workdir.write("host_vars/b.yml", "ansible_host: b.example");
    plan(&workdir, "hosts", &path_with_ansible())
        .exits(0)
        .says("c: ops@c port 22")
        .says("ops@b.example port 2222")
        .says("warning: hosts, line 4: ansible_password of a is not used");
    plan(&workdir, "hosts", "")
        .exits(0)
        .says("warning: the variables in group_vars and host_vars beside hosts are not used")
        .says("c: nobody@c");
    workdir.write("group_vars/db.yml", "ansible_user: [");
    plan(&workdir, "hosts", &path_with_ansible()).exits(0).says("ansible-inventory failed");
}

#[test]
fn yaml_and_folders_are_read_by_ansible_or_refused() {
    let workdir = WorkDir::new();
    std::fs::create_dir(workdir.path("site")).unwrap();
    workdir
        .write("site/hosts.yml", "db:\n  hosts:\n    db[1:3]:\n  vars:\n    ansible_user: ops\n");
    for inventory in ["site/hosts.yml", "site"] {
        plan(&workdir, inventory, &path_with_ansible()).exits(0).says("db3: ops@db3");
        plan(&workdir, inventory, "").exits(254).says("Install ansible-core");
    }
    workdir.write("site/hosts.yml", "db:\n  hosts: [");
    plan(&workdir, "site/hosts.yml", &path_with_ansible())
        .exits(254)
        .says("ansible-inventory failed");
}
