use cinetik::prelude::*;

#[track_caller]
fn assert_names<T>(result: Result<T>, words: &[&str]) {
    let message = result.err().expect("an error").to_string();
    assert!(words.iter().all(|word| message.contains(word)), "{words:?} are not all in: {message}");
}

fn input(name: &str, ty: Type) -> Variable {
    Variable::input(name, ty).unwrap()
}

#[test]
fn mismatched_shapes() -> Result<()> {
    let (a, b) = (input("a", Type::batch(3)), input("b", Type::batch(4)));
    assert_names(&a + &b, &["Plus", "(3)", "(4)"]);
    assert_names(ops::times(&a, Parameter::new("W", [4, 2], 0.0)), &["Times", "(3)", "(4, 2)"]);
    let dense = Dense::new(2).name("hidden").build()?;
    dense.apply(&a)?;
    assert_names(dense.apply(&b), &["hidden", "(3, 2)", "(4)"]);
    assert_names(ops::tanh(&a)?.eval(&[(&a, &Value::batch(4, &[0.0f32; 8])?)]), &["'a'", "(2, 4)", "(3)"]);
    Ok(())
}

#[test]
fn mismatched_axes() -> Result<()> {
    let (a, b) = (input("a", Type::sequence(1)), input("b", Type::sequence(1)));
    assert_names(ops::reduce_sum::with().axis(2).of(&a), &["axis 2", "rank 1"]);
    assert_names(Recurrence::new(Gru::new(2)).of(input("flat", Type::batch(1))), &["sequence"]);
    let (two, three) = (Value::sequences(1, &[[0.0f32; 2]])?, Value::sequences(1, &[[0.0f32; 3]])?);
    assert_names((&a + &b)?.eval(&[(&a, &two), (&b, &three)]), &["'b'", "2", "3"]);
    Ok(())
}

#[test]
fn mismatched_types() {
    let (single, double) = (input("a", Type::batch(1)), input("b", Type::batch(1).with_data_type(DataType::Float64)));
    assert_names(&single * &double, &["ElementTimes", "float32", "float64"]);
    assert_names(Dense::new(1).data_type(DataType::Float32).of(&double), &["Dense", "float32", "float64"]);
}

#[test]
fn a_missing_argument() -> Result<()> {
    let (a, b) = (input("a", Type::batch(1)), input("b", Type::batch(1)));
    let one = Value::batch(1, &[1.0f32])?;
    assert_names((&a + &b)?.eval(&[(&a, &one)]), &["'b'"]);
    assert_names(Lstm::new(2).of(&a), &["LSTM", "3 arguments", "1 were given"]);
    let loss = ops::squared_error(Dense::new(1).of(&a), &b)?;
    let learner = Learner::new(Rule::Sgd, loss.parameters(), Rate::per_minibatch(0.1))?;
    assert_names(Trainer::builder(&loss).learner(learner).build()?.train_minibatch(&[(&b, &one)]), &["'a'"]);
    Ok(())
}

#[test]
fn an_empty_batch() -> Result<()> {
    let x = input("x", Type::batch(2));
    assert_names(Dense::new(1).of(&x)?.eval(&[(&x, &Value::batch::<f32>(2, &[])?)]), &["'x'", "empty"]);
    Ok(())
}

#[test]
fn a_cycle_without_a_delay() -> Result<()> {
    let state = Variable::placeholder("state");
    let next = ops::tanh(&state + input("x", Type::sequence(2)))?;
    assert_names(next.replace_placeholder(&next), &["without a delay", "past_value"]);
    Ok(())
}

#[test]
fn options_that_make_no_layer() {
    assert_names(Dense::new(2).init(Initializer::uniform(0.0)).build(), &["Dense", "'W'", "positive"]);
    assert_names(Dense::new(2).activation(Lstm::new(0)).build(), &["LSTM", "at least one"]);
    assert_names(Dense::new([1 << 40, 1 << 40]).build(), &["Dense", "too many"]);
    assert_names(Lstm::new(usize::MAX / 2).build(), &["LSTM", "too many"]);
    assert_names(Recurrence::new(Dense::new(2)).build(), &["Recurrence", "takes 1 arguments"]);
    assert_names(Convolution::new([3, 3], 8).strides([1, 1, 1]).build(), &["Convolution", "strides"]);
    assert_names(Dropout::new(1.0).build(), &["Dropout", "1"]);
}

#[test]
fn a_missing_file() {
    assert_names(cinetik::load("no-such.model"), &["no-such.model"]);
    assert_names(CtfDeserializer::open("no-such.ctf", [StreamInformation::dense("x", 1)]), &["no-such.ctf"]);
}
