/// Rows in columns under a header, and a blank line. The last column holds numbers.
pub fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    // A name from a file must not steer the terminal.
    let printable = |row: [String; N]| row.map(|cell| cell.replace(char::is_control, " "));
    let rows: Vec<_> = [header.map(String::from)].into_iter().chain(rows).map(printable).collect();
    let widths: [_; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    let cell = |(column, (text, width)): (usize, (&String, usize))| {
        if column + 1 == N { format!("{text:>width$}\n") } else { format!("{text:width$}  ") }
    };
    rows.iter().flat_map(|row| row.iter().zip(widths).enumerate().map(cell)).chain(["\n".into()]).collect()
}
