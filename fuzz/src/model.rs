//! Using a model as whoever loaded it would.

use cinetik::{Array, DynamicAxes, Function, Item, Result, Sequences, Shape, Value, Variable, formats};

/// A model may rightly ask for much work, which is no fault of the parser's.
const MOST_ELEMENTS: usize = 4096;
const FREE_SIZE: usize = 3;

/// Loads a model of any format, and saves and runs it if it is small.
pub fn exercise(file: &[u8]) {
    cinetik::set_max_num_cpu_threads(1);
    let Ok(model) = formats::from_bytes(file) else { return };
    if model.search(usize::MAX).iter().all(is_small) {
        if let Ok(saved) = formats::to_bytes(&model) {
            formats::from_bytes(&saved).expect("what was saved loads");
        }
        _ = formats::onnx::to_bytes(&model);
        // Such an error means that inference let something through, unless it only quotes a name.
        let is_internal = |text: &[u8]| text.windows(8).any(|word| word == b"internal");
        if let Err(error) = run(&model) {
            assert!(!is_internal(error.to_string().as_bytes()) || is_internal(file), "{error}");
        }
    }
}

fn settled(shape: &Shape) -> Shape {
    shape.iter().map(|&dim| if Shape::is_size(dim) { dim } else { FREE_SIZE }).collect()
}

fn is_small(item: &Item) -> bool {
    let variables = match item {
        Item::Function(function) => function.outputs(),
        Item::Variable(variable) => vec![variable.clone()],
    };
    variables.iter().all(|variable| settled(&variable.shape()).total_size().is_ok_and(|size| size <= MOST_ELEMENTS))
}

fn run(model: &Function) -> Result<Vec<Value>> {
    let inputs = model.arguments();
    let values = inputs.iter().map(ones).collect::<Result<Vec<_>>>()?;
    model.eval_outputs(&inputs.iter().zip(&values).collect::<Vec<_>>(), &model.outputs())
}

fn ones(input: &Variable) -> Result<Value> {
    let rows = |outer: &[usize]| {
        Array::filled(Shape::from(outer).append(&settled(&input.shape())), input.data_type().unwrap_or_default(), 1.0)
    };
    match input.dynamic_axes() {
        DynamicAxes::Sequence(_) => Value::packed(rows(&[5])?, Sequences::new(vec![3, 2])),
        DynamicAxes::Batch => rows(&[2]).map(Value::from),
        _ => rows(&[]).map(Value::from),
    }
}
