//! Loads kernels and launches them, one by one or as a graph.

use std::ffi::{CString, c_void};
use std::ptr::{null, null_mut};

use cinetik_core::{Result, failed};
use cudarc::driver::sys::{self, CUfunction_attribute::*};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_128;

use super::{Context, Handle, compile, cuda};

/// A loaded kernel, all of whose parameters are 64 bits wide. It is never unloaded.
#[derive(Clone, Copy)]
pub struct Function(Handle<sys::CUfunction>);

/// The threads that run a kernel.
#[derive(Clone, Copy, Debug)]
pub struct Geometry {
    pub grid: [usize; 2],
    pub threads: usize,
    /// Bytes of dynamic shared memory.
    pub shared: usize,
}

/// One launch, and the earlier ones of its list that must end before it.
#[derive(Clone)]
pub struct Node {
    pub function: Function,
    pub geometry: Geometry,
    pub args: Vec<u64>,
    pub after: Vec<usize>,
    /// Whether the kernels after it may start early, and wait for its end themselves.
    pub overlaps: bool,
}

impl Node {
    fn pointers(&self) -> Vec<*mut c_void> {
        self.args.iter().map(|arg| std::ptr::from_ref(arg).cast_mut().cast()).collect()
    }

    fn sizes(&self) -> Result<[u32; 4]> {
        let Geometry { grid: [x, y], threads, shared } = self.geometry;
        let x = i32::try_from(x).map_err(|_| failed!("a kernel of {x} blocks is over CUDA's limit"))?;
        Ok([x.max(1) as u32, y as u32, threads as u32, shared as u32])
    }
}

impl Context {
    /// The kernel of each (name, source, bytes of shared memory). Those not yet known are compiled in parallel.
    pub fn functions(&self, kernels: &[(&str, &str, usize)]) -> Result<Vec<Function>> {
        let keys: Vec<u128> = kernels.iter().map(|kernel| xxh3_128(kernel.1.as_bytes())).collect();
        let mut missing: FxHashMap<_, _> = keys.iter().copied().zip(kernels).collect();
        missing.retain(|key, _| !self.functions.lock().contains_key(key));
        let compiled = missing.into_par_iter().map(|(key, it)| Ok((key, it, compile(it.1, self.properties.version)?)));
        for (key, &(name, _, shared), code) in compiled.collect::<Result<Vec<_>>>()? {
            let function = self.load(name, &code, shared)?;
            self.functions.lock().insert(key, function);
        }
        let functions = self.functions.lock();
        Ok(keys.iter().map(|key| functions[key]).collect())
    }

    fn load(&self, name: &str, code: &[u8], shared: usize) -> Result<Function> {
        self.enter()?;
        let name = CString::new(name).map_err(|error| failed!("internal error: {error}"))?;
        let (mut module, mut function) = (null_mut(), null_mut());
        // SAFETY: the code is NVRTC's own, and each call writes at most one local.
        unsafe {
            cuda!(cuModuleLoadData(&mut module, code.as_ptr().cast()))?;
            cuda!(cuModuleGetFunction(&mut function, module, name.as_ptr()))?;
            cuda!(cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, shared as i32))?;
            if self.properties.version.0 >= 9 {
                cuda!(cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1))?;
            }
        }
        Ok(Function(Handle(function)))
    }

    /// How many clusters of a kernel that declares their size can run at once.
    pub fn resident_clusters(&self, node: &Node) -> Result<usize> {
        let ([x, y, threads, shared], mut count) = (node.sizes()?, 0);
        let config = sys::CUlaunchConfig {
            gridDimX: x,
            gridDimY: y,
            gridDimZ: 1,
            blockDimX: threads,
            blockDimY: 1,
            blockDimZ: 1,
            sharedMemBytes: shared,
            hStream: self.enter()?,
            attrs: null_mut(),
            numAttrs: 0,
        };
        // SAFETY: the call reads one local and writes another.
        unsafe { cuda!(cuOccupancyMaxActiveClusters(&mut count, node.function.0.0, &config)) }?;
        Ok(count as usize)
    }

    pub fn launch(&self, node: &Node) -> Result<()> {
        let ([x, y, threads, shared], stream, mut args) = (node.sizes()?, self.enter()?, node.pointers());
        // SAFETY: there is one pointer for each parameter, and the driver copies what they point to.
        unsafe {
            cuda!(cuLaunchKernel(
                node.function.0.0,
                x,
                y,
                1,
                threads,
                1,
                1,
                shared,
                stream,
                args.as_mut_ptr(),
                null_mut()
            ))
        }
    }
}

/// Launches that go to the device in one call, and that run side by side where they do not depend on one another.
pub struct Graph {
    context: &'static Context,
    executable: Handle<sys::CUgraphExec>,
}

impl Graph {
    pub fn new(context: &'static Context, nodes: &[Node]) -> Result<Self> {
        context.enter()?;
        let (mut graph, mut executable) = (null_mut(), null_mut());
        // SAFETY: each call writes one local, and an executable graph does not refer to the one that it was made from.
        unsafe {
            cuda!(cuGraphCreate(&mut graph, 0))?;
            let made =
                add_nodes(graph, nodes).and_then(|()| cuda!(cuGraphInstantiateWithFlags(&mut executable, graph, 0)));
            cuda!(cuGraphDestroy(graph))?;
            made.map(|()| Self { context, executable: Handle(executable) })
        }
    }

    pub fn launch(&mut self) -> Result<()> {
        // SAFETY: the graph lives until `self` is dropped.
        unsafe { cuda!(cuGraphLaunch(self.executable.0, self.context.enter()?)) }
    }
}

fn add_nodes(graph: sys::CUgraph, nodes: &[Node]) -> Result<()> {
    let mut added = Vec::with_capacity(nodes.len());
    for node in nodes {
        let ([x, y, threads, shared], mut args, mut new) = (node.sizes()?, node.pointers(), null_mut());
        let parameters = sys::CUDA_KERNEL_NODE_PARAMS {
            func: node.function.0.0,
            gridDimX: x,
            gridDimY: y,
            gridDimZ: 1,
            blockDimX: threads,
            blockDimY: 1,
            blockDimZ: 1,
            sharedMemBytes: shared,
            kernelParams: args.as_mut_ptr(),
            extra: null_mut(),
            kern: null_mut(),
            ctx: null_mut(),
        };
        // SAFETY: there is one pointer for each parameter, and the driver copies what they point to.
        unsafe { cuda!(cuGraphAddKernelNode_v2(&mut new, graph, null(), 0, &parameters)) }?;
        for &before in &node.after {
            // A kernel that starts early holds its multiprocessors, so one with several to wait for does not.
            // One is both the programmatic port and the programmatic kind of edge; zero is an ordinary edge.
            let early = u8::from(nodes[before].overlaps && node.after.len() == 1);
            let edge = sys::CUgraphEdgeData { from_port: early, to_port: 0, type_: early, reserved: [0; 5] };
            // SAFETY: both nodes are this graph's.
            unsafe { cuda!(cuGraphAddDependencies_v2(graph, &added[before], &new, &edge, 1)) }?;
        }
        added.push(new);
    }
    Ok(())
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: nothing launches it again, and the driver lets a launch in flight end first.
        _ = self.context.enter().map(|_| unsafe { sys::cuGraphExecDestroy(self.executable.0) });
    }
}
