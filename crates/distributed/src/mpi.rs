//! The few calls of MPI that are needed, from a library with Open MPI's binary interface or MPICH's.
//!
//! All that travels is bytes from one process to another. MPI ends the job itself if a call fails.

#![allow(unsafe_code)]

use std::ffi::{c_char, c_int, c_void};
use std::marker::PhantomData;
use std::ptr::null_mut;

use cinetik_core::{Result, failed};
use libloading::Library;
use parking_lot::Mutex;

/// A pointer in Open MPI and an `int` in MPICH. On the little-endian machines that Cinetik runs on, a word holds either
/// in the same register or at the same address.
type Handle = usize;
/// Room for either library's `MPI_Status`.
type Status = [u64; 8];
type Transfer = unsafe extern "C" fn(*mut c_void, c_int, Handle, c_int, c_int, Handle, *mut Handle) -> c_int;

const THREAD_SERIALIZED: c_int = 2;
/// MPICH's `MPI_COMM_WORLD` and `MPI_BYTE`.
const MPICH_HANDLES: [Handle; 2] = [0x4400_0000, 0x4c00_010d];
/// Counts are of type `int`.
pub(crate) const LONGEST_MESSAGE: usize = c_int::MAX as usize;

macro_rules! calls {
    ($($field:ident = $symbol:literal: $ty:ty;)+) => {
        struct Calls { $($field: $ty,)+ }

        impl Calls {
            fn find(library: &Library) -> Result<Self, libloading::Error> {
                // SAFETY: the types are those of the MPI standard, and the library is never unloaded.
                unsafe { Ok(Self { $($field: *library.get($symbol)?,)+ }) }
            }
        }
    };
}

calls! {
    initialized = "MPI_Initialized": unsafe extern "C" fn(*mut c_int) -> c_int;
    finalized = "MPI_Finalized": unsafe extern "C" fn(*mut c_int) -> c_int;
    init = "MPI_Init_thread": unsafe extern "C" fn(*mut c_int, *mut c_void, c_int, *mut c_int) -> c_int;
    thread_level = "MPI_Query_thread": unsafe extern "C" fn(*mut c_int) -> c_int;
    duplicate = "MPI_Comm_dup": unsafe extern "C" fn(Handle, *mut Handle) -> c_int;
    rank = "MPI_Comm_rank": unsafe extern "C" fn(Handle, *mut c_int) -> c_int;
    size = "MPI_Comm_size": unsafe extern "C" fn(Handle, *mut c_int) -> c_int;
    host = "MPI_Get_processor_name": unsafe extern "C" fn(*mut c_char, *mut c_int) -> c_int;
    send = "MPI_Isend": Transfer;
    receive = "MPI_Irecv": Transfer;
    probe = "MPI_Iprobe": unsafe extern "C" fn(c_int, c_int, Handle, *mut c_int, *mut Status) -> c_int;
    count = "MPI_Get_count": unsafe extern "C" fn(*const Status, Handle, *mut c_int) -> c_int;
    test = "MPI_Test": unsafe extern "C" fn(*mut Handle, *mut c_int, *mut Status) -> c_int;
    abort = "MPI_Abort": unsafe extern "C" fn(Handle, c_int) -> c_int;
    finalize = "MPI_Finalize": unsafe extern "C" fn() -> c_int;
}

pub(crate) struct Mpi {
    /// The lock lets one thread at a time into the library.
    calls: Mutex<Calls>,
    world: Handle,
    /// A copy of the world, so that the program's own messages never meet ours.
    communicator: Handle,
    byte: Handle,
    /// Whoever started MPI finalizes it.
    is_own: bool,
    pub allows_threads: bool,
    pub rank: usize,
    pub size: usize,
    pub host: String,
}

/// A message on its way from or into memory that it borrows.
pub(crate) struct Request<'a> {
    mpi: &'a Mpi,
    handle: Option<Handle>,
    memory: PhantomData<&'a mut [u8]>,
}

fn open(file: &str) -> Result<Library, libloading::Error> {
    // SAFETY: an MPI library does nothing as it loads. Open MPI's plug-ins look for its symbols among the global ones.
    unsafe {
        #[cfg(unix)]
        {
            use libloading::os::unix::{self, RTLD_GLOBAL, RTLD_NOW};
            unix::Library::open(Some(file), RTLD_NOW | RTLD_GLOBAL).map(Into::into)
        }
        #[cfg(not(unix))]
        Library::new(file)
    }
}

