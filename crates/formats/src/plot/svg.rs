//! Lays a picture out in rows, with the inputs on top.

use std::fmt::Write;

use super::Picture;

const CHARACTER: f64 = 7.3;
const LINE: f64 = 15.0;
const PADDING: f64 = 8.0;
const GAP: f64 = 20.0;
const ROW_GAP: f64 = 36.0;

#[derive(Clone, Copy, Default)]
struct Frame {
    centre: f64,
    top: f64,
    width: f64,
    height: f64,
}

/// Each box lies just above the highest of those that read it, and as near under them as its row allows.
fn lay_out(picture: &Picture) -> Vec<Frame> {
    let mut readers = vec![Vec::new(); picture.nodes.len()];
    picture.edges.iter().filter(|(from, to)| from < to).for_each(|&(from, to)| readers[from].push(to));
    let (mut levels, mut rows) = (vec![0; readers.len()], Vec::<Vec<usize>>::new());
    for node in (0..readers.len()).rev() {
        levels[node] = readers[node].iter().map(|&reader| levels[reader] + 1).max().unwrap_or(0);
        rows.resize(rows.len().max(levels[node] + 1), Vec::new());
        rows[levels[node]].push(node);
    }
    let (mut frames, mut bottom) = (vec![Frame::default(); readers.len()], 0.0);
    for row in rows {
        let under = |node: usize| readers[node].iter().map(|&reader| frames[reader].centre).sum::<f64>();
        let mut wishes: Vec<_> =
            row.iter().rev().map(|&node| (under(node) / readers[node].len().max(1) as f64, node)).collect();
        wishes.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (mut right, mut pushed, mut tallest) = (f64::MIN, 0.0, 0.0f64);
        for &(wish, node) in &wishes {
            let lines = &picture.nodes[node].lines;
            let width =
                CHARACTER * lines.iter().map(|line| line.chars().count()).max().unwrap_or(0) as f64 + 2.0 * PADDING;
            let (centre, height) = (wish.max(right + GAP + width / 2.0), LINE * lines.len() as f64 + PADDING);
            frames[node] = Frame { centre, top: bottom - height, width, height };
            (right, pushed, tallest) = (centre + width / 2.0, pushed + centre - wish, tallest.max(height));
        }
        row.iter().for_each(|&node| frames[node].centre -= pushed / row.len() as f64);
        bottom -= tallest + ROW_GAP;
    }
    frames
}

pub fn draw(picture: &Picture) -> String {
    let frames = lay_out(picture);
    let extreme = |edge: fn(&Frame) -> f64| frames.iter().map(edge).fold(0.0, f64::max) + 4.0 * GAP;
    let (left, top) = (extreme(|frame| frame.width / 2.0 - frame.centre), extreme(|frame| -frame.top) - 3.0 * GAP);
    let (width, height) = (left + extreme(|frame| frame.centre + frame.width / 2.0), top + GAP);
    let mut svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0}" height="{height:.0}">
<rect width="100%" height="100%" fill="white"/>
<marker id="tip" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="7" markerHeight="7" orient="auto">
<path d="M0 0L8 4L0 8z" fill="#666"/></marker>
<g transform="translate({left:.0} {top:.0})" text-anchor="middle" font-family="monospace" font-size="12">
"##
    );
    for &(from, to) in &picture.edges {
        let (a, b) = (frames[from], frames[to]);
        // An arrow that skips rows, or closes a loop, runs beside the boxes between.
        let points = if from >= to || b.top - a.top - a.height > 2.0 * ROW_GAP + LINE {
            let side = if from < to { -1.0 } else { 1.0 };
            let [start, end] =
                [a, b].map(|frame| (frame.centre + side * frame.width / 2.0, frame.top + frame.height / 2.0));
            [start, (start.0 + side * 3.0 * GAP, start.1), (end.0 + side * 3.0 * GAP, end.1), end]
        } else {
            let (start, end) =
                (a.top + a.height, b.centre + (a.centre - b.centre).clamp(-b.width / 3.0, b.width / 3.0));
            [(a.centre, start), (a.centre, start + GAP), (end, b.top - GAP), (end, b.top)]
        };
        let [start, first, second, end] = points.map(|(x, y)| format!("{x:.0} {y:.0}"));
        let dashes = if from < to { "" } else { r#" stroke-dasharray="4""# };
        _ = writeln!(
            svg,
            r##"<path d="M{start}C{first} {second} {end}" fill="none" stroke="#666" marker-end="url(#tip)"{dashes}/>"##
        );
    }
    for (node, &Frame { centre, top, width, height }) in picture.nodes.iter().zip(&frames) {
        let (left, paint) = (centre - width / 2.0, format!(r##"fill="{}" stroke="#666""##, node.colour));
        _ = writeln!(
            svg,
            r##"<rect x="{left:.0}" y="{top:.0}" width="{width:.0}" height="{height:.0}" rx="5" {paint}/>"##
        );
        for (index, line) in node.lines.iter().enumerate() {
            let text = line.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
            _ = writeln!(svg, r#"<text x="{centre:.0}" y="{:.0}">{text}</text>"#, top + LINE * (index + 1) as f64);
        }
    }
    svg + "</g>\n</svg>\n"
}
