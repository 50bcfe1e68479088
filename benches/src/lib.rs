//! spirula's benchmarks, and its comparison with peers.
