//! Cargo cannot see into `include_dir!`, so it is told which folders are built in.

fn main() {
    for folder in ["scenarios", "workloads", "nemesis", "systems"] {
        println!("cargo::rerun-if-changed={folder}");
    }
}
