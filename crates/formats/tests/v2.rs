use cinetik_core::{Dictionary, Result};
use cinetik_formats::{from_bytes, restore, save, to_bytes, v2};
use cinetik_graph::ops::sequence::past_value;
use cinetik_graph::ops::{tanh, times};
use cinetik_graph::{Function, Item, Parameter, Type, Variable, combine};

/// A loop through a block, whose weights all equal `weight`.
fn recurrent(weight: f64, size: usize) -> Result<Function> {
    let (x, state) = (Variable::input("x", Type::sequence(3))?, Variable::placeholder("state"));
    let step = Function::block_of("Step", [x, past_value(&state)?.output()?], "step", |[x, h]| {
        tanh(times(x, Parameter::new("W", [3, size], weight)?)? + h)
    })?;
    step.set_custom_attributes(Dictionary::new().with("note", "kept"));
    step.replace_placeholder(&step)
}

fn outline(model: &Function) -> Vec<String> {
    let line = |item| match item {
        Item::Function(f) => {
            format!("{} {f:?} {:?} {:?} {:?}", f.uid(), f.outputs(), f.attributes(), f.custom_attributes())
        }
        Item::Variable(v) => format!("{} {v} {:?}", v.uid(), v.value().ok()),
    };
    model.search(usize::MAX).into_iter().map(line).collect()
}

fn weight(model: &Function) -> f32 {
    model.parameters()[0].value().unwrap().to_vec().unwrap()[0]
}

#[test]
fn loops_blocks_names_and_uids_come_back() -> Result<()> {
    let model = recurrent(0.5, 2)?;
    assert_eq!(outline(&from_bytes(&to_bytes(&model)?)?), outline(&model));
    Ok(())
}

#[test]
fn two_loads_of_one_file_can_be_saved_together() -> Result<()> {
    let bytes = to_bytes(&recurrent(0.5, 2)?)?;
    let (one, other) = (from_bytes(&bytes)?, from_bytes(&bytes)?);
    other.parameters()[0].set_value(cinetik_core::Array::new([3, 2], vec![2.0f32; 6])?)?;
    let both = from_bytes(&to_bytes(&combine([one, other], "")?)?)?;
    let weights: Vec<_> = both.outputs().iter().map(|output| weight(&output.owner().unwrap())).collect();
    assert_eq!((weights, both.arguments().len()), (vec![0.5, 2.0], 2));
    Ok(())
}

#[test]
fn a_restore_changes_all_or_nothing() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let (model, path) = (combine([recurrent(1.0, 2)?, recurrent(1.0, 2)?], "")?, folder.path().join("model"));
    save(&combine([recurrent(2.0, 2)?, recurrent(2.0, 4)?], "")?, &path)?;
    assert!(restore(&model, &path).unwrap_err().to_string().contains("does not fit"));
    assert_eq!(weight(&model), 1.0);
    // Another graph around parameters of the same names will do.
    save(&(recurrent(3.0, 2)? * recurrent(3.0, 2)?)?, &path)?;
    restore(&model, &path)?;
    assert_eq!(weight(&model), 3.0);
    Ok(())
}

#[test]
fn a_model_that_lacks_any_one_entry_is_refused_or_whole() -> Result<()> {
    use cinetik_core::DictionaryValue::{Dictionary as Entries, Vector};
    let stored = v2::to_dictionary(&recurrent(0.5, 2)?)?;
    for list in ["inputs", "primitive_functions"] {
        for (index, item) in stored.required::<Vec<&Dictionary>>(list)?.into_iter().enumerate() {
            for key in item.keys() {
                let mut damaged = stored.clone();
                if let Some(Vector(items)) = damaged.get_mut(list)
                    && let Entries(entries) = &mut items[index]
                {
                    entries.remove(key);
                }
                let loaded = from_bytes(&cinetik_formats::dictionary::to_bytes(&damaged)?);
                assert!(loaded.is_err() || ["name", "type", "version"].contains(&key.as_str()), "{list} {index} {key}");
            }
        }
    }
    Ok(())
}
