//! Counter-based random numbers: an element's draw depends on the seed and its position alone, so any thread or
//! device can make it.

/// The draw for the element at `index`, counted over all rows: uniform in (0, 1), and exact in `f32`.
#[inline(always)]
pub fn uniform(seed: u64, index: u64) -> f32 {
    let mix = |x: u32| {
        let x = (x ^ (x >> 16)).wrapping_mul(0x7feb_352d);
        let x = (x ^ (x >> 15)).wrapping_mul(0x846c_a68b);
        x ^ (x >> 16)
    };
    let key = mix(seed as u32 ^ mix((seed >> 32) as u32));
    let bits = mix(mix(index as u32 ^ key).wrapping_add(mix(key ^ (seed >> 32) as u32) ^ (index >> 32) as u32));
    ((bits >> 9) as i32 as f32 + 0.5) / 8_388_608.0
}

#[cfg(test)]
mod tests {
    use super::uniform;

    #[test]
    fn neighbouring_seeds_give_unrelated_uniform_draws() {
        let mean = |f: &dyn Fn(u64) -> f32| (0..100_000).map(|i| f64::from(f(i))).sum::<f64>() / 1e5;
        assert!((mean(&|i| uniform(1, i)) - 0.5).abs() < 0.004);
        assert!((mean(&|i| uniform(1, i) * uniform(2, i)) - 0.25).abs() < 0.004);
        assert!((mean(&|i| uniform(1, i) * uniform(1, i + 1)) - 0.25).abs() < 0.004);
    }
}
