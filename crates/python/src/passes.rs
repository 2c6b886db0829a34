//! `eval`, `forward`, `backward` and `grad`, as a class between `FunctionBase` and Python's `Function`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, ThreadId};

use cinetik_core::{Value, ensure};
use cinetik_graph::execute::BackwardState;
use cinetik_graph::{Function, Variable};
use cinetik_train::Specimen;
use parking_lot::Mutex;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::classes::variable_to_py;
use crate::convert::{self, function};
use crate::device::{PyDevice, compute_on};
use crate::error::Result;
use crate::function::PyFunction;
use crate::value::PyValue;

type Object<'py> = Bound<'py, PyAny>;

/// The methods that run a function.
#[pyclass(name = "Runnable", module = "cntk._cinetik", extends = PyFunction, frozen, subclass)]
#[derive(Default)]
pub struct Runnable {
    /// For each thread, the flag that ends the validity of the `Value`s which its last call gave.
    lent: Mutex<Vec<(ThreadId, Arc<AtomicBool>)>>,
    specimen: Specimen,
}

/// What `forward` keeps for `backward`.
#[pyclass(name = "BackPropState", module = "cntk._cinetik", frozen)]
struct State {
    state: BackwardState,
    device: Option<PyDevice>,
    expiry: Option<Arc<AtomicBool>>,
}

/// Hands out the results of one call: as arrays, or as `Value`s with this flag.
struct Results<'py>(Python<'py>, Option<Arc<AtomicBool>>);

impl<'py> Results<'py> {
    fn one(&self, value: Value) -> Result<Object<'py>> {
        match &self.1 {
            Some(expiry) => Ok(Bound::new(self.0, PyValue::until(value, expiry.clone()))?.into_any()),
            None => convert::value_to_py(self.0, value),
        }
    }

    fn dict(&self, variables: Vec<Variable>, values: Vec<Value>) -> Result<Object<'py>> {
        let dict = PyDict::new(self.0);
        for (variable, value) in variables.into_iter().zip(values) {
            dict.set_item(variable_to_py(self.0, variable)?, self.one(value)?)?;
        }
        Ok(dict.into_any())
    }

    fn one_or_dict(&self, variables: Vec<Variable>, mut values: Vec<Value>) -> Result<Object<'py>> {
        if values.len() == 1 { self.one(values.swap_remove(0)) } else { self.dict(variables, values) }
    }
}

impl Runnable {
    pub fn of(function: Option<Function>) -> PyClassInitializer<Self> {
        PyClassInitializer::from(PyFunction::of(function)).add_subclass(Self::default())
    }

    /// Ends the validity of what this thread's last call gave, and makes a flag for this call's if it `lends` any.
    fn renew(&self, lends: bool) -> Option<Arc<AtomicBool>> {
        thread_local!(static OWN: ThreadId = thread::current().id());
        let (mut lent, own) = (self.lent.lock(), OWN.with(|id| *id));
        lent.retain(|(borrower, expiry)| {
            let is_own = *borrower == own;
            expiry.store(is_own, Ordering::Relaxed);
            !is_own && Arc::strong_count(expiry) > 1
        });
        lends.then(Arc::default).inspect(|expiry| lent.push((own, Arc::clone(expiry))))
    }
}

fn or_outputs(variables: Option<&Object<'_>>, function: &Function) -> Result<Vec<Variable>> {
    variables.map_or_else(|| Ok(function.outputs()), convert::variables)
}

#[pymethods]
impl Runnable {
    #[new]
    #[pyo3(signature = (same=None))]
    fn new(same: Option<&Object<'_>>) -> Result<PyClassInitializer<Self>> {
        Ok(Self::of(same.map(function).transpose()?))
    }

