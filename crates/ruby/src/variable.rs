//! `CNTK::Variable`, `Parameter` and `Constant`, and the recipes of `CNTK::Initializer`.

use cinetik_core::{Array, Axis, DataType, Shape, invalid};
use cinetik_graph::{
    Constant, Contents, Distribution, DynamicAxes, Function, Initializer, Parameter, Type, Variable, VariableKind,
};
use magnus::{Class, Module, TryConvert};

use crate::convert::{constant, converts};
use crate::define::{Modules, class, methods, wrap};
use crate::error::{Result, wrong_type};
use crate::lock::ruby;

#[magnus::wrap(class = "CNTK::Variable", free_immediately)]
struct Holder(Variable);

wrap!(Recipe(Initializer) as "CNTK::Initializer::Recipe");

converts! {
    Variable: |object| match <&Holder>::try_convert(object) {
        Ok(holder) => holder.0.clone(),
        Err(_) => Function::from_ruby(object).map_err(|_| wrong_type("a Variable or a Function", object))?.output()?,
    }, |variable| {
        let class = match variable.kind() {
            VariableKind::Parameter => "Parameter",
            VariableKind::Constant => "Constant",
            _ => "Variable",
        };
        ruby().obj_wrap_as(Holder(variable), constant(class)?)
    };
    Parameter: |object| Variable::from_ruby(object)?.try_into()?, |parameter| Variable::from(parameter).to_ruby()?;
    Constant: |object| Variable::from_ruby(object)?.try_into()?, |constant| Variable::from(constant).to_ruby()?;
}

/// `None` stands for what is not known yet.
type Description = (Option<Shape>, Option<DataType>, Option<Vec<Axis>>, bool, bool);

fn argument(
    kind: VariableKind,
    name: &str,
    (shape, data_type, axes, is_sparse, needs_gradient): Description,
) -> Result<Variable> {
    let axes = axes.map_or(Ok(DynamicAxes::Unknown), |axes| DynamicAxes::from_axes(&axes))?;
    let ty = Type { shape: shape.unwrap_or_else(Shape::unknown), data_type, axes, is_sparse, needs_gradient };
    Ok(Variable::leaf(kind, None, name, ty, Contents::None)?)
}

fn random(name: &str) -> Result<Initializer> {
    let known = Distribution::ALL.into_iter().find(|known| format!("{known:?}") == name);
    Ok(known.ok_or_else(|| invalid!("no distribution is called {name}"))?.into())
}

pub fn define(Modules { cntk, native }: Modules) -> Result<()> {
    let variable = class(cntk, "Variable")?;
    for name in ["Parameter", "Constant"] {
        cntk.define_class(name, variable)?.undef_default_alloc_func();
    }
    methods! { self in native;
        input(name: String, description: Description) => argument(VariableKind::Input, &name, description)?,
        placeholder(name: String, description: Description) => argument(VariableKind::Placeholder, &name, description)?,
        parameter(name: String, shape: Shape, dtype: Option<DataType>, init: Initializer) => {
            Parameter::with_data_type(&name, shape, dtype, init)?
        },
        constant(name: String, shape: Shape, dtype: Option<DataType>, value: Initializer) => {
            Constant::with_data_type(&name, shape, dtype, value)?
        },
    }
    methods! { variable;
        name(this: Variable) => this.name().to_owned(),
        uid(this: Variable) => this.uid(),
        kind(this: Variable) => this.kind() as usize,
        owner(this: Variable) => this.owner(),
        dynamic_axes(this: Variable) => this.dynamic_axes().to_vec(),
        is_sparse(this: Variable) => this.is_sparse(),
        needs_gradient(this: Variable) => this.needs_gradient(),
        to_s(this: Variable) => this.to_string(),
        native_id(this: Variable) => this.id(),
        native_shape(this: Variable) => this.shape(),
        native_data_type(this: Variable) => this.data_type(),
        native_value(this: Variable) => this.value()?,
        native_version(this: Variable) => this.value()?.version(),
        native_store(this: Variable, value: Array) => this.set_value(value)?,
    }

    let recipe = class(cntk.define_module("Initializer")?, "Recipe")?;
    methods! { self in recipe;
        constant(value: f64) => Initializer::Constant(value),
        values(values: Array) => Initializer::Values(values),
        bilinear(kernel_width: usize, kernel_height: usize) => {
            Initializer::Bilinear { width: kernel_width, height: kernel_height }
        },
        draws(distribution: String, scale: f64, seed: Option<u64>) => {
            let recipe = seed.into_iter().fold(random(&distribution)?.scaled(scale), Initializer::with_seed);
            recipe.check().map(|()| recipe)?
        },
    }
    methods! { recipe;
        with_ranks(this: Initializer, output_rank: Option<isize>, filter_rank: Option<usize>) => {
            this.with_ranks(output_rank, filter_rank)
        },
        inspect(this: Initializer) => format!("#<CNTK::Initializer {this:?}>"),
    }
    Ok(())
}
