//! From the bytes of a file to its nodes.

use std::collections::HashMap;

use cinetik_core::{Axis, DataType, Dictionary, DictionaryValue, Result, Shape, ensure, failed, invalid};
use cinetik_graph::primitives::OpCode;

use super::fields::Fields;
use super::nodes::{FORMULAS, Network, Node, Op, plain_nodes};
use super::{LAST_VERSION, NO_SEQUENCE_AXIS};
use crate::source::Source;

pub fn parse(source: &mut Source) -> Result<Network> {
    let mut fields = Fields { source, version: 1 };
    fields.marker("BCN")?;
    if fields.source.starts_with(b"B\0V\0")? {
        fields.marker("BVersion")?;
        fields.version = fields.number()?;
        ensure!(fields.version <= LAST_VERSION, "its format version, {}, is newer than CNTK 2.7's", fields.version);
        fields.marker("EVersion")?;
    }
    let count = fields.size()?;
    fields.marker("BNodeList")?;
    let mut nodes = fields.repeated(count, node)?;
    fields.marker("ENodeList")?;

    let places: HashMap<_, _> = nodes.iter().enumerate().map(|(place, node)| (node.name.clone(), place)).collect();
    let place = |fields: &mut Fields| {
        let name = fields.text()?;
        places.get(&name).copied().ok_or_else(|| invalid!("damaged: it refers to node '{name}', which it lacks"))
    };
    fields.marker("BRelation")?;
    for _ in 0..count {
        let node = place(&mut fields)?;
        nodes[node].inputs = fields.list(place)?;
    }
    fields.marker("ERelation")?;

    fields.marker("BRootNodes")?;
    let mut results = Vec::new();
    while let Some(group) = fields.text()?.strip_prefix('B') {
        let members = fields.list(place)?;
        if matches!(group, "CriterionNodes" | "CriteriaNodes" | "EvalNodes" | "OutputNodes") {
            results.extend(members);
        }
        fields.marker(&format!("E{group}"))?;
    }
    fields.marker("ECN")?;

    // Before version 7 only the matrices tell the precision.
    let double =
        |node: &Node| matches!(&node.op, Op::Parameter { value, .. } if value.data_type() == DataType::Float64);
    if fields.version < 7 && nodes.iter().any(double) {
        nodes.iter_mut().for_each(|node| node.data_type = DataType::Float64);
    }
    Ok(Network { nodes, results })
}

fn node(fields: &mut Fields) -> Result<Node> {
    let data_type = match fields.since(7, Fields::text)?.as_deref() {
        Some("double") => DataType::Float64,
        Some("float" | "") | None => DataType::Float32,
        Some(other) => return Err(invalid!("a node has precision '{other}', which is not supported")),
    };
    let (op_name, name) = (fields.text()?, fields.text()?);
    let op = op(fields, &op_name, data_type).map_err(|error| error.within(format_args!("{op_name} node '{name}'")))?;
    Ok(Node { name, data_type, op, inputs: Vec::new() })
}

/// Nodes count axes from 1 and from the innermost.
fn axis(number: i32) -> Result<Axis> {
    ensure!(number > 0, "{number} is not a static axis");
    Ok(Axis::from(-number))
}

