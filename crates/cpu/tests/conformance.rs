use cinetik_core::DataType;
use cinetik_cpu::{Cpu, InstructionSet};
use cinetik_ir::Backend;

/// Every vector width that the machine has, alone and with the work cut into parts.
fn check(data_type: DataType) {
    let widths = InstructionSet::available().iter().map(|set| Cpu::new().with_instructions(set));
    let cpus: Vec<Cpu> = widths.flat_map(|cpu| [cpu, cpu.with_parts(2), cpu.with_parts(6)]).collect();
    let backends: Vec<&dyn Backend> = cpus.iter().map(|cpu| cpu as _).collect();
    cinetik_conformance::cases(data_type, 150).iter().for_each(|case| case.check(&backends));
}

#[test]
fn single_precision_matches_the_naive_interpreter() {
    check(DataType::Float32);
}

#[test]
fn double_precision_matches_the_naive_interpreter() {
    check(DataType::Float64);
}
