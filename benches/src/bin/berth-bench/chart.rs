//! The strategies as bars, on a logarithmic scale.

use crate::report::{Cell, distinct, time};
use crate::sizes::NODES;

const LEFT: f64 = 230.0;
const PLOT: f64 = 470.0;
const TOP: usize = 64;
const ROW: usize = 40;

fn colour(tier: &str) -> &'static str {
    match tier {
        "compiled" => "#1f6feb",
        "interpreted" => "#e09b3d",
        _ => "#6e7781",
    }
}

fn text(x: f64, y: usize, anchor: &str, text: &str) -> String {
    format!("<text x=\"{x:.0}\" y=\"{y}\" text-anchor=\"{anchor}\">{text}</text>\n")
}

fn bar(x: f64, y: usize, width: f64, tier: &str) -> String {
    format!("<rect x=\"{x:.0}\" y=\"{y}\" width=\"{width:.0}\" height=\"14\" fill=\"{}\"/>\n", colour(tier))
}

/// Draws 5,000 realistic nodes, or the nearest that was measured.
pub fn draw(cells: &[Cell]) -> Option<String> {
    let shown = cells.iter().min_by_key(|cell| (cell.objects != "realistic", cell.nodes.abs_diff(NODES)))?;
    let cells = cells.iter().filter(|cell| (cell.objects, cell.nodes) == (shown.objects, shown.nodes));
    let powers = cells.clone().map(|cell| cell.nanos.log10().floor() as i32);
    let low = powers.clone().min()?;
    let high = powers.max()? + 1;
    let width = |nanos: f64| (nanos.log10() - f64::from(low)) / f64::from(high - low) * PLOT;
    let strategies = distinct(cells.clone().map(|cell| cell.strategy));
    let bottom = TOP + strategies.len() * ROW;

    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 760 {}\" font-family=\"sans-serif\" font-size=\"13\">\n\
         <rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n",
        bottom + 30
    );
    let title = format!(
        "One cycle of Filter and Score on {} {} nodes (log scale; shorter is faster)",
        shown.nodes, shown.objects
    );
    svg += &text(380.0, 22, "middle", &title);
    for (x, tier) in [(LEFT, "compiled"), (LEFT + 110.0, "interpreted")] {
        svg += &(bar(x, 35, 14.0, tier) + &text(x + 20.0, 47, "start", tier));
    }
    for nanos in (low..=high).map(|power| 10_f64.powi(power)) {
        let x = LEFT + width(nanos);
        svg += &format!("<path d=\"M{x:.0} {TOP}V{bottom}\" stroke=\"#d0d7de\"/>\n");
        svg += &text(x, bottom + 18, "middle", &time(nanos).replace(".00", "").replace(".0", ""));
    }
    for (strategy, top) in strategies.into_iter().zip((TOP + 5..).step_by(ROW)) {
        svg += &text(LEFT - 10.0, top + 19, "end", strategy);
        for (cell, y) in cells.clone().filter(|cell| cell.strategy == strategy).zip((top..).step_by(16)) {
            let y = if cell.tier == "-" { y + 8 } else { y };
            svg += &bar(LEFT, y, width(cell.nanos), cell.tier);
            svg += &text(LEFT + width(cell.nanos) + 5.0, y + 12, "start", &time(cell.nanos));
        }
    }
    Some(svg + "</svg>\n")
}
