//! Quantities: what is accepted is close to a floating-point reading, and reads back exactly.
#![no_main]

use berth_abi::Quantity;

/// In thousandths.
fn estimate(text: &str) -> f64 {
    let binary =
        ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].into_iter().zip(1..).map(|(it, power)| (it, 1024_f64.powi(power)));
    let decimal = ["n", "u", "m", "k", "M", "G", "T", "P", "E"].into_iter().zip([-9, -6, -3, 3, 6, 9, 12, 15, 18]);
    let mut suffixes = binary.chain(decimal.map(|(it, power)| (it, 10_f64.powi(power))));
    let scaled = suffixes.find_map(|(suffix, scale)| Some((text.strip_suffix(suffix)?, scale)));
    let (number, scale) = scaled.unwrap_or((text, 1.0));
    number.parse::<f64>().unwrap() * scale * 1000.0
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(quantity) = text.parse::<Quantity>() else { return };
    let (millis, estimate) = (quantity.millis(), estimate(text.trim()).clamp(i64::MIN as f64, i64::MAX as f64));
    assert!((millis as f64 - estimate).abs() <= 1.0 + estimate.abs() * 1e-12, "{millis} and {estimate}");
    assert_eq!(format!("{millis}m").parse(), Ok(Quantity::from_millis(millis)));
    assert_eq!(quantity.units().signum(), millis.signum());
    assert_eq!((quantity + quantity).units().signum(), millis.signum());
});
