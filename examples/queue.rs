//! Checks a FIFO queue, a model that is not built in.
//!
//!     cargo run --example queue --no-default-features

use imbl::Vector;
use keelhaul::checker::{Model, Operation, Options, Verdict, check_model};

struct Queue;

#[derive(Clone, Copy, Debug)]
enum Op {
    Enqueue(u32),
    /// What came out, or `None` if the queue was empty.
    Dequeue(Option<u32>),
}

impl Model for Queue {
    // The search keeps many versions of the queue alive, and persistent ones share their items.
    type State = Vector<u32>;
    type Op = Op;

    fn init(&self) -> Vector<u32> {
        Vector::new()
    }

    fn step(&self, queue: &Vector<u32>, op: &Op) -> Option<Vector<u32>> {
        let mut queue = queue.clone();
        match *op {
            Op::Enqueue(item) => queue.push_back(item),
            Op::Dequeue(item) if queue.pop_front() == item => {}
            Op::Dequeue(_) => return None,
        }
        Some(queue)
    }
}

fn main() {
    // The enqueues overlap, so either item may come out first.
    let overlapping =
        [(0, 10, Op::Enqueue(1)), (5, 15, Op::Enqueue(2)), (20, 30, Op::Dequeue(Some(2)))];
    assert_eq!(judge("overlapping", &overlapping), Verdict::Pass);

    // Here 1 was in the queue before 2 was offered.
    let overtaking =
        [(0, 10, Op::Enqueue(1)), (11, 15, Op::Enqueue(2)), (20, 30, Op::Dequeue(Some(2)))];
    assert_eq!(judge("overtaking", &overtaking), Verdict::Fail);
}

fn judge(name: &str, calls: &[(i64, i64, Op)]) -> Verdict {
    let history: Vec<_> =
        calls.iter().map(|&(call, ret, op)| Operation::completed(call, ret, op)).collect();
    let report = check_model(&Queue, &history, &Options::default());
    println!("{name}: {}", report.verdict);
    for position in report.conflict {
        let (call, ret, op) = calls[position];
        println!("  {op:?} from {call} to {ret}");
    }
    report.verdict
}