fn op(fields: &mut Fields, name: &str, data_type: DataType) -> Result<Op> {
    let none = Dictionary::new();
    Ok(match name {
        "DynamicAxis" => Op::Axis,
        "InputValue" | "SparseInputValue" => input(fields, name == "SparseInputValue")?,
        "LearnableParameter" => parameter(fields)?,
        "Mean" | "InvStdDev" => {
            ensure!(fields.flag()?, "it was saved before it was computed");
            Op::Statistic(fields.matrix()?)
        }
        "Times" | "TransposeTimes" => {
            let attributes = none.with("outputRank", fields.since(3, Fields::size)?.unwrap_or(1));
            let mapped: i32 = fields.since(12, Fields::number)?.unwrap_or(-1);
            let code = if name == "Times" { OpCode::Times } else { OpCode::TransposeTimes };
            Op::Primitive(code, attributes.with("inferInputRankToMap", mapped))
        }
        "PastValue" | "Delay" | "FutureValue" => {
            let steps = fields.number::<i32>()?.unsigned_abs() as usize;
            let shape = if fields.version > 3 { fields.shape()? } else { [fields.size()?, fields.size()?][0].into() };
            let initial = match data_type {
                DataType::Float64 => fields.since(2, Fields::number)?,
                _ => fields.since(2, Fields::number::<f32>)?.map(f64::from),
            };
            let code = if name == "FutureValue" { OpCode::FutureValue } else { OpCode::PastValue };
            Op::Delay { code, steps, shape, initial: initial.unwrap_or(0.1) }
        }
        "Convolution" => convolution(fields)?,
        "Pooling" | "MaxUnpooling" => {
            let window = Window::read(fields)?;
            let average = usize::from(window.pooling == 2);
            let (code, key) = match name {
                "Pooling" => (OpCode::Pooling, "poolingWindowShape"),
                _ => (OpCode::Unpooling, "unpoolingWindowShape"),
            };
            Op::Primitive(code, window.attributes.with(key, window.kernel).with("poolingType", average))
        }
        "MaxPooling" | "AveragePooling" => {
            let [width, layout] = fields.number::<[u32; 2]>()?;
            ensure_planar(layout)?;
            let (height, across, down) = (fields.size()?, fields.size()?, fields.size()?);
            let attributes = unpadded([1, down, across].into()).with("poolingType", usize::from(name != "MaxPooling"));
            Op::Primitive(
                OpCode::Pooling,
                attributes.with("poolingWindowShape", Shape::from([1, height, width as usize])),
            )
        }
        "ROIPooling" => {
            let attributes = none.with("roiOutputShape", fields.shape()?);
            let average = fields.since(26, Fields::number::<i32>)? == Some(2);
            let scale = fields.since(26, Fields::number::<f64>)?.unwrap_or(1.0 / 16.0);
            Op::Primitive(
                OpCode::ROIPooling,
                attributes.with("poolingType", usize::from(average)).with("spatialScale", scale),
            )
        }
        "BatchNormalization" => batch_normalization(fields)?,
        "Dropout" => {
            // The rate was an option of training, and no part of the model.
            let [seed, offset] = fields.since(16, Fields::number::<[u64; 2]>)?.unwrap_or_default();
            let attributes = none.with("rngSeed", seed as usize).with("rngOffset", offset as usize);
            Op::Primitive(OpCode::Dropout, attributes.with("dropoutRate", 0.0))
        }
        "Reshape" if fields.version > 1 => {
            let [begin, end] = fields.number::<[u32; 2]>()?.map(|axis| (axis as usize).checked_sub(1));
            let shape = fields.shape()?.iter().map(|&dim| if dim == 0 { Shape::INFERRED } else { dim }).collect();
            Op::Reshape { shape, begin: begin.unwrap_or(0), end }
        }
        "Reshape" | "LegacyReshape" => Op::LegacyReshape { rows: fields.size()?, image: fields.shape_or_image()? },
        "Slice" | "RowSlice" => slice(fields)?,
        "RowStack" => {
            Op::Primitive(OpCode::Splice, none.with("axis", axis(fields.since(3, Fields::number)?.unwrap_or(1))?))
        }
        "RowRepeat" => Op::RowRepeat(fields.size()?),
        "TransposeDimensions" | "Transpose" => match fields.since(3, Fields::number::<[i32; 2]>)?.unwrap_or([1, 2]) {
            [0, 0] => {
                let order = fields.list(|fields| axis((fields.size()? as i32).wrapping_add(1)))?;
                Op::Primitive(OpCode::TransposeAxes, none.with("axisVec", order))
            }
            [one, other] => {
                Op::Primitive(OpCode::TransposeAxes, none.with("axis1", axis(one)?).with("axis2", axis(other)?))
            }
        },
        "ReduceElements" => reduction(fields)?,
        "Where" => match fields.since(11, Fields::text)?.as_deref() {
            Some(NO_SEQUENCE_AXIS) => {
                let length = none.with("newSequenceAxisLengthScalingFactor", 0usize);
                Op::Primitive(
                    OpCode::Where,
                    length.with("newSequenceAxisLengthAdditiveFactor", 1).with("newDynamicAxes", vec![Axis::Batch]),
                )
            }
            _ => Op::Primitive(OpCode::Where, none),
        },
        "Crop" => {
            let offsets = fields.number::<[f64; 2]>()?.map(|offset| offset as usize);
            Op::Primitive(OpCode::Crop, none.with("offset", offsets.to_vec()))
        }
        "OptimizedRNNStack" => {
            let attributes = none.with("bidirectional", fields.size()? != 0).with("numLayers", fields.size()?);
            let attributes = attributes.with("hiddenSize", fields.size()?).with("recurrentOp", fields.text()?);
            ensure!(fields.since(14, Fields::number)?.unwrap_or(-1) == -1, "it runs along a static axis");
            Op::Primitive(OpCode::OptimizedRNNStack, attributes)
        }
        _ => match (plain_nodes().find(|plain| plain.0 == name), FORMULAS.iter().find(|formula| formula.0 == name)) {
            (Some((_, code)), _) => Op::Primitive(code, none),
            (_, Some(&(_, formula))) => Op::Formula(formula),
            _ => return Err(failed!("this kind of node is not supported")),
        },
    })
}

