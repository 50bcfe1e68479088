//! spirula's execution engine: Cranelift code generation, devices and the interpreter.
