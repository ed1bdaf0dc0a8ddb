use std::sync::Arc;

use super::written::WrittenStep;
use super::{FaultStep, Step, needs, validate};
use crate::config_error::Problem;
use crate::nemesis::fault::InMix;
use crate::nemesis::fault_kind::AnyFault;
use crate::nemesis::faults::FAULTS;
use crate::nemesis::fixtures::{environment, schedule};
use crate::nemesis::need::Need;

/// The key that the last of the steps is refused for, and the reason.
fn refusal(steps: &[&str]) -> (String, String) {
    let error = schedule(steps).expand(&environment(3), 1).unwrap_err();
    assert_eq!(error.index, steps.len() - 1);
    let reason = match error.problem {
        Problem::Invalid(why) => why,
        Problem::Unknown(noun, name, valid) => format!("no {noun} {name} in {}", valid.join(" ")),
    };
    (error.key, reason)
}

fn faults_of(steps: &[&str], seed: u64) -> Vec<FaultStep> {
    let steps = schedule(steps).expand(&environment(5), seed).unwrap();
    steps.iter().filter_map(Step::as_fault).cloned().collect()
}

/// Some faults of every kind that a mix can draw.
fn drawn_faults() -> Vec<FaultStep> {
    let drawable = FAULTS.iter().filter(|kind| kind.in_mix != InMix::Never);
    let names: Vec<&str> = drawable.map(|kind| kind.name).collect();
    let faults = faults_of(&[&format!("fault = 'mix', duration = '10m', faults = {names:?}")], 1);
    assert!(names.iter().all(|name| faults.iter().any(|step| step.keys.fault == *name)));
    faults
}

#[test]
fn a_mistake_is_blamed_on_its_key() {
    let kill = "fault = 'kill', target = 'n1'";
    let loss = "fault = 'loss', target = 'n1', duration = '1s'";
    let slow = "fault = 'slow-disk', target = 'n1', duration = '1s'";
    let starve = "fault = 'starve', target = 'n1', duration = '1s'";
    let cases = [
        (slow.to_owned(), "latency", "give a `latency`"),
        (format!("{slow}, latency = '51s'"), "latency", "give a `latency`"),
        (format!("{slow}, latency = '2s', every = '2s'"), "every", "longer than the latency"),
        (format!("{starve}, percent = 0"), "percent", "from 1 to 99"),
        (format!("{starve}, percent = 5, stall = '1s'"), "percent", "not both"),
        (format!("{starve}, every = '1s'"), "every", "give that too"),
        (format!("{starve}, stall = '10ms'"), "stall", "give a `stall`"),
        (format!("{starve}, stall = '2s', every = '1s'"), "every", "longer than the stall"),
        (format!("{kill}, percent = 5"), "percent", "the fault kill takes no `percent`"),
        (format!("{loss}, precent = 5"), "precent", "direction ports percent"),
        (format!("{loss}, percent = 'half'"), "percent", "expected u8"),
        (format!("{loss}, percent = 100"), "percent", "from 1 to 99"),
        (format!("{loss}, percent = 5, shape = 'rign'"), "shape", "unknown variant `rign`"),
        (format!("{loss}, percent = 5, ports = [0]"), "ports", "from 1 to 65535"),
        (loss.to_owned(), "percent", "from 1 to 99"),
        (format!("{kill}, process = 'sentinel'"), "process", "no process sentinel in store"),
        (format!("{kill}, seed = -1"), "seed", "a seed is a whole number"),
        (format!("{kill}, seed = '0xg'"), "seed", "a seed is a whole number"),
        (format!("{kill}, pause = '31days'"), "pause", "at most 30 days"),
        (format!("{kill}, wait = '1s'"), "wait", "a step of its own"),
        (format!("{kill}, of = 'other'"), "of", "no system other in store"),
        (format!("{kill}, name = 'leader'"), "name", "this word is a target"),
        ("fault = 'kill', target = []".to_owned(), "target", "a fault needs a target"),
        ("fault = 'kill', target = [1]".to_owned(), "target", "a word or a name in quotes"),
        ("fault = 'kill', target = ['n1', 'n9']".to_owned(), "target", "no target n9"),
        ("fault = 'kill', target = ['n1', 'n1']".to_owned(), "target", "twice"),
        ("fault = 'kill', target = ['n1', 'each']".to_owned(), "target", "a list takes only"),
        (format!("fault = 'kill', target = {:?}", ["follower"; 3]), "target", "needs 4 nodes"),
        ("fault = 'remove', target = 'all'".to_owned(), "target", "one at a time"),
        ("fault = 'remove', target = ['n1', 'n2']".to_owned(), "target", "one at a time"),
        (format!("{kill}, when = 'election'"), "when", "`when` is \"elected\""),
        (format!("{kill}, when = {{ log = 'a', of = 'n1' }}"), "when", "`when` is"),
        (format!("{kill}, when = {{ log = '(' }}"), "when", "not a regular expression"),
        (format!("{kill}, when = {{ log = '' }}"), "when", "fits every line"),
        (format!("{kill}, when = {{ log = 'a', on = 'n9' }}"), "when", "no target n9"),
        (format!("{kill}, when = {{ log = 'a', on = 'each' }}"), "when", "`on` takes"),
        (format!("{kill}, when = {{ confirmed = 'x' }}"), "when", "no earlier fault x"),
        (format!("{kill}, within = '1s'"), "within", "the wait for a `when`"),
        ("fault = 'kill', target = 'trigger'".to_owned(), "target", "add a `when`"),
        ("falut = 'kill'".to_owned(), "falut", "no key falut"),
        ("fault = 7".to_owned(), "fault", "expected a string"),
        ("until = 'healthy', target = 'n1'".to_owned(), "target", "a condition takes no"),
        ("check = ' '".to_owned(), "check", "give the command"),
        ("fault = 'mix', duration = '9s', faults = ['command']".to_owned(), "faults", "no fault"),
        ("fault = 'mix', duration = '30days'".to_owned(), "duration", "too long"),
    ];
    for (step, expected_key, expected_reason) in cases {
        let (key, reason) = refusal(&["wait = '1s'", &step]);
        assert_eq!(key, expected_key, "{step}");
        assert!(reason.contains(expected_reason), "{step}: {reason}");
    }
}

