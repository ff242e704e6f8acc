//! Charts as SVG.

use std::fmt::Write;

use super::{Chart, Kind, short};

const WIDTH: f64 = 800.0;
const HEIGHT: f64 = 500.0;
const TOP: f64 = 20.0;
const RIGHT: f64 = WIDTH - 30.0;
const BAR_HEIGHT: f64 = 22.0;
const INK: &str = "#1f7a8c";

pub fn draw(chart: &Chart) -> String {
    let (body, height) = if chart.kind == Kind::Bar { bars(chart) } else { (dots(chart), HEIGHT) };
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {WIDTH} {height}' font-family='sans-serif' \
         font-size='12'>\n<rect width='100%' height='100%' fill='white'/>\n{body}</svg>\n"
    )
}

fn bars(chart: &Chart) -> (String, f64) {
    let (left, bottom) = (220.0, TOP + BAR_HEIGHT * chart.points.len() as f64);
    let scale = chart.up();
    let across = |value| left + scale.place(value) * (RIGHT - left);
    let mut svg = String::new();
    for tick in scale.ticks() {
        rule(&mut svg, (across(tick), TOP), (across(tick), bottom));
        text(&mut svg, across(tick), bottom + 18.0, "middle", &short(tick));
    }
    for (index, point) in chart.points.iter().enumerate() {
        let (x, y) = (across(point.y.min(0.0)), TOP + BAR_HEIGHT * index as f64 + 3.0);
        let (width, height) = (across(point.y.max(0.0)) - x, BAR_HEIGHT - 6.0);
        _ = writeln!(svg, "<rect x='{x:.1}' y='{y}' width='{width:.1}' height='{height}' fill='{INK}'/>");
        text(&mut svg, left - 8.0, y + 12.0, "end", &point.label);
    }
    text(&mut svg, left.midpoint(RIGHT), bottom + 40.0, "middle", &chart.y.name);
    (svg, bottom + 50.0)
}

fn dots(chart: &Chart) -> String {
    let (left, bottom) = (80.0, HEIGHT - 50.0);
    let (x_scale, y_scale) = (chart.across(), chart.up());
    let across = |value| left + x_scale.place(value) * (RIGHT - left);
    let up = |value| bottom - y_scale.place(value) * (bottom - TOP);
    let mut svg = String::new();
    for tick in y_scale.ticks() {
        rule(&mut svg, (left, up(tick)), (RIGHT, up(tick)));
        text(&mut svg, left - 8.0, up(tick) + 4.0, "end", &short(tick));
    }
    if chart.x.ty.is_numeric() {
        for tick in x_scale.ticks() {
            rule(&mut svg, (across(tick), TOP), (across(tick), bottom));
            text(&mut svg, across(tick), bottom + 18.0, "middle", &short(tick));
        }
    } else {
        for (index, anchor) in [(0, "start"), (chart.points.len() - 1, "end")] {
            text(&mut svg, across(chart.points[index].x), bottom + 18.0, anchor, &chart.points[index].label);
        }
    }
    text(&mut svg, left.midpoint(RIGHT), bottom + 40.0, "middle", &chart.x.name);
    svg += "<g transform='rotate(-90)'>";
    text(&mut svg, -TOP.midpoint(bottom), 16.0, "middle", &chart.y.name);
    svg += "</g>\n";
    let places = chart.points.iter().map(|point| (across(point.x), up(point.y)));
    if chart.kind == Kind::Line {
        let corners: Vec<String> = places.map(|(x, y)| format!("{x:.1},{y:.1}")).collect();
        _ = writeln!(svg, "<polyline points='{}' fill='none' stroke='{INK}' stroke-width='2'/>", corners.join(" "));
    } else {
        places
            .for_each(|(x, y)| _ = writeln!(svg, "<circle cx='{x:.1}' cy='{y:.1}' r='3' fill='{INK}' opacity='.7'/>"));
    }
    svg
}

fn rule(svg: &mut String, from: (f64, f64), to: (f64, f64)) {
    _ = writeln!(svg, "<path d='M{:.1} {:.1}L{:.1} {:.1}' stroke='#ddd'/>", from.0, from.1, to.0, to.1);
}

fn text(svg: &mut String, x: f64, y: f64, anchor: &str, content: &str) {
    let content = content.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    _ = writeln!(svg, "<text x='{x:.1}' y='{y:.1}' text-anchor='{anchor}'>{content}</text>");
}