fn input(fields: &mut Fields, is_sparse: bool) -> Result<Op> {
    let (rows, _columns, layout) = (fields.size()?, fields.size()?, fields.shape_or_image()?);
    let shape = if rows == 0 || layout.total_size()? == rows { layout } else { rows.into() };
    let axes = fields.since(8, Fields::number::<u32>)?.unwrap_or(0);
    let axis = fields.repeated(axes as usize, Fields::text)?.pop().unwrap_or_default();
    let needs_gradient = fields.since(10, Fields::number::<f32>)?.is_some_and(|rate| rate != 0.0);
    Ok(Op::Input { shape, is_sparse, axis, needs_gradient })
}

fn parameter(fields: &mut Fields) -> Result<Op> {
    let (learns, shape) = if fields.version >= 3 {
        (fields.number::<f32>()? != 0.0, fields.shape()?)
    } else {
        match (fields.flag()?, fields.size()?, fields.size()?) {
            (learns, 0, ..=1) => (learns, fields.shape_or_image()?),
            (learns, 0, columns) => (learns, Shape::from(columns).append(&fields.shape_or_image()?)),
            (learns, rows, columns) => (learns, [columns, rows].into()),
        }
    };
    Ok(Op::Parameter { value: fields.matrix()?.reshape(shape)?, learns })
}

fn ensure_planar(layout: u32) -> Result<()> {
    ensure!(layout == 1, "it has the image layout 'legacy' (HWC), and only 'cudnn' (CHW) is supported");
    Ok(())
}

fn unpadded(strides: Shape) -> Dictionary {
    let pads = Dictionary::new().with("lowerPad", Shape::from(0)).with("upperPad", Shape::from(0));
    pads.with("autoPadding", vec![false]).with("strides", strides)
}

/// The fields that convolution and pooling share.
struct Window {
    kernel: Shape,
    maps: usize,
    pooling: i32,
    attributes: Dictionary,
}

impl Window {
    fn read(fields: &mut Fields) -> Result<Self> {
        let (kernel, maps) = (fields.shape()?, fields.shape()?.total_size()?);
        let attributes = Dictionary::new()
            .with("strides", fields.shape()?)
            .with("sharing", fields.list(Fields::flag)?)
            .with("autoPadding", fields.list(Fields::flag)?)
            .with("lowerPad", fields.shape()?)
            .with("upperPad", fields.shape()?);
        let pooling = fields.number()?;
        ensure_planar(fields.number()?)?;
        let attributes = attributes
            .with("maxTempMemSizeInSamples", fields.size()?)
            .with("transpose", fields.since(9, Fields::flag)?.unwrap_or(false))
            .with("outputShape", fields.since(20, Fields::shape)?.unwrap_or(0.into()))
            .with("ceilOutDim", fields.since(21, Fields::flag)?.unwrap_or(false))
            .with("includePad", fields.since(23, Fields::flag)?.unwrap_or(false));
        Ok(Self { kernel, maps, pooling, attributes })
    }
}

