//! Elementwise ops, products, reductions and losses.

use cinetik_core::{Axis, Result, Shape, ensure};
use cinetik_graph::primitives::{Distribution, Elementwise, OpCode, Product, Random, Reduce, Reducer, Shares};

use super::builder::{Name, Setting};
use super::shapes::merged;
use super::{Exporter, Operand, unsupported};
use crate::onnx::tensor::{BOOL, element_of};

impl Exporter {
    /// `x` with as many static axes as `rank`, so that ONNX broadcasts it as we do.
    pub(super) fn aligned(&mut self, x: &Operand, rank: usize) -> Name {
        let missing = if x.lead == 0 { 0 } else { rank.saturating_sub(x.shape.rank()) };
        self.b.unsqueeze(&x.name, x.lead..x.lead + missing)
    }

    pub(super) fn elementwise(&mut self, op: Elementwise, inputs: &[Operand], out: &Operand) -> Result<Name> {
        use Elementwise::*;
        let names: Vec<_> = inputs.iter().map(|x| self.aligned(x, out.shape.rank())).collect();
        let (args, b): (Vec<_>, _) = (names.iter().map(String::as_str).collect(), &mut self.b);
        let (x, data_type) = (args[0], out.data_type);
        Ok(match op {
            NoOp | Pass | StopGradient => x.into(),
            Abs | Floor | Exp | Sigmoid | Tanh | Sin | Cos | Tan | Asin | Acos | Atan | Sinh | Cosh | Asinh | Atanh
            | Pow => b.op(&format!("{op:?}"), &args),
            LabelsToGraph => return Err(unsupported()),
            Negate => b.op("Neg", &args),
            StableSigmoid => b.op("Sigmoid", &args),
            ReLU => b.op("Relu", &args),
            ELU => b.op("Elu", &args),
            Plus => b.op("Add", &args),
            Minus => b.op("Sub", &args),
            ElementTimes => b.op("Mul", &args),
            // These three are finite in CNTK where ONNX's are not.
            Sqrt | Log => {
                let least = b.number(if op == Log { (-85.1f64).exp() } else { 0.0 }, data_type)?;
                let inside = b.op("Max", &[x, &least]);
                b.op(&format!("{op:?}"), &[&inside])
            }
            Reciprocal => {
                let (is_set, inverse) = (b.cast(x, BOOL), b.op("Reciprocal", &args));
                b.op("Where", &[&is_set, &inverse, x])
            }
            StraightThrough => {
                let [zero, one, minus_one] = [0.0, 1.0, -1.0].map(|number| b.number(number, data_type));
                let is_positive = b.op("Greater", &[x, &zero?]);
                b.op("Where", &[&is_positive, &one?, &minus_one?])
            }
            LogPlus => {
                let (high, low) = (b.op("Max", &args), b.op("Min", &args));
                let gap = b.op("Sub", &[&low, &high]);
                let (ratio, one) = (b.op("Exp", &[&gap]), b.number(1.0, data_type)?);
                let sum = b.op("Add", &[&ratio, &one]);
                let excess = b.op("Log", &[&sum]);
                b.op("Add", &[&high, &excess])
            }
            Equal | NotEqual | Less | LessEqual | Greater | GreaterEqual => {
                let test = match op {
                    Less => "Less",
                    LessEqual => "LessOrEqual",
                    Greater => "Greater",
                    GreaterEqual => "GreaterOrEqual",
                    _ => "Equal",
                };
                let holds = b.op(test, &args);
                let holds = if op == NotEqual { b.op("Not", &[&holds]) } else { holds };
                b.cast_to(&holds, data_type)
            }
            Clip => {
                let raised = b.op("Max", &args[..2]);
                b.op("Min", &[&raised, args[2]])
            }
            Select => {
                let flag = b.cast(x, BOOL);
                b.op("Where", &[&flag, args[1], args[2]])
            }
        })
    }

