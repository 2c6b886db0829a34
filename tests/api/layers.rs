use cinetik::prelude::*;

use crate::assert_close;

#[test]
fn layers_chain_with_ops_and_closures() -> Result<()> {
    let x = Variable::input("x", Type::batch(2))?;
    let model = Dense::new(1).init(2.0).init_bias(-1.0).then(ops::relu).then(|y: Variable| y * 10.0).of(&x)?;
    assert_close(&model.eval(&[(&x, &Value::batch(2, &[1.0f32, 2.0, -3.0, 1.0])?)])?, &[50.0, 0.0]);
    Ok(())
}

#[test]
fn parameters_take_the_type_and_size_of_the_input() -> Result<()> {
    let layer = Recurrence::new(Lstm::new(4)).build()?;
    let double = Type::sequence(3).with_data_type(DataType::Float64);
    let first = layer.apply(Variable::input("a", double.clone()))?;
    assert_eq!(first.parameters(), layer.apply(Variable::input("b", double))?.parameters());
    let found: Vec<_> = first.parameters().iter().map(|p| format!("{} {}", p.name(), p.shape())).collect();
    assert_eq!(found, ["b (16)", "W (3, 16)", "H (4, 16)"]);
    assert!(first.parameters().iter().all(|parameter| parameter.data_type() == Some(DataType::Float64)));
    Ok(())
}

#[test]
fn a_function_takes_its_arguments_in_the_order_declared() -> Result<()> {
    let (a, b) = (Variable::input("a", Type::batch(1))?, Variable::input("b", Type::batch(1))?);
    let subtract_first = layers::function(["first", "second"], |[first, second]| second - first)?;
    let (one, five) = (Value::batch(1, &[1.0f32])?, Value::batch(1, &[5.0f32])?);
    assert_close(&subtract_first.apply((&a, &b))?.eval(&[(&a, &one), (&b, &five)])?, &[4.0]);
    Ok(())
}

#[test]
fn a_step_reads_what_it_captures_without_copying_it() -> Result<()> {
    let (rewards, rate) = (Variable::input("rewards", Type::sequence(1))?, Variable::input("rate", Type::batch(1))?);
    let discount = ops::minus::with().name("discount").of(1.0, &rate)?;
    let step = layers::function(["total", "reward"], |[total, reward]| total * &discount + reward);
    let total = (Fold::new(step).go_backwards(true).of(&rewards) + &discount)?;
    assert_eq!(total.find_all_with_name("discount", 0).len(), 1);
    let data = [(&rewards, &Value::sequences(1, &[[1.0f32, 2.0, 4.0]])?), (&rate, &Value::batch(1, &[0.5f32])?)];
    assert_close(&total.eval(&data)?, &[3.5]);
    Ok(())
}

/// The values are those of CNTK 2.7 for cells whose weights are all 0.1.
#[test]
fn cells_compute_what_cntk_does() -> Result<()> {
    let x = Variable::input("x", Type::sequence(2))?;
    let steps = Value::sequences(2, &[[1.0f32, 2.0, -3.0, 0.5, 4.0, 1.0]])?;
    let cases = [
        (Lstm::new(1).init(0.1).build(), [0.095241, -0.013288, 0.162894]),
        (Gru::new(1).init(0.1).build(), [0.12397, -0.079408, 0.124578]),
        (RnnStep::new(1).init(0.1).build(), [0.574443, 0.452009, 0.633021]),
    ];
    for (cell, expected) in cases {
        assert_close(&Recurrence::new(cell).of(&x)?.eval(&[(&x, &steps)])?, &expected);
    }
    Ok(())
}