fn convolution(fields: &mut Fields) -> Result<Op> {
    if fields.version < 5 {
        let [width, height, across, down] = fields.number::<[u64; 4]>()?.map(|size| size as usize);
        let [maps, layout] = fields.number::<[u32; 2]>()?;
        ensure_planar(layout)?;
        let attributes = unpadded([1, down, across].into()).with("autoPadding", vec![fields.flag()?]);
        let attributes = attributes.with("maxTempMemSizeInSamples", fields.size()?).with("sharing", vec![true]);
        return Ok(Op::Convolution { attributes, kernel: [1, height, width].into(), maps: maps as usize, flat: true });
    }
    let (Window { kernel, maps, attributes, .. }, flat) = (Window::read(fields)?, fields.flag()?);
    let attributes = attributes.with("dilation", fields.since(18, Fields::shape)?.unwrap_or(1.into()));
    Ok(Op::Convolution { attributes, kernel, maps, flat })
}

fn batch_normalization(fields: &mut Fields) -> Result<Op> {
    // Before version 6 the node had versions of its own.
    let own_version = if fields.version < 6 { fields.number::<[u16; 4]>()?[0] } else { u16::MAX };
    if fields.version < 6 {
        fields.flag()?;
    }
    let (spatial, time_constant) = (fields.flag()?, fields.number::<f64>()?);
    let blend = fields.since(6, Fields::number::<f64>)?.unwrap_or(0.0);
    let (mut count, mut epsilon, mut cudnn) = (0, 1e-5, false);
    if own_version >= 2 {
        let layout = fields.number()?;
        if spatial {
            ensure_planar(layout)?;
        }
        count = match fields.version {
            // These counted minibatches, which CNTK takes to have had 16 samples.
            ..13 => fields.size()?.saturating_mul(16),
            19 => usize::from(!fields.flag()?),
            _ => fields.size()?,
        };
    }
    if own_version >= 3 {
        (epsilon, cudnn) = (fields.number()?, !fields.flag()?);
    }
    let attributes = Dictionary::new()
        .with("spatial", spatial)
        .with("normalizationTimeConstant", if own_version >= 4 { time_constant } else { 0.0 })
        .with("blendTimeConstant", blend)
        .with("epsilon", epsilon)
        .with("useCuDNNEngine", cudnn);
    Ok(Op::BatchNormalization { attributes, count, holds_inverse_deviation: fields.version < 13 })
}

fn slice(fields: &mut Fields) -> Result<Op> {
    let count = fields.since(22, Fields::number::<u32>)?.unwrap_or(1);
    let ranges = fields.repeated(count as usize, |fields| {
        let [begin, length] = fields.number::<[i64; 2]>()?.map(|index| index as i32);
        let axis = axis(fields.since(3, Fields::number)?.unwrap_or(1))?;
        let stride: i32 = fields.since(27, Fields::number)?.unwrap_or(1);
        Ok([DictionaryValue::from(axis), begin.into(), begin.wrapping_add(length).into(), stride.into()])
    })?;
    let keys = ["axisVec", "beginIndexVec", "endIndexVec", "sliceStridesVec"].into_iter().enumerate();
    let lists = keys.map(|(part, key)| (key, ranges.iter().map(|range| range[part].clone()).collect::<Vec<_>>()));
    Ok(Op::Primitive(OpCode::Slice, lists.collect()))
}

fn reduction(fields: &mut Fields) -> Result<Op> {
    let count = fields.since(27, Fields::number::<u32>)?.unwrap_or(1);
    let axes = fields.repeated(count as usize, |fields| match fields.number()? {
        0 => Ok(Axis::AllStatic),
        -1 => Ok(Axis::All),
        -2 => Ok(Axis::default_sequence()),
        -3 => Ok(Axis::Batch),
        number => axis(number),
    })?;
    let (name, whole) = (fields.text()?, axes.iter().any(|axis| matches!(axis, Axis::All | Axis::AllStatic)));
    let attributes = Dictionary::new()
        .with("axisVec", axes)
        .with("reductionOpName", if name == "Plus" { "Sum" } else { &name })
        .with("reductionKeepDimensions", fields.since(24, Fields::flag)?.unwrap_or(!whole));
    Ok(Op::Primitive(OpCode::ReduceElements, attributes))
}
