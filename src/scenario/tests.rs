use super::*;

fn load(text: &str, sets: &[&str]) -> Result<Scenario> {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("s.toml");
    std::fs::write(&file, text).unwrap();
    std::fs::write(folder.path().join("mine.toml"), "rate = 7\nclinets = 2\n").unwrap();
    let sets: Vec<Override> = sets.iter().map(|set| set.parse().unwrap()).collect();
    let scenario = Scenario::load(file.to_str().unwrap(), &sets)?;
    scenario.steps(&Hosts::of_lab(scenario.nodes().unwrap_or(3)), 1).map(|_| scenario)
}

const ETCD: &str = "[system]\nname = \"etcd\"\n";

#[track_caller]
fn refused(text: &str, sets: &[&str], expected: &str) {
    let said = load(text, sets).err().map(|error| format!("{error:#}")).unwrap_or_default();
    assert!(said.contains(expected), "expected {expected:?} in {said:?}");
}

#[test]
fn every_built_in_loads_and_its_resolved_form_resolves_to_itself() {
    let scenarios = Catalog::Scenarios.entries().into_iter().map(|(_, text)| text.to_owned());
    let using = |section: &'static str, catalog: Catalog| {
        let system = format!("{ETCD}nodes = 5\nupgrade.version = '3.5.21'");
        catalog
            .entries()
            .into_iter()
            .map(move |(name, _)| format!("{system}\n[{section}]\nuse = {name:?}"))
    };
    let folder = tempfile::tempdir().unwrap();
    let mut hosts = Hosts::of_lab(5);
    hosts.lab = false;
    hosts.hosts.iter_mut().for_each(|host| host.allow_clock_jumps = true);
    std::fs::create_dir(folder.path().join(definition::FOLDER)).unwrap();
    let resolve = |text: &str| {
        std::fs::write(folder.path().join("s.toml"), text).unwrap();
        let scenario = Scenario::load(folder.path().join("s.toml").to_str().unwrap(), &[]).unwrap();
        scenario.steps(&hosts, 7).unwrap();
        for definition in &scenario.definitions {
            let file = folder.path().join(definition.bundled());
            std::fs::write(file, definition.system.source()).unwrap();
        }
        scenario
            .resolved(7, scenario.nodes().unwrap_or(5))
            .unwrap()
            .lines()
            .filter(|line| !line.starts_with("files = "))
            .collect::<Vec<_>>()
            .join("\n")
    };
    for text in scenarios
        .chain(using("nemesis", Catalog::Schedules))
        .chain(using("workload", Catalog::Workloads))
    {
        let resolved = resolve(&text);
        assert_eq!(resolve(&resolved), resolved);
    }
}

#[test]
fn a_seed_gives_one_plan_and_the_usual_mix_does_no_lasting_damage() {
    let scenario = Scenario::load("etcd-chaos", &[]).unwrap();
    let plan = |seed| {
        scenario
            .steps(&Hosts::of_lab(5), seed)
            .unwrap()
            .iter()
            .map(ToString::to_string)
            .collect::<Vec<_>>()
    };
    assert_eq!(plan(1), plan(1));
    assert_ne!(plan(1), plan(2));
    let drawn: Vec<_> =
        (0..50).flat_map(|seed| scenario.steps(&Hosts::of_lab(5), seed).unwrap()).collect();
    let faults = || drawn.iter().filter_map(|step| step.as_fault());
    let kinds: std::collections::BTreeSet<&str> =
        faults().map(|step| step.fault.kind().name).collect();
    assert_eq!(
        Vec::from_iter(kinds),
        ["kill", "loss", "overlay-down", "partition", "pause", "restart", "transfer"]
    );
    assert!(faults().all(|step| step.keys.keep_majority == Some(true)));
}