#[test]
fn each_fault_has_a_name_and_keys_of_its_own() {
    let common = crate::nemesis::keys::names::<super::written::FaultKeys>();
    for (place, kind) in FAULTS.iter().enumerate() {
        assert!(FAULTS[..place].iter().all(|other| other.name != kind.name), "{}", kind.name);
        assert!((kind.key_names)().iter().all(|key| !common.contains(key)), "{}", kind.name);
    }
}

#[test]
fn a_drawn_fault_is_read_back_as_it_was_written() {
    for step in drawn_faults() {
        let table = step.to_written().to_table();
        assert_eq!(WrittenStep::read(&table).unwrap().to_table(), table);
    }
}

#[test]
fn a_seed_may_be_a_number_or_hexadecimal_text() {
    let seed_of = |seed: &str| {
        let step = format!("fault = 'kill', target = 'random', seed = {seed}");
        faults_of(&[&step], 1)[0].to_written().to_table()["seed"].to_string()
    };
    assert_eq!(seed_of("255"), "\"0xff\"");
    assert_eq!(seed_of("'0xffffffffffffffff'"), "\"0xffffffffffffffff\"");
}

#[test]
fn simpler_faults_are_valid_and_come_to_an_end() {
    /// Far more than it takes to halve any magnitude away.
    const LONGEST_CHAIN: usize = 40;

    fn follow(step: &FaultStep, fault: &Arc<dyn AnyFault>, depth: usize) {
        assert!(depth < LONGEST_CHAIN, "{fault:?}");
        let mut keys = step.keys.clone();
        keys.overlap = None;
        assert_eq!(validate::fault(&keys, fault, &[], &environment(5)).err(), None, "{fault:?}");
        for simpler in fault.simpler() {
            follow(step, &simpler, depth + 1);
        }
    }

    let links = "target = 'n1', duration = '1s', shape = 'link', direction = 'in'";
    let written = [
        format!("fault = 'partition', {links}, ports = ['raft']"),
        format!("fault = 'loss', {links}, ports = [7], percent = 99"),
        format!("fault = 'delay', {links}, delay = '5s', jitter = '4s'"),
        "fault = 'starve', target = 'n1', duration = '1s'".to_owned(),
    ];
    let written = faults_of(&written.each_ref().map(String::as_str), 1);
    for step in drawn_faults().iter().chain(&written) {
        follow(step, &step.fault, 0);
    }
}

#[test]
fn a_simpler_fault_drops_one_key_or_halves_its_magnitude() {
    let simpler = |keys: &str| -> Vec<String> {
        let step = &faults_of(&[&format!("target = 'n1', duration = '1s', {keys}")], 1)[0];
        let in_one_line =
            |fault: &Arc<dyn AnyFault>| fault.to_table().to_string().trim().replace('\n', ", ");
        step.fault.simpler().iter().map(in_one_line).collect()
    };
    assert_eq!(
        simpler("fault = 'loss', percent = 50, direction = 'in'"),
        ["percent = 50", "direction = \"in\", percent = 25"]
    );
    assert_eq!(simpler("fault = 'partition', shape = 'ring'"), [""]);
    assert_eq!(simpler("fault = 'delay', delay = '400ms'"), ["delay = \"200ms\""]);
    assert_eq!(simpler("fault = 'clock', offset = '-30s'"), ["offset = \"-PT15S\""]);
    assert!(simpler("fault = 'kill'").is_empty());
}

#[test]
fn a_schedule_needs_only_what_its_faults_need() {
    let needs_of = |step: &str| -> Vec<Need> {
        let steps = schedule(&["wait = '1s'", step]).expand(&environment(3), 1).unwrap();
        needs(&steps).map(|(_, need)| need).collect()
    };
    assert_eq!(needs_of("fault = 'kill', target = 'n1'"), []);
    assert_eq!(needs_of("fault = 'starve', target = 'n1', duration = '1s', stall = '1s'"), []);
    assert_ne!(needs_of("fault = 'starve', target = 'n1', duration = '1s'"), []);
    assert_eq!(
        needs_of("fault = 'clock', target = 'n1', offset = '5s', duration = '1s'"),
        [Need::OwnClock]
    );
}

#[test]
fn an_election_triggers_only_where_the_system_has_a_rule_for_its_line() {
    let mut environment = environment(3);
    environment.systems.iter_mut().for_each(|system| system.logs_campaigns = false);
    let is_valid = |when: &str| {
        let step = format!("fault = 'kill', target = 'n1', when = '{when}'");
        schedule(&[&step]).expand(&environment, 1).is_ok()
    };
    assert!(is_valid("elected"));
    assert!(!is_valid("term-rises"));
}