    pub(super) fn product(&mut self, op: &Product, inputs: &[Operand], out: &Operand) -> Result<Name> {
        let (left, right) = (&inputs[0], &inputs[1]);
        let (left, right) = match *op {
            Product::Dot => {
                let names = [left, right].map(|x| self.aligned(x, out.shape.rank()));
                let terms = self.b.op("Mul", &[&names[0], &names[1]]);
                return Ok(self.b.reduce("ReduceSum", &terms, [out.rank() - 1], true));
            }
            Product::TransposeTimes => {
                let rows = self.with_rank(right, 2);
                let order = (0..rows.lead).chain([rows.lead + 1, rows.lead]);
                (
                    self.with_rank(left, 1),
                    rows.shaped(self.b.transpose(&rows.name, order), [rows.shape[1], rows.shape[0]]),
                )
            }
            Product::Times { output_rank, .. } => {
                let (summed, produced) = right.shape.split_at(right.shape.rank() - output_rank);
                let (kept, inner) = left.shape.split_at(left.shape.rank() - summed.len());
                let lines = self.reshape(left, &Shape::from(kept).append(&[merged(inner)]))?;
                (lines, self.reshape(right, &[merged(summed), merged(produced)].into())?)
            }
        };
        // Matrices pair up along the dynamic axes, so both need as many static ones.
        let left = self.with_rank(&left, if right.lead > 0 { 2 } else { 1 });
        let (matrix, lead) = (self.aligned(&right, left.shape.rank()), left.lead.max(right.lead));
        let mut name = self.b.op("MatMul", &[&left.name, &matrix]);
        name = self.b.reduce("ReduceSum", &name, 0..lead - out.lead, false);
        let product = out.shaped(name, left.shape.with_dim(left.shape.rank() - 1, right.shape[1]));
        Ok(self.reshape(&product, &out.shape)?.name)
    }

    pub(super) fn reduction(&mut self, op: &Reduce, x: &Operand, out: &Operand) -> Result<Name> {
        let whole = op.axes.iter().any(|axis| matches!(axis, Axis::All | Axis::AllStatic));
        let named = op.axes.iter().filter(|axis| matches!(axis, Axis::Static(_)));
        let named = named.map(|axis| Ok(x.lead + axis.position(x.shape.rank())?)).collect::<Result<Vec<_>>>()?;
        let rows = 0..x.lead - out.lead;
        let axes: Vec<_> = rows.clone().chain(x.static_axes().filter(|axis| whole || named.contains(axis))).collect();
        let keep = op.keep_dimensions && !whole && axes.len() > rows.len();
        let name = match op.reducer {
            Reducer::Argmax | Reducer::Argmin => {
                let &[axis] = &axes[..] else {
                    ensure!(whole && rows.is_empty(), "ONNX finds an extreme along one axis only");
                    let flat = self.reshape(x, &merged(&x.shape).into())?;
                    return self.reduction(op, &flat, out);
                };
                let settings = [("axis", Setting::size(axis)), ("keepdims", Setting::Int(keep.into()))];
                let place =
                    self.b.with(if op.reducer == Reducer::Argmax { "ArgMax" } else { "ArgMin" }, &[&x.name], settings);
                self.b.cast_to(&place, out.data_type)
            }
            Reducer::LogSum => self.b.reduce("ReduceLogSumExp", &x.name, axes, keep),
            other => self.b.reduce(&format!("Reduce{}", other.name()), &x.name, axes, keep),
        };
        Ok(if keep { self.b.squeeze(&name, rows) } else { name })
    }

    pub(super) fn shares(&mut self, op: Shares, x: &Operand) -> Result<Name> {
        let (name, by_lines) = match op {
            Shares::LastAxisHardmax => ("Hardmax".into(), true),
            _ => (format!("{op:?}"), x.lead == 0),
        };
        let lines = if by_lines { self.with_rank(x, 1) } else { self.reshape(x, &merged(&x.shape).into())? };
        let shares = self.b.op(&name, &[&lines.name]);
        if x.shape.has_free_dimension() && lines.shape != x.shape {
            let sizes = self.b.op("Shape", &[&x.name]);
            return Ok(self.b.op("Reshape", &[&shares, &sizes]));
        }
        Ok(self.reshape(&lines.like(shares), &x.shape)?.name)
    }