#[test]
fn what_a_system_or_the_hosts_cannot_take_is_refused_at_the_door() {
    let of = |name: &str| format!("[system]\nname = '{name}'");
    refused(
        &of("nomad"),
        &["workload.use=txn"],
        "the workload txn needs `txn`, which Nomad's store `variables` lacks",
    );
    refused(
        &of("consul"),
        &["workload.use=lease", "workload.reads=stale"],
        "needs reads that are never stale",
    );
    let old_consul = ["nemesis.use=transfer", "system.version=1.14.0"];
    refused(&of("consul"), &old_consul, "Consul can from 1.15");
    assert!(
        load(&of("consul"), &[old_consul[0], old_consul[1], "system.upgrade.version=1.15.4"])
            .is_ok()
    );
    assert!(load(&of("nomad"), &["nemesis.use=transfer", "system.binary=./nomad"]).is_ok());
    refused(&of("vault"), &["nemesis.use=transfer"], "cannot be told to hand the lead over");
    assert!(load(&of("consul"), &["nemesis.use=transfer", "system.version=1.15.4"]).is_ok());
    refused(ETCD, &["nemesis.use=clock-jumps"], "a lab's clock is this machine's");
    refused(ETCD, &["nemesis.use=rolling-upgrade"], "name the new program");
    refused(
        ETCD,
        &["nemesis.use=remove-and-add", "nemesis.steps.remove.data=kept"],
        "refuses a removed member's data",
    );
    refused(ETCD, &["overlay.delay=9ms", "overlay.sites=[['n1','n7']]"], "unknown node `n7`");
    refused(&of("galera"), &["nemesis.use=leader-outage"], "this system has no leader");
    let attached = "[system]\nname = 'etcd'\nattach.unit = 'etcd'\n[overlay]\nuse = 'none'";
    for schedule in ["remove-and-add", "corrupt-log", "disk-full", "kill-leader"] {
        refused(
            attached,
            &[&format!("nemesis.use={schedule}")],
            "only for servers that keelhaul deploys",
        );
    }
    assert!(load(attached, &["nemesis.use=rolling-restart"]).is_ok());
    let mut machines = Hosts::of_lab(3);
    machines.lab = false;
    let jumps =
        Scenario::load("etcd-chaos", &["nemesis.use=clock-jumps".parse().unwrap()]).unwrap();
    let said = jumps.steps(&machines, 1).unwrap_err().to_string();
    assert!(said.contains("set allow_clock_jumps = true"), "{said}");
}

#[test]
fn a_flag_overrides_the_scenario_which_overrides_what_it_uses() {
    let text = format!(
        "{ETCD}[workload]\nuse = \"contended-cas\"\nrate = 5\nclients = 9\n\
         [nemesis]\nuse = \"rejoin-storm\""
    );
    let file = load(
        &text,
        &["workload.rate=6", "nemesis.steps.outage.duration=20s", "system.config.pre-vote=true"],
    )
    .unwrap()
    .file;
    assert_eq!(
        (
            file.workload.rate.get(),
            file.workload.clients.get(),
            file.workload.keys.get(),
            file.workload.min_ok.get()
        ),
        (6, 9, 1, 100)
    );
    assert_eq!(file.nemesis.steps[1]["duration"].as_str(), Some("20s"));
    assert_eq!(file.system[0].config["pre-vote"], true);
    assert!(load(&text, &["nemesis.use=none"]).unwrap().file.nemesis.steps.is_empty());
}

#[test]
fn with_several_systems_a_flag_reaches_one_by_name_or_all() {
    let text = "[[system]]\nname = \"consul\"\n[[system]]\nname = \"nomad\"\n";
    let file = load(text, &["system.nodes=3", "system.nomad.version=1.3.14"]).unwrap().file;
    assert!(file.system.iter().all(|system| system.nodes.is_some()));
    assert_eq!(
        [&file.system[0].version, &file.system[1].version],
        [&None, &Some("1.3.14".to_owned())]
    );
}

#[test]
fn a_mistake_is_named_with_its_place_and_the_nearest_valid_word() {
    refused(
        &format!("{ETCD}nodse = 3"),
        &[],
        "s.toml, line 3: unknown key `nodse`; did you mean `nodes`?",
    );
    refused(
        &format!("{ETCD}\n[worklaod]"),
        &[],
        "line 4: unknown key `worklaod`; did you mean `workload`?",
    );
    refused(
        &format!("{ETCD}[workload]\nuse = \"mine.toml\""),
        &[],
        "mine.toml, line 2: unknown key `clinets`; did you mean `clients`?",
    );
    refused(
        &format!("{ETCD}[nemesis]\nuse = \"leader-outgae\""),
        &[],
        "line 4: unknown schedule `leader-outgae`; did you mean `leader-outage`?",
    );
    refused(
        "[system]\nname = \"etdc\"",
        &[],
        "line 2: unknown system `etdc`; did you mean `etcd`?",
    );
    refused("[system\n", &[], "line 1: this is not valid TOML");
    refused("", &[], "the key `system` is missing");
    refused(
        ETCD,
        &["workload.raet=1"],
        "--set workload.raet: unknown key `raet`; did you mean `rate`?",
    );
    refused(
        ETCD,
        &["system.cnofig.x=1"],
        "--set system.cnofig.x: unknown key `cnofig`; did you mean `config`?",
    );
    refused(ETCD, &["workload.reads=stale"], "unknown etcd read mode `stale`");
    refused(ETCD, &["workload.timeout=10"], "such as \"30s\"");
    refused(ETCD, &["workload.timeout=900years"], "at most 30 days");
    refused(ETCD, &["system.version=3.3.1"], "needs etcd 3.4.0 or later");
}

