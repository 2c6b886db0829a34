//! Denormal numbers, which gradients and moments decay into, take some processors a hundred times longer.

use std::marker::PhantomData;

/// While it lives, this thread treats denormal numbers as zero. It then leaves the mode as it found it.
pub struct FlushDenormals {
    before: u32,
    this_thread: PhantomData<*const ()>,
}

impl FlushDenormals {
    pub fn start() -> Self {
        const FLUSH_RESULTS_AND_OPERANDS: u32 = 0x8040;
        let before = mode();
        set_mode(before | FLUSH_RESULTS_AND_OPERANDS);
        Self { before, this_thread: PhantomData }
    }
}

impl Drop for FlushDenormals {
    fn drop(&mut self) {
        set_mode(self.before);
    }
}

#[cfg(target_arch = "x86_64")]
fn mode() -> u32 {
    let mut mode = 0u32;
    // SAFETY: stores the control register in a local variable.
    unsafe { std::arch::asm!("stmxcsr [{}]", in(reg) &mut mode, options(nostack, preserves_flags)) };
    mode
}

#[cfg(target_arch = "x86_64")]
fn set_mode(mode: u32) {
    // SAFETY: the value is the register's own, but for two defined bits that change only results below the normal range.
    unsafe { std::arch::asm!("ldmxcsr [{}]", in(reg) &mode, options(nostack, readonly)) };
}

// Arm processors compute with denormal numbers at full speed.
#[cfg(not(target_arch = "x86_64"))]
fn mode() -> u32 {
    0
}

#[cfg(not(target_arch = "x86_64"))]
fn set_mode(_: u32) {}