    /// The value of the only output, or a dict with those of several. `outputs` may name any variables of the graph.
    ///
    /// `arguments` is a dict from input variables, or their names, to data; or the data alone if there is one input.
    /// Data is a NumPy array or SciPy matrix with the batch axis first, a list with one for each sequence, or a `Value`.
    /// A pair of the arguments and a list of flags says which sequences begin here rather than go on from the last call.
    ///
    /// A result is an array, or a list of them for sequences. With `as_numpy=False` it is a `Value`, which is valid
    /// until this thread next runs this function.
    #[pyo3(signature = (arguments=None, outputs=None, device=None, as_numpy=true))]
    fn eval<'py>(
        this: &Bound<'py, Self>,
        arguments: Option<&Object<'py>>,
        outputs: Option<&Object<'py>>,
        device: Option<PyDevice>,
        as_numpy: bool,
    ) -> Result<Object<'py>> {
        let function = function(this)?;
        let (fed, outputs) = (convert::feed(arguments, || function.arguments())?, or_outputs(outputs, &function)?);
        this.get().specimen.keep(&convert::borrowed(&fed));
        let values = compute_on(this.py(), device, || function.eval_outputs(&convert::borrowed(&fed), &outputs))?;
        Results(this.py(), this.get().renew(!as_numpy)).one_or_dict(outputs, values)
    }

    /// Prints how long each layer takes alone, on the last data since `cntk.debugging.set_node_timing`.
    fn print_node_timing(this: &Bound<'_, Self>) -> Result<()> {
        let (py, outputs, specimen) = (this.py(), function(this)?.outputs(), &this.get().specimen);
        for time in compute_on(py, None, || specimen.time(&outputs))? {
            py.import("builtins")?.call_method1("print", (time.to_string(),))?;
        }
        Ok(())
    }

    /// A state for `backward`, and a dict with the values of `outputs`. The arguments are those of `eval`.
    ///
    /// The pass is one of training if `keep_for_backward` names the outputs at which `backward` will start.
    #[pyo3(signature = (arguments, outputs=None, keep_for_backward=None, device=None, as_numpy=true))]
    fn forward<'py>(
        this: &Bound<'py, Self>,
        arguments: Option<&Object<'py>>,
        outputs: Option<&Object<'py>>,
        keep_for_backward: Option<&Object<'py>>,
        device: Option<PyDevice>,
        as_numpy: bool,
    ) -> Result<(Option<State>, Object<'py>)> {
        let function = function(this)?;
        let fed = convert::feed_to_keep(arguments, || function.arguments())?;
        let outputs = or_outputs(outputs, &function)?;
        this.get().specimen.keep(&convert::borrowed(&fed));
        let kept = keep_for_backward.map(convert::variables).transpose()?.unwrap_or_default();
        let (values, state) = compute_on(this.py(), device, || match &kept[..] {
            [] => Ok((function.eval_outputs(&convert::borrowed(&fed), &outputs)?, None)),
            _ => function.forward(&convert::borrowed(&fed), &outputs, &kept).map(|(all, state)| (all, Some(state))),
        })?;
        let expiry = this.get().renew(!as_numpy || state.is_some());
        let results = Results(this.py(), expiry.clone().filter(|_| !as_numpy)).dict(outputs, values)?;
        Ok((state.map(|state| State { state, device, expiry }), results))
    }

    /// A dict with the gradient of each of `variables`, given `forward`'s state and a dict of its outputs' gradients.
    #[pyo3(signature = (state, root_gradients, variables, as_numpy=true))]
    fn backward<'py>(
        this: &Bound<'py, Self>,
        state: &Bound<'py, State>,
        root_gradients: &Object<'py>,
        variables: &Object<'py>,
        as_numpy: bool,
    ) -> Result<Object<'py>> {
        let (function, State { state, device, expiry }) = (function(this)?, state.get());
        let (roots, wrt) =
            (convert::feed(Some(root_gradients), || function.outputs())?, convert::variables(variables)?);
        let gradients = compute_on(this.py(), *device, || function.backward(state, &convert::borrowed(&roots), &wrt))?;
        Results(this.py(), expiry.clone().filter(|_| !as_numpy)).dict(wrt, gradients)
    }

    /// The gradient of the sum of all elements of the output, or of `grad_root`, at the arguments `at`.
    ///
    /// It is a dict if `wrt` has several variables. By default they are the inputs that need a gradient.
    /// If `outputs` are named, the result is a pair of the gradients and their values.
    #[pyo3(signature = (at, wrt=None, outputs=None, device=None, as_numpy=true, grad_root=None))]
    fn grad<'py>(
        this: &Bound<'py, Self>,
        at: Option<&Object<'py>>,
        wrt: Option<&Object<'py>>,
        outputs: Option<&Object<'py>>,
        device: Option<PyDevice>,
        as_numpy: bool,
        grad_root: Option<&Object<'py>>,
    ) -> Result<Object<'py>> {
        let (py, function) = (this.py(), function(this)?);
        let needing = || Ok(function.arguments().into_iter().filter(Variable::needs_gradient).collect());
        let wrt: Vec<_> = wrt.map_or_else(needing, convert::variables)?;
        ensure!(!wrt.is_empty(), "grad: no argument of {function} needs a gradient, and `wrt` names no variable");
        let root = grad_root.map_or_else(|| Ok(function.output()?), convert::variable)?;
        let outputs = outputs.map(convert::variables).transpose()?.unwrap_or_default();
        let fed = convert::feed(at, || function.arguments())?;
        let pass = || function.grad_with_outputs(&convert::borrowed(&fed), &root, &wrt, &outputs);
        let (gradients, values) = compute_on(py, device, pass)?;
        let results = Results(py, this.get().renew(!as_numpy));
        let gradients = results.one_or_dict(wrt, gradients)?;
        if outputs.is_empty() {
            return Ok(gradients);
        }
        Ok((gradients, results.one_or_dict(outputs, values)?).into_pyobject(py)?.into_any())
    }

    /// The compiled plan by which `eval` would compute the outputs for such arguments, as text.
    #[pyo3(signature = (arguments=None, device=None))]
    fn plan(this: &Bound<'_, Self>, arguments: Option<&Object<'_>>, device: Option<PyDevice>) -> Result<String> {
        let function = function(this)?;
        let fed = convert::feed(arguments, || function.arguments())?;
        compute_on(this.py(), device, || function.plan(&convert::borrowed(&fed)))
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Runnable>()
}
