mod brute_force;
mod random;
mod support;