impl Mpi {
    /// Loads `file` and joins the job, which waits for all its processes.
    pub fn start(file: &str) -> Result<Self> {
        let unusable = |error: libloading::Error| match std::error::Error::source(&error) {
            Some(cause) => failed!("{cause}"),
            None => failed!("{file}: {error}"),
        };
        let library = &*Box::leak(Box::new(open(file).map_err(unusable)?));
        let calls = Calls::find(library).map_err(unusable)?;
        // SAFETY: only the addresses are taken, which are Open MPI's handles.
        let address = |name: &str| unsafe { library.get::<*const u8>(name) }.ok().map(|it| *it as Handle);
        let [world, byte] =
            address("ompi_mpi_comm_world").zip(address("ompi_mpi_byte")).map_or(MPICH_HANDLES, Into::into);
        let ([mut was_started, mut level, mut rank, mut size, mut length], mut communicator) = ([0; 5], 0);
        let mut host = [0u8; 1024];
        // SAFETY: each call writes to the variables that it is given, and no library's host names exceed 256 bytes.
        unsafe {
            (calls.initialized)(&mut was_started);
            if was_started == 0 {
                (calls.init)(null_mut(), null_mut(), THREAD_SERIALIZED, &mut level);
            } else {
                // The program may call MPI from its own thread at any time.
                (calls.thread_level)(&mut level);
                level -= 1;
            }
            (calls.duplicate)(world, &mut communicator);
            (calls.rank)(communicator, &mut rank);
            (calls.size)(communicator, &mut size);
            (calls.host)(host.as_mut_ptr().cast(), &mut length);
        }
        let host = String::from_utf8_lossy(&host[..length as usize]).into_owned();
        let (is_own, allows_threads) = (was_started == 0, level >= THREAD_SERIALIZED);
        let (rank, size) = (rank as usize, size as usize);
        Ok(Self { calls: calls.into(), world, communicator, byte, is_own, allows_threads, rank, size, host })
    }

    pub fn send<'a>(&'a self, peer: usize, tag: usize, bytes: &'a [u8]) -> Request<'a> {
        self.transfer(|calls| calls.send, peer, tag, bytes.as_ptr().cast_mut(), bytes.len())
    }

    pub fn receive<'a>(&'a self, peer: usize, tag: usize, bytes: &'a mut [u8]) -> Request<'a> {
        self.transfer(|calls| calls.receive, peer, tag, bytes.as_mut_ptr(), bytes.len())
    }

    fn transfer(&self, call: fn(&Calls) -> Transfer, peer: usize, tag: usize, at: *mut u8, len: usize) -> Request<'_> {
        assert!(len <= LONGEST_MESSAGE, "links check the lengths of messages");
        let (calls, mut handle) = (self.calls.lock(), 0);
        // SAFETY: the request borrows the memory, and ends the process rather than let go of it early.
        unsafe {
            call(&calls)(
                at.cast(),
                len as c_int,
                self.byte,
                peer as c_int,
                tag as c_int,
                self.communicator,
                &mut handle,
            )
        };
        Request { mpi: self, handle: Some(handle), memory: PhantomData }
    }

    /// The length of the next message from `peer` with `tag`, if it has come.
    pub fn probe(&self, peer: usize, tag: usize) -> Option<usize> {
        let (calls, mut status, [mut found, mut length]) = (self.calls.lock(), Status::default(), [0; 2]);
        // SAFETY: each call writes to the variables that it is given, and the status is read only once it is set.
        unsafe {
            (calls.probe)(peer as c_int, tag as c_int, self.communicator, &mut found, &mut status);
            (found != 0).then(|| (calls.count)(&status, self.byte, &mut length))?;
        }
        Some(length as usize)
    }

    /// Whether calls may still be made. A program that started MPI itself may also have ended it.
    pub fn is_running(&self) -> bool {
        let mut has_ended = 0;
        // SAFETY: this call is allowed at any time.
        unsafe { (self.calls.lock().finalized)(&mut has_ended) };
        has_ended == 0
    }

    /// Leaves the job. No message may be on its way, or follow.
    pub fn finalize(&self) {
        if self.is_own && self.is_running() {
            // SAFETY: MPI is running.
            unsafe { (self.calls.lock().finalize)() };
        }
    }

    /// Ends every process of the job.
    pub fn abort(&self, status: c_int) -> ! {
        if self.is_running() {
            // SAFETY: MPI is running.
            unsafe { (self.calls.lock().abort)(self.world, status) };
        }
        std::process::abort()
    }
}

impl Request<'_> {
    /// Also lets MPI get on with all other messages.
    pub fn is_done(&mut self) -> bool {
        let Some(handle) = &mut self.handle else { return true };
        let mut is_done = 0;
        // SAFETY: the handle is of a request that has not been found done yet.
        unsafe { (self.mpi.calls.lock().test)(handle, &mut is_done, &mut Status::default()) };
        self.handle.take_if(|_| is_done != 0).is_some()
    }
}

impl Drop for Request<'_> {
    fn drop(&mut self) {
        if !self.is_done() {
            self.mpi.abort(1);
        }
    }
}