    pub(super) fn random(&mut self, op: &Random, inputs: &[Operand], out: &Operand) -> Result<Name> {
        let distribution = match op {
            Random::Draw { distribution, .. } => distribution,
            Random::Dropout { rate, .. } => {
                let rate = self.b.number(*rate, out.data_type)?;
                return Ok(self.b.op("Dropout", &[&inputs[0].name, &rate]));
            }
        };
        let (name, numbers) = match *distribution {
            Distribution::Uniform { low, high } => ("RandomUniform", [("low", low), ("high", high)]),
            Distribution::Normal { mean, scale } => ("RandomNormal", [("mean", mean), ("scale", scale)]),
            _ => return Err(unsupported()),
        };
        let [first, second] = numbers.map(|(key, number)| (key, Setting::Float(number as f32)));
        Ok(match inputs {
            [like] => self.b.with(&format!("{name}Like"), &[&like.name], [first, second]),
            _ => {
                let element = ("dtype", Setting::Int(element_of(out.data_type).into()));
                self.b.with(name, &[], [first, second, element, ("shape", Setting::sizes(out.shape.to_vec()))])
            }
        })
    }

    /// The losses that are primitives, or `None` for another op.
    pub(super) fn loss(&mut self, code: OpCode, inputs: &[Operand], out: &Operand) -> Result<Option<Name>> {
        use OpCode::{ClassificationError, CosDistance, CrossEntropyWithSoftmax, Logistic, SquaredError};
        if !matches!(code, ClassificationError | CosDistance | CrossEntropyWithSoftmax | Logistic | SquaredError) {
            return Ok(None);
        }
        let flat = inputs.iter().map(|x| self.reshape(x, &merged(&x.shape).into())).collect::<Result<Vec<_>>>()?;
        let (x, labels, last) = (flat[0].name.as_str(), flat[1].name.as_str(), flat[0].lead.max(flat[1].lead));
        let sum = |exporter: &mut Self, one: &str, other: &str| {
            let terms = exporter.b.op("Mul", &[one, other]);
            exporter.b.reduce("ReduceSum", &terms, [last], true)
        };
        let each = match (code, flat.get(2)) {
            (SquaredError, _) => {
                let gap = self.b.op("Sub", &[x, labels]);
                sum(self, &gap, &gap)
            }
            (CrossEntropyWithSoftmax, _) => {
                let logs = self.b.op("LogSoftmax", &[x]);
                let total = sum(self, &logs, labels);
                self.b.op("Neg", &[&total])
            }
            (CosDistance, _) => {
                let [cross, left, right] =
                    [(x, labels), (x, x), (labels, labels)].map(|(one, other)| sum(self, one, other));
                let squares = self.b.op("Mul", &[&left, &right]);
                let norms = self.b.op("Sqrt", &[&squares]);
                self.b.op("Div", &[&cross, &norms])
            }
            (Logistic, weights) => {
                // The label's probability is x * label + (1 - x) * (1 - label).
                let one = self.b.number(1.0, out.data_type)?;
                let [not_x, not_label] = [x, labels].map(|share| self.b.op("Sub", &[&one, share]));
                let (hit, miss) = (self.b.op("Mul", &[x, labels]), self.b.op("Mul", &[&not_x, &not_label]));
                let probability = flat[0].like(self.b.op("Add", &[&hit, &miss]));
                let logs = self.elementwise(Elementwise::Log, std::slice::from_ref(&probability), &probability)?;
                let total = sum(self, &logs, weights.map_or(&one, |weights| &weights.name));
                self.b.op("Neg", &[&total])
            }
            (_, None) => {
                let [guess, truth] =
                    [x, labels].map(|scores| self.b.with("ArgMax", &[scores], [("axis", Setting::Int(-1))]));
                let right = self.b.op("Equal", &[&guess, &truth]);
                let wrong = self.b.op("Not", &[&right]);
                self.b.cast_to(&wrong, out.data_type)
            }
            (_, Some(top)) => {
                let truth = self.b.op("Hardmax", &[labels]);
                let score = sum(self, x, &truth);
                let better = self.b.op("Greater", &[x, &score]);
                let better = self.b.cast_to(&better, out.data_type);
                let place = sum(self, &better, &better);
                let wrong = self.b.op("GreaterOrEqual", &[&place, &top.name]);
                self.b.cast_to(&wrong, out.data_type)
            }
        };
        let total = self.b.reduce("ReduceSum", &each, 0..last - out.lead, false);
        Ok(Some(self.reshape(&out.shaped(total, 1), &out.shape)?.name))
    }
}
