//! Drawing classes in proportion to their weights.

use std::ops::RangeInclusive;

use cinetik_core::{Dictionary, Result, Shape, ensure, invalid};
use cinetik_ir::{self as ir, Id};

use super::host::on_host;
use super::lookups::one_hot;
use super::random::{read_seed, seed_attributes};
use super::{Family, OpCode};
use crate::lower::Lowering;
use crate::{DynamicAxes, Type};

/// Takes a vector of weights, and gives a one-hot row for each draw.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sampling {
    pub count: usize,
    pub allow_duplicates: bool,
    pub seed: u64,
    /// Gives how often each class is expected among the draws instead.
    pub frequencies: bool,
}

impl Family for Sampling {
    fn code(&self) -> OpCode {
        if self.frequencies { OpCode::RandomSampleInclusionFrequency } else { OpCode::RandomSample }
    }

    fn read(code: OpCode, attributes: &Dictionary) -> Result<Option<Self>> {
        let frequencies = code == OpCode::RandomSampleInclusionFrequency;
        if !frequencies && code != OpCode::RandomSample {
            return Ok(None);
        }
        let (count, allow_duplicates) = (attributes.required("numSamples")?, attributes.required("allowDuplicates")?);
        Ok(Some(Self { count, allow_duplicates, seed: read_seed(attributes)?, frequencies }))
    }

    fn attributes(&self, _: &[Type]) -> Dictionary {
        seed_attributes(self.seed).with("numSamples", self.count).with("allowDuplicates", self.allow_duplicates)
    }

    fn arity(&self) -> RangeInclusive<usize> {
        1..=1
    }

    fn shapes(&self, inputs: &mut [Shape]) -> Result<Vec<Shape>> {
        let (weights, count) = (&inputs[0], self.count);
        ensure!(weights.rank() == 1 && weights[0] > 0, "the weights must be a vector with an item for each class");
        ensure!((1..=u32::MAX as usize).contains(&count), "there cannot be {count} samples");
        ensure!(self.allow_duplicates || count <= weights[0], "{} classes have no {count} distinct ones", weights[0]);
        Ok(vec![if self.frequencies { weights.clone() } else { [count, weights[0]].into() }])
    }

    fn dynamic_axes(&self, _: &[Type]) -> Result<DynamicAxes> {
        Ok(DynamicAxes::None)
    }

    fn adjust(&self, _: &[Type], outputs: &mut [Type]) {
        outputs[0].is_sparse = !self.frequencies;
    }

    fn lower(&self, b: &Lowering, inputs: &[Id], _: &[ir::Type]) -> Result<Vec<Id>> {
        let (op, name, weights) = (self.clone(), self.code().name(), inputs[0]);
        // As in CNTK, such a graph can be built, but not run.
        ensure!(b.space(weights) == ir::Space::Single, "the weights cannot have dynamic axes");
        if self.frequencies {
            return Ok(
                on_host(b, name, &[weights], [b.ty(weights)], move |args, _| Ok([op.expected(&args[0])?])).into()
            );
        }
        let classes = b.ty(weights).width();
        let draws = if self.allow_duplicates { 2 * self.count } else { classes };
        let args = [weights, b.random(b.seed(self.seed), ir::Type::single(draws))];
        let [drawn] = on_host(b, name, &args, [ir::Type::single(self.count)], move |args, _| {
            Ok([op.draw(&args[0], &args[1])?.into_iter().map(|class| class as f64).collect()])
        });
        Ok(vec![one_hot(b, drawn, classes)])
    }
}

impl Sampling {
    /// The sum of `weights`, if they can be drawn from.
    fn total(&self, weights: &[f64]) -> Result<f64> {
        if let Some(class) = weights.iter().position(|weight| !(0.0..f64::INFINITY).contains(weight)) {
            return Err(invalid!("weights must be finite and not negative, but class {class} has {}", weights[class]));
        }
        let possible = weights.iter().filter(|&&weight| weight > 0.0).count();
        let needed = if self.allow_duplicates { 1 } else { self.count };
        ensure!(possible >= needed, "{needed} classes must have a weight above 0, but {possible} do");
        Ok(weights.iter().sum())
    }

    fn draw(&self, weights: &[f64], uniform: &[f64]) -> Result<Vec<usize>> {
        let total = self.total(weights)?;
        if self.allow_duplicates {
            let mut ends = weights.to_vec();
            (1..ends.len()).for_each(|class| ends[class] += ends[class - 1]);
            // One number has too few digits to reach rare classes, so the second fills the gaps between its values.
            let point = |pair: &[f64]| total * (pair[0] + (pair[1] - 0.5) * f64::from(f32::EPSILON));
            return Ok(uniform.chunks(2).map(|pair| ends.partition_point(|&end| end < point(pair))).collect());
        }
        // Each class arrives after an exponential wait at the rate of its weight, and the first ones are the sample.
        let waits: Vec<f64> = weights.iter().zip(uniform).map(|(weight, u)| -u.ln() / weight.abs()).collect();
        let mut classes: Vec<usize> = (0..weights.len()).collect();
        classes.select_nth_unstable_by(self.count - 1, |&i, &j| waits[i].total_cmp(&waits[j]));
        classes.truncate(self.count);
        classes.sort_by(|&i, &j| waits[i].total_cmp(&waits[j]));
        Ok(classes)
    }

    /// Without duplicates it is an estimate: the chance to be among as many draws as bring `count` distinct classes.
    fn expected(&self, weights: &[f64]) -> Result<Vec<f64>> {
        let (total, count) = (self.total(weights)?, self.count as f64);
        if self.allow_duplicates {
            return Ok(weights.iter().map(|weight| count * weight / total).collect());
        }
        let chances = |draws: f64| weights.iter().map(move |weight| -(draws * (-weight / total).ln_1p()).exp_m1());
        let (mut few, mut many) = (count, 1e100);
        for _ in 0..50 {
            let middle = (few * many).sqrt();
            *if chances(middle).sum::<f64>() < count { &mut few } else { &mut many } = middle;
        }
        Ok(chances(many).collect())
    }
}
