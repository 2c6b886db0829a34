//! Puts a kernel's text together, and gathers its parameters as the text asks for them.
//!
//! Parameters are numbered within the kernel, so the layers of a deep network share their text and are compiled once.

use cinetik_core::DataType;
use cinetik_ir::plan::{Home, View};
use cinetik_ir::{MapId, Scalar, Space};

use super::Setting;
use crate::driver::Geometry;
use crate::jobs::Count;

/// A part of the packet, which brings the device all that differs from call to call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Field {
    Fault,
    Scalars,
    Seed(usize),
    /// The address of an array.
    Input(usize),
    Output(usize),
    /// Zero and the number of rows. A launch for one time step gets two of `Starts` in its place.
    Rows(Space),
    /// The first row of each time step.
    Starts(Space),
    /// The number of sequences, and then their lengths, longest first.
    Lengths(Space),
    Map(MapId),
    MapRows(MapId),
}

/// The address that a parameter is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arg {
    Buffer(usize),
    Field(Field),
}

pub struct Launch {
    pub name: String,
    pub source: String,
    pub geometry: Geometry,
    /// The blocks of a cluster. With more than one, the grid is cut to the clusters that can run at once.
    pub cluster: usize,
    pub args: Vec<Arg>,
    /// The buffers in global memory that it touches.
    pub buffers: Vec<usize>,
    pub can_fail: bool,
    /// Whether it writes the packet, which the kernels after it read before they wait for it.
    pub writes_packet: bool,
}

pub struct Source<'a> {
    pub setting: &'a Setting<'a>,
    /// Attributes of the kernel.
    pub cluster: usize,
    pub least_blocks: usize,
    pub can_fail: bool,
    headers: Vec<&'static str>,
    args: Vec<Arg>,
    parameters: Vec<String>,
    buffers: Vec<usize>,
    /// What reads the packet alone, and so can run before the kernels ahead have ended.
    prologue: String,
    guard: String,
}

/// The C++ for a number.
pub fn number(value: f64) -> String {
    format!("T(__longlong_as_double({:#x}ull))", value.to_bits())
}

/// The C++ for a function of two elements, as a value.
pub fn functor(function: Scalar) -> String {
    format!("[](T a, T b) {{ return {function:?}(a, b); }}")
}

/// The C++ for where a view has element `col` of line `line`, with the lines of all rows numbered in one run.
pub fn offset(view: &View, line: &str, col: &str) -> String {
    let (length, stride) = view.line();
    let axes = view.merged(0..view.shape.rank().saturating_sub(1));
    let lines: usize = axes.iter().map(|axis| axis.0).product();
    let mut terms = vec![view.offset.to_string()];
    match axes[..] {
        [(_, stride)] if view.row_stride == lines * stride => terms.push(format!("({line}) * {stride}")),
        _ => {
            terms.push(format!("({line}) / {} * {}", lines.max(1), view.row_stride));
            let mut inner = lines;
            for &(length, stride) in axes.iter().filter(|_| lines > 0) {
                inner /= length;
                terms.push(format!("({line}) / {inner} % {length} * {stride}"));
            }
        }
    }
    terms.extend((length != 1).then(|| format!("({col}) * {stride}")));
    terms.retain(|term| !term.ends_with(" * 0"));
    terms.join(" + ")
}

/// `view` with its axes of length one repeated, to the shape of `other`.
pub fn spread(view: &View, other: &View) -> View {
    let strides =
        view.shape.iter().zip(view.strides.iter()).map(|(&length, &stride)| if length == 1 { 0 } else { stride });
    View { shape: other.shape.clone(), strides: strides.collect(), ..view.clone() }
}

impl<'a> Source<'a> {
    pub fn new(setting: &'a Setting<'a>) -> Self {
        let (headers, args, parameters, buffers, prologue, guard) = Default::default();
        Self {
            setting,
            cluster: 1,
            least_blocks: 1,
            can_fail: false,
            headers,
            args,
            parameters,
            buffers,
            prologue,
            guard,
        }
    }

    pub fn include(&mut self, header: &'static str) {
        if !self.headers.contains(&header) {
            self.headers.push(header);
        }
    }

    /// The name of a pointer to `ty`.
    pub fn pointer(&mut self, arg: Arg, ty: &str) -> String {
        let index = self.args.iter().position(|known| *known == arg).unwrap_or(self.args.len());
        if index == self.args.len() {
            self.args.push(arg);
            self.parameters.push(format!("{ty}* const p{index}"));
        }
        format!("p{index}")
    }