#[test]
fn a_flawed_step_is_refused() {
    let step = |keys: &str| format!("{ETCD}[[nemesis.steps]]\n{}", keys.replace("; ", "\n"));
    let fault = |keys: &str| step(&format!("fault = \"partition\"; duration = \"1s\"; {keys}"));
    assert!(load(&fault("target = \"n3\"; ports = [\"raft\", 7]"), &[]).is_ok());
    refused(&fault("target = \"n4\""), &[], "line 6: unknown target `n4`");
    refused(&fault("target = \"n1\"; ports = [\"gossip\"]"), &[], "unknown port `gossip`");
    refused(&fault("target = \"n1\"; overlap = \"1s\""), &[], "the step before must be a fault");
    let second = "[[nemesis.steps]]\nfault = 'remove'\ntarget = 'many'";
    refused(
        &format!("{}\n{second}", fault("name = 'many'; target = 'majority'")),
        &[],
        "replaced one at a time",
    );
    refused(&fault(""), &[], "a fault needs a target");
    refused(&step("fault = \"overlay-down\"; target = \"n1\""), &[], "needs a duration");
    refused(&step("fault = \"partiton\""), &[], "did you mean `partition`?");
    refused(&step("wait = \"1s\"; target = \"n1\""), &[], "`wait` and nothing more");
}

#[test]
fn configuration_that_could_reach_a_real_cluster_is_refused() {
    assert!(load(ETCD, &["system.config.anything-else=1"]).is_ok());
    refused(
        "[system]\nname = 'nomad'\n[[system.config.server]]\nData_Dir = '/opt'",
        &[],
        "keelhaul sets `server.data_dir`",
    );
    refused(ETCD, &["system.config.data-dir=/var/lib/etcd"], "keelhaul sets `data-dir` itself");
    refused(
        "[system]\nname = \"nomad\"\n[system.config.server]\nretry_join = []",
        &[],
        "line 4: keelhaul sets `server.retry_join`",
    );
}

#[test]
fn secrets_are_left_out_and_scrubbed() {
    let sets = [
        "system.config.encrypt=GOSSIPSECRET",
        "system.config.acl.tokens.agent=AGENTSECRET",
        "system.config.connect.PrivateKey=CASECRET",
        "system.config.key_file=visible.pem",
    ];
    let mistake =
        load("[system]\nname = 'consul'\nconfig = { encrypt = 'SECRET', data_dir = '/x' }", &[])
            .err()
            .unwrap()
            .to_string();
    assert!(mistake.contains("line 3") && !mistake.contains("SECRET"), "{mistake}");
    let scenario = load("[system]\nname = \"consul\"", &sets).unwrap();
    let resolved = scenario.resolved(1, 3).unwrap();
    let config = &scenario.file.system[0].config;
    for shown in [resolved, format!("{:?}", secrets::redacted(config))] {
        assert!(!shown.contains("SECRET") && shown.contains("visible.pem"), "{shown}");
    }
    assert_eq!(
        secrets::Scrubber::new([config].into_iter(), std::iter::empty())
            .scrub("bad key GOSSIPSECRET!"),
        "bad key <redacted>!"
    );
}

#[test]
fn secrets_are_found_by_their_keys_their_forms_and_their_neighbours() {
    let text = r#"
        [system]
        name = "consul"
        [system.config]
        headers = { Authorization = "Basic SECRET-1", Accept = "visible-1" }
        listed = [
            { name = "X-Api-Key", value = "SECRET-2" },
            { name = "Host", value = "visible-2" },
        ]
        store = "postgres://me:SECRET-3@db/app"
        arguments = ["--password", "SECRET-4", "--user", "visible-3"]
        password = 99887766
        max_keys = 11223344
    "#;
    let scenario = load(text, &[]).unwrap();
    let config = &scenario.file.system[0].config;
    let scrubber = secrets::Scrubber::new([config].into_iter(), std::iter::empty());
    let logged =
        "SECRET-1 SECRET-2 SECRET-3 SECRET-4 99887766 visible-1 visible-2 visible-3 11223344";
    for shown in [
        scenario.resolved(1, 3).unwrap(),
        format!("{:?}", secrets::redacted(config)),
        scrubber.scrub(logged),
    ] {
        assert!(!shown.contains("SECRET") && !shown.contains("99887766"), "{shown}");
        assert!(shown.matches("visible").count() == 3 && shown.contains("11223344"), "{shown}");
    }
    let unclosed =
        load("[system.config.acl.tokens]\nagent = 'SECRET", &[]).err().unwrap().to_string();
    assert!(unclosed.contains("line 2") && !unclosed.contains("SECRET"), "{unclosed}");
}

#[test]
fn a_mix_draws_transfers_unasked_only_where_they_are_sure_to_work() {
    let draws_transfer = |sets: &[&str]| {
        let scenario = load("system.name = 'nomad'\nnemesis.use = 'chaos'", sets).unwrap();
        let steps = scenario.steps(&Hosts::of_lab(3), 1).unwrap();
        steps
            .iter()
            .filter_map(|step| step.as_fault())
            .any(|step| step.fault.kind().name == "transfer")
    };
    assert!(draws_transfer(&["system.version=1.7.0"]));
    assert!(!draws_transfer(&[]));
}
