//! Ruby turns off huge pages for its whole process, to keep its own heap small after a fork.

#![allow(unsafe_code)]

use std::ffi::{c_int, c_ulong};

const PR_SET_THP_DISABLE: c_int = 41;
const EXCEPT_ADVISED: c_ulong = 2;

unsafe extern "C" {
    fn prctl(option: c_int, ...) -> c_int;
}

/// Allows them again for memory that asks for them, as the engine's does and Ruby's does not.
pub fn allow_where_advised() {
    let mode = std::fs::read_to_string("/sys/kernel/mm/transparent_hugepage/enabled").unwrap_or_default();
    // The flag is new in Linux 6.18. It is not needed if the system itself gives them only on request.
    let [disable, flags]: [c_ulong; 2] = if mode.contains("[madvise]") { [0, 0] } else { [1, EXCEPT_ADVISED] };
    // SAFETY: this option takes four integers, and touches no memory. If it is refused, nothing changes.
    unsafe { prctl(PR_SET_THP_DISABLE, disable, flags, 0 as c_ulong, 0 as c_ulong) };
}