    /// The name of a copy of a field of the packet.
    pub fn field(&mut self, field: Field, ty: &str) -> String {
        let known = self.args.len();
        let pointer = self.pointer(Arg::Field(field), ty);
        if self.args.len() > known {
            self.prologue += &format!("{ty} const at_{pointer} = *{pointer};\n");
        }
        format!("at_{pointer}")
    }

    /// The name of a pointer to a buffer.
    pub fn buffer(&mut self, buffer: usize) -> String {
        self.buffers.push(buffer);
        match self.setting.field(buffer) {
            Some(field) => {
                let pointer = self.field(field, "T*");
                // A pointer read from memory could lead anywhere, which makes each access slower.
                let hint = format!("__builtin_assume(__isGlobal({pointer}));\n");
                if !self.prologue.contains(&hint) {
                    self.prologue += &hint;
                }
                pointer
            }
            None if self.setting.buffers[buffer].home == Home::Scalars => self.pointer(Arg::Field(Field::Scalars), "T"),
            None => self.pointer(Arg::Buffer(buffer), "T"),
        }
    }

    /// A pointer to the first element of a view.
    pub fn start(&mut self, view: &View) -> String {
        format!("({} + {})", self.buffer(view.buffer), view.offset)
    }

    /// The element of a view at `line` and `col`.
    pub fn element(&mut self, view: &View, line: &str, col: &str) -> String {
        format!("{}[{}]", self.buffer(view.buffer), offset(view, line, col))
    }

    /// The same, with the elements of all rows numbered in one run.
    pub fn flat_element(&mut self, view: &View, e: &str) -> String {
        let length = view.line().0.max(1);
        self.element(view, &format!("{e} / {length}"), &format!("{e} % {length}"))
    }

    pub fn fault(&mut self) -> String {
        self.pointer(Arg::Field(Field::Fault), "Fault")
    }

    /// Has the kernel do nothing after a fault, if it overwrites an input.
    pub fn guard(&mut self, writes: &[View]) {
        let assigns = writes.iter().any(|view| matches!(self.setting.buffers[view.buffer].home, Home::Input(_)));
        if assigns && self.setting.can_fail {
            self.guard = format!("if ({}->found) return;\n", self.fault());
        }
    }

    /// The first and the end of what a launch goes through.
    pub fn range(&mut self, space: Space, count: Count) -> [String; 2] {
        match count {
            Count::PerRow(count) if space != Space::Single => {
                let rows = self.field(Field::Rows(space), "Rows");
                ["first", "end"].map(|end| format!("I({rows}.{end}) * {count}"))
            }
            _ => ["I(0)".into(), format!("I({})", count.at(1))],
        }
    }

    pub fn finish(self, name: String, body: &str, geometry: Geometry) -> Launch {
        let setting = self.setting;
        let largest = self.buffers.iter().map(|&buffer| setting.elements(&setting.buffers[buffer])).max();
        let threads = geometry.grid[0].saturating_mul(8 * geometry.threads);
        let index = if largest.unwrap_or(0).max(threads) < 1 << 31 { "unsigned" } else { "unsigned long long" };
        let element = if setting.plan.signature.data_type == DataType::Float64 { "double" } else { "float" };
        let function = |function: &Scalar| {
            let parameters = ["T a", "T b", "T c"][..function.arity()].join(", ");
            format!("T {function:?}({parameters}) {{ return {}; }}\n", function.source())
        };
        let functions: String =
            Scalar::ALL.iter().filter(|it| body.contains(&format!("{it:?}("))).map(function).collect();
        let cluster =
            if self.cluster > 1 { format!("__cluster_dims__({}, 1, 1) ", self.cluster) } else { String::new() };
        let source = format!(
            "typedef {element} T;\ntypedef {index} I;\n{}{functions}{}\n\
             extern \"C\" __global__ void {cluster}__launch_bounds__({}, {}) {name}({}) {{\n{}await_inputs();\n{}{body}}}\n",
            include_str!("../kernels/common.cuh"),
            self.headers.concat(),
            geometry.threads,
            self.least_blocks,
            self.parameters.join(", "),
            self.prologue,
            self.guard,
        );
        Launch {
            name,
            source,
            geometry,
            cluster: self.cluster,
            args: self.args,
            buffers: self.buffers,
            can_fail: self.can_fail,
            writes_packet: false,
        }
    }
}
