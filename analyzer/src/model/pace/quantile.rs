//! Quantiles of values that stand for different amounts.

/// Of values and their weights. It is by nearest rank, so it is a value that did occur.
pub fn weighted_quantile(mut weighted: Vec<(f64, f64)>, share: f64) -> Option<f64> {
    weighted.sort_by(|one, other| one.0.total_cmp(&other.0));
    let mut left = share * weighted.iter().map(|(_, weight)| weight).sum::<f64>();
    let reached = weighted.iter().find(|(_, weight)| {
        left -= weight;
        left <= 0.0
    });
    reached.or(weighted.last()).map(|&(value, _)| value)
}
